#include "executor/graph/paddle_training.h"

#include <algorithm>
#include <set>
#include <span>
#include <unordered_set>
#include <utility>

#include "framework/attr_or.h"
#include "framework/check.h"
#include "framework/footprint.h"
#include "framework/op_role.h"
#include "framework/schema.h"
#include "skiff/backward.h"

namespace skiff {
namespace {

constexpr std::string_view kGradSuffix = "@GRAD";
constexpr auto kSelectedRows = static_cast<VarKind>(8);

bool UpdatesSeveral(const OpDesc& op) {
  if (op.type != "lars_momentum") return op.type == "merged_adam" || op.type == "merged_momentum";
  return std::get_if<std::vector<float>>(op.FindAttr("lars_weight_decay")) != nullptr;
}

// Each slot and each list among the attributes has an item for each weight, or one for them all.
OpDesc UpdateOfOne(OpDesc op, size_t weight) {
  const size_t weights = op.Input("Param").size();
  const auto pick = [&](const auto& items, const std::string& name) {
    Require(items.size() == 1 || items.size() == weights, "{} has {} items for {} weights", name,
            items.size(), weights);
    return items[items.size() == 1 ? 0 : weight];
  };
  if (op.type.starts_with("merged_")) op.type.erase(0, op.type.find('_') + 1);
  for (std::vector<SlotDesc>* side : {&op.inputs, &op.outputs}) {
    for (SlotDesc& slot : *side) {
      if (!slot.vars.empty()) slot.vars = {pick(slot.vars, slot.name)};
    }
  }
  for (AttrDesc& attr : std::exchange(op.attrs, {})) {
    const auto* floats = std::get_if<std::vector<float>>(&attr.value);
    const auto* strings = std::get_if<std::vector<std::string>>(&attr.value);
    if (attr.name.starts_with("op_") || (floats == nullptr && strings == nullptr)) {
      op.attrs.push_back(std::move(attr));
    } else if (floats != nullptr && !floats->empty()) {
      op.SetAttr(attr.name, pick(*floats, attr.name));
    } else if (strings != nullptr && !strings->empty()) {
      op.SetAttr(attr.name, pick(*strings, attr.name));
    }
  }
  return op;
}

// Paddle 1's lamb neither updates the betas' powers nor uses them.
bool IsEarlyLamb(const OpDesc& op) {
  return op.type == "lamb" && op.Output("Beta1PowOut").empty() &&
         op.FindAttr("correct_bias") == nullptr;
}

bool IsForeignUpdate(const OpDesc& op) { return UpdatesSeveral(op) || IsEarlyLamb(op); }

void AdoptUpdates(BlockDesc& block) {
  std::vector<OpDesc> ops;
  for (size_t i = 0; i < block.ops.size(); ++i) {
    AtOp(block, i, [&](const OpDesc& op) {
      if (!UpdatesSeveral(op)) {
        ops.push_back(op);
        if (IsEarlyLamb(op)) ops.back().SetAttr("correct_bias", false);
        return;
      }
      for (size_t weight = 0; weight < op.Input("Param").size(); ++weight)
        ops.push_back(UpdateOfOne(op, weight));
    });
  }
  block.ops = std::move(ops);
}

// With a sparse gradient, Paddle's ftrl leaves the other rows alone. A row of zeros would not.
void RefuseSparseFtrl(const BlockDesc& block) {
  for (const OpDesc& op : block.ops) {
    if (op.type != "ftrl" || op.Input("Grad").empty()) continue;
    const VarDesc* gradient = block.FindVar(op.Input("Grad").front());
    if (gradient != nullptr && gradient->kind == kSelectedRows)
      Fail(ErrorKind::kUnsupported, "ftrl cannot take the sparse gradient \"{}\"", gradient->name);
  }
}

// Paddle's gradients of control flow depend on its scopes, even where they use ordinary operators.
bool RunsAsItIs(const OpDesc& op, const OpRegistry& ops) try {
  const OpDef& def = ops.Get(op.type);
  CheckSlots(def, op);
  DecodeAttrs(def, op);
  return !def.control;
} catch (const Error&) {
  return false;
}

// Error clipping and collectives change a gradient on its way, which deriving it anew would lose.
bool AltersGradient(const OpDesc& op) {
  const bool in_place = op.type == "scale" && std::ranges::equal(op.Input("X"), op.Output("Out"));
  return HasRole(op, kBackwardRole) && (in_place || op.type == "clip" || op.type.starts_with("c_"));
}

bool StartsBackwardPass(const OpDesc& op) {
  return op.type == "fill_constant" && HasRole(op, kBackwardRole | kLossRole);
}

// Returns the first backward pass that has an operator which skiff cannot run as it is.
std::span<const OpDesc> FindForeignPass(const BlockDesc& block, const OpRegistry& ops) {
  const auto last = block.ops.end();
  for (auto start = block.ops.begin(); start != last; ++start) {
    if (!StartsBackwardPass(*start)) continue;
    const std::span pass(start, std::find_if(start + 1, last, [](const OpDesc& op) {
                           return !HasRole(op, kBackwardRole) || StartsBackwardPass(op);
                         }));
    if (!std::ranges::all_of(pass, [&](const OpDesc& op) { return RunsAsItIs(op, ops); }))
      return pass;
  }
  return {};
}

std::string_view VariableOf(std::string_view gradient) {
  return gradient.substr(0, gradient.rfind(kGradSuffix));
}

// Replaces one backward pass of the global block with skiff's own.
class Rederivation {
 public:
  Rederivation(const ProgramDesc& program, std::span<const OpDesc> pass)
      : result_(program), pass_(pass) {
    const std::vector<OpDesc>& all = program.blocks[0].ops;
    rest_.assign(pass.data() + pass.size(), all.data() + all.size());
    result_.blocks[0].ops.resize(static_cast<size_t>(pass.data() - all.data()));
    for (const BlockDesc& block : program.blocks)
      Require(std::ranges::none_of(block.ops, AltersGradient), "it alters a gradient");
    Require(AttrOr(pass.front(), "value", 0.0) == 1, "it scales the loss");
  }

