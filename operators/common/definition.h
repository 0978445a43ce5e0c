// Helpers that many operator definitions share.

#pragma once

#include "framework/check.h"
#include "operators/common/axes.h"  // IWYU pragma: export
#include "skiff/op_registry.h"      // IWYU pragma: export

namespace skiff::ops {

// Common slot options.
inline constexpr SlotOptions kOptional{.optional = true};
// An input with a vector of integers that overrides an attribute.
inline constexpr SlotOptions kIntsTensor{.types = kIndices, .optional = true, .use = Use::kValues};
// The same, as a list of tensors with one integer each.
inline constexpr SlotOptions kIntsList{
    .types = kIndices, .optional = true, .list = true, .use = Use::kValues};

// The `ChannelsLast` of an operator that treats every element alike.
template <typename Attrs>
bool AnyLayout(Attrs& /*attrs*/) {
  return true;
}

// The shape rule of an operator whose Out has the same metadata as its X.
template <typename Attrs>
void InferLikeX(const Attrs& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", ctx.In("X"));
}

// For the shape rule of a gradient operator. Checks that Out@GRAD has the shape of the input
// `slot`, and gives X@GRAD that shape.
inline void OutputLikeCotangent(InferContext& ctx, std::string_view slot) {
  const Operand& cotangent = ctx.In("Out@GRAD");
  const Operand& other = ctx.In(slot);

  RequireSameShape(cotangent, other);
  ctx.Output("X@GRAD", {cotangent.dtype, other.shape, other.lod});
}

// Wraps a kernel that handles every case, for use as a `Fast` or `Gpu` kernel.
template <auto kKernel, typename Attrs>
bool Always(const Attrs& attrs, Emitter& emit) {
  kKernel(attrs, emit);
  return true;
}

// For a helper that asks where its part of the attribute struct is, when that is all of it.
template <typename Attrs>
const Attrs& WholeAttrs(const Attrs& attrs) {
  return attrs;  // NOLINT(bugprone-return-const-ref-from-parameter): the node owns them.
}

}  // namespace skiff::ops
