// Matrix products through cuBLASLt, which applies their epilogues too.

#include <cublasLt.h>

#include "operators/cuda/handle_pool.h"
#include "operators/cuda/libraries.h"
#include "operators/cuda/stream.h"

namespace skiff::cuda {
namespace {

// NVIDIA recommends this size for Hopper. An algorithm is given only as much as it needs.
constexpr uint64_t kMaxWorkspaceBytes = uint64_t{32} << 20;

struct Functions {
  SharedLibrary library{Format("libcublasLt.so.{}", CUBLAS_VER_MAJOR)};
  SKIFF_IMPORT(cublasLtGetStatusString);
  SKIFF_IMPORT(cublasLtCreate);
  SKIFF_IMPORT(cublasLtMatmulDescInit_internal);
  SKIFF_IMPORT(cublasLtMatmulDescSetAttribute);
  SKIFF_IMPORT(cublasLtMatrixLayoutInit_internal);
  SKIFF_IMPORT(cublasLtMatrixLayoutSetAttribute);
  SKIFF_IMPORT(cublasLtMatmulPreferenceInit_internal);
  SKIFF_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  SKIFF_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  SKIFF_IMPORT(cublasLtMatmul);
};

// The table is never destroyed, because a static executor may still use it at exit.
const Functions& Api() {
  static const Functions& functions = *new Functions;
  return functions;
}

void Check(cublasStatus_t status, std::string_view what) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  Fail(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorKind::kMemory : ErrorKind::kDevice, "{}: {}",
       what, Api().cublasLtGetStatusString(status));
}

cublasLtHandle_t NewHandle() {
  cublasLtHandle_t handle = nullptr;
  Check(Api().cublasLtCreate(&handle), "cublasLtCreate");
  return handle;
}

std::shared_ptr<void> BorrowHandle() {
  static auto& pool = *new HandlePool<cublasLtHandle_t>(NewHandle, [](cublasLtHandle_t) {});
  return pool.Borrow();
}

template <typename Descriptor, typename Attribute, typename Value>
void Set(cublasStatus_t (*setter)(Descriptor*, Attribute, const void*, size_t),
         Descriptor& descriptor, Attribute attribute, const Value& value) {
  Check(setter(&descriptor, attribute, static_cast<const void*>(&value), sizeof(value)),
        "setting an attribute of a cuBLASLt descriptor");
}

cublasLtMatrixLayoutOpaque_t LayoutOf(const Gemm& g, const Gemm::Matrix& matrix, int rows,
                                      int columns, bool transposed) {
  if (transposed) std::swap(rows, columns);
  const cudaDataType type = g.dtype == DType::kFloat16   ? CUDA_R_16F
                            : g.dtype == DType::kFloat32 ? CUDA_R_32F
                                                         : CUDA_R_64F;
  cublasLtMatrixLayoutOpaque_t layout;
  Check(Api().cublasLtMatrixLayoutInit_internal(&layout, sizeof(layout), type, rows, columns,
                                                matrix.leading),
        "cublasLtMatrixLayoutInit");
  if (g.batch == 1) return layout;
  const auto setter = Api().cublasLtMatrixLayoutSetAttribute;
  Set(setter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, g.batch);
  Set(setter, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.stride);
  return layout;
}

// The descriptor holds the address of the bias, so each call needs its own.
cublasLtMatmulDescOpaque_t OperationOf(const Gemm& g, const void* bias) {
  const bool is_double = g.dtype == DType::kFloat64;
  cublasComputeType_t compute = is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  if (g.dtype == DType::kFloat32 && g.allow_tf32) compute = CUBLAS_COMPUTE_32F_FAST_TF32;
  cublasLtMatmulDescOpaque_t operation;
  Check(Api().cublasLtMatmulDescInit_internal(&operation, sizeof(operation), compute,
                                              is_double ? CUDA_R_64F : CUDA_R_32F),
        "cublasLtMatmulDescInit");
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, const auto& value) {
    Set(Api().cublasLtMatmulDescSetAttribute, operation, attribute, value);
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, g.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, g.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (g.epilogue.bias) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE,
        g.epilogue.relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  } else if (g.epilogue.relu) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU);
  }
  return operation;
}

