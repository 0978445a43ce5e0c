#include "operators/families.h"

namespace skiff::ops {
void RegisterControlFlow(OpRegistry& ops);
void RegisterAnchors(OpRegistry& ops);
void RegisterBoxCoders(OpRegistry& ops);
void RegisterFpn(OpRegistry& ops);
void RegisterNms(OpRegistry& ops);
void RegisterProposals(OpRegistry& ops);
void RegisterMoreA(OpRegistry& ops);
void RegisterMoreB(OpRegistry& ops);
}  // namespace skiff::ops

namespace skiff {

const OpRegistry& BuiltinOps() {
  static const OpRegistry kRegistry = [] {
    OpRegistry registry;
    ops::RegisterAccuracy(registry);
    ops::RegisterActivations(registry);
    ops::RegisterAffineGrids(registry);
    ops::RegisterBatchNorm(registry);
    ops::RegisterBinaries(registry);
    ops::RegisterCast(registry);
    ops::RegisterConcat(registry);
    ops::RegisterControlFlow(registry);
    ops::RegisterConvolutions(registry);
    ops::RegisterCrossEntropies(registry);
    ops::RegisterDropout(registry);
    ops::RegisterFills(registry);
    ops::RegisterGridSampler(registry);
    ops::RegisterHuberLosses(registry);
    ops::RegisterInterpolation(registry);
    ops::RegisterLayerNorm(registry);
    ops::RegisterLookupTable(registry);
    ops::RegisterMatMuls(registry);
    ops::RegisterMath(registry);
    ops::RegisterPixelShuffles(registry);
    ops::RegisterPooling(registry);
    ops::RegisterPrRoiPool(registry);
    ops::RegisterRandom(registry);
    ops::RegisterReductions(registry);
    ops::RegisterRegionPooling(registry);
    ops::RegisterReorgs(registry);
    ops::RegisterRepeats(registry);
    ops::RegisterReshapes(registry);
    ops::RegisterSigmoidCrossEntropy(registry);
    ops::RegisterSlice(registry);
    ops::RegisterSoftmax(registry);
    ops::RegisterSum(registry);
    ops::RegisterTopK(registry);
    ops::RegisterTranspose(registry);
    ops::RegisterUpdates(registry);
    ops::RegisterVectorNorms(registry);
    ops::RegisterAnchors(registry);
    ops::RegisterBoxCoders(registry);
    ops::RegisterFpn(registry);
    ops::RegisterNms(registry);
    ops::RegisterProposals(registry);
    ops::RegisterMoreA(registry);
    ops::RegisterMoreB(registry);
    return registry;
  }();
  return kRegistry;
}

}  // namespace skiff
