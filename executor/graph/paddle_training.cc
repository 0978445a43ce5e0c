#include "executor/graph/paddle_training.h"

#include <algorithm>
#include <utility>

#include "executor/graph/paddle_gradients.h"
#include "framework/check.h"
#include "framework/footprint.h"

namespace skiff {
namespace {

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

}  // namespace

std::optional<Program> AdoptTrainingProgram(const Program& program, const OpRegistry& ops) {
  RefuseSparseFtrl(program.global_block());
  std::optional<Program> adopted;
  if (std::ranges::any_of(program.global_block().ops, IsForeignUpdate))
    adopted.emplace(program).Edit([](ProgramDesc& desc) { AdoptUpdates(desc.blocks[0]); });
  for (const auto derive : {DerivePassesWithControlFlow, DeriveMissingGradients}) {
    if (std::optional<Program> next = derive(adopted ? *adopted : program, ops))
      adopted = std::move(next);
  }
  return adopted;
}

}  // namespace skiff
