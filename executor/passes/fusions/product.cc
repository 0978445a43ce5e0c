#include "executor/passes/fusions/product.h"

#include <utility>

#include "operators/conv/methods.h"

namespace skiff::fusions {
namespace {

bool CanFuse(const Graph& graph, ValueId id, int rank) {
  const std::optional<TensorMeta>& meta = graph.values[id].meta;
  return meta && DTypeSet(Types<Float16, float>{}).contains(meta->dtype) && meta->rank() == rank;
}

}  // namespace

std::optional<Product> Product::Of(const Graph& graph, const Node& node) {
  Product product{.node = &node, .conv = node.As<ops::Conv>(), .matmul = node.As<ops::MatMul>()};
  if (const auto* fused = node.As<ops::FusedConv>()) {
    product.conv = &fused->conv;
    product.fusion = static_cast<const ops::Fusion&>(*fused);
  } else if (const auto* linear = node.As<ops::Linear>()) {
    product.matmul = &linear->matmul;
    product.fusion = static_cast<const ops::Fusion&>(*linear);
  }
  if (product.conv == nullptr && product.matmul == nullptr) return std::nullopt;
  // Without a rank, no rule has checked the node or its reader, and a fusion could hide an error.
  product.rank = graph.RankOf(node.result()).value_or(0);
  if (product.rank == 0) return std::nullopt;

  if (product.conv != nullptr) {
    product.weight_slot = "Filter";
    product.channel_axis = product.conv->layout == ops::Layout::kNCHW ? 1 : 3;
    const ValueId bias = product.In("Bias");
    const bool fits = CanFuse(graph, node.In("Filter"), 4) &&
                      product.In("output_size") == kNoValue &&
                      (bias == kNoValue || CanFuse(graph, bias, 1));
    return fits ? std::optional(product) : std::nullopt;
  }
  product.weight_slot = "Y";
  product.channel_axis = product.rank - 1;
  const bool fits = CanFuse(graph, node.In("Y"), 2) &&
                    (graph.RankOf(node.In("X")) > 1 || !product.matmul->transpose_x);
  return fits ? std::optional(product) : std::nullopt;
}

ValueId Product::In(std::string_view slot) const {
  const bool has_slot = std::ranges::count(node->def->inputs, slot, &SlotDef::name) > 0;
  return has_slot ? node->In(slot) : kNoValue;
}

bool Product::RunsBy(const Graph& graph, std::string_view method) const {
  if (conv == nullptr || conv->layout != ops::Layout::kNHWC) return false;
  const LoDTensor* filter = graph.ConstantOf(In("Filter"));
  return filter != nullptr && ops::CpuConvMethod(method).Suits(*conv, filter->meta());
}

Node Product::Fused() const {
  if (matmul != nullptr) return FusedAs("linear", ops::Linear{fusion, *matmul});
  return FusedAs(conv->transposed ? "fused_conv_transpose" : "fused_conv",
                 ops::FusedConv{fusion, *conv});
}

Node Product::FusedAs(std::string_view type, std::any attrs) const {
  Node fused(ops::LoweredOps().Get(type), std::move(attrs), node->index);
  fused.written_out_of = node->written_out_of != nullptr ? node->written_out_of : node->def;
  for (size_t slot = 0; slot < node->inputs.size(); ++slot) {
    if (!node->inputs[slot].empty())
      fused.SetIn(node->def->inputs[slot].name, node->inputs[slot][0]);
  }
  return fused;
}

}  // namespace skiff::fusions
