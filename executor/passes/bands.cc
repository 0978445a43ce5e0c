#include <memory>

#include "executor/passes/passes.h"
#include "executor/passes/product.h"
#include "operators/conv/fast_conv.h"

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

}  // namespace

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
