// Mixed precision. A converted node reads and writes float16 "twins" of its values. A cast after it
// restores the original result, and is pruned if every reader was converted too.

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "executor/passes/passes.h"
#include "executor/passes/twins.h"
#include "operators/fused/attrs.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

// These move elements, or round each result once and take no long sum. They are
// converted where they lie between two products. All other operators stay in float32, and so does
// what follows the last product, such as the decoding of boxes.
constexpr auto kSafeInFloat16 = std::to_array<std::string_view>({"bilinear_interp",
                                                                 "bilinear_interp_v2",
                                                                 "channel_shuffle",
                                                                 "concat",
                                                                 "elementwise_add",
                                                                 "elementwise_mul",
                                                                 "flatten2",
                                                                 "flatten_contiguous_range",
                                                                 "gelu",
                                                                 "hard_sigmoid",
                                                                 "hard_swish",
                                                                 "leaky_relu",
                                                                 "nearest_interp",
                                                                 "nearest_interp_v2",
                                                                 "pixel_shuffle",
                                                                 "pool2d",
                                                                 "relu",
                                                                 "relu6",
                                                                 "reshape2",
                                                                 "scale",
                                                                 "sigmoid",
                                                                 "silu",
                                                                 "slice",
                                                                 "split",
                                                                 "squeeze2",
                                                                 "swish",
                                                                 "transpose2",
                                                                 "unsqueeze2"});

bool IsProduct(const Node& node) {
  return node.As<ops::Conv>() != nullptr || node.As<ops::MatMul>() != nullptr ||
         node.As<ops::FusedConv>() != nullptr || node.As<ops::Linear>() != nullptr;
}

bool IsSafeInFloat16(const Node& node) {
  return node.def->types.contains(DType::kFloat16) &&
         std::ranges::count(kSafeInFloat16, node.def->type) > 0;
}

bool FitsFloat16(const LoDTensor& constant) {
  constexpr float kMaxFloat16 = 65504;
  return constant.dtype() == DType::kFloat32 &&
         std::ranges::none_of(constant.data<float>(),
                              [](float value) { return std::abs(value) > kMaxFloat16; });
}

// The values in the slots that have the operator's element type.
std::vector<ValueId*> TypedValues(const std::vector<SlotDef>& slots,
                                  std::vector<std::vector<ValueId>>& ids) {
  std::vector<ValueId*> typed;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (!slots[slot].types.empty()) continue;
    for (ValueId& id : ids[slot]) typed.push_back(&id);
  }
  return typed;
}

class Float16Converter {
 public:
  explicit Float16Converter(Graph& graph) : graph_(graph) {}

  void Run() {
    FindWhatLeadsToProducts();
    for (Node& node : std::exchange(graph_.nodes, {})) {
      if (ShouldConvert(node)) {
        Convert(std::move(node));
      } else {
        graph_.nodes.push_back(std::move(node));
      }
    }
  }

 private:
  void FindWhatLeadsToProducts() {
    for (const Node& node : std::views::reverse(graph_.nodes)) {
      if (!IsProduct(node) && !LeadsToProduct(node)) continue;
      for (const ValueId id : node.AllInputs()) leads_to_product_.insert(id);
    }
  }

  bool LeadsToProduct(const Node& node) const {
    return IsSafeInFloat16(node) && std::ranges::any_of(node.AllOutputs(), [&](ValueId id) {
             return leads_to_product_.contains(id);
           });
  }

  // Only a product may round a value that was computed in float32. No node is converted if that
  // would turn one of its constants into an infinity.
  bool ShouldConvert(Node& node) const {
    const bool is_product = IsProduct(node);
    if (!is_product && !LeadsToProduct(node)) return false;
    bool gains = false;
    for (const ValueId* id : TypedValues(node.def->inputs, node.inputs)) {
      const Value& value = graph_.values[*id];
      const bool is_converted = converted_.contains(*id);
      if (value.constant ? !FitsFloat16(*value.constant) : !is_product && !is_converted)
        return false;
      gains |= is_converted || (is_product && value.meta && value.meta->dtype == DType::kFloat32);
    }
    return gains;
  }

  void Convert(Node node) {
    for (ValueId* input : TypedValues(node.def->inputs, node.inputs)) {
      if (!twins_.contains(*input))
        graph_.nodes.push_back(CastNode(*input, NewTwin(*input), DType::kFloat16, node.index));
      *input = twins_.at(*input);
    }
    std::vector<Node> restoring;
    for (ValueId* output : TypedValues(node.def->outputs, node.outputs)) {
      converted_.insert(*output);
      const ValueId original = std::exchange(*output, NewTwin(*output));
      restoring.push_back(CastNode(*output, original, DType::kFloat32, node.index));
    }
    graph_.nodes.push_back(std::move(node));
    std::ranges::move(restoring, std::back_inserter(graph_.nodes));
  }

  ValueId NewTwin(ValueId id) { return twins_[id] = AddTwin(graph_, id, DType::kFloat16); }

  Graph& graph_;
  std::unordered_set<ValueId> leads_to_product_;
  std::unordered_set<ValueId> converted_;  // the values that are computed in float16
  std::unordered_map<ValueId, ValueId> twins_;
};

}  // namespace

void UseFloat16(Graph& graph) { Float16Converter(graph).Run(); }

}  // namespace skiff
