#include <algorithm>
#include <set>
#include <span>
#include <unordered_set>
#include <utility>

#include "executor/graph/paddle_gradients.h"
#include "framework/attr_or.h"
#include "framework/check.h"
#include "framework/op_role.h"
#include "skiff/backward.h"

namespace skiff {
namespace {

// Paddle's gradients of control flow depend on its scopes, even where they use ordinary operators.
bool IsControlFlow(const OpDesc& op, const OpRegistry& ops) {
  const OpDef* def = ops.Find(op.type);
  return op.FindAttr("sub_block") != nullptr || (def != nullptr && def->control);
}

// Error clipping, collectives and callbacks turn a variable's gradient into another one of the same
// variable, or into no gradient at all. Quantisation gives it to another variable.
bool AltersGradient(const OpDesc& op) {
  std::set<std::string> sources;
  for (const std::string_view name : op.Reads()) {
    if (IsGradientName(name)) sources.insert(VariableOfGradient(name));
  }
  const bool is_gradient_op = op.type.find("_grad") != std::string::npos;
  const bool gathers = op.type == "sum" || op.type == "assign";
  return std::ranges::any_of(op.outputs, [&](const SlotDesc& slot) {
    if (sources.empty() || slot.vars.size() != 1 || slot.vars[0] == kNoVariable) return false;
    const std::string variable = VariableOfGradient(slot.vars[0]);
    if (!is_gradient_op)
      return !IsGradientName(slot.vars[0]) || (!gathers && sources.contains(variable));
    const std::span<const std::string> value = op.Input(VariableOfGradient(slot.name));
    return IsGradientName(slot.name) && value.size() == 1 && value[0] != variable;
  });
}

bool StartsBackwardPass(const OpDesc& op) {
  return op.type == "fill_constant" && HasRole(op, kBackwardRole | kLossRole);
}

std::span<const OpDesc> FindPassWithControlFlow(const BlockDesc& block, const OpRegistry& ops) {
  const auto last = block.ops.end();
  for (auto start = block.ops.begin(); start != last; ++start) {
    if (!StartsBackwardPass(*start)) continue;
    const std::span pass(start, std::find_if(start + 1, last, [](const OpDesc& op) {
                           return !HasRole(op, kBackwardRole) || StartsBackwardPass(op);
                         }));
    if (std::ranges::any_of(pass, [&](const OpDesc& op) { return IsControlFlow(op, ops); }))
      return pass;
  }
  return {};
}

// Replaces one backward pass of the global block with skiff's own.
class Rederivation {
 public:
  Rederivation(const ProgramDesc& program, std::span<const OpDesc> pass, const OpRegistry& ops)
      : result_(program), pass_(pass), ops_(ops) {
    const std::vector<OpDesc>& all = program.blocks[0].ops;
    rest_.assign(pass.data() + pass.size(), all.data() + all.size());
    result_.blocks[0].ops.resize(static_cast<size_t>(pass.data() - all.data()));
    Require(AttrOr(pass.front(), "value", 0.0) == 1, "the pass scales the loss");
  }

  Program Run() && {
    const std::set<std::string> wanted = FindWanted();
    Remove(pass_);
    for (BlockDesc& block : result_.blocks) {
      std::erase_if(block.vars, [&](const VarDesc& var) { return removed_.contains(var.name); });
      for (VarDesc& var : block.vars) var.stop_gradient = !GetsGradient(var.name);
    }

    Program main(std::move(result_));
    Program startup;
    Builder builder(main, startup, ops_);
    const auto variable_of = [&](std::string_view gradient) {
      return builder.Var(VariableOfGradient(gradient));
    };
    std::vector<Variable> inputs;
    inputs.reserve(wanted.size());
    for (const std::string& name : wanted) inputs.push_back(variable_of(name));
    Require(pass_.front().Output("Out").size() == 1, "the pass names no loss");
    const std::vector<Variable> gradients =
        Gradients({variable_of(pass_.front().Output("Out").front())}, inputs);
    for (auto gradient = gradients.begin(); const std::string& name : wanted) {
      if (gradient->name() != name)
        builder.Append({"assign", {{"X", {*gradient}}}, {{"Out", {name}}}});
      ++gradient;
    }
    main.Edit([&](ProgramDesc& desc) {
      std::ranges::move(rest_, std::back_inserter(desc.blocks[0].ops));
    });
    return main;
  }

