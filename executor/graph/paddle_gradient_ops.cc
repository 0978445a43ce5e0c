#include <algorithm>
#include <span>
#include <unordered_map>
#include <utility>

#include "executor/graph/paddle_gradients.h"
#include "framework/check.h"
#include "framework/op_role.h"
#include "framework/schema.h"
#include "framework/tape.h"
#include "skiff/backward.h"

namespace skiff {
namespace {

// Null unless `op` is a gradient operator of one that skiff has. Paddle calls the gradient of
// cross_entropy2 cross_entropy_grad2.
const OpDef* ForwardDefOf(const OpDesc& op, const OpRegistry& ops) {
  constexpr std::string_view kMark = "_grad";
  const size_t mark = op.type.rfind(kMark);
  if (mark == std::string::npos || !HasRole(op, kBackwardRole)) return nullptr;
  const OpDef* forward = ops.Find(std::string(op.type).erase(mark, kMark.size()));
  return forward != nullptr && !forward->control && forward->forward == nullptr ? forward : nullptr;
}

bool RunsAsItIs(const OpDesc& op, const OpDef& forward) try {
  if (forward.grad == nullptr || forward.grad->type != op.type || IsFused(forward, op))
    return false;
  CheckSlots(*forward.grad, op);
  return true;
} catch (const Error&) {
  return false;
}

bool WritesVariable(const OpDesc& op, const std::string& name) {
  return std::ranges::any_of(
      op.outputs, [&](const SlotDesc& slot) { return std::ranges::count(slot.vars, name) > 0; });
}

// Differentiates one forward operator in a program of its own, where each slot has its own
// variables.
class SingleGradient {
 public:
  // `earlier` are the operators before `gradient`.
  SingleGradient(std::span<OpDesc> earlier, const OpDesc& gradient, const OpDef& forward)
      : gradient_(gradient), since_(FromForward(earlier, forward.type)) {}

  // Returns the operators that replace the gradient. Their own variables start with `prefix`.
  std::vector<OpDesc> Derive(const std::string& prefix, int64_t paddle_version,
                             const OpRegistry& ops) {
    std::vector<OpDesc> steps = Differentiate(paddle_version, ops);
    const auto to_outer = [&](std::string& name) {
      const auto found = outer_.find(name);
      if (name != kNoVariable) name = found != outer_.end() ? found->second : prefix + name;
    };
    for (OpDesc& step : steps) {
      for (SlotDesc& slot : step.outputs) std::ranges::for_each(slot.vars, to_outer);
      if (&step != steps.data()) ForEachRead(step, [&](std::string& name) { RequireKept(name); });
      ForEachRead(step, to_outer);
    }
    for (const SlotDesc& slot : steps.front().outputs) {  // which the gradient may have added to
      if (since_.front().Output(slot.name).empty()) since_.front().SetOutput(slot.name, slot.vars);
    }
    steps.erase(steps.begin());
    return steps;
  }

 private:
  std::span<OpDesc> FromForward(std::span<OpDesc> earlier, const std::string& type) const {
    const auto has_cotangent = [&](const SlotDesc& slot) {
      return std::ranges::any_of(
          gradient_.Input(GradName(slot.name)), [&](const std::string& name) {
            return std::ranges::count(slot.vars, VariableOfGradient(name)) > 0;
          });
    };
    for (size_t i = earlier.size(); i-- > 0;) {
      if (earlier[i].type == type && std::ranges::any_of(earlier[i].outputs, has_cotangent))
        return earlier.subspan(i);
    }
    Fail(ErrorKind::kNotFound, "its forward operator is not in the program");
  }

  // Where the gradient operator names a forward value itself, that one counts.
  OpDesc IsolatedForward() {
    OpDesc op = since_.front();
    for (std::vector<SlotDesc>* side : {&op.inputs, &op.outputs}) {
      for (SlotDesc& slot : *side) {
        const std::span<const std::string> named = gradient_.Input(slot.name);
        for (size_t i = 0; i < slot.vars.size(); ++i) {
          const bool is_named = named.size() == slot.vars.size();
          slot.vars[i] = StandIn(is_named ? named[i] : slot.vars[i]);
          if (!is_named) borrowed_[slot.vars[i]] = side == &op.inputs ? 0 : 1;
        }
      }
    }
    ForEachRead(op, [&](std::string& name) {  // Attributes may name variables too.
      if (!outer_.contains(name)) name = StandIn(name);
    });
    return op;
  }

