#include "skiff/backward.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "framework/backward_program.h"
#include "framework/check.h"
#include "framework/schema.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

const SlotDef* FindSlot(const std::vector<SlotDef>& slots, const std::string& name) {
  const auto found = std::ranges::find(slots, name, &SlotDef::name);
  return found == slots.end() ? nullptr : &*found;
}

// Whether a gradient can pass through a slot. An unknown slot is assumed to pass one.
bool PassesGradient(const OpDef* def, std::vector<SlotDef> OpDef::* side, const std::string& name) {
  const SlotDef* slot = def == nullptr ? nullptr : FindSlot(def->*side, name);
  if (slot == nullptr) return true;
  const DTypeSet types = slot->types.empty() ? def->types : slot->types;
  if (side == &OpDef::outputs && slot->state) return false;
  return slot->use == Use::kData && types.contains(DType::kFloat32);
}

[[noreturn]] void FailWithout(std::string_view what, const SlotDesc& slot, size_t position) {
  Fail(ErrorKind::kUnsupported, "it has no gradient {} {} \"{}\"", what, slot.name,
       slot.vars[position]);
}

// One backward pass: marks what depends on the inputs, then goes back through the operators.
class Differentiation {
 public:
  explicit Differentiation(Builder& builder)
      : block_(builder.main().global_block()),
        out_(builder),
        ops_(out_.registry()),
        paddle_version_(builder.main().desc().version) {
    for (const VarDesc& var : block_.vars) {
      if (var.stop_gradient) stopped_.insert(var.name);
    }
  }

  std::vector<Variable> Parameters(Builder& builder) {
    std::unordered_set<std::string> state;
    for (const OpDesc& op : out_.tape().ops()) {
      const OpDef* def = ops_.Find(op.type);
      for (const SlotDesc& slot : op.inputs) {
        const SlotDef* known = def == nullptr ? nullptr : FindSlot(def->inputs, slot.name);
        if (known == nullptr || !known->state) continue;
        for (const std::string& name : slot.vars) state.insert(out_.tape().VariableOf(name));
      }
    }
    std::vector<Variable> parameters;
    for (const VarDesc& var : block_.vars) {
      if (var.persistable && var.kind == VarKind::kLoDTensor && IsFloat(var.dtype) &&
          !var.stop_gradient && !state.contains(var.name)) {
        parameters.push_back(builder.Var(var.name));
      }
    }
    return parameters;
  }

  void Run(const std::vector<Variable>& targets, const std::vector<Variable>& cotangents,
           const std::vector<Variable>& inputs) {
    for (const Variable& input : inputs) {
      const std::string source = out_.tape().SourceOf(input);
      active_.insert(source);
      out_.Promise(source);
    }
    for (const OpDesc& op : out_.tape().ops()) Activate(op);
    for (size_t i = 0; i < targets.size(); ++i) {
      if (!active_.contains(targets[i])) continue;
      cotangents.empty() ? AddConstantPart(targets[i], 1) : AddCotangent(targets[i], cotangents[i]);
    }
    for (size_t i = out_.tape().ops().size(); i-- > 0;) {
      try {
        Reverse(out_.tape().ops()[i]);
      } catch (const Error& error) {
        throw error.In(OpLabel(out_.tape().ops()[i].type, i));
      }
    }
  }

  bool Reached(const Variable& input) const { return out_.HasParts(out_.tape().SourceOf(input)); }

  // For an error message: names the variable whose `stop_gradient` kept the gradient from the
  // targets.
  std::string Obstacle(const std::vector<Variable>& targets) const {
    for (const Variable& target : targets) {
      const auto found = obstacles_.find(target);
      if (found != obstacles_.end()) return Format(" (\"{}\" has stop_gradient)", found->second);
    }
    return "";
  }

  // Appends the operators that compute the gradients of `inputs`. The gradient of an input that was
  // not reached is zero.
  std::vector<Variable> Finish(const std::vector<Variable>& inputs) {
    std::vector<std::string> sources;
    for (const Variable& input : inputs) {
      sources.push_back(out_.tape().SourceOf(input));
      if (!Reached(input)) AddConstantPart(sources.back(), 0);
    }
    return out_.Commit(sources);
  }

 private:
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

