// A loss is usually a mean, L = S / n. The mean over all ranks is Σ (n / Σ n) × L, and the same
// holds for its gradient. In every step, each rank computes its share n / Σ n and scales its loss
// and gradients by it.

#include "executor/train/data_parallel.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "executor/train/loss_form.h"
#include "framework/attr_or.h"
#include "framework/check.h"
#include "framework/schema.h"

namespace skiff {
namespace {

// Each collective has a fixed cost, comparable to sending hundreds of kilobytes. Gradients smaller
// than `kLargeGradientBytes` are therefore packed into buckets of about `kBucketBytes`. Larger ones
// are summed directly, which saves copying them.
constexpr int64_t kLargeGradientBytes = 1 << 20;
constexpr int64_t kBucketBytes = 4 << 20;

// The operator that first writes each variable of a block.
class Origins {
 public:
  explicit Origins(const BlockDesc& block) {
    for (const OpDesc& op : block.ops) {
      for (const SlotDesc& slot : op.outputs) {
        for (const std::string& name : slot.vars) origins_.try_emplace(name, &op);
      }
    }
  }

  // Returns null for an input or a weight.
  const OpDesc* Of(std::string_view name) const {
    const auto found = origins_.find(name);
    return found == origins_.end() ? nullptr : found->second;
  }

  // Returns the raw gradient from the backward pass. `given` is what the optimiser reads, which may
  // be the result of clipping or weight decay.
  std::string GradientOf(const std::string& parameter, const std::string& given) const {
    const std::string prefix = GradName(parameter);
    std::unordered_set<std::string_view> seen;
    for (std::deque<std::string_view> queue = {given}; !queue.empty(); queue.pop_front()) {
      const std::string_view name = queue.front();
      const OpDesc* origin = Of(name);
      if (origin == nullptr || !seen.insert(name).second) continue;
      if (name.starts_with(prefix) &&
          name.find_first_not_of("_0123456789", prefix.size()) == std::string_view::npos)
        return std::string(name);
      for (const std::string_view read : origin->Reads()) queue.push_back(read);
    }
    Fail(ErrorKind::kUnsupported,
         R"("{}" is not updated from a variable "{}", so the ranks cannot share its gradient)",
         parameter, prefix);
  }

 private:
  std::unordered_map<std::string_view, const OpDesc*> origins_;
};

// A gradient, with the type and the dims of its parameter.
using Gradient = VarDesc;

int64_t BytesIn(const Gradient& gradient) { return Numel(gradient.dims) * SizeOf(gradient.dtype); }

bool NeedsWholeBatch(const OpDesc& op) {
  const auto is_set = [&](std::string_view name) { return AttrOr(op, name, false); };
  return op.type == "sync_batch_norm" && !is_set("use_global_stats") &&
         (!is_set("is_test") || is_set("trainable_statistics"));
}

class Distributor {
 public:
  Distributor(const Program& main, std::string loss)
      : main_(main), origins_(main.global_block()), loss_(std::move(loss)), result_(main.desc()) {
    block().ops.clear();
    block().vars.push_back({.name = kTakesPart, .dtype = DType::kFloat64, .dims = {1}});
  }

  Program Run() && {
    FindGradients();
    for (const OpDesc& op : main_.global_block().ops) {
      const auto is_waiting = [&](std::string_view name) {
        return std::ranges::count(bucket_, name, &Gradient::name) > 0;
      };
      if (std::ranges::any_of(op.Reads(), is_waiting)) SumBucket();
      block().ops.push_back(op);
      if (&op == origins_.Of(loss_)) AppendShare();
      for (Gradient& gradient : gradients_[&op]) Add(std::move(gradient));
    }
    SumBucket();
    // If a program has feed operators, every input needs one.
    if (std::ranges::count(block().ops, "feed", &OpDesc::type) > 0) {
      block().ops.push_back({"feed", {}, {{"Out", {kTakesPart}}}, {{"col", INT32_MAX}}});
    }
    return Program(std::move(result_));
  }

 private:
  BlockDesc& block() { return result_.blocks[0]; }

