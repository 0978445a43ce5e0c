// The operators that sort a group of elements and pick from it: kthvalue, mode, median and
// nanmedian.

#include <algorithm>

#include "framework/memory_meter.h"
#include "operators/reduce/reduce.h"
#include "operators/statistics/family.h"
#include "operators/statistics/keys.h"

namespace skiff::ops {
namespace {

struct Member {
  Key key;
  int64_t index;   // in its group
  int64_t offset;  // in X
};

// The result is the mean of two members, given by their ranks. Both are -1 if there is none.
struct Ranks {
  int64_t low, high;
};

struct Statistic : Reduce {
  Ranks (*pick)(const Statistic&, std::span<const Member> sorted) = nullptr;
  const char* indices = "Indices";
  int64_t k = 1;
  bool is_median = false;
  bool averages = false;  // the two middle members, and so has two indices for each result
};

Ranks PickKth(const Statistic& attrs, std::span<const Member> /*sorted*/) {
  return {attrs.k - 1, attrs.k - 1};
}

Ranks PickMode(const Statistic& /*attrs*/, std::span<const Member> sorted) {
  int64_t best = 0;
  int64_t longest = 0;
  for (int64_t i = 0, run = 0; i < std::ssize(sorted); ++i) {
    run = i > 0 && sorted[i].key == sorted[i - 1].key ? run + 1 : 1;
    if (run <= longest) continue;
    longest = run;
    best = i;
  }
  return {best, best};
}

int64_t CountNumbers(std::span<const Member> sorted) {
  return std::ranges::count_if(sorted, [](const Member& m) { return !std::isnan(m.key); });
}

Ranks PickMedianOfNumbers(const Statistic& attrs, std::span<const Member> sorted) {
  const int64_t count = CountNumbers(sorted);
  if (count == 0) return {-1, -1};
  return {(count - 1) / 2, attrs.averages ? count / 2 : (count - 1) / 2};
}

Ranks PickMedian(const Statistic& attrs, std::span<const Member> sorted) {
  const int64_t first_nan = CountNumbers(sorted);
  if (first_nan < std::ssize(sorted)) return {first_nan, first_nan};
  return PickMedianOfNumbers(attrs, sorted);
}

Shape IndicesShape(const Statistic& attrs, const OpContext& ctx) {
  Shape shape = attrs.Result(ctx).shape;
  if (attrs.averages) shape.emplace_back(2);
  return shape;
}

void InferStatistic(const Statistic& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const std::vector<bool> reduced = attrs.Reduced(x);
  Dim size = 1;
  for (int axis = 0; axis < x.rank(); ++axis) size = reduced[axis] ? size * x.dim(axis) : size;
  Require(size.MayBeAtLeast(attrs.k), "{} has {} elements along the axis, expected at least {}", x,
          size, attrs.k);
  ctx.Output("Out", {x.dtype, attrs.Result(ctx).shape});
  ctx.Output(attrs.indices, {DType::kInt64, IndicesShape(attrs, ctx)});
  ctx.Output("Slopes", {x.dtype, x.shape});
}

// As in Paddle 3.3, the members that equal a median share its gradient.
void RecordSlopes(const Statistic& attrs, std::span<const Member> sorted, Ranks ranks,
                  std::vector<Key>& slopes) {
  const Key key = sorted[ranks.low].key;
  if (attrs.is_median && key == sorted[ranks.high].key) {
    while (ranks.low > 0 && sorted[ranks.low - 1].key == key) --ranks.low;
    while (ranks.high + 1 < std::ssize(sorted) && sorted[ranks.high + 1].key == key) ++ranks.high;
  }
  for (int64_t rank = ranks.low; rank <= ranks.high; ++rank)
    slopes[sorted[rank].offset] = 1 / static_cast<Key>(ranks.high - ranks.low + 1);
}

void ComputeStatistic(const Statistic& attrs, ComputeContext& ctx) {
  const Operand& x = ctx.In("X");
  const Walk groups = WalkOverReduction(attrs.Resolve(x), /*reduced=*/false);
  const Walk members = WalkOverReduction(attrs.Resolve(x), /*reduced=*/true);
  const auto lists =
      MemoryMeter::Charge(x.numel() * int64_t{2 * sizeof(Key)} +
                          std::min(members.count(), x.numel()) * int64_t{sizeof(Member)});
  const std::vector<Key> keys = KeysOf(x);
  std::vector<Key> results;
  std::vector<Key> slopes(keys.size());
  Dims indices;
  std::vector<Member> sorted;
  for (int64_t group = 0; !keys.empty() && group < groups.count(); ++group) {
    sorted.clear();
    for (int64_t i = 0; i < members.count(); ++i) {
      const int64_t offset = groups.At(group).first + members.At(i).first;
      sorted.push_back({keys[offset], i, offset});
    }
    std::ranges::sort(sorted, [](const Member& a, const Member& b) {
      return IsBelow(a.key, b.key) || (!IsBelow(b.key, a.key) && a.index < b.index);
    });
    const Ranks ranks = attrs.pick(attrs, sorted);
    const Member none{std::numeric_limits<Key>::quiet_NaN(), -1, -1};
    const Member low = ranks.low < 0 ? none : sorted[ranks.low];
    const Member high = ranks.low < 0 ? none : sorted[ranks.high];
    results.push_back((low.key + high.key) / 2);
    indices.push_back(low.index);
    if (attrs.averages) indices.push_back(high.index);
    if (ranks.low >= 0) RecordSlopes(attrs, sorted, ranks, slopes);
  }
  ctx.Output("Out", FromKeys(x.dtype, ToDims(attrs.Result(ctx).shape), results));
  ctx.Output(attrs.indices, LoDTensor::From(ToDims(IndicesShape(attrs, ctx)), indices));
  ctx.Output("Slopes", FromKeys(x.dtype, x.sizes(), slopes));
}

// The slopes come from a second application, so that the first keeps the slots that Paddle knows.
void StatisticBackward(const Statistic& attrs, Recipe& r) {
  const Term spread = r.Apply("reduce_sum_grad", {{"X", r.In("X")}, {"Out@GRAD", r.In("Out@GRAD")}},
                              {{"dim", attrs.Axes()}, {"keep_dim", attrs.keep_dim}});
  r.Output("X@GRAD", spread * r.Reapply(r.op().type, {}, "Slopes"));
}

OpDefiner<Statistic> DefineStatistic(OpRegistry& ops, const char* type, const char* summary,
                                     decltype(Statistic::pick) pick, bool is_median = false) {
  Statistic fixed;
  fixed.kind = Reduce::Kind::kMaximum;
  fixed.pick = pick;
  fixed.is_median = is_median;
  if (is_median) {
    fixed.indices = "MedianIndex";
  } else {
    fixed.axis = -1;
  }
  auto op = ops.Define<Statistic>(type, summary, fixed);
  op.Types(kNumbers)
      .In("X")
      .Out("Out")
      .Out(fixed.indices, {.types = Types<int64_t>{}, .optional = true})
      .Out("Slopes", {.optional = true, .state = true})
      .Attr<bool>("keepdim", &Reduce::keep_dim, is_median)
      .Infer(InferStatistic)
      .Compute(ComputeStatistic)
      .Backward(StatisticBackward);
  if (!is_median) return op.Attr<int64_t>("axis", &Reduce::axis);
  return op.Attr<Dims>("axis", &Reduce::dim, Dims())
      .Choice("mode", &Statistic::averages, {{"avg", true}, {"min", false}});
}

}  // namespace

void RegisterOrderStatistics(OpRegistry& ops) {
  DefineStatistic(ops, "kthvalue",
                  "Element k, counted from 1, of those along axis in ascending order. The axis is "
                  "the last by default. Slopes is the derivative of Out by each element.",
                  PickKth)
      .Attr("k", &Statistic::k, 1, AtLeast(1));
  DefineStatistic(ops, "mode",
                  "As kthvalue, but the least of the commonest values, and its last index.",
                  PickMode);
  DefineStatistic(ops, "median",
                  "As kthvalue, but the middle value over the axes, by default all, or NaN if "
                  "there is one. Of an even count, mode takes the lower one or the mean of two.",
                  PickMedian, /*is_median=*/true);
  DefineStatistic(ops, "nanmedian", "The median of the elements that are not NaN.",
                  PickMedianOfNumbers, /*is_median=*/true);
}

}  // namespace skiff::ops
