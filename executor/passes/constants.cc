// The passes that do work on constants once, in place of every run.

#include <utility>

#include "executor/application.h"
#include "executor/passes/passes.h"

namespace skiff {
namespace {

// Keeping a result much larger than what it is made from would cost more than making it again.
constexpr int64_t kMostGrowth = int64_t{1} << 16;

bool Fold(Graph& graph, const Node& node, bool tuned) {
  if (node.def->control) return false;
  int64_t given = 0;
  for (const ValueId input : node.AllInputs()) {
    const LoDTensor* constant = graph.ConstantOf(input);
    if (constant == nullptr) return false;
    given += constant->numel();
  }
  const Application application(graph, node, [&](ValueId id) {
    Operand operand{graph.ConstantOf(id)->meta()};
    operand.value = graph.ConstantOf(id);
    return operand;
  });
  if (!application.CanEvaluate(given + kMostGrowth)) return false;
  for (auto& [id, tensor] : application.Evaluate(tuned)) {
    graph.values[id].meta = tensor.meta();
    graph.values[id].constant = std::move(tensor);
  }
  return true;
}

}  // namespace

void FoldConstants(Graph& graph, bool tuned) {
  std::vector<Node> kept;
  for (Node& node : graph.nodes) {
    bool folded = false;
    AtNode(node, [&] { folded = Fold(graph, node, tuned); });
    if (!folded) kept.push_back(std::move(node));
  }
  graph.nodes = std::move(kept);
}

void PackWeights(Graph& graph) {
  std::vector<int> uses = graph.CountUses();
  for (Node& node : graph.nodes) {
    if (!node.def->pack) continue;
    const ValueId id = node.In(node.def->packed_slot);
    const LoDTensor* weight = graph.ConstantOf(id);
    if (weight == nullptr || weight->numel() == 0) continue;
    std::optional<LoDTensor> packed = node.def->pack(node.attrs, *weight);
    if (!packed) continue;
    node.SetIn(node.def->packed_slot, graph.Add({graph.values[id].name, weight->meta(),
                                                 std::move(packed), /*packed=*/true}));
    if (--uses[id] == 0) graph.values[id].constant.reset();  // now, to keep the peak low
  }
}

}  // namespace skiff