  void FindGradients() {
    const OpDesc* loss = origins_.Of(loss_);
    if (loss == nullptr) Fail(ErrorKind::kNotFound, "no operator computes the loss \"{}\"", loss_);
    std::unordered_map<std::string, VarDesc> weights;
    for (VarDesc& weight : main_.Weights()) weights.emplace(weight.name, std::move(weight));
    for (const OpDesc& op : main_.global_block().ops) {
      Require(op.type != "c_allreduce_sum" && op.type != "c_broadcast",
              "the program holds {} already; give the program that a single process would run",
              op.type);
      if (NeedsWholeBatch(op)) {
        Fail(ErrorKind::kUnsupported,
             "sync_batch_norm needs the statistics of all ranks' samples, which skiff does not "
             "gather; train in one process, or use batch_norm");
      }
      if (op.Input("Param").size() != 1 || op.Input("Grad").size() != 1) continue;
      auto parameter = weights.extract(op.Input("Param").front());
      Require(!parameter.empty(), "\"{}\" is updated twice, or is not a weight",
              op.Input("Param").front());
      Gradient& gradient = parameter.mapped();
      gradient.name = origins_.GradientOf(gradient.name, op.Input("Grad").front());
      Require(origins_.Of(gradient.name) > loss, R"("{}" is computed before the loss "{}")",
              gradient.name, loss_);
      gradients_[origins_.Of(gradient.name)].push_back(std::move(gradient));
    }
    Require(!gradients_.empty(),
            "the program holds no optimiser, so the ranks have nothing to share");
  }

  // Appends an operator, and returns its output: `out`, or else a new variable.
  std::string Apply(std::string type, std::vector<SlotDesc> inputs,
                    std::vector<AttrDesc> attrs = {}, std::string out = {}) {
    if (out.empty()) out = Format("data_parallel.{}_{}", type, block().ops.size());
    block().ops.push_back({std::move(type), std::move(inputs), {{"Out", {out}}}, std::move(attrs)});
    return out;
  }

  std::string Multiply(const std::string& x, const std::string& y) {
    return Apply("elementwise_mul", {{"X", {x}}, {"Y", {y}}});
  }

  std::string Reshape(const std::string& x, const Dims& dims, std::string out = {}) {
    return Apply("reshape2", {{"X", {x}}}, {{"shape", dims}}, std::move(out));
  }

  std::string Cast(const std::string& x, DType dtype) {
    return Apply("cast", {{"X", {x}}}, {{"out_dtype", static_cast<int32_t>(dtype)}});
  }

  // Returns a float64[1] variable.
  std::string MeanOf(const std::string& x) {
    return Reshape(Apply("mean", {{"X", {Cast(x, DType::kFloat64)}}}), {1});
  }

  std::string RowsOf(const std::string& x) {
    const Dims first = {0};
    return Cast(Apply("slice", {{"Input", {Apply("shape", {{"Input", {x}}})}}},
                      {{"axes", first}, {"starts", first}, {"ends", Dims{1}}}),
                DType::kFloat64);
  }

  std::string ShareOf(const std::string& count) {
    const std::string own = Multiply(count, kTakesPart);
    return Apply("elementwise_div", {{"X", {own}}, {"Y", {Sum(own)}}});
  }

  std::string ShareOf(const LossForm::Divisor& divisor) {
    return ShareOf(divisor.is_value ? MeanOf(divisor.name) : RowsOf(Reshape(divisor.name, {-1})));
  }

  // One backward pass serves all the means, which is correct only if a rank has the same share of
  // each. This appends the sum of the differences between those shares.
  void AppendShareGap(std::span<const LossForm::Divisor> others) {
    std::vector<std::string> gaps;
    for (const LossForm::Divisor& divisor : others) {
      const std::string gap =
          Apply("elementwise_sub", {{"X", {ShareOf(divisor)}}, {"Y", {share_}}});
      gaps.push_back(Apply("abs", {{"X", {gap}}}));
    }
    block().vars.push_back({.name = kShareGap, .dtype = DType::kFloat64, .dims = {1}});
    Sum(Apply("sum", {{"X", gaps}}), kShareGap);
  }

