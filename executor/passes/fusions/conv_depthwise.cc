// Makes a depthwise convolution compute the ordinary one before it, a band of rows at a time.

#include "executor/passes/fusions/fusions.h"
#include "executor/passes/fusions/product.h"

namespace skiff::fusions {

bool FuseConvDepthwise(Rewriter& rewriter) {
  using pattern::Both, pattern::Reading, pattern::Where;
  const Graph& graph = rewriter.graph();
  Product head;
  Product depthwise;
  const auto first = Where(AnyProduct(head), [&] {
    return head.RunsBy(graph, "gemm") && head.In("ResidualData") == kNoValue;
  });
  const auto second =
      Where(AnyProduct(depthwise), [&] { return depthwise.RunsBy(graph, "depthwise"); });
  return rewriter.Match(Both(second, Reading("Input", first)), [&] {
    Node fused = depthwise.FusedAs(
        "conv_depthwise",
        ops::ConvDepthwise{{head.fusion, *head.conv}, {depthwise.fusion, *depthwise.conv}});
    fused.SetIn("Input", head.In("Input"));
    fused.SetIn("HeadFilter", head.In("Filter"));
    if (head.In("Bias") != kNoValue) fused.SetIn("HeadBias", head.In("Bias"));
    rewriter.Replace(std::move(fused));
    return true;
  });
}

}  // namespace skiff::fusions