  bool IsWanted(const OpDef* def, const SlotDesc& input, size_t position) const {
    return active_.contains(input.vars[position]) &&
           PassesGradient(def, &OpDef::inputs, input.name);
  }

  // Calls `function(slot, position)` for each input that needs a gradient.
  template <typename Function>
  void ForEachWanted(const OpDesc& op, Function function) const {
    const OpDef* def = ops_.Find(op.type);
    for (const SlotDesc& slot : op.inputs) {
      for (size_t i = 0; i < slot.vars.size(); ++i) {
        if (IsWanted(def, slot, i)) function(slot, i);
      }
    }
  }

  bool HasWanted(const OpDesc& op) const {
    bool any = false;
    ForEachWanted(op, [&](const SlotDesc& /*slot*/, size_t /*position*/) { any = true; });
    return any;
  }

  // Marks the outputs that depend on an input of the differentiation, and notes those that only
  // `stop_gradient` keeps from doing so.
  void Activate(const OpDesc& op) {
    const OpDef* def = ops_.Find(op.type);
    const bool wanted = HasWanted(op);
    std::string obstacle;
    for (const std::string_view name : op.Reads()) {
      const auto found = obstacles_.find(std::string(name));
      if (found != obstacles_.end()) obstacle = found->second;
    }
    if (!wanted && obstacle.empty()) return;
    if (def != nullptr && def->is_constant && def->is_constant(DecodeAttrs(*def, op))) return;
    for (const SlotDesc& slot : op.outputs) {
      if (!PassesGradient(def, &OpDef::outputs, slot.name)) continue;
      for (const std::string& name : slot.vars) {
        const std::string variable = out_.tape().VariableOf(name);
        if (wanted && !stopped_.contains(variable)) {
          active_.insert(name);
        } else {
          obstacles_[name] = wanted ? variable : obstacle;
        }
      }
    }
  }

  // Passes the gradients of an operator's outputs on to its inputs.
  void Reverse(OpDesc& op) {
    if (!HasWanted(op)) return;
    std::vector<SlotDesc> cotangents;  // under the names of the output slots
    for (const SlotDesc& slot : op.outputs) {
      const auto reached = [&](const std::string& name) { return out_.HasParts(name); };
      if (std::ranges::none_of(slot.vars, reached)) continue;
      cotangents.push_back({slot.name, {}});
      for (const std::string& name : slot.vars) {
        cotangents.back().vars.push_back(reached(name) ? out_.SumOfParts(name)
                                                       : std::string(kNoVariable));
      }
    }
    if (cotangents.empty()) return;

    const OpDef& def = ops_.Get(op.type);
    CheckSlots(def, op);
    const std::any attrs = DecodeAttrs(def, op);
    if (IsFused(def, op)) {
      ReverseRecipe(def.unfuse, attrs, op, cotangents);
    } else if (def.grad != nullptr) {
      AppendGradOp(def, attrs, op, cotangents);
    } else if (def.backward) {
      AppendBackwardRecipe(def, attrs, op, cotangents);
    } else if (def.recipe) {
      ReverseRecipe(def.recipe, attrs, op, cotangents);
    } else {
      ForEachWanted(op, [](const SlotDesc& slot, size_t i) { FailWithout("for input", slot, i); });
    }
  }

  // The variables in an output slot. An optional output that was left out is added.
  std::vector<std::string> KeepOutput(OpDesc& op, const std::string& slot) {
    if (op.Output(slot).empty()) op.SetOutput(slot, {out_.NewTemporary(op.type)});
    return {op.Output(slot).begin(), op.Output(slot).end()};
  }

