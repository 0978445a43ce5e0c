// Each file of operators exports one of these, and builtin_ops.cc calls them all.

#pragma once

#include "framework/check.h"
#include "operators/common/axes.h"  // IWYU pragma: export
#include "skiff/op_registry.h"      // IWYU pragma: export

namespace skiff::ops {

void RegisterAccuracy(OpRegistry& ops);
void RegisterAcrossChannels(OpRegistry& ops);
void RegisterActivations(OpRegistry& ops);
void RegisterAffineGrids(OpRegistry& ops);
void RegisterAnchors(OpRegistry& ops);
void RegisterBatchNorm(OpRegistry& ops);
void RegisterBinaries(OpRegistry& ops);
void RegisterBoxCoders(OpRegistry& ops);
void RegisterCast(OpRegistry& ops);
void RegisterChannelGroups(OpRegistry& ops);
void RegisterChannelShuffles(OpRegistry& ops);
void RegisterCollectives(OpRegistry& ops);
void RegisterConcat(OpRegistry& ops);
void RegisterControlFlow(OpRegistry& ops);
void RegisterConv3d(OpRegistry& ops);
void RegisterConvolutions(OpRegistry& ops);
void RegisterCrossEntropies(OpRegistry& ops);
void RegisterCtcAlign(OpRegistry& ops);
void RegisterDeformableConvolutions(OpRegistry& ops);
void RegisterDropout(OpRegistry& ops);
void RegisterEinsum(OpRegistry& ops);
void RegisterFills(OpRegistry& ops);
void RegisterFlips(OpRegistry& ops);
void RegisterFolds(OpRegistry& ops);
void RegisterFpn(OpRegistry& ops);
void RegisterGathers(OpRegistry& ops);
void RegisterGridSampler(OpRegistry& ops);
void RegisterGroupNorms(OpRegistry& ops);
void RegisterHuberLosses(OpRegistry& ops);
void RegisterIndexPut(OpRegistry& ops);
void RegisterInterpolation(OpRegistry& ops);
void RegisterLayerNorm(OpRegistry& ops);
void RegisterLinearAlgebra(OpRegistry& ops);
void RegisterLines(OpRegistry& ops);
void RegisterLogic(OpRegistry& ops);
void RegisterLookupTable(OpRegistry& ops);
void RegisterMatMuls(OpRegistry& ops);
void RegisterMath(OpRegistry& ops);
void RegisterNms(OpRegistry& ops);
void RegisterNonlinearities(OpRegistry& ops);
void RegisterOneHot(OpRegistry& ops);
void RegisterPaddedSequences(OpRegistry& ops);
void RegisterPads(OpRegistry& ops);
void RegisterPairings(OpRegistry& ops);
void RegisterPatterns(OpRegistry& ops);
void RegisterPixelShuffles(OpRegistry& ops);
void RegisterPool3d(OpRegistry& ops);
void RegisterPooling(OpRegistry& ops);
void RegisterPrRoiPool(OpRegistry& ops);
void RegisterPrelu(OpRegistry& ops);
void RegisterProducts(OpRegistry& ops);
void RegisterProposals(OpRegistry& ops);
void RegisterQuantizers(OpRegistry& ops);
void RegisterRaggedRecurrences(OpRegistry& ops);
void RegisterRandom(OpRegistry& ops);
void RegisterRecurrentUnits(OpRegistry& ops);
void RegisterReductions(OpRegistry& ops);
void RegisterRegionPooling(OpRegistry& ops);
void RegisterRegroupings(OpRegistry& ops);
void RegisterReorgs(OpRegistry& ops);
void RegisterRepeats(OpRegistry& ops);
void RegisterReshapes(OpRegistry& ops);
void RegisterRnn(OpRegistry& ops);
void RegisterScale(OpRegistry& ops);
void RegisterScatters(OpRegistry& ops);
void RegisterSelections(OpRegistry& ops);
void RegisterSequenceConv(OpRegistry& ops);
void RegisterSequenceExpansions(OpRegistry& ops);
void RegisterSequencePooling(OpRegistry& ops);
void RegisterSequenceReorderings(OpRegistry& ops);
void RegisterSetValue(OpRegistry& ops);
void RegisterSigmoidCrossEntropy(OpRegistry& ops);
void RegisterSlice(OpRegistry& ops);
void RegisterSoftmax(OpRegistry& ops);
void RegisterSplits(OpRegistry& ops);
void RegisterSum(OpRegistry& ops);
void RegisterTiles(OpRegistry& ops);
void RegisterTopK(OpRegistry& ops);
void RegisterTranspose(OpRegistry& ops);
void RegisterUnfolds(OpRegistry& ops);
void RegisterUpdates(OpRegistry& ops);
void RegisterVectorNorms(OpRegistry& ops);
void RegisterViterbi(OpRegistry& ops);

// The options of slots that many operators have.
inline constexpr SlotOptions kOptional{.optional = true};
// A vector of integers that stands in for an attribute.
inline constexpr SlotOptions kIntsTensor{.types = kIndices, .optional = true, .use = Use::kValues};
// The same, as a list of tensors with one integer each.
inline constexpr SlotOptions kIntsList{
    .types = kIndices, .optional = true, .list = true, .use = Use::kValues};

// The `ChannelsLast` of an operator that treats every element alike.
template <typename Attrs>
bool AnyLayout(Attrs& /*attrs*/) {
  return true;
}

// The rule of an operator whose Out is like its X.
template <typename Attrs>
void InferLikeX(const Attrs& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", ctx.In("X"));
}

// For the rule of a gradient operator: checks that Out@GRAD has the shape of the input `slot`, and
// makes X@GRAD like it.
inline void OutputLikeCotangent(InferContext& ctx, std::string_view slot) {
  const Operand& cotangent = ctx.In("Out@GRAD");
  const Operand& other = ctx.In(slot);

  RequireSameShape(cotangent, other);
  ctx.Output("X@GRAD", {cotangent.dtype, other.shape, other.lod});
}

// The `Fast` for a kernel that takes every case.
template <auto kKernel, typename Attrs>
bool Always(const Attrs& attrs, Emitter& emit) {
  kKernel(attrs, emit);
  return true;
}

}  // namespace skiff::ops
