#pragma once

#include "operators/common/epilogue.h"
#include "operators/matmul/bodies.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// The attributes of matmul, matmul_v2 and mul.
struct MatMul {
  bool transpose_x = false;
  bool transpose_y = false;
  bool transposes_vectors = false;  // as matmul does, and matmul_v2 does not
  float alpha = 1;
  // For mul: how many leading axes flatten into the rows of each matrix. Otherwise 0.
  int64_t x_row_axes = 0;
  int64_t y_row_axes = 0;
  Fusion fusion{};
};

struct MatMulOperands {
  Operand x, y, out;
  Operand bias{};
  Epilogue::Fused fused{};
};

// The tuned float32 kernel, and the packing of a constant matrix Y for it.
void EmitFastMatMul(Emitter& emit, const MatMulBody& body, const MatMulOperands& operands);
LoDTensor PackMatrix(const MatMul& attrs, const LoDTensor& y);

// Emits the bare product through cuBLAS, or else nothing and returns false.
bool TryLibraryMatMul(Emitter& emit, MatMulBody body, const MatMulOperands& operands);

}  // namespace skiff::ops
