// The choice between an operator's tuned methods, its reference kernel and its recipe.

#pragma once

#include <any>

#include "skiff/emitter.h"
#include "skiff/op_def.h"

namespace skiff {

// The first method of the backend that suits `weight`, the operator's input `OpDef::weight_slot`.
// Null if there is none.
const AnyMethod* ChooseMethod(const OpDef& def, const std::any& attrs, Backend backend,
                              const TensorMeta& weight);

// Emits an operator's steps. If `tuned`, it tries the method `lowered`, if there is one, and then
// the others that suit. Returns the method that accepted, or null if the reference kernel or the
// recipe ran.
const AnyMethod* EmitOperator(const OpDef& def, const std::any& attrs, Emitter& emitter, bool tuned,
                              const AnyMethod* lowered = nullptr);

}  // namespace skiff
