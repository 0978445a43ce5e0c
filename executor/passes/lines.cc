#include <algorithm>
#include <unordered_map>
#include <utility>

#include "executor/passes/passes.h"
#include "operators/elementwise/binary.h"
#include "operators/image/fused_lines.h"

namespace skiff {
namespace {

// A node as a tree, with the values of its leaves.
struct Tree {
  void AddLeaf(ValueId id) {
    attrs.members.emplace_back();
    leaves.push_back(id);
  }

  void Add(const Tree& other) {
    std::ranges::copy(other.attrs.members, std::back_inserter(attrs.members));
    std::ranges::copy(other.leaves, std::back_inserter(leaves));
  }

  size_t size() const { return attrs.members.size(); }

  ops::FusedLines attrs;
  std::vector<ValueId> leaves;
};

bool CanBeMember(const Graph& graph, const Node& node) {
  if (node.def->forward != nullptr || !ops::WorksByLines(node.attrs)) return false;
  const Value& result = graph.values[node.result()];
  return result.channels_last && result.meta && result.meta->dtype == DType::kFloat32 &&
         (node.IsPlain() || node.As<ops::Binary>() != nullptr);
}

}  // namespace

void FuseLines(Graph& graph) {
  const std::vector<int> uses = graph.CountUses();
  std::unordered_map<ValueId, Tree> trees;  // of the results that have one reader
  for (Node& node : graph.nodes) {
    if (!CanBeMember(graph, node)) continue;
    const auto operands = static_cast<size_t>(std::ranges::distance(node.AllInputs()));
    size_t size = operands + 1;
    if (size > ops::FusedLines::kMostMembers) continue;
    Tree tree;
    for (const ValueId input : node.AllInputs()) {
      const auto branch = trees.extract(input);
      if (branch && size + branch.mapped().size() - 1 <= ops::FusedLines::kMostMembers) {
        size += branch.mapped().size() - 1;
        tree.Add(branch.mapped());
      } else {
        tree.AddLeaf(input);
      }
    }
    const ValueId result = node.result();
    tree.attrs.members.push_back({node.def, node.attrs, operands, graph.values[result].name});

    if (size > operands + 1) {
      node = Node(ops::FusedLinesOp(), tree.attrs, node.index);
      node.inputs[0] = tree.leaves;
      node.outputs[0] = {result};
    }
    if (uses[result] == 1) trees.emplace(result, std::move(tree));
  }
}

}  // namespace skiff
