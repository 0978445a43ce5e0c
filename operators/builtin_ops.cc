#include <array>

#include "operators/families.h"

namespace skiff {
namespace ops {
namespace {

// clang-format off
constexpr std::array kFamilies = {
    RegisterAccuracy, RegisterAcrossChannels, RegisterActivations, RegisterAffineGrids,
    RegisterAnchors, RegisterBatchNorm, RegisterBinaries, RegisterBoxCoders, RegisterCast,
    RegisterChannelGroups, RegisterChannelShuffles, RegisterCollectives, RegisterConcat,
    RegisterControlFlow, RegisterConv3d, RegisterConvolutions, RegisterCrossEntropies,
    RegisterCtcAlign, RegisterDeformableConvolutions, RegisterDropout, RegisterEinsum,
    RegisterFills, RegisterFlips, RegisterFolds, RegisterFpn, RegisterGathers, RegisterGridSampler,
    RegisterGroupNorms, RegisterHuberLosses, RegisterIndexPut, RegisterInterpolation,
    RegisterLayerNorm, RegisterLinearAlgebra, RegisterLines, RegisterLogic, RegisterLookupTable,
    RegisterMatMuls, RegisterMath, RegisterNms, RegisterNonlinearities, RegisterOneHot,
    RegisterPaddedSequences, RegisterPads, RegisterPairings, RegisterPatterns,
    RegisterPixelShuffles, RegisterPool3d, RegisterPooling, RegisterPrRoiPool, RegisterPrelu,
    RegisterProducts, RegisterProposals, RegisterQuantizers, RegisterRaggedRecurrences,
    RegisterRandom, RegisterRecurrentUnits, RegisterReductions, RegisterRegionPooling,
    RegisterRegroupings, RegisterReorgs, RegisterRepeats, RegisterReshapes, RegisterRnn,
    RegisterScale, RegisterScatters, RegisterSelections, RegisterSequenceConv,
    RegisterSequenceExpansions, RegisterSequencePooling, RegisterSequenceReorderings,
    RegisterSetValue, RegisterSigmoidCrossEntropy, RegisterSlice, RegisterSoftmax, RegisterSplits,
    RegisterSum, RegisterTiles, RegisterTopK, RegisterTranspose, RegisterUnfolds, RegisterUpdates,
    RegisterVectorNorms, RegisterViterbi,
};
// clang-format on

}  // namespace
}  // namespace ops

const OpRegistry& BuiltinOps() {
  static const OpRegistry kRegistry = [] {
    OpRegistry registry;
    for (const auto add : ops::kFamilies) add(registry);
    return registry;
  }();
  return kRegistry;
}

}  // namespace skiff
