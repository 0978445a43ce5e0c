#pragma once

#include "operators/common/epilogue.h"
#include "operators/cpu/gemm/layout.h"
#include "operators/matmul/bodies.h"
#include "skiff/op_registry.h"

namespace skiff::ops {

// The attributes of matmul, matmul_v2 and mul.
struct MatMul {
  bool transpose_x = false;
  bool transpose_y = false;
  bool transposes_vectors = false;  // as matmul does, and matmul_v2 does not
  float alpha = 1;
  // For mul: how many leading axes flatten into the rows of each matrix. Otherwise 0, which for a
  // Y of rank 2 is the same as 1.
  int64_t x_row_axes = 0;
  int64_t y_row_axes = 0;
};

struct MatMulOperands {
  Operand x, y, out;
  Epilogue epilogue{};
  PanelType y_type = PanelType::kFloat32;  // if it is packed
};

// The shape rule, for the inputs X and Y of `ctx`.
Shape MatMulShape(const MatMul& attrs, const OpContext& ctx);
Dim MatMulFlops(const MatMul& attrs, const InferContext& ctx, const TensorMeta& out);
MatMulBody BodyOf(const MatMul& attrs, const OpContext& ctx);

// The CPU's tuned kernel, and the packing of a constant Y for it if that is one matrix.
void EmitFastMatMul(Emitter& emit, const MatMulBody& body, const MatMulOperands& operands);
std::optional<LoDTensor> PackMatrix(const MatMul& attrs, const LoDTensor& y, PanelType type);

// Emits the product through cuBLASLt, or else nothing and returns false.
bool TryLibraryMatMul(Emitter& emit, MatMulBody body, const MatMulOperands& operands);

// Calls whichever of those two kernels the plan's place has.
bool TryTunedMatMul(Emitter& emit, const MatMulBody& body, const MatMulOperands& operands);

// For an operator that contains a product of floats, with at most a bias for its epilogue. With
// `tuned` it tries `TryTunedMatMul`, and otherwise it emits the reference kernel.
void EmitMatrixProduct(Emitter& emit, const MatMulBody& body, const MatMulOperands& operands,
                       bool tuned);

// The methods of an operator that multiplies its X and Y as `matmul_of(attrs)` says.
template <typename Attrs>
std::vector<TunedMethod<Attrs>> MatMulMethods(const MatMul& (*matmul_of)(const Attrs&),
                                              bool (*emit)(const Attrs&, Emitter&, PanelType)) {
  const auto is_float32 = [](const Attrs& /*attrs*/, const TensorMeta& y) {
    return y.dtype == DType::kFloat32;
  };
  const auto emit_for = [emit](PanelType type) {
    return [=](const Attrs& attrs, Emitter& emitter) { return emit(attrs, emitter, type); };
  };
  std::vector<TunedMethod<Attrs>> methods;
  for (const PanelType type : {PanelType::kFloat32, PanelType::kInt16}) {
    const auto pack = [=](const Attrs& attrs, const LoDTensor& y) {
      return PackMatrix(matmul_of(attrs), y, type);
    };
    methods.push_back(
        {"gemm", BackendOf(type), is_float32, emit_for(type), {{"Y", FormatOf(type), pack}}});
  }
  methods.push_back({"cublaslt", Backend::kGpu, nullptr, emit_for(PanelType::kFloat32), {}});
  return methods;
}

}  // namespace skiff::ops
