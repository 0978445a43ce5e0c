// Declares, from a table, the element-wise functions that are not fused into an epilogue.

#pragma once

#include <initializer_list>

#include "operators/elementwise/math_bodies.h"
#include "operators/elementwise/unary.h"

namespace skiff::ops {

// The terms that are available to a function's gradient recipe.
struct Slope {
  Term d;  // the cotangent
  Term v;  // X or Out, whichever Paddle's gradient operator reads
  float a, b;
  bool approximate;

  // The cotangent where `test` is above zero, and zero elsewhere.
  Term Where(const Term& test) const { return WherePositive(d.recipe(), test, d); }
};

// In Paddle 1, leaky_relu is max(X, alpha × X), so an alpha above 1 scales the positive side.
inline bool IsEarlyLeakyRelu(float alpha, int64_t paddle_version) {
  return alpha > 1 && paddle_version > 0 && paddle_version < 2'000'000;
}

// The part of `AsActivation` for the operators that `DefineMath` declares.
std::optional<Activation> MathAsActivation(const std::any& attrs);

struct MathRow {
  struct Parameter {
    const char* name = nullptr;
    float fallback = 0;
  };

  const char* type;
  Function function;
  const char* summary;
  const char* reads = nullptr;
  Term (*gradient)(const Slope&) = nullptr;  // null if it is zero
  Parameter a{}, b{};
};

void DefineMath(OpRegistry& ops, std::initializer_list<MathRow> rows);

}  // namespace skiff::ops