 private:
  // The gradients that later operators read, and those of weights and inputs, which may be fetched.
  std::set<std::string> FindWanted() const {
    std::unordered_set<std::string> read;
    for (const OpDesc& op : rest_) {
      for (const std::string_view name : op.Reads()) read.emplace(name);
    }
    const Program forward(result_);
    for (const auto& sources : {forward.Inputs(), forward.Weights()}) {
      for (const VarDesc& var : sources) read.insert(GradName(var.name));
    }
    std::set<std::string> wanted;
    for (const OpDesc& op : pass_) {
      for (const SlotDesc& slot : op.outputs) {
        for (const std::string& name : slot.vars) {
          if (!read.contains(name)) continue;
          Require(IsGradientName(name), "\"{}\" is not a gradient", name);
          wanted.insert(name);
        }
      }
    }
    return wanted;
  }

  void NoteGradients(const OpDesc& op) {
    const bool fills = op.type.starts_with("fill_zeros_like") || op.type == "fill_any_like";
    for (const SlotDesc& slot : op.outputs) {
      for (const std::string& name : slot.vars) {
        if (!IsGradientName(name)) continue;
        removed_.insert(name);
        (fills ? zero_ : computed_).emplace(VariableOfGradient(name));
      }
    }
    for (const std::string_view name : op.Reads()) {
      if (IsGradientName(name)) read_.emplace(VariableOfGradient(name));
    }
  }

  // Paddle 1 does not store stop_gradient, but its backward pass shows where gradients go. Those of
  // a recurrent operator's states are only read, as it passes them from step to step by itself.
  bool GetsGradient(const std::string& name) const {
    return computed_.contains(name) || (read_.contains(name) && !zero_.contains(name));
  }

  // Notes the operators' gradients, and empties their blocks.
  void Remove(std::span<const OpDesc> ops) {
    std::vector<OpDesc> left(ops.begin(), ops.end());
    while (!left.empty()) {
      const OpDesc op = std::move(left.back());
      left.pop_back();
      Require(IsControlFlow(op, ops_) || !AltersGradient(op), "{} alters a gradient on its way",
              op.type);
      NoteGradients(op);
      const int32_t block = AttrOr(op, "sub_block", BlockRef{0}).index;
      if (block <= 0 || block >= std::ssize(result_.blocks)) continue;
      result_.blocks[block].vars.clear();
      std::ranges::move(std::exchange(result_.blocks[block].ops, {}), std::back_inserter(left));
    }
  }

  ProgramDesc result_;
  std::span<const OpDesc> pass_;
  const OpRegistry& ops_;
  std::vector<OpDesc> rest_;
  std::unordered_set<std::string> removed_;  // the gradients' variables
  // The variables whose gradients the pass computes, fills with zeros, and reads.
  std::unordered_set<std::string> computed_, zero_, read_;
};

}  // namespace

std::optional<Program> DerivePassesWithControlFlow(const Program& program, const OpRegistry& ops) {
  std::optional<Program> derived;
  while (true) {
    const ProgramDesc& current = (derived ? *derived : program).desc();
    const std::span<const OpDesc> pass = FindPassWithControlFlow(current.blocks[0], ops);
    if (pass.empty()) return derived;
    try {
      derived = Rederivation(current, pass, ops).Run();
    } catch (const Error& error) {
      Log(Severity::kWarning,
          Format("skiff cannot stand in for Paddle's gradients of control flow: {}", error.what()));
      return derived;
    }
  }
}

}  // namespace skiff
