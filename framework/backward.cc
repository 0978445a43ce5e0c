#include "skiff/backward.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "framework/activity.h"
#include "framework/backward_program.h"
#include "framework/check.h"
#include "framework/reverse_sweep.h"
#include "framework/schema.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

// One backward pass over a program.
class Differentiation {
 public:
  explicit Differentiation(Builder& builder)
      : builder_(builder), draft_(builder), tape_(draft_), out_(draft_, tape_, 0) {}

  std::vector<Variable> Parameters() const {
    std::unordered_set<std::string_view> state;
    for (const BlockDesc& block : draft_.source().blocks) {
      for (const OpDesc& op : block.ops) {
        const OpDef* def = draft_.registry().Find(op.type);
        for (const SlotDesc& slot : op.inputs) {
          const SlotDef* known = def == nullptr ? nullptr : FindSlot(def->inputs, slot.name);
          if (known != nullptr && known->state) state.insert(slot.vars.begin(), slot.vars.end());
        }
      }
    }
    std::vector<Variable> parameters;
    for (const VarDesc& var : draft_.source().blocks[0].vars) {
      if (var.persistable && var.kind == VarKind::kLoDTensor && IsFloat(var.dtype) &&
          !var.stop_gradient && !state.contains(var.name)) {
        parameters.push_back(builder_.Var(var.name));
      }
    }
    return parameters;
  }

  void Run(const std::vector<Variable>& targets, const std::vector<Variable>& cotangents,
           const std::vector<Variable>& inputs) {
    const std::vector<std::string> sources = SourcesOf(inputs);
    for (const std::string& source : sources) out_.Promise(source);
    Activity activity(tape_, draft_.registry(), sources, {targets.begin(), targets.end()});
    for (size_t i = 0; i < targets.size(); ++i) {
      if (activity.IsActive(targets[i])) {
        cotangents.empty() ? AddConstantPart(targets[i], 1)
                           : AddCotangent(targets[i], cotangents[i]);
      }
      const std::string* obstacle = activity.ObstacleTo(targets[i]);
      if (obstacle != nullptr && obstacle_.empty())
        obstacle_ = Format(" (\"{}\" has stop_gradient)", *obstacle);
    }
    SweepBackward(draft_, tape_, activity, out_);
  }

  bool Reached(const Variable& input) const { return out_.HasParts(tape_.SourceOf(input)); }

  // For an error message: names the variable whose `stop_gradient` kept the gradient from the
  // targets.
  const std::string& obstacle() const { return obstacle_; }

  // Appends the operators that compute the gradients of `inputs`. The gradient of an input that was
  // not reached is zero.
  std::vector<Variable> Finish(const std::vector<Variable>& inputs) {
    const std::vector<std::string> sources = SourcesOf(inputs);
    for (const std::string& source : sources) {
      if (!out_.HasParts(source)) AddConstantPart(source, 0);
    }
    const std::vector<std::string> names = out_.Finish(sources);
    draft_.Commit();
    std::vector<Variable> gradients;
    gradients.reserve(names.size());
    for (const std::string& name : names) gradients.push_back(builder_.Var(name));
    return gradients;
  }

 private:
  std::vector<std::string> SourcesOf(const std::vector<Variable>& inputs) const {
    std::vector<std::string> sources;
    sources.reserve(inputs.size());
    for (const Variable& input : inputs) sources.push_back(tape_.SourceOf(input));
    return sources;
  }

  void AddConstantPart(const std::string& name, float value) {
    out_.steps().push_back(
        {"fill_any_like", {{"X", {name}}}, {{"Out", {out_.NewPart(name)}}}, {{"value", value}}});
  }

  // The cotangent passes through assign_grad, which checks it against the target's shape. Not every
  // gradient operator could do that.
  void AddCotangent(const std::string& target, const std::string& cotangent) {
    const std::string part = out_.NewPart(target, /*keeps_name=*/true);
    out_.steps().push_back(
        {"assign_grad", {{"X", {target}}, {"Out@GRAD", {cotangent}}}, {{"X@GRAD", {part}}}});
  }

  Builder& builder_;
  Draft draft_;
  Tape tape_;
  BackwardProgram out_;
  std::string obstacle_;
};

void RequireFloat(const Variable& variable) {
  const std::optional<TensorMeta>& meta = variable.meta();
  const VarDesc* var = variable.builder().main().global_block().FindVar(variable.name());
  const DType dtype = meta ? meta->dtype : (var != nullptr ? var->dtype : DType::kFloat32);
  if (IsFloat(dtype)) return;
  Fail(ErrorKind::kType, "the variable \"{}\" is {}, and only floats have gradients",
       variable.name(), dtype);
}

}  // namespace

std::vector<Variable> Gradients(const std::vector<Variable>& targets,
                                const std::vector<Variable>& inputs,
                                const GradientOptions& options) {
  Require(!targets.empty(), "there is nothing to differentiate");
  Require(options.cotangents.empty() || options.cotangents.size() == targets.size(),
          "there are {} cotangents for {} targets", options.cotangents.size(), targets.size());
  Builder& builder = targets.front().builder();
  for (const auto* list : {&targets, &inputs, &options.cotangents}) {
    for (const Variable& variable : *list) {
      Require(&variable.builder() == &builder, "the variable \"{}\" is from another builder",
              variable.name());
      RequireFloat(variable);
    }
  }
  for (size_t i = 0; i < options.cotangents.size(); ++i) {
    const std::optional<TensorMeta>& given = options.cotangents[i].meta();
    const std::optional<TensorMeta>& target = targets[i].meta();
    if (!given || !target) continue;
    Require(given->dtype == target->dtype && MayBeEqual(given->shape, target->shape),
            R"(the cotangent "{}" is {}, but "{}" is {})", options.cotangents[i].name(), *given,
            targets[i].name(), *target);
  }

  Differentiation pass(builder);
  pass.Run(targets, options.cotangents, inputs);
  for (const Variable& input : inputs) {
    if (pass.Reached(input)) continue;
    const std::string problem =
        Format(R"(no gradient of "{}"{} reaches "{}"{})", targets.front().name(),
               targets.size() > 1 ? " or another target" : "", input.name(), pass.obstacle());
    Require(options.allow_unused, "{}", problem);
    Log(Severity::kWarning, problem + ", so it is zero");
  }
  return pass.Finish(inputs);
}

std::vector<ParameterGradient> AppendBackward(const Variable& loss) {
  RequireFloat(loss);
  Differentiation pass(loss.builder());
  std::vector<Variable> parameters = pass.Parameters();
  pass.Run({loss}, {}, parameters);
  std::erase_if(parameters, [&](const Variable& parameter) { return !pass.Reached(parameter); });
  const std::vector<Variable> gradients = pass.Finish(parameters);
  std::vector<ParameterGradient> pairs;
  pairs.reserve(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) pairs.push_back({parameters[i], gradients[i]});
  return pairs;
}

}  // namespace skiff
