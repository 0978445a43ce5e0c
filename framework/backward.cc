#include "skiff/backward.h"

#include <algorithm>
#include <deque>
#include <map>
#include <ranges>
#include <set>
#include <unordered_set>
#include <utility>

#include "framework/check.h"
#include "framework/schema.h"
#include "framework/tape.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

constexpr int32_t kBackwardRole = 1;  // Paddle's op_role

bool IsFloat(DType dtype) { return DTypeSet(kFloatsAndHalf).contains(dtype); }

const SlotDef* FindSlot(const std::vector<SlotDef>& slots, const std::string& name) {
  const auto found = std::ranges::find(slots, name, &SlotDef::name);
  return found == slots.end() ? nullptr : &*found;
}

// Whether a gradient can pass through a slot. It may through one that is not known.
bool Carries(const OpDef* def, std::vector<SlotDef> OpDef::* side, const std::string& name) {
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

}  // namespace

// One backward pass. It works on a tape and a list of its own, and changes the program last.
class Differentiation {
 public:
  explicit Differentiation(Builder& builder)
      : builder_(builder), ops_(builder.ops_), tape_(builder, builder.ops_) {
    for (const VarDesc& var : builder.main().global_block().vars) {
      if (var.stop_gradient) stopped_.insert(var.name);
    }
  }

  std::vector<Variable> Parameters() {
    std::unordered_set<std::string> state;
    for (const OpDesc& op : tape_.ops()) {
      const OpDef* def = ops_.Find(op.type);
      for (const SlotDesc& slot : op.inputs) {
        const SlotDef* known = def == nullptr ? nullptr : FindSlot(def->inputs, slot.name);
        if (known == nullptr || !known->state) continue;
        for (const std::string& name : slot.vars) state.insert(tape_.VariableOf(name));
      }
    }
    std::vector<Variable> parameters;
    for (const VarDesc& var : builder_.main().global_block().vars) {
      if (var.persistable && var.kind == VarKind::kLoDTensor && IsFloat(var.dtype) &&
          !var.stop_gradient && !state.contains(var.name)) {
        parameters.push_back(builder_.Var(var.name));
      }
    }
    return parameters;
  }

  void Run(const std::vector<Variable>& targets, const std::vector<Variable>& cotangents,
           const std::vector<Variable>& inputs) {
    for (const Variable& input : inputs) {
      const std::string& source = tape_.SourceOf(input);
      if (active_.insert(source).second) names_[source] = NewGradName(input);
    }
    for (const OpDesc& op : tape_.ops()) Activate(op);
    for (size_t i = 0; i < targets.size(); ++i) {
      if (!active_.contains(targets[i])) continue;
      AddPart(targets[i],
              cotangents.empty() ? FullLike(targets[i], 1) : Checked(targets[i], cotangents[i]));
    }
    for (size_t i = tape_.ops().size(); i-- > 0;) {
      try {
        Reverse(tape_.ops()[i]);
      } catch (const Error& error) {
        throw error.In(OpLabel(tape_.ops()[i].type, i));
      }
    }
  }

  bool Reached(const Variable& input) const { return parts_.contains(tape_.SourceOf(input)); }

  // For an error: where a gradient would have passed but for `stop_gradient`.
  std::string Obstacle() const {
    return obstacle_.empty() ? "" : Format(" (\"{}\" has stop_gradient)", obstacle_);
  }

  // Adds to the program what the gradients of `inputs` take. One that was not reached is zero.
  std::vector<Variable> Finish(const std::vector<Variable>& inputs) {
    std::vector<std::string> results;
    for (const Variable& input : inputs) {
      const std::string& source = tape_.SourceOf(input);
      if (!Reached(input)) AddPart(source, FullLike(source, 0));
      results.push_back(GradientOf(source));
    }
    Commit(results);
    std::vector<Variable> gradients;
    gradients.reserve(inputs.size());
    for (const Variable& input : inputs) {
      gradients.push_back(builder_.Var(names_.at(tape_.SourceOf(input))));
    }
    return gradients;
  }

 private:
  std::optional<TensorMeta> MetaOf(const std::string& name) const {
    const auto found = builder_.metas_.find(tape_.VariableOf(name));
    return found == builder_.metas_.end() ? std::nullopt : found->second;
  }