  void AppendShare() {
    const LossForm form = FormOf(main_, loss_);
    Require(
        form.kind != LossForm::Kind::kPerSample,
        "the loss \"{}\" has a value for each sample; for several ranks, take their mean or sum",
        loss_);
    Require(form.kind != LossForm::Kind::kMixed,
            "the loss \"{}\" adds a sum over the batch to something else; for several ranks, make "
            "each such term a mean",
            loss_);
    Require(
        form.kind != LossForm::Kind::kOther,
        "the loss \"{}\" is no mean or sum over the batch, so the ranks' gradients would not add "
        "up to one process's; train it in one process",
        loss_);
    if (form.kind == LossForm::Kind::kSum) {
      share_ = kTakesPart;
    } else if (form.kind == LossForm::Kind::kConstant) {
      share_ = ShareOf(kTakesPart);
    } else {
      share_ = ShareOf(form.divisors.front());
      if (form.divisors.size() > 1) AppendShareGap(std::span(form.divisors).subspan(1));
    }
    // The mean of an empty batch is NaN, which a share of 0 would not cancel.
    Sum(Apply("where", {{"Condition", {Cast(share_, DType::kBool)}},
                        {"X", {Multiply(MeanOf(loss_), share_)}},
                        {"Y", {share_}}}),
        kGlobalLoss);
  }

  std::string Sum(const std::string& x, std::string out = {}) {
    return Apply("c_allreduce_sum", {{"X", {x}}}, {{"ring_id", 0}}, std::move(out));
  }

  // MPI cannot add float16.
  std::string WeightedSum(const std::string& x, DType dtype) {
    if (IsHalf(dtype)) return Cast(WeightedSum(Cast(x, DType::kFloat32), DType::kFloat32), dtype);
    return Sum(Multiply(x, Cast(share_, dtype)));
  }

  void Add(Gradient gradient) {
    if (BytesIn(gradient) == 0) return;
    if (BytesIn(gradient) >= kLargeGradientBytes) {
      Reshape(WeightedSum(gradient.name, gradient.dtype), gradient.dims, gradient.name);
      return;
    }
    if (!bucket_.empty() && (bucket_[0].dtype != gradient.dtype || bucket_bytes_ >= kBucketBytes))
      SumBucket();
    bucket_bytes_ += BytesIn(gradient);
    bucket_.push_back(std::move(gradient));
  }

  void SumBucket() {
    if (bucket_.empty()) return;
    std::vector<std::string> flat;
    std::vector<std::string> parts;
    Dims sections;
    for (const Gradient& gradient : bucket_) {
      flat.push_back(Reshape(gradient.name, {-1}));
      parts.push_back(gradient.name + "@SUM");
      sections.push_back(Numel(gradient.dims));
    }
    const std::string sum = WeightedSum(Apply("concat", {{"X", flat}}), bucket_[0].dtype);
    block().ops.push_back({"split", {{"X", {sum}}}, {{"Out", parts}}, {{"sections", sections}}});
    for (size_t i = 0; i < parts.size(); ++i) Reshape(parts[i], bucket_[i].dims, bucket_[i].name);
    bucket_.clear();
    bucket_bytes_ = 0;
  }

  const Program& main_;
  Origins origins_;
  std::string loss_;
  ProgramDesc result_;
  std::unordered_map<const OpDesc*, std::vector<Gradient>>
      gradients_;  // by the operator that computes them
  std::string share_;
  std::vector<Gradient> bucket_;
  int64_t bucket_bytes_ = 0;
};

}  // namespace

Program WithSummedGradients(const Program& main, const std::string& loss) {
  return Distributor(main, loss).Run();
}

void RequireEqualShares(double gap, const std::string& loss) {
  constexpr double kRounding = 1e-6;            // A divisor may be a sum in float32.
  Require(gap <= kRounding || std::isnan(gap),  // NaN reaches the loss too, and is reported there.
          "the loss \"{}\" adds means whose elements are split differently between the ranks, so "
          "their gradients would not add up to one process's; divide every term by the same count",
          loss);
}

Program Broadcasting(const Scope& scope) {
  ProgramDesc program;
  for (const std::string& name : scope.Names()) {
    VarDesc& var = program.blocks[0].vars.emplace_back(DeclarationOf(name, scope.Get(name).meta()));
    var.persistable = true;
    program.blocks[0].ops.push_back(
        {"c_broadcast", {{"X", {name}}}, {{"Out", {name}}}, {{"ring_id", 0}, {"root", 0}}});
  }
  return Program(std::move(program));
}

}  // namespace skiff