  Program Run(const OpRegistry& ops) && {
    const std::set<std::string> wanted = FindWanted();
    Remove(pass_);
    for (BlockDesc& block : result_.blocks) {
      std::erase_if(block.vars, [&](const VarDesc& var) { return removed_.contains(var.name); });
      for (VarDesc& var : block.vars) var.stop_gradient = !GetsGradient(var.name);
    }

    Program main(std::move(result_));
    Program startup;
    Builder builder(main, startup, ops);
    const auto variable_of = [&](std::string_view gradient) {
      return builder.Var(std::string(VariableOf(gradient)));
    };
    std::vector<Variable> inputs;
    inputs.reserve(wanted.size());
    for (const std::string& name : wanted) inputs.push_back(variable_of(name));
    Require(pass_.front().Output("Out").size() == 1, "it has no loss");
    const std::vector<Variable> gradients = Gradients(
        {variable_of(pass_.front().Output("Out").front())}, inputs, {.allow_unused = true});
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
          Require(name.ends_with(kGradSuffix), "\"{}\" is not a gradient", name);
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
        if (name.find(kGradSuffix) == std::string::npos) continue;
        removed_.insert(name);
        (fills ? zero_ : computed_).emplace(VariableOf(name));
      }
    }
    for (const std::string_view name : op.Reads()) {
      if (name.find(kGradSuffix) != std::string::npos) read_.emplace(VariableOf(name));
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
      NoteGradients(op);
      const int32_t block = AttrOr(op, "sub_block", BlockRef{0}).index;
      if (block <= 0 || block >= std::ssize(result_.blocks)) continue;
      result_.blocks[block].vars.clear();
      std::ranges::move(std::exchange(result_.blocks[block].ops, {}), std::back_inserter(left));
    }
  }

  ProgramDesc result_;
  std::span<const OpDesc> pass_;
  std::vector<OpDesc> rest_;
  std::unordered_set<std::string> removed_;  // the gradients' variables
  // The variables whose gradients the pass computes, fills with zeros, and reads.
  std::unordered_set<std::string> computed_, zero_, read_;
};

}  // namespace

std::optional<Program> AdoptTrainingProgram(const Program& program, const OpRegistry& ops) {
  RefuseSparseFtrl(program.global_block());
  std::optional<Program> adopted;
  if (std::ranges::any_of(program.global_block().ops, IsForeignUpdate))
    adopted.emplace(program).Edit([](ProgramDesc& desc) { AdoptUpdates(desc.blocks[0]); });
  while (true) {
    const ProgramDesc& current = (adopted ? *adopted : program).desc();
    const std::span<const OpDesc> pass = FindForeignPass(current.blocks[0], ops);
    if (pass.empty()) return adopted;
    try {
      adopted = Rederivation(current, pass).Run(ops);
    } catch (const Error& error) {
      // The program's own operators are then refused by name, if a run needs them.
      Log(Severity::kDebug, Format("Paddle's backward pass stays: {}", error.what()));
      return adopted;
    }
  }
}

}  // namespace skiff
