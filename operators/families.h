// Each file of operators exports one of these, and builtin_ops.cc calls them all.

#pragma once

#include "framework/check.h"    // IWYU pragma: export
#include "skiff/op_registry.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterActivations(OpRegistry& ops);
void RegisterAffineGrids(OpRegistry& ops);
void RegisterBatchNorm(OpRegistry& ops);
void RegisterBinaries(OpRegistry& ops);
void RegisterConcat(OpRegistry& ops);
void RegisterConvolutions(OpRegistry& ops);
void RegisterDropout(OpRegistry& ops);
void RegisterFills(OpRegistry& ops);
void RegisterGridSampler(OpRegistry& ops);
void RegisterInterpolation(OpRegistry& ops);
void RegisterLayerNorm(OpRegistry& ops);
void RegisterLosses(OpRegistry& ops);
void RegisterMatMuls(OpRegistry& ops);
void RegisterPixelShuffles(OpRegistry& ops);
void RegisterPooling(OpRegistry& ops);
void RegisterRegionPooling(OpRegistry& ops);
void RegisterReorgs(OpRegistry& ops);
void RegisterRepeats(OpRegistry& ops);
void RegisterReshapes(OpRegistry& ops);
void RegisterSlice(OpRegistry& ops);
void RegisterSoftmax(OpRegistry& ops);
void RegisterTraining(OpRegistry& ops);
void RegisterTranspose(OpRegistry& ops);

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

}  // namespace skiff::ops
