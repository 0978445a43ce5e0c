// Helpers for the unary element-wise operators. An operator's attribute struct is also its
// function.

#pragma once

#include <string>
#include <utility>

#include "operators/common/definition.h"
#include "operators/elementwise/bodies.h"

namespace skiff::ops {

template <auto kTypes, typename Function>
void EmitUnary(const Function& function, Emitter& emit) {
  const Operand& x = emit.In("X");
  emit.AllowOverwrite(emit.Out("Out"), x);
  emit.Map(kTypes, x.numel(), UnaryBody<Function>{function}, x, emit.Out("Out"));
}

template <typename Function>
OpDefiner<Function> DefineUnary(OpRegistry& ops, std::string type, std::string summary) {
  return ops.Define<Function>(std::move(type), std::move(summary))
      .Types(kFloatsAndHalf)
      .In("X")
      .Out("Out")
      .Infer(InferLikeX)
      .Kernel(EmitUnary<kFloatsAndHalf>)
      .ChannelsLast(AnyLayout);
}

// For recipes: `value` where `test`, of the same shape, is above zero, and zero elsewhere.
inline Term WherePositive(Recipe& r, const Term& test, const Term& value) {
  return r.Apply("relu_grad", {{"Out", test}, {"Out@GRAD", value}});
}

}  // namespace skiff::ops