  // The first free one of `name_for(0)`, `name_for(1)`, ... Its meta is that of `like`.
  std::string Reserve(const std::function<std::string(int)>& name_for, const std::string& like) {
    for (int i = 0;; ++i) {
      std::string name = name_for(i);
      if (builder_.metas_.contains(name)) continue;
      if (new_vars_.try_emplace(name, MetaOf(like)).second) return name;
    }
  }

  std::string NewGradName(const std::string& name) {
    const std::string plain = GradName(tape_.VariableOf(name));
    return Reserve([&](int i) { return i == 0 ? plain : Format("{}_{}", plain, i + 1); }, name);
  }

  // For one of the parts that the gradient of `name` is the sum of.
  std::string NewPartName(const std::string& name) {
    const std::string plain = GradName(tape_.VariableOf(name));
    const auto first = static_cast<int>(parts_[name].size());
    const auto name_for = [&](int i) { return Format("{}@RENAME@block0@{}", plain, first + i); };
    return *unshared_.insert(Reserve(name_for, name)).first;
  }

  std::string NewStepName(const std::string& type) {
    return Reserve([&](int /*i*/) { return builder_.NewName(type, ".tmp_0"); }, "");
  }

  std::string FullLike(const std::string& name, float value) {
    std::string part = NewPartName(name);
    steps_.push_back({"fill_any_like", {{"X", {name}}}, {{"Out", {part}}}, {{"value", value}}});
    return part;
  }

  // The cotangent itself, through an operator that holds it to the target's shape. A recipe would
  // broadcast one that does not fit.
  std::string Checked(const std::string& target, const std::string& cotangent) {
    std::string part = NewPartName(target);
    steps_.push_back(
        {"assign_grad", {{"X", {target}}, {"Out@GRAD", {cotangent}}}, {{"X@GRAD", {part}}}});
    if (!names_.contains(target)) unshared_.erase(part);  // so that it uses up no name
    return part;
  }

  void AddPart(const std::string& name, std::string part) {
    parts_[name].push_back(std::move(part));
  }

  // The sum of the parts, which must all be there. A lone part takes the gradient's name.
  std::string GradientOf(const std::string& name) {
    std::vector<std::string>& parts = parts_.at(name);
    if (!summed_.insert(name).second) return parts.front();
    const bool lone = parts.size() == 1;
    if (lone && !unshared_.contains(parts.front()) && !names_.contains(name)) return parts.front();
    const std::string gradient = names_.contains(name) ? names_.at(name) : NewGradName(name);
    if (lone && unshared_.erase(parts.front()) > 0) {
      renamed_[parts.front()] = gradient;
    } else {
      steps_.push_back({lone ? "assign" : "sum", {{"X", parts}}, {{"Out", {gradient}}}});
      parts = {gradient};
    }
    return parts.front();
  }

  bool IsWanted(const OpDef* def, const SlotDesc& input, size_t position) const {
    return active_.contains(input.vars[position]) && Carries(def, &OpDef::inputs, input.name);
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

  // Marks the outputs that depend on an input of the differentiation.
  void Activate(const OpDesc& op) {
    if (!HasWanted(op)) return;
    for (const SlotDesc& slot : op.outputs) {
      if (!Carries(ops_.Find(op.type), &OpDef::outputs, slot.name)) continue;
      for (const std::string& name : slot.vars) {
        const std::optional<TensorMeta> meta = MetaOf(name);
        if (meta && !IsFloat(meta->dtype)) continue;
        if (!stopped_.contains(tape_.VariableOf(name))) {
          active_.insert(name);
        } else if (obstacle_.empty()) {
          obstacle_ = tape_.VariableOf(name);
        }
      }
    }
  }

  // Passes the gradients of an operator's outputs on to its inputs.
  void Reverse(OpDesc& op) {
    if (!HasWanted(op)) return;
    std::vector<SlotDesc> cotangents;  // under the names of the output slots
    for (const SlotDesc& slot : op.outputs) {
      const auto reached = [&](const std::string& name) { return parts_.contains(name); };
      if (std::ranges::none_of(slot.vars, reached)) continue;
      cotangents.push_back({slot.name, {}});
      for (const std::string& name : slot.vars) {
        cotangents.back().vars.push_back(reached(name) ? GradientOf(name)
                                                       : std::string(kNoVariable));
      }
    }
    if (cotangents.empty()) return;

    const OpDef& def = ops_.Get(op.type);
    CheckSlots(def, op);
    const std::any attrs = DecodeAttrs(def, op);
    if (def.grad != nullptr) {
      AppendGradOp(def, attrs, op, cotangents);
    } else if (def.backward) {
      AppendBackwardRecipe(def, attrs, op, cotangents);
    } else if (def.recipe) {
      ReverseRecipe(def, attrs, op, cotangents);
    } else {
      ForEachWanted(op, [](const SlotDesc& slot, size_t i) { FailWithout("for input", slot, i); });
    }
  }

  // The variables in an output slot. An optional output that was left out is added.
  std::vector<std::string> KeepOutput(OpDesc& op, const std::string& slot) {
    if (op.Output(slot).empty()) {
      std::erase_if(op.outputs, [&](const SlotDesc& given) { return given.name == slot; });
      op.outputs.push_back({slot, {NewStepName(op.type)}});
    }
    return {op.Output(slot).begin(), op.Output(slot).end()};
  }

  void AppendGradOp(const OpDef& def, const std::any& attrs, OpDesc& op,
                    const std::vector<SlotDesc>& cotangents) {
    OpDesc grad{.type = def.grad->type, .attrs = op.attrs};
    for (const SlotDef& slot : def.grad->inputs) {
      // State that the operator has moved on is of no use to its gradient.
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
      AddPart(slot.vars[i], grad.outputs.back().vars[i] = NewPartName(slot.vars[i]));
    });
    steps_.push_back(std::move(grad));
  }

