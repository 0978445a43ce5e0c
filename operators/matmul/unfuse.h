#pragma once

#include "operators/matmul/matmul.h"
#include "skiff/recipe.h"

namespace skiff::ops {

// Writes out a matmul or matmul_v2 that has head_number, or fused reshaping and transposing.
void UnfuseMatMul(const MatMul& attrs, Recipe& r);

}  // namespace skiff::ops
