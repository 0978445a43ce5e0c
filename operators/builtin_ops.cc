#include "operators/families.h"

namespace skiff {

const OpRegistry& BuiltinOps() {
  static const OpRegistry kRegistry = [] {
    OpRegistry registry;
    ops::RegisterAccuracy(registry);
    ops::RegisterAcrossChannels(registry);
    ops::RegisterActivations(registry);
    ops::RegisterAffineGrids(registry);
    ops::RegisterAnchors(registry);
    ops::RegisterBatchNorm(registry);
    ops::RegisterBinaries(registry);
    ops::RegisterBoxCoders(registry);
    ops::RegisterCast(registry);
    ops::RegisterChannelGroups(registry);
    ops::RegisterChannelShuffles(registry);
    ops::RegisterConcat(registry);
    ops::RegisterControlFlow(registry);
    ops::RegisterConv3d(registry);
    ops::RegisterConvolutions(registry);
    ops::RegisterCrossEntropies(registry);
    ops::RegisterCtcAlign(registry);
    ops::RegisterDeformableConvolutions(registry);
    ops::RegisterDropout(registry);
    ops::RegisterEinsum(registry);
    ops::RegisterFills(registry);
    ops::RegisterFlips(registry);
    ops::RegisterFolds(registry);
    ops::RegisterFpn(registry);
    ops::RegisterGathers(registry);
    ops::RegisterGridSampler(registry);
    ops::RegisterGroupNorms(registry);
    ops::RegisterHuberLosses(registry);
    ops::RegisterIndexPut(registry);
    ops::RegisterInterpolation(registry);
    ops::RegisterLayerNorm(registry);
    ops::RegisterLinearAlgebra(registry);
    ops::RegisterLines(registry);
    ops::RegisterLogic(registry);
    ops::RegisterLookupTable(registry);
    ops::RegisterMatMuls(registry);
    ops::RegisterMath(registry);
    ops::RegisterNms(registry);
    ops::RegisterNonlinearities(registry);
    ops::RegisterOneHot(registry);
    ops::RegisterPaddedSequences(registry);
    ops::RegisterPads(registry);
    ops::RegisterPairings(registry);
    ops::RegisterPatterns(registry);
    ops::RegisterPixelShuffles(registry);
    ops::RegisterPool3d(registry);
    ops::RegisterPooling(registry);
    ops::RegisterPrRoiPool(registry);
    ops::RegisterPrelu(registry);
    ops::RegisterProducts(registry);
    ops::RegisterProposals(registry);
    ops::RegisterQuantizers(registry);
    ops::RegisterRaggedRecurrences(registry);
    ops::RegisterRandom(registry);
    ops::RegisterRecurrentUnits(registry);
    ops::RegisterReductions(registry);
    ops::RegisterRegionPooling(registry);
    ops::RegisterRegroupings(registry);
    ops::RegisterReorgs(registry);
    ops::RegisterRepeats(registry);
    ops::RegisterReshapes(registry);
    ops::RegisterRnn(registry);
    ops::RegisterScale(registry);
    ops::RegisterScatters(registry);
    ops::RegisterSelections(registry);
    ops::RegisterSequenceConv(registry);
    ops::RegisterSequenceExpansions(registry);
    ops::RegisterSequencePooling(registry);
    ops::RegisterSequenceReorderings(registry);
    ops::RegisterSetValue(registry);
    ops::RegisterSigmoidCrossEntropy(registry);
    ops::RegisterSlice(registry);
    ops::RegisterSoftmax(registry);
    ops::RegisterSplits(registry);
    ops::RegisterSum(registry);
    ops::RegisterTiles(registry);
    ops::RegisterTopK(registry);
    ops::RegisterTranspose(registry);
    ops::RegisterUnfolds(registry);
    ops::RegisterUpdates(registry);
    ops::RegisterVectorNorms(registry);
    ops::RegisterViterbi(registry);
    return registry;
  }();
  return kRegistry;
}

}  // namespace skiff
