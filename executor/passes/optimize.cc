#include <algorithm>

#include "executor/passes/fusions/fusions.h"
#include "executor/passes/passes.h"
#include "operators/conv/conv.h"
#include "operators/elementwise/quantize.h"

namespace skiff {
namespace {

// Without tensor cores, cuDNN computes channels first, and transposes any other operand in each
// call. Inference still gains, as it leaves only the dense convolutions to cuDNN. Gradients do not.
bool GpuGainsFromChannelsLast(Graph& graph, const Options& options) {
  return options.allow_tf32 || std::ranges::none_of(graph.nodes, [](Node& node) {
           return node.AsGradOf<ops::Conv>() != nullptr;
         });
}

// These two spare most models the time of passes that would find nothing.
bool HasHalves(const Graph& graph) {
  return std::ranges::any_of(
      graph.values, [](const Value& value) { return value.meta && IsHalf(value.meta->dtype); });
}

bool HasQuantizers(const Graph& graph) {
  return std::ranges::any_of(graph.nodes,
                             [](const Node& node) { return node.As<ops::Quantize>() != nullptr; });
}

}  // namespace

void Optimize(Graph& graph, const Options& options, bool on_gpu) {
  const auto run = [&](bool enabled, const auto& pass) {
    if (!enabled) return;
    pass(graph);
    Prune(graph);
  };
  const auto rewrite = [&](bool enabled, std::initializer_list<Rewriter::Rule> rules) {
    run(enabled, [&](Graph& g) { Rewriter::Apply(g, rules); });
  };
  const auto fold_constants = [&](Graph& g) { FoldConstants(g, options.tuned_kernels); };
  const Passes& passes = options.passes;
  const bool tuned_cpu = options.tuned_kernels && !on_gpu;
  const bool is_quantized = tuned_cpu && HasQuantizers(graph);
  Prune(graph);
  run(passes.remove_identities, RemoveIdentities);
  run(tuned_cpu && HasHalves(graph), WidenHalves);
  run(passes.fold_constants, fold_constants);
  rewrite(passes.fold_affine, {fusions::FoldAffine});
  rewrite(passes.fuse, {fusions::FuseSelfGate});
  rewrite(passes.fuse && is_quantized, {fusions::FuseRounding});
  // A fused residual has the product's type, so in float16 it waits until the addition's is known.
  const bool float16 = options.precision == Precision::kFloat16;
  const auto fuse_epilogues = [&](Rewriter::Rule residuals) {
    using namespace fusions;  // NOLINT(google-build-using-namespace)
    rewrite(passes.fuse,
            {FuseScalarAffine, FuseActivation, residuals, FuseGateShortcut, FuseImagePad});
  };
  fuse_epilogues(float16 ? [](Rewriter& /*rewriter*/) { return false; } : fusions::FuseResidual);
  const bool channels_last =
      passes.channels_last && (!on_gpu || GpuGainsFromChannelsLast(graph, options));
  run(channels_last, UseChannelsLast);
  run(channels_last, MergeTransposes);
  run(channels_last && passes.fold_constants, fold_constants);  // the transposed constants
  run(float16, UseFloat16);
  run(float16 && passes.fold_constants, fold_constants);  // the casts of the weights
  if (float16) fuse_epilogues(fusions::FuseResidual);
  if (!options.tuned_kernels) return;
  if (!on_gpu) {
    rewrite(passes.fuse && passes.pack_weights && is_quantized, {fusions::FuseQuantizedProduct});
    rewrite(passes.fuse, {fusions::FuseAttention, fusions::FuseArgMax, fusions::FuseConvDepthwise});
    rewrite(passes.fuse, {fusions::FuseGatedConv});
    rewrite(passes.fuse, {fusions::FuseLines});
  }
  const Backend cpu = options.precision == Precision::kInt16 ? Backend::kCpuInt16 : Backend::kCpu;
  Lower(graph, on_gpu ? Backend::kGpu : cpu, passes.pack_weights);
  Prune(graph);
}

}  // namespace skiff
