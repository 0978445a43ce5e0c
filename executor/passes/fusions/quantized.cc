// Finds the layers of a quantised model, in whichever form it was exported. By now its weights are
// constants, with their scales and any batch norm folded in.

#include "operators/fused/quantized.h"

#include "executor/passes/fusions/fusions.h"
#include "executor/passes/fusions/product.h"
#include "operators/cpu/gemm/i8.h"

namespace skiff::fusions {
namespace {

// The scale of a quantiser of float32, if it has one that is constant and ordinary.
std::optional<float> SingleScale(const Graph& graph, const Node& node,
                                 const ops::Quantizer& attrs) {
  const LoDTensor* scale = graph.ConstantOf(node.In("Scale"));
  const std::optional<TensorMeta>& result = graph.values[node.result()].meta;
  if (attrs.quant_axis >= 0 || scale == nullptr || scale->dtype() != DType::kFloat32 || !result ||
      result->dtype != DType::kFloat32)
    return std::nullopt;
  const float value = scale->data<float>()[0];
  return value > 1e-20f && value < 1e20f ? std::optional(value) : std::nullopt;
}

Node RoundingNode(const Node& like, const ops::RoundToLevels& attrs, ValueId x) {
  Node node(ops::LoweredOps().Get("round_to_levels"), attrs, like.index);
  node.written_out_of = like.written_out_of != nullptr ? like.written_out_of : like.def;
  node.SetIn("X", x);
  return node;
}

// Several nodes may each round the same input again, so the rounding need not be theirs alone.
const Node* RoundingOf(const Rewriter& rewriter, ValueId id) {
  const Node* node = rewriter.Producer(id);
  return node != nullptr && node->As<ops::RoundToLevels>() != nullptr ? node : nullptr;
}

bool GainsFromInt8(const Graph& graph, const Product& product) {
  const LoDTensor* weight = graph.ConstantOf(product.In(product.weight_slot));
  if (weight == nullptr || weight->dtype() != DType::kFloat32) return false;
  if (product.matmul != nullptr) {
    return !product.matmul->transpose_x &&
           ops::FindWeightSteps(ops::ViewOfMatrix(*product.matmul, *weight));
  }
  // Without VNNI, Winograd in float32 takes less time than the integers would.
  const bool is_faster = product.RunsBy(graph, "gemm") || (product.RunsBy(graph, "winograd") &&
                                                           ops::cpu::CurrentInt8Format().has_bytes);
  return is_faster && product.conv->groups == 1 && ops::FindWeightSteps(ops::ViewOfFilter(*weight));
}

}  // namespace

bool FuseRounding(Rewriter& rewriter) {
  const Node& root = rewriter.root();
  if (const auto* quantize = root.As<ops::Quantize>()) {
    const std::optional<float> scale = SingleScale(rewriter.graph(), root, *quantize);
    if (!scale) return false;
    rewriter.Replace(
        RoundingNode(root, {*scale, quantize->highest(), quantize->round_type}, root.In("X")));
    return true;
  }
  const auto* dequantize = root.As<ops::Dequantize>();
  if (dequantize == nullptr) return false;
  const Node* rounding = RoundingOf(rewriter, root.In("X"));
  const std::optional<float> scale = SingleScale(rewriter.graph(), root, *dequantize);
  if (rounding == nullptr || !scale) return false;
  ops::RoundToLevels attrs = *rounding->As<ops::RoundToLevels>();
  attrs.step *= *scale / static_cast<float>(dequantize->highest());
  rewriter.Replace(RoundingNode(*rounding, attrs, rounding->In("X")));
  return true;
}

bool FuseQuantizedProduct(Rewriter& rewriter) {
  Product product;
  return rewriter.Match(AnyProduct(product), [&] {
    const std::string_view slot = product.conv != nullptr ? "Input" : "X";
    const Node* rounding = RoundingOf(rewriter, product.In(slot));
    if (rounding == nullptr) return false;
    const ops::RoundToLevels& input = *rounding->As<ops::RoundToLevels>();
    if (input.qmax > INT8_MAX || !GainsFromInt8(rewriter.graph(), product)) return false;
    Node fused =
        product.conv != nullptr
            ? product.FusedAs("quantized_conv",
                              ops::QuantizedConv{{product.fusion, *product.conv}, input})
            : product.FusedAs("quantized_linear",
                              ops::QuantizedLinear{{product.fusion, *product.matmul}, input});
    fused.SetIn(slot, rounding->In("X"));
    rewriter.Replace(std::move(fused));
    return true;
  });
}

}  // namespace skiff::fusions
