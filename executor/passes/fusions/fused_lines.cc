// Grows trees of operators that work one line of an image at a time. A tree has no fixed form, so
// this rule has no pattern: the root takes in each operand that is such an operator, or a tree
// already.

#include "operators/fused/fused_lines.h"

#include <algorithm>
#include <utility>

#include "executor/passes/fusions/fusions.h"
#include "operators/elementwise/binary.h"
#include "operators/fused/family.h"

namespace skiff::fusions {
namespace {

using Member = ops::FusedLines::Member;

size_t CountOperands(const Node& node) {
  return static_cast<size_t>(std::ranges::distance(node.AllInputs()));
}

bool CanBeMember(const Graph& graph, const Node& node) {
  if (node.def->forward != nullptr || !ops::WorksByLines(node.attrs)) return false;
  const Value& result = graph.values[node.result()];
  return result.channels_last && result.meta && result.meta->dtype == DType::kFloat32 &&
         (node.IsPlain() || node.As<ops::Binary>() != nullptr);
}

Member MemberOf(const Graph& graph, const Node& node) {
  return {node.def, node.attrs, CountOperands(node), graph.values[node.result()].name};
}

// The tree whose leaves are the node's inputs. It is empty if the node cannot be part of one.
std::vector<Member> TreeOf(const Graph& graph, const Node* node) {
  if (node == nullptr) return {};
  if (const auto* tree = node->As<ops::FusedLines>()) return tree->members;
  if (!CanBeMember(graph, *node)) return {};
  std::vector<Member> members(CountOperands(*node));
  members.push_back(MemberOf(graph, *node));
  return members;
}

}  // namespace

bool FuseLines(Rewriter& rewriter) {
  const Graph& graph = rewriter.graph();
  const Node& root = rewriter.root();
  if (!CanBeMember(graph, root)) return false;
  size_t size = CountOperands(root) + 1;
  ops::FusedLines tree;
  std::vector<ValueId> leaves;
  for (const ValueId input : root.AllInputs()) {
    const Node* producer = rewriter.Matchable(input);
    const std::vector<Member> branch = TreeOf(graph, producer);
    if (branch.empty() || size + branch.size() - 1 > ops::FusedLines::kMaxMembers) {
      tree.members.emplace_back();
      leaves.push_back(input);
      continue;
    }
    size += branch.size() - 1;
    std::ranges::copy(branch, std::back_inserter(tree.members));
    std::ranges::copy(producer->AllInputs(), std::back_inserter(leaves));
  }
  if (size == CountOperands(root) + 1) return false;

  tree.members.push_back(MemberOf(graph, root));
  Node fused(ops::LoweredOps().Get("fused_lines"), std::move(tree), root.index);
  fused.inputs[0] = std::move(leaves);
  rewriter.Replace(std::move(fused));
  return true;
}

}  // namespace skiff::fusions
