// Makes a narrow convolution scale its filter by a squeeze-and-excite gate, in place of the
// multiplication that scales its input.

#include "executor/passes/fusions/fusions.h"
#include "executor/passes/fusions/product.h"

namespace skiff::fusions {
namespace {

// Whether it has fewer weights for each input channel than even a small image has pixels.
bool IsNarrowConv(const Graph& graph, const Product& product) {
  constexpr int64_t kMaxWeights = 64;
  if (!product.RunsBy(graph, "gemm") || product.conv->groups != 1) return false;
  const Dims& filter = graph.ConstantOf(product.In("Filter"))->dims();
  return filter[0] * filter[2] * filter[3] <= kMaxWeights;
}

// Whether it ends as a sigmoid does. Larger factors could overflow a filter.
bool IsBounded(const Product& gate) {
  const ops::Activation& last = gate.fusion.activation;
  using enum ops::Activation::Form;
  return last.form == kLogistic || (last.form == kClamp && last.low >= 0 && last.high <= 2);
}

bool HasOneFactorPerChannel(const Value& image, const Value& gate) {
  const std::optional<TensorMeta>& x = image.meta;
  const std::optional<TensorMeta>& g = gate.meta;
  return x && g && g->rank() == 4 && g->shape[1].Is(1) && g->shape[2].Is(1) &&
         x->shape[3].known() && x->shape[3] == g->shape[3];
}

}  // namespace

bool FuseGatedConv(Rewriter& rewriter) {
  using pattern::Any, pattern::Both, pattern::Multiply, pattern::Reading, pattern::Where;
  const Graph& graph = rewriter.graph();
  ValueId x = kNoValue;
  Product gate;
  Product conv;
  const auto narrow = Where(AnyProduct(conv), [&] { return IsNarrowConv(graph, conv); });
  const auto gated = Where(Multiply(Any(x), AnyProduct(gate)), [&] {
    return IsBounded(gate) &&
           HasOneFactorPerChannel(graph.values[x], graph.values[gate.node->result()]);
  });
  return rewriter.Match(Both(narrow, Reading("Input", gated)), [&] {
    Node fused = conv.FusedAs("gated_conv", ops::GatedConv{{conv.fusion, *conv.conv}});
    fused.SetIn("Input", x);
    fused.SetIn("Gate", gate.node->result());
    rewriter.Replace(std::move(fused));
    return true;
  });
}

}  // namespace skiff::fusions
