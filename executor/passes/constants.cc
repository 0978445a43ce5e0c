// Computes what follows from constants once, in place of in every run.

#include <utility>

#include "executor/graph/application.h"
#include "executor/passes/passes.h"

namespace skiff {
namespace {

// Keeping a result much larger than what it is made from would cost more than making it again.
constexpr int64_t kMaxGrowth = int64_t{1} << 16;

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
  if (!application.CanEvaluate(given + kMaxGrowth)) return false;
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
    try {
      AtNode(node, [&] { folded = Fold(graph, node, tuned); });
    } catch (const Error&) {
      // A region may never run. The node stays in it, and reports the same error if it does.
      if (!graph.is_region) throw;
    }
    if (!folded) kept.push_back(std::move(node));
  }
  graph.nodes = std::move(kept);
}

}  // namespace skiff
