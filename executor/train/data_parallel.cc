// A loss is mostly a mean, L = S / n. Over all ranks that is Σ (n / Σ n) × L, and so is its
// gradient. Each rank works out its share n / Σ n in every step, and scales what it contributes.

#include "executor/train/data_parallel.h"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "executor/train/loss_form.h"
#include "framework/check.h"
#include "framework/schema.h"

namespace skiff {
namespace {

// A collective has a cost of its own, as of sending hundreds of kilobytes. So gradients below the
// first size are packed into buckets of about the second, and the others are spared the copying.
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

  // Null for an input or a weight.
  const OpDesc* Of(std::string_view name) const {
    const auto found = origins_.find(name);
    return found == origins_.end() ? nullptr : found->second;
  }

  // The variable as the backward pass leaves it, from which `given` was clipped or decayed.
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
    // Where there are feed operators, each input needs one.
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
              "the program holds {} already; give the one for a single process", op.type);
      if (op.type == "sync_batch_norm")
        Log(Severity::kWarning, "sync_batch_norm takes the statistics of each rank's own samples");
      if (op.Input("Param").size() != 1 || op.Input("Grad").size() != 1) continue;
      auto parameter = weights.extract(op.Input("Param").front());
      Require(!parameter.empty(), "\"{}\" is updated twice, or is no weight",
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

  // As float64[1].
  std::string MeanOf(const std::string& x) {
    return Reshape(Apply("mean", {{"X", {Cast(x, DType::kFloat64)}}}), {1});
  }

  std::string RowsOf(const std::string& x) {
    const Dims first = {0};
    return Cast(Apply("slice", {{"Input", {Apply("shape", {{"Input", {x}}})}}},
                      {{"axes", first}, {"starts", first}, {"ends", Dims{1}}}),
                DType::kFloat64);
  }

  // What this rank's loss is a mean over. Where the program does not show that, it is the samples.
  std::string CountBehind(const LossForm& form) {
    if (form.kind == LossForm::Kind::kMean) return RowsOf(Reshape(form.count, {-1}));
    if (form.kind == LossForm::Kind::kQuotient) return MeanOf(form.count);
    const std::vector<VarDesc> inputs = main_.Inputs();
    Require(!inputs.empty(), "the program has no input for the ranks to share");
    Log(Severity::kWarning, Format("the loss \"{}\" is no mean or sum over the batch, so the ranks "
                                   "average their own, which may differ from one process's",
                                   loss_));
    return RowsOf(std::ranges::min_element(inputs, {}, &VarDesc::lod_level)->name);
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
    share_ = kTakesPart;
    if (form.kind != LossForm::Kind::kSum) {
      const std::string own = Multiply(CountBehind(form), kTakesPart);
      share_ = Apply("elementwise_div", {{"X", {own}}, {"Y", {Sum(own)}}});
    }
    // A mean over nothing is NaN, which a share of 0 would not cancel.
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
    if (dtype == DType::kFloat16)
      return Cast(WeightedSum(Cast(x, DType::kFloat32), DType::kFloat32), dtype);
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
  std::unordered_map<const OpDesc*, std::vector<Gradient>> gradients_;  // by their origin
  std::string share_;
  std::vector<Gradient> bucket_;
  int64_t bucket_bytes_ = 0;
};

}  // namespace

Program WithSummedGradients(const Program& main, const std::string& loss) {
  return Distributor(main, loss).Run();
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
