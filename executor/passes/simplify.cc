// The passes that take nodes away without making others larger.

#include <algorithm>
#include <numeric>
#include <utility>

#include "executor/passes/passes.h"
#include "operators/common/strided_copy.h"
#include "operators/elementwise/bodies.h"
#include "operators/elementwise/dropout.h"
#include "operators/tensor/reshape.h"
#include "operators/tensor/transpose.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

void TurnDropoutIntoScale(Node& node) {
  const auto* dropout = node.As<ops::Dropout>();
  if (dropout == nullptr || !dropout->is_test || !node.IsPlain()) return;
  Node scale(BuiltinOps().Get("scale"), ops::Scale{static_cast<float>(dropout->Gain()), 0, true},
             node.index);
  scale.inputs[0] = node.inputs[0];
  scale.outputs[0] = node.outputs[0];
  node = std::move(scale);
}

bool IsIdentity(const Node& node) {
  const auto* scale = node.As<ops::Scale>();
  return node.As<ops::Assign>() != nullptr ||
         (scale != nullptr && node.IsPlain() && scale->scale == 1 && scale->bias == 0);
}

bool IsPermutation(const Dims& order) {
  Dims axes(order.size());
  std::iota(axes.begin(), axes.end(), 0);
  return std::ranges::is_permutation(order, axes);
}

}  // namespace

void Prune(Graph& graph) {
  std::vector<bool> live(graph.values.size());
  const auto is_live = [&](ValueId id) -> bool { return live[id]; };
  for (const ValueId output : graph.outputs) live[output] = true;

  for (Node& node : std::views::reverse(graph.nodes)) {
    if (!node.asserts && std::ranges::none_of(node.AllOutputs(), is_live)) {
      node.outputs.clear();
      continue;
    }
    for (size_t slot = 0; slot < node.outputs.size() && !node.region; ++slot) {
      if (node.def->outputs[slot].optional && std::ranges::none_of(node.outputs[slot], is_live)) {
        node.outputs[slot].clear();
      }
    }
    for (const ValueId input : node.AllInputs()) live[input] = true;
  }
  std::erase_if(graph.nodes,
                [](const Node& node) { return node.outputs.empty() && !node.asserts; });

  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (!live[id]) graph.values[id].constant = graph.values[id].resident = std::nullopt;
  }
}

void RemoveIdentities(Graph& graph) {
  std::vector<ValueId> source(graph.values.size());
  std::iota(source.begin(), source.end(), 0);
  for (Node& node : graph.nodes) {
    for (ValueId& input : node.AllInputs()) input = source[input];
    TurnDropoutIntoScale(node);
    if (IsIdentity(node)) source[node.result()] = node.inputs[0][0];
  }
  for (ValueId& output : graph.outputs) output = source[output];
}

void MergeTransposes(Graph& graph) {
  std::vector<const Node*> transposed_by(graph.values.size());
  for (Node& node : graph.nodes) {
    auto* second = node.As<ops::Transpose>();
    if (second == nullptr || !node.IsPlain() || !IsPermutation(second->order)) continue;
    const Node* before = transposed_by[node.In("X")];
    const auto* first = before == nullptr ? nullptr : before->As<ops::Transpose>();
    if (first != nullptr && first->order.size() == second->order.size()) {
      *second = {ops::Reorder(first->order, second->order), first->keeps_lod && second->keeps_lod};
      node.SetIn("X", before->In("X"));
    }
    transposed_by[node.result()] = &node;
  }
}

}  // namespace skiff
