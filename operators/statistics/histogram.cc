// bincount and histogram.

#include <algorithm>
#include <numeric>

#include "operators/common/terms.h"
#include "operators/statistics/family.h"
#include "operators/statistics/keys.h"

namespace skiff::ops {
namespace {

// The total weight in each bin. An item whose bin is negative is left out.
LoDTensor Tally(const Dims& bins, int64_t bin_count, const Operand& weights) {
  LoDTensor tally(DType::kFloat64, {bin_count});
  const std::span<double> totals = tally.data<double>();
  std::ranges::fill(totals, 0);
  const std::vector<Key> amounts = weights ? KeysOf(weights) : std::vector<Key>(bins.size(), 1);
  for (size_t i = 0; i < bins.size(); ++i) {
    if (bins[i] >= 0) totals[bins[i]] += static_cast<double>(amounts[i]);
  }
  return tally;
}

struct BinCount {
  int64_t min_length;
};

DType BinCountType(const Operand& weights) {
  if (!weights) return DType::kInt64;
  return weights.dtype == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64;
}

void InferBinCount(const BinCount& /*attrs*/, InferContext& ctx) {
  RequireShape(ctx.In("Weights"), ctx.In("X").shape);
  ctx.Output("Out", {BinCountType(ctx.In("Weights")), {Dim()}});
}

void ComputeBinCount(const BinCount& attrs, ComputeContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& weights = ctx.In("Weights");
  const LoDTensor wide = x.value->Cast(DType::kInt64);
  const Dims bins(wide.data<int64_t>().begin(), wide.data<int64_t>().end());
  int64_t length = attrs.min_length;
  for (const int64_t bin : bins) {
    Require(bin >= 0, "{} holds {}, expected no negative number", x, bin);
    length = std::max(length, (Dim(bin) + 1).value());
  }
  ctx.Output("Out", Tally(bins, length, weights).Cast(BinCountType(weights)));
}

struct Histogram {
  int64_t bins;
  double lower, upper;
  bool density;

  DType TypeIn(const OpContext& ctx) const {
    return density || ctx.In("Weight") ? DType::kFloat32 : DType::kInt64;
  }
};

void InferHistogram(const Histogram& attrs, InferContext& ctx) {
  RequireShape(ctx.In("Weight"), ctx.In("X").shape);
  ctx.Output("Out", {attrs.TypeIn(ctx), {attrs.bins}});
}

// The bounds of the bins, which have the type of X. Equal bounds stand for the range of the data.
std::pair<Key, Key> RangeOfBins(const Histogram& attrs, DType dtype, const std::vector<Key>& keys) {
  const LoDTensor given =
      LoDTensor::From<double>({2}, {attrs.lower, attrs.upper}).Cast(dtype).Cast(DType::kFloat64);
  Key lower = given.data<double>()[0];
  Key upper = given.data<double>()[1];
  if (lower == upper && !keys.empty()) {
    lower = std::ranges::min(keys, IsBelow);
    upper = std::ranges::max(keys, IsBelow);
  }
  Require(std::isfinite(lower) && std::isfinite(upper) && lower <= upper,
          "the bins run from {} to {}, expected a finite range", static_cast<double>(lower),
          static_cast<double>(upper));
  return lower == upper ? std::pair(lower - 1, upper + 1) : std::pair(lower, upper);
}

// It rounds as T does, because that decides the bin of an element on an edge.
template <typename T>
int64_t BinOf(Key key, Key lower, Key upper, int64_t bins) {
  const T place =
      static_cast<T>(key - lower) * static_cast<T>(bins) / static_cast<T>(upper - lower);
  return std::min(Saturate<int64_t>(static_cast<double>(place)), bins - 1);
}

void ComputeHistogram(const Histogram& attrs, ComputeContext& ctx) {
  const Operand& x = ctx.In("X");
  const std::vector<Key> keys = KeysOf(x);
  const auto [lower, upper] = RangeOfBins(attrs, x.dtype, keys);
  const auto bin_of = x.dtype == DType::kFloat32 ? BinOf<float> : BinOf<double>;
  Dims bins;
  for (const Key key : keys)
    bins.push_back(key >= lower && key <= upper ? bin_of(key, lower, upper, attrs.bins) : -1);
  LoDTensor tally = Tally(bins, attrs.bins, ctx.In("Weight"));
  if (attrs.density) {
    const std::span<double> totals = tally.data<double>();
    const double width = static_cast<double>(upper - lower) / static_cast<double>(attrs.bins);
    const double area = std::accumulate(totals.begin(), totals.end(), 0.0) * width;
    for (double& total : totals) total /= area;
  }
  ctx.Output("Out", tally.Cast(attrs.TypeIn(ctx)));
}

// min and max are integers in Paddle 2 and floats in Paddle 3, and an attribute has one type.
void HistogramWithBounds(const Histogram& attrs, Recipe& r) {
  r.Output("Out", r.Apply("histogram", {{"X", r.In("X")}, {"Weight", r.In("Weight")}},
                          {{"bins", attrs.bins},
                           {"density", attrs.density},
                           {"lower", NumberIn(r.op(), "min", 0)},
                           {"upper", NumberIn(r.op(), "max", 0)}}));
}

}  // namespace

void RegisterHistograms(OpRegistry& ops) {
  constexpr SlotOptions kWeights{.types = kNumbers, .optional = true};
  ops.Define<BinCount>("bincount",
                       "How often each number from 0 on occurs in X, or the sum of its Weights.")
      .In("X", {.rank = 1, .types = kIndices})
      .In("Weights", kWeights)
      .Out("Out", {.types = kNumbers})
      .Attr("minlength", &BinCount::min_length, 0, AtLeast(0))
      .OrVariable()
      .Infer(InferBinCount)
      .ConstantIf([](const BinCount&) { return true; })
      .Compute(ComputeBinCount);

  ops.Define<Histogram>("histogram",
                        "The number or the Weight of the elements in equal bins from min to max, "
                        "which replace lower and upper. If those are equal, the bins cover X. "
                        "With density, the area is 1.")
      .Types(kNumbers)
      .In("X")
      .In("Weight", kWeights)
      .Out("Out", {.types = Types<float, int64_t>{}})
      .Attr("bins", &Histogram::bins, 100, AtLeast(1))
      .Attr("lower", &Histogram::lower, 0)
      .Attr("upper", &Histogram::upper, 0)
      .Attr("density", &Histogram::density, false)
      .Neutral("min", 0)
      .Neutral("max", 0)
      .Unfuse(HistogramWithBounds)
      .Infer(InferHistogram)
      .ConstantIf([](const Histogram&) { return true; })
      .Compute(ComputeHistogram);
}

}  // namespace skiff::ops
