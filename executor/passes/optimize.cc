#include "executor/passes/passes.h"

namespace skiff {

void Optimize(Graph& graph, const Options& options) {
  const auto run = [&](bool enabled, const auto& pass) {
    if (!enabled) return;
    pass(graph);
    Prune(graph);
  };
  const auto fold_constants = [&](Graph& g) { FoldConstants(g, options.tuned_kernels); };
  const Passes& passes = options.passes;
  Prune(graph);
  run(passes.remove_identities, RemoveIdentities);
  run(passes.fold_constants, fold_constants);
  run(passes.fold_affine, FoldAffine);
  run(passes.fuse, Fuse);
  run(passes.channels_last, UseChannelsLast);
  run(passes.channels_last, MergeTransposes);
  run(passes.channels_last && passes.fold_constants, fold_constants);  // their changes of layout
  run(passes.pack_weights && options.tuned_kernels, PackWeights);
  run(passes.fuse, MergeIntoDepthwise);
  run(passes.fuse, MergeGates);
  run(passes.fuse && options.tuned_kernels, FuseLines);
}

}  // namespace skiff