  void AppendBackwardRecipe(const OpDef& def, const std::any& attrs, const OpDesc& op,
                            const std::vector<SlotDesc>& cotangents) {
    OpDesc given = op;
    for (const SlotDesc& slot : cotangents)
      given.inputs.push_back({GradName(slot.name), slot.vars});
    Recipe recipe(ops_, given, [&] { return NewStepName(op.type); });
    def.backward(attrs, recipe);
    steps_.insert(steps_.end(), recipe.steps().begin(), recipe.steps().end());
    ForEachWanted(op, [&](const SlotDesc& slot, size_t i) {
      const Term* part = recipe.Result(GradName(slot.name), i);
      if (part == nullptr) FailWithout("for input", slot, i);
      if (*part) AddPart(slot.vars[i], part->name());
    });
  }

  // Computes the outputs again, by the recipe, and goes back through its steps.
  void ReverseRecipe(const OpDef& def, const std::any& attrs, const OpDesc& op,
                     const std::vector<SlotDesc>& cotangents) {
    Recipe recipe(ops_, op, [&] { return NewStepName(op.type); });
    def.recipe(attrs, recipe);
    const size_t first = steps_.size();
    for (const OpDesc& step : recipe.steps()) Activate(steps_.emplace_back(step));
    for (const SlotDesc& slot : cotangents) {
      for (size_t i = 0; i < slot.vars.size(); ++i) {
        if (slot.vars[i] == kNoVariable) continue;
        const Term* result = recipe.Result(slot.name, i);
        Require(result != nullptr, "nothing gives its output {}", slot.name);
        if (active_.contains(result->name())) AddPart(result->name(), slot.vars[i]);
      }
    }
    for (size_t i = steps_.size(); i-- > first;) Reverse(steps_[i]);
  }

  // The steps that `results` depend on, under their final names.
  std::vector<OpDesc> TakeSteps(const std::vector<std::string>& results) {
    std::unordered_set<std::string> live(results.begin(), results.end());
    const auto rename = [&](std::string& name) {
      if (const auto found = renamed_.find(name); found != renamed_.end()) name = found->second;
    };
    std::vector<OpDesc> kept;
    for (OpDesc& step : std::views::reverse(steps_)) {
      bool needed = false;
      for (SlotDesc& slot : step.outputs) {
        for (std::string& name : slot.vars) {
          needed |= live.contains(name);
          rename(name);
        }
      }
      if (!needed) continue;
      ForEachRead(step, [&](std::string& name) {
        live.insert(name);
        rename(name);
      });
      std::erase_if(step.attrs, [](const AttrDesc& attr) { return attr.name.starts_with("op_"); });
      step.attrs.push_back({"op_role", kBackwardRole});
      kept.push_back(std::move(step));
    }
    std::ranges::reverse(kept);
    return kept;
  }