cublasLtMatmulPreferenceOpaque_t PreferenceOf(const Gemm& g) {
  cublasLtMatmulPreferenceOpaque_t preference;
  Check(Api().cublasLtMatmulPreferenceInit_internal(&preference, sizeof(preference)),
        "cublasLtMatmulPreferenceInit");
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, const auto& value) {
    Set(Api().cublasLtMatmulPreferenceSetAttribute, preference, attribute, value);
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMaxWorkspaceBytes);
  // For a split sum, the other schemes would round the partial sums to the result's type.
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  for (const auto operand :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    set(operand, static_cast<uint32_t>(g.alignment));
  }
  return preference;
}

class CublasCall final : public LibraryCall {
 public:
  explicit CublasCall(const Gemm& g)
      : gemm_(g),
        a_(LayoutOf(g, g.a, g.m, g.k, g.transpose_a)),
        b_(LayoutOf(g, g.b, g.k, g.n, g.transpose_b)),
        out_(LayoutOf(g, g.out, g.m, g.n, false)) {}

  // Takes the first algorithm in the library's heuristic ranking. Returns false if there is none.
  bool ChooseAlgorithm() {
    // The heuristic looks only at the alignment of the bias.
    const auto* bias =
        reinterpret_cast<const void*>(kAlignment);  // NOLINT(performance-no-int-to-ptr)
    cublasLtMatmulDescOpaque_t operation = OperationOf(gemm_, bias);
    cublasLtMatmulPreferenceOpaque_t preference = PreferenceOf(gemm_);
    int count = 0;
    const cublasStatus_t status = Api().cublasLtMatmulAlgoGetHeuristic(
        static_cast<cublasLtHandle_t>(BorrowHandle().get()), &operation, &a_, &b_, &out_, &out_,
        &preference, 1, &choice_, &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
    Check(status, "cublasLtMatmulAlgoGetHeuristic");
    return count > 0;
  }

  int64_t workspace_bytes() const override { return static_cast<int64_t>(choice_.workspaceSize); }

  void Start(Stream& stream, const LibraryOperands& operands) const override {
    auto& cuda = static_cast<CudaStream&>(stream);
    if (cuda.cublas() == nullptr) cuda.cublas() = BorrowHandle();
    gemm_.dtype == DType::kFloat64 ? Multiply<double>(cuda, operands)
                                   : Multiply<float>(cuda, operands);
  }

 private:
  template <typename Scalar>
  void Multiply(CudaStream& stream, const LibraryOperands& at) const {
    cublasLtMatmulDescOpaque_t operation = OperationOf(gemm_, at.bias);
    const auto alpha = static_cast<Scalar>(gemm_.alpha);
    const Scalar beta = gemm_.epilogue.residual ? 1 : 0;  // With 0, no residual is read.
    Check(Api().cublasLtMatmul(static_cast<cublasLtHandle_t>(stream.cublas().get()), &operation,
                               &alpha, at.a, &a_, at.b, &b_, &beta,
                               gemm_.epilogue.residual ? at.residual : at.out, &out_, at.out, &out_,
                               &choice_.algo, at.workspace, choice_.workspaceSize, stream.handle()),
          "cublasLtMatmul");
  }

  Gemm gemm_;
  mutable cublasLtMatrixLayoutOpaque_t a_, b_, out_;  // The library only reads them.
  cublasLtMatmulHeuristicResult_t choice_{};
};

}  // namespace

const SharedLibrary* CublasLibrary() { return &Api().library; }

std::shared_ptr<const LibraryCall> PrepareCall(const Gemm& gemm) {
  if (!Api().library.Usable()) return nullptr;
  auto call = std::make_shared<CublasCall>(gemm);
  return call->ChooseAlgorithm() ? call : nullptr;
}

}  // namespace skiff::cuda