  void AppendGradOp(const OpDef& def, const std::any& attrs, OpDesc& op,
                    const std::vector<SlotDesc>& cotangents) {
    OpDesc grad{.type = def.grad->type, .attrs = op.attrs};
    for (const SlotDef& slot : def.grad->inputs) {
      // State that the forward operator has already updated is of no use to its gradient.
      const bool outdated = slot.state && !op.Output(slot.name + "Out").empty();
      if (slot.use == Use::kNone || outdated) continue;
      if (const auto given = op.Input(slot.name); !given.empty()) {
        grad.inputs.push_back({slot.name, {given.begin(), given.end()}});
      } else if (FindSlot(def.outputs, slot.name) != nullptr && Writes(def, attrs, slot.name)) {
        grad.inputs.push_back({slot.name, KeepOutput(op, slot.name)});
      }
    }
    for (const SlotDesc& slot : cotangents) {
      if (FindSlot(def.grad->inputs, GradName(slot.name)) == nullptr) {
        FailWithout("through output", {slot.name, KeepOutput(op, slot.name)}, 0);
      }
      grad.inputs.push_back({GradName(slot.name), slot.vars});
    }
    ForEachWanted(op, [&](const SlotDesc& slot, size_t i) {
      if (!HasGradient(def, slot.name)) FailWithout("for input", slot, i);
      if (grad.Output(GradName(slot.name)).empty()) {
        grad.outputs.push_back(
            {GradName(slot.name), std::vector(slot.vars.size(), std::string(kNoVariable))});
      }
      grad.outputs.back().vars[i] = out_.NewPart(slot.vars[i]);
    });
    out_.steps().push_back(std::move(grad));
  }

  void AppendBackwardRecipe(const OpDef& def, const std::any& attrs, const OpDesc& op,
                            const std::vector<SlotDesc>& cotangents) {
    OpDesc given = op;
    for (const SlotDesc& slot : cotangents)
      given.inputs.push_back({GradName(slot.name), slot.vars});
    Recipe recipe(ops_, given, [&] { return out_.NewTemporary(op.type); }, paddle_version_);
    def.backward(attrs, recipe);
    out_.steps().insert(out_.steps().end(), recipe.steps().begin(), recipe.steps().end());
    ForEachWanted(op, [&](const SlotDesc& slot, size_t i) {
      const Term* part = recipe.Result(GradName(slot.name), i);
      if (part == nullptr) FailWithout("for input", slot, i);
      if (*part) out_.AddPart(slot.vars[i], part->name());
    });
  }

  // Recomputes the outputs with the recipe, and differentiates the recipe's steps.
  void ReverseRecipe(const decltype(OpDef::recipe)& write, const std::any& attrs, const OpDesc& op,
                     const std::vector<SlotDesc>& cotangents) {
    Recipe recipe(ops_, op, [&] { return out_.NewTemporary(op.type); }, paddle_version_);
    write(attrs, recipe);
    const size_t first = out_.steps().size();
    for (const OpDesc& step : recipe.steps()) Activate(out_.steps().emplace_back(step));
    for (const SlotDesc& slot : cotangents) {
      for (size_t i = 0; i < slot.vars.size(); ++i) {
        if (slot.vars[i] == kNoVariable) continue;
        const Term* result = recipe.Result(slot.name, i);
        Require(result != nullptr, "its recipe does not produce output {}", slot.name);
        if (active_.contains(result->name())) out_.AddPart(result->name(), slot.vars[i]);
      }
    }
    for (size_t i = out_.steps().size(); i-- > first;) Reverse(out_.steps()[i]);
  }

  const BlockDesc& block_;
  BackwardProgram out_;
  const OpRegistry& ops_;
  int64_t paddle_version_;
  std::unordered_set<std::string> stopped_;
  std::unordered_set<std::string> active_;  // the values that depend on an input
  // For each value that `stop_gradient` keeps from being active, the variable that has the mark.
  std::unordered_map<std::string, std::string> obstacles_;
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
    const std::string problem = Format(
        R"(no gradient of "{}"{} reaches "{}"{})", targets.front().name(),
        targets.size() > 1 ? " or another target" : "", input.name(), pass.Obstacle(targets));
    Require(options.allow_unused, "{}", problem);
    Log(Severity::kWarning, problem + ", so it is zero");
  }
  return pass.Finish(inputs);
}

std::vector<ParameterGradient> AppendBackward(const Variable& loss) {
  RequireFloat(loss);
  Differentiation pass(loss.builder());
  std::vector<Variable> parameters = pass.Parameters(loss.builder());
  pass.Run({loss}, {}, parameters);
  std::erase_if(parameters, [&](const Variable& parameter) { return !pass.Reached(parameter); });
  const std::vector<Variable> gradients = pass.Finish(parameters);
  std::vector<ParameterGradient> pairs;
  pairs.reserve(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) pairs.push_back({parameters[i], gradients[i]});
  return pairs;
}

}  // namespace skiff