  // The forward operators, with the outputs that gradients read, and with a copy of each value
  // that `steps` read before it is overwritten.
  std::vector<OpDesc> ForwardOps(const std::vector<OpDesc>& steps) {
    std::map<size_t, std::set<std::string>> saved;  // by the operator that overwrites them
    for (const OpDesc& step : steps) {
      for (const std::string_view read : step.Reads()) {
        const std::string name(read);
        const Tape::Version* version = tape_.Find(name);
        if (version == nullptr) continue;
        saved[version->overwritten_by].insert(name);
        new_vars_.try_emplace(name, MetaOf(name));
      }
    }
    std::vector<OpDesc> ops;
    for (size_t i = 0; OpDesc op : builder_.main().global_block().ops) {
      for (const std::string& name : saved[i]) {
        ops.push_back({"assign", {{"X", {tape_.VariableOf(name)}}}, {{"Out", {name}}}});
      }
      for (const SlotDesc& slot : tape_.ops()[i++].outputs) {
        if (!op.Output(slot.name).empty() || slot.vars.empty()) continue;
        std::erase_if(op.outputs, [&](const SlotDesc& given) { return given.name == slot.name; });
        op.outputs.push_back(slot);
      }
      ops.push_back(std::move(op));
    }
    return ops;
  }

  void Commit(const std::vector<std::string>& results) {
    std::vector<OpDesc> steps = TakeSteps(results);
    std::vector<OpDesc> ops = ForwardOps(steps);
    std::ranges::move(steps, std::back_inserter(ops));
    builder_.main_.Edit([&](ProgramDesc& desc) {
      for (const OpDesc& op : ops) {
        for (const SlotDesc& slot : op.outputs) {
          for (const std::string& name : slot.vars) {
            const auto var = new_vars_.extract(name);
            if (!var) continue;
            desc.blocks[0].vars.push_back(DeclarationOf(name, var.mapped()));
            builder_.metas_[name] = var.mapped();
          }
        }
      }
      desc.blocks[0].ops = std::move(ops);
    });
  }

  using Names = std::unordered_set<std::string>;

  Builder& builder_;
  const OpRegistry& ops_;
  Tape tape_;
  Names stopped_;
  Names active_;  // the values that depend on an input
  std::string obstacle_;

  std::deque<OpDesc> steps_;  // of the backward pass
  std::unordered_map<std::string, std::optional<TensorMeta>> new_vars_;
  std::unordered_map<std::string, std::vector<std::string>> parts_;  // of each value's gradient
  Names summed_;                                                     // values with no part to come
  Names unshared_;  // parts of one gradient alone, which may take its name
  std::unordered_map<std::string, std::string> renamed_;
  std::unordered_map<std::string, std::string> names_;  // promised for the inputs' gradients
};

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
      if (const auto& meta = variable.meta(); meta && !IsFloat(meta->dtype)) {
        Fail(ErrorKind::kType, "the variable \"{}\" is {}, and only floats have gradients",
             variable.name(), meta->dtype);
      }
    }
  }
  for (size_t i = 0; i < options.cotangents.size(); ++i) {
    const std::optional<TensorMeta>& given = options.cotangents[i].meta();
    const std::optional<TensorMeta>& target = targets[i].meta();
    if (!given || !target) continue;
    Require(given->dtype == target->dtype && MayBeEqual(given->shape, target->shape),
            "the cotangent \"{}\" is {}, but \"{}\" is {}", options.cotangents[i].name(), *given,
            targets[i].name(), *target);
  }

  Differentiation pass(builder);
  pass.Run(targets, options.cotangents, inputs);
  for (const Variable& input : inputs) {
    if (pass.Reached(input)) continue;
    const std::string problem =
        Format("no gradient of \"{}\"{} reaches \"{}\"{}", targets.front().name(),
               targets.size() > 1 ? " or another target" : "", input.name(), pass.Obstacle());
    Require(options.allow_unused, "{}", problem);
    Log(Severity::kWarning, problem + ", so it is zero");
  }
  return pass.Finish(inputs);
}

std::vector<ParameterGradient> AppendBackward(const Variable& loss) {
  if (const auto& meta = loss.meta(); meta && !IsFloat(meta->dtype)) {
    Fail(ErrorKind::kType, "the loss \"{}\" is {}, expected a float", loss.name(), meta->dtype);
  }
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
