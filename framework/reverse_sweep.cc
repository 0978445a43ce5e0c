#include "framework/reverse_sweep.h"

#include <algorithm>
#include <utility>

#include "framework/check.h"
#include "framework/schema.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

[[noreturn]] void FailWithout(std::string_view what, const SlotDesc& slot, size_t position) {
  Fail(ErrorKind::kUnsupported, "it has no gradient {} {} \"{}\"", what, slot.name,
       slot.vars[position]);
}

class ReverseSweep {
 public:
  ReverseSweep(Draft& draft, Tape& tape, Activity& activity, BackwardProgram& out)
      : draft_(draft), tape_(tape), activity_(activity), out_(out), ops_(draft.registry()) {}

  void Run() {
    for (size_t i = tape_.ops().size(); i-- > 0;) {
      try {
        tape_.nested().contains(i) ? ReverseBlock(i) : Reverse(tape_.ops()[i]);
      } catch (const Error& error) {
        throw error.In(OpLabel(tape_.ops()[i].type, i));
      }
    }
  }

 private:
  // The gradient of a loop or a branch is a loop over the runs of its block, last first. It carries
  // the gradients of the variables that the block writes, and adds up those of the ones it reads.
  void ReverseBlock(size_t position) {
    const auto& [tape, is_loop, crossings] = tape_.nested().at(position);
    const auto is_reached = [&](const Tape::Crossing& c) { return out_.HasParts(c.after); };
    if (std::ranges::none_of(crossings, is_reached)) return;
    Activity& activity = activity_.Inner(position);
    BackwardProgram body(draft_, *tape, draft_.AddBlock(out_.target()));

    std::vector<const Tape::Crossing*> needed;
    std::vector<std::string> carried;
    for (const Tape::Crossing& crossing : crossings) {
      if (!activity.IsNeeded(crossing.variable) && !is_reached(crossing)) continue;
      const std::string& value = crossing.is_written() ? crossing.after : crossing.before;
      const bool is_final = crossing.is_written() && is_reached(crossing);
      needed.push_back(&crossing);
      carried.push_back(out_.CopyOf(is_final ? out_.SumOfParts(value) : out_.TakeParts(value)));
      if (activity.IsActive(crossing.variable))
        body.AddPart(crossing.variable, body.CopyOf(carried.back()));
    }
    ReverseSweep(draft_, *tape, activity, body).Run();
    for (size_t i = 0; i < needed.size(); ++i) {
      if (!activity.IsActive(needed[i]->initial)) continue;
      body.Assign(body.TakeParts(needed[i]->initial), carried[i]);
      if (activity_.IsActive(needed[i]->before)) out_.AddPart(needed[i]->before, carried[i]);
    }
    body.FinishAsLoop(out_, crossings, carried);
  }

  void Reverse(OpDesc& op) {
    if (!activity_.HasWanted(op)) return;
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
    if (!Footprints::AddsToArray(op)) CheckSlots(def, op);  // The tape gave those another input.
    const std::any attrs = DecodeAttrs(def, op);
    if (def.control && def.grad == nullptr)
      Fail(ErrorKind::kUnsupported, "loops, branches and arrays have no second derivative");
    if (op.type == "assign" && !tape_.IsTensor(op.Input("X").front())) {
      out_.AddPart(op.Input("X").front(), cotangents.front().vars.front());
    } else if (IsFused(def, op)) {
      ReverseRecipe(def.unfuse, attrs, op, cotangents);
    } else if (def.grad != nullptr) {
      AppendGradOp(def, attrs, op, cotangents);
    } else if (def.backward) {
      AppendBackwardRecipe(def, attrs, op, cotangents);
    } else if (def.recipe) {
      ReverseRecipe(def.recipe, attrs, op, cotangents);
    } else {
      activity_.ForEachWanted(
          op, [](const SlotDesc& slot, size_t i) { FailWithout("for input", slot, i); });
    }
  }

  Recipe StartRecipe(const OpDesc& op) {
    const auto new_name = [this, type = op.type] {
      std::string name = out_.NewTemporary(type);
      tape_.NoteTensor(name);
      return name;
    };
    return {ops_, op, new_name, draft_.source().version};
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
    // An array's gradient grows in place, or a loop over its items would take quadratic time.
    if (op.type == "read_from_array")
      grad.inputs.push_back({"Sum", {out_.TakeParts(op.Input("X").front())}});
    activity_.ForEachWanted(op, [&](const SlotDesc& slot, size_t i) {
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
    Recipe recipe = StartRecipe(given);
    def.backward(attrs, recipe);
    out_.steps().insert(out_.steps().end(), recipe.steps().begin(), recipe.steps().end());
    activity_.ForEachWanted(op, [&](const SlotDesc& slot, size_t i) {
      const Term* part = recipe.Result(GradName(slot.name), i);
      if (part == nullptr) FailWithout("for input", slot, i);
      if (*part) out_.AddPart(slot.vars[i], part->name());
    });
  }

  // Recomputes the outputs with the recipe, and differentiates the recipe's steps.
  void ReverseRecipe(const decltype(OpDef::recipe)& write, const std::any& attrs, const OpDesc& op,
                     const std::vector<SlotDesc>& cotangents) {
    Recipe recipe = StartRecipe(op);
    write(attrs, recipe);
    const size_t first = out_.steps().size();
    for (const OpDesc& step : recipe.steps()) activity_.Activate(out_.steps().emplace_back(step));
    for (const SlotDesc& slot : cotangents) {
      for (size_t i = 0; i < slot.vars.size(); ++i) {
        if (slot.vars[i] == kNoVariable) continue;
        const Term* result = recipe.Result(slot.name, i);
        Require(result != nullptr, "its recipe does not produce output {}", slot.name);
        if (activity_.IsActive(result->name())) out_.AddPart(result->name(), slot.vars[i]);
      }
    }
    for (size_t i = out_.steps().size(); i-- > first;) Reverse(out_.steps()[i]);
  }

  Draft& draft_;
  Tape& tape_;
  Activity& activity_;
  BackwardProgram& out_;
  const OpRegistry& ops_;
};

}  // namespace

void SweepBackward(Draft& draft, Tape& tape, Activity& activity, BackwardProgram& out) {
  ReverseSweep(draft, tape, activity, out).Run();
}

}  // namespace skiff
