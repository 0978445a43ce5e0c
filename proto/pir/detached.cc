#include "proto/pir/detached.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace skiff::pir {
namespace {

using Ids = std::unordered_set<int64_t>;

void AddAllOperands(const Op& op, Ids& ids) {
  ids.insert(op.operands.begin(), op.operands.end());
  for (const Block& block : op.blocks) {
    for (const Op& inner : block.ops) AddAllOperands(inner, ids);
  }
}

bool GivesFloats(const Op& op) {
  return !op.results.empty() && std::ranges::any_of(op.results[0].items, [](const VarDesc& var) {
    return IsFloat(var.dtype);
  });
}

// In doubt it does: a block, or an operator that works in place, may write to any value.
bool PassesGradient(const Op& op, const Ids& reached) {
  if (!op.blocks.empty()) return true;
  if (op.name.ends_with('_') && !op.operands.empty() && reached.contains(op.operands[0]))
    return true;
  return !op.stops_gradient && std::ranges::any_of(op.results, [&](const Value& result) {
    return result.id != kAbsent && reached.contains(result.id);
  });
}

}  // namespace

void FreezeDetachedWeights(Block& program) {
  Ids reached;  // by the gradient of an output
  for (const Op& op : program.ops) {
    if (op.name != "pd_op.fetch" || !GivesFloats(op)) continue;
    if (op.stops_gradient) return;
    AddAllOperands(op, reached);
  }
  if (reached.empty()) return;
  Ids read;
  for (const Op& op : std::views::reverse(program.ops)) {
    if (PassesGradient(op, reached)) AddAllOperands(op, reached);
    AddAllOperands(op, read);
  }
  for (Op& op : program.ops) {
    if (op.name != "builtin.parameter") continue;
    Value& weight = op.results.front();
    if (reached.contains(weight.id) || !read.contains(weight.id)) continue;
    for (VarDesc& var : weight.items) var.stop_gradient = true;
  }
}

}  // namespace skiff::pir
