// What the definitions of all optimisers share. Programs name the same variable as an input and as
// its output.

#pragma once

#include <initializer_list>
#include <string>

#include "operators/train/family.h"

namespace skiff::ops {

// Checks that a state matches Param, and gives its next value the same shape.
void InferState(InferContext& ctx, std::string_view input, std::string_view output);
// Checks that Grad and each of `states` match Param. A state's output slot is its name plus "Out".
void InferUpdate(InferContext& ctx, std::initializer_list<std::string> states);

// Stores the sum of the squares of `x` in `total`.
void EmitSquares(Emitter& emit, const Operand& x, const Operand& total, bool tuned);

template <typename Attrs>
OpDefiner<Attrs> DefineUpdate(OpRegistry& ops, const char* type, const char* summary,
                              SlotOptions rate = {}) {
  return ops.Define<Attrs>(type, summary)
      .Types(kFloats)
      .In("Param")
      .In("Grad")
      .In("LearningRate", rate)
      .Out("ParamOut")
      .Ignore("multi_precision");  // It concerns float16 weights alone.
}

}  // namespace skiff::ops
