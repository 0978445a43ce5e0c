// The passes that make a convolution compute its own input.

#include <memory>

#include "executor/passes/passes.h"
#include "executor/passes/product.h"
#include "operators/conv/fast_conv.h"
#include "operators/elementwise/binary.h"

namespace skiff {
namespace {

// Whether `node` is a channels-last convolution whose filter is packed for `method`.
bool RunsBy(const Graph& graph, const Node& node, const ops::ConvMethod& method) {
  const auto* conv = node.As<ops::Conv>();
  if (conv == nullptr || conv->layout != ops::Layout::kNHWC) return false;
  const Value& filter = graph.values[node.In("Filter")];
  return filter.packed && filter.meta &&
         ops::ChooseConvMethod(*conv, filter.meta->dtype, ToDims(filter.meta->shape)) == &method;
}

// Whether a convolution has fewer weights for each input channel than even a small image has
// pixels.
bool IsNarrow(const Graph& graph, const Node& conv) {
  constexpr int64_t kMostWeights = 64;
  const std::optional<TensorMeta>& meta = graph.values[conv.In("Filter")].meta;
  if (!meta || conv.As<ops::Conv>()->groups != 1) return false;
  const ops::FilterShape filter(ToDims(meta->shape), 1);
  return filter.outputs * filter.taps <= kMostWeights;
}

// Whether `node` multiplies each channel of an NHWC image by one factor.
bool IsGating(const Graph& graph, const Node& node) {
  const auto* binary = node.As<ops::Binary>();
  if (binary == nullptr || binary->op != ops::BinaryOp::kMultiply) return false;
  const std::optional<TensorMeta>& x = graph.values[node.In("X")].meta;
  const std::optional<TensorMeta>& gate = graph.values[node.In("Y")].meta;
  return x && gate && x->rank() == 4 && gate->rank() == 4 && gate->shape[1].Is(1) &&
         gate->shape[2].Is(1) && x->shape[3].known() && x->shape[3] == gate->shape[3];
}

// Whether `node` is a convolution that ends as a sigmoid does. Other factors could overflow a
// filter.
bool MakesGate(const Node* node) {
  const auto* conv = node != nullptr ? node->As<ops::Conv>() : nullptr;
  if (conv == nullptr) return false;
  const ops::Activation& last = conv->fusion.activation;
  using enum ops::Activation::Form;
  return last.form == kLogistic || (last.form == kClamp && last.low >= 0 && last.high <= 2);
}

}  // namespace

void MergeGates(Graph& graph) {
  const Merger merger(graph);
  for (Node& node : graph.nodes) {
    if (!RunsBy(graph, node, ops::kGemmConv) || !IsNarrow(graph, node)) continue;
    const Node* gating = merger.SoleProducer(node.In("Input"));
    if (gating == nullptr || !IsGating(graph, *gating) ||
        !MakesGate(merger.SoleProducer(gating->In("Y"))))
      continue;
    node.SetIn("Input", gating->In("X"));
    node.SetIn("Gate", gating->In("Y"));
  }
}

void MergeIntoDepthwise(Graph& graph) {
  const Merger merger(graph);
  for (Node& node : graph.nodes) {
    if (!RunsBy(graph, node, ops::kDepthwiseConv)) continue;
    const Node* head = merger.SoleProducer(node.In("Input"));
    if (head == nullptr || !RunsBy(graph, *head, ops::kGemmConv) ||
        head->In("ResidualData") != kNoValue)
      continue;
    node.As<ops::Conv>()->head = std::make_shared<const ops::Conv>(*head->As<ops::Conv>());
    node.SetIn("Input", head->In("Input"));
    node.SetIn("HeadFilter", head->In("Filter"));
    if (head->In("Bias") != kNoValue) node.SetIn("HeadBias", head->In("Bias"));
  }
}

}  // namespace skiff
