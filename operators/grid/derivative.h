// Higher derivatives of an operator f(X, coordinates) that is linear in X: grid_sampler and
// prroi_pool. With a cotangent c of f, and any directions v₁ ... vₙ of the coordinates, let
//
//   Φ = c · Dⁿf(X, coordinates)[v₁, ..., vₙ].
//
// `<op>_derivative` gives the gradients of Φ for c, X and the coordinates. `<op>_grad` gives the
// last two for n = 0. Every derivative of those is a sum of such gradients again.

#pragma once

#include <cstddef>
#include <string>

#include "skiff/op_registry.h"

namespace skiff::ops {

struct SamplingSlots {
  const char* derivative;  // the type of `<op>_derivative`
  const char* coordinates;
  const char* cotangent;
  size_t max_order;  // in the coordinates
};

// Adds the slots that `<op>_derivative` has beyond the inputs of `<op>`.
template <typename Attrs>
OpDefiner<Attrs> WithDerivativeSlots(OpDefiner<Attrs> op, const SamplingSlots& slots) {
  return op.In(slots.cotangent)
      .In("Directions", {.optional = true, .list = true})
      .Out("Tangent", {.optional = true})
      .Out("X@GRAD", {.optional = true})
      .Out(GradName(slots.coordinates), {.optional = true});
}

// The shape rule of `<op>_derivative`, given the output of `<op>`.
void InferDerivative(const SamplingSlots& slots, const TensorMeta& output, InferContext& ctx);

// Returns the operator's directions, concatenated into one array. It is absent if there are none.
Operand EmitDirections(Emitter& emit);

// The `Backward` of both `<op>_grad` and `<op>_derivative`.
void DifferentiateSampling(const SamplingSlots& slots, Recipe& r);

}  // namespace skiff::ops