  std::string StandIn(const std::string& outer) {
    std::string name = Format("@{}", outer_.size());
    outer_[name] = outer;
    alone_.blocks[0].vars.push_back({.name = name});
    return name;
  }

  // Returns the forward operator, followed by the steps of its gradient.
  std::vector<OpDesc> Differentiate(int64_t paddle_version, const OpRegistry& ops) {
    const OpDesc forward = IsolatedForward();
    // Each pairs a variable of the forward operator with its gradient.
    std::vector<std::pair<std::string, std::string>> given, wanted;
    const auto pair_up = [&](const SlotDesc& slot, std::span<const std::string> gradients,
                             auto& pairs) {
      Require(gradients.empty() || gradients.size() == slot.vars.size(),
              "{} has {} gradients for {} variables", slot.name, gradients.size(),
              slot.vars.size());
      for (size_t i = 0; i < gradients.size(); ++i) {
        if (gradients[i] != kNoVariable) pairs.emplace_back(slot.vars[i], StandIn(gradients[i]));
      }
    };
    for (const SlotDesc& slot : forward.outputs)
      pair_up(slot, gradient_.Input(GradName(slot.name)), given);
    for (const SlotDesc& slot : forward.inputs)
      pair_up(slot, gradient_.Output(GradName(slot.name)), wanted);

    alone_.version = paddle_version;
    alone_.blocks[0].ops = {forward};
    Program main(alone_);
    Program startup;
    Builder builder(main, startup, ops);
    std::vector<Variable> targets, inputs;
    GradientOptions options;
    for (const auto& [value, cotangent] : given) {
      targets.push_back(builder.Var(value));
      options.cotangents.push_back(builder.Var(cotangent));
    }
    inputs.reserve(wanted.size());
    for (const auto& [value, gradient] : wanted) inputs.push_back(builder.Var(value));
    for (size_t i = 0; const Variable& gradient : Gradients(targets, inputs, options)) {
      builder.Append({"assign",
                      {{"X", {gradient}}},
                      {{"Out", {wanted[i++].second}}},
                      {{"op_role", kBackwardRole}}});
    }
    return main.global_block().ops;
  }

  // Paddle may overwrite a value that its own gradient operator does not need.
  void RequireKept(const std::string& stand_in) const {
    const auto borrowed = borrowed_.find(stand_in);
    if (borrowed == borrowed_.end()) return;
    const std::string& name = outer_.at(stand_in);
    for (const OpDesc& op : since_.subspan(borrowed->second))
      Require(!WritesVariable(op, name), "it needs \"{}\", which {} overwrites", name, op.type);
  }

  const OpDesc& gradient_;
  std::span<OpDesc> since_;  // from the forward operator on
  ProgramDesc alone_;
  std::unordered_map<std::string, std::string> outer_;  // the variable that each stands in for
  // The values that only the forward operator names, with the first operator that could spoil each.
  std::unordered_map<std::string, size_t> borrowed_;
};

}  // namespace

std::optional<Program> DeriveMissingGradients(const Program& program, const OpRegistry& ops) {
  const auto is_missing = [&](const OpDesc& op) {
    const OpDef* forward = ForwardDefOf(op, ops);
    return forward != nullptr && !RunsAsItIs(op, *forward);
  };
  if (std::ranges::none_of(program.global_block().ops, is_missing)) return std::nullopt;
  ProgramDesc desc = program.desc();
  std::vector<OpDesc>& result = desc.blocks[0].ops;
  for (size_t position = 0; OpDesc & op : std::exchange(result, {})) {
    std::vector<OpDesc> steps = {op};
    try {
      if (is_missing(op)) {
        steps = SingleGradient(result, op, *ForwardDefOf(op, ops))
                    .Derive(Format("{}_{}@", op.type, position), desc.version, ops);
      }
    } catch (const Error& error) {
      Log(Severity::kWarning,
          Format("skiff cannot stand in for {}: {}", OpLabel(op.type, position), error.what()));
    }
    std::ranges::move(steps, std::back_inserter(result));
    ++position;
  }
  return Program(std::move(desc));
}

}  // namespace skiff
