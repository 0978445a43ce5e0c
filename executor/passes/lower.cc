// The last pass. It chooses how each operator that has a weight is computed, and the planner
// follows that choice, so a packed weight always meets the kernel that it was packed for.

#include <algorithm>
#include <utility>

#include "executor/graph/emit.h"
#include "executor/passes/passes.h"

namespace skiff {
namespace {

// Returns whether it has replaced the weight.
bool Pack(Graph& graph, Node& node, const AnyMethod::Packing& packing, std::vector<int>& uses) {
  const ValueId id = node.In(packing.slot);
  const LoDTensor* weight = graph.ConstantOf(id);
  if (weight == nullptr || weight->numel() == 0) return false;
  std::optional<LoDTensor> packed = packing.pack(node.attrs, *weight);
  if (!packed) return false;
  node.SetIn(packing.slot,
             graph.Add({graph.values[id].name, weight->meta(), std::move(packed), packing.format}));
  if (--uses[id] == 0) graph.values[id].constant.reset();  // now, to keep the peak low
  return true;
}

// Whether the kernels will get a converted copy of a weight of this type.
bool IsWidened(const Graph& graph, const Node& node, DType weight) {
  return IsHalf(weight) && (!node.def->types.contains(weight) ||
                            std::ranges::any_of(node.AllInputs(), [&](ValueId id) {
                              const std::optional<TensorMeta>& meta = graph.values[id].meta;
                              return meta && IsFloat(meta->dtype) && meta->dtype != weight;
                            }));
}

}  // namespace

void Lower(Graph& graph, Backend backend, bool packs_weights) {
  std::vector<int> uses = graph.CountUses();
  for (Node& node : graph.nodes) {
    if (node.def->weight_slot.empty()) continue;
    const ValueId id = node.In(node.def->weight_slot);
    const std::optional<TensorMeta> weight = id != kNoValue ? graph.values[id].meta : std::nullopt;
    if (!weight || IsWidened(graph, node, weight->dtype)) continue;
    const AnyMethod* method = ChooseMethod(*node.def, node.attrs, backend, *weight);
    // An int16 method that packs a weight applies only if its first packing accepts that.
    const auto accepts = [&] {
      return method->packings.empty() ||
             (packs_weights && Pack(graph, node, method->packings[0], uses));
    };
    if (backend == Backend::kCpuInt16 && (method == nullptr || !accepts()))
      method = ChooseMethod(*node.def, node.attrs, Backend::kCpu, *weight);
    if (method == nullptr) continue;
    node.lowering = {method, weight->dtype};
    if (!packs_weights) continue;
    for (const AnyMethod::Packing& packing : method->packings) Pack(graph, node, packing, uses);
  }
}

}  // namespace skiff
