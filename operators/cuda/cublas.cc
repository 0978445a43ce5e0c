#include <cublas_v2.h>

#include "operators/cuda/handle_pool.h"
#include "operators/cuda/libraries.h"
#include "operators/cuda/stream.h"

namespace skiff::cuda {
namespace {

// What NVIDIA recommends for Hopper. Given none, cuBLAS would allocate one within each recording.
constexpr int64_t kWorkspaceBytes = int64_t{32} << 20;

struct Functions {
  SharedLibrary library{Format("libcublas.so.{}", CUBLAS_VER_MAJOR)};
  SKIFF_IMPORT(cublasGetStatusString);
  SKIFF_IMPORT(cublasCreate_v2);
  SKIFF_IMPORT(cublasSetStream_v2);
  SKIFF_IMPORT(cublasSetWorkspace_v2);
  SKIFF_IMPORT(cublasSetMathMode);
  SKIFF_IMPORT(cublasSgemm_v2);
  SKIFF_IMPORT(cublasDgemm_v2);
  SKIFF_IMPORT(cublasSgemmStridedBatched);
  SKIFF_IMPORT(cublasDgemmStridedBatched);
};

// Never destroyed, since a static executor may outlive anything that is.
const Functions& Api() {
  static const Functions& functions = *new Functions;
  return functions;
}

void Check(cublasStatus_t status, std::string_view what) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  Fail(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorKind::kMemory : ErrorKind::kDevice, "{}: {}",
       what, Api().cublasGetStatusString(status));
}

cublasHandle_t NewHandle() {
  cublasHandle_t handle = nullptr;
  Check(Api().cublasCreate_v2(&handle), "cublasCreate");
  return handle;
}

cublasHandle_t HandleOf(CudaStream& stream) {
  static auto& pool = *new HandlePool<cublasHandle_t>(
      NewHandle, [](cublasHandle_t handle) { Api().cublasSetStream_v2(handle, nullptr); });
  if (stream.cublas() == nullptr) {
    std::shared_ptr<void> handle = pool.Borrow();
    Check(Api().cublasSetStream_v2(static_cast<cublasHandle_t>(handle.get()), stream.handle()),
          "cublasSetStream");
    stream.cublas() = std::move(handle);
  }
  return static_cast<cublasHandle_t>(stream.cublas().get());
}

// A handle uses no atomics unless it is told to, so results repeat.
class CublasCall final : public LibraryCall {
 public:
  explicit CublasCall(const Gemm& gemm) : gemm_(gemm) {}

  int64_t workspace_bytes() const override { return kWorkspaceBytes; }

  void Start(Stream& stream, const void* a, const void* b, void* out,
             void* workspace) const override {
    const Functions& api = Api();
    cublasHandle_t handle = HandleOf(static_cast<CudaStream&>(stream));
    const bool is_float = gemm_.dtype == DType::kFloat32;
    Check(api.cublasSetWorkspace_v2(handle, workspace, kWorkspaceBytes), "cublasSetWorkspace");
    Check(api.cublasSetMathMode(handle, is_float && gemm_.allow_tf32 ? CUBLAS_TF32_TENSOR_OP_MATH
                                                                     : CUBLAS_DEFAULT_MATH),
          "cublasSetMathMode");
    if (is_float) {
      Multiply<float>(api.cublasSgemm_v2, api.cublasSgemmStridedBatched, handle, a, b, out);
    } else {
      Multiply<double>(api.cublasDgemm_v2, api.cublasDgemmStridedBatched, handle, a, b, out);
    }
  }

 private:
  template <typename T>
  void Multiply(auto single, auto batched, cublasHandle_t handle, const void* first,
                const void* second, void* result) const {
    const Gemm& g = gemm_;
    const cublasOperation_t op_a = g.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    const cublasOperation_t op_b = g.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    const T alpha = static_cast<T>(g.alpha);
    const T beta = 0;  // so that `out` is not read
    const auto* a = static_cast<const T*>(first);
    const auto* b = static_cast<const T*>(second);
    auto* out = static_cast<T*>(result);
    if (g.batch == 1) {
      Check(single(handle, op_a, op_b, g.m, g.n, g.k, &alpha, a, g.a.leading, b, g.b.leading, &beta,
                   out, g.out.leading),
            "cuBLAS gemm");
    } else {
      Check(batched(handle, op_a, op_b, g.m, g.n, g.k, &alpha, a, g.a.leading, g.a.stride, b,
                    g.b.leading, g.b.stride, &beta, out, g.out.leading, g.out.stride, g.batch),
            "cuBLAS gemmStridedBatched");
    }
  }

  Gemm gemm_;
};

}  // namespace

const SharedLibrary* CublasLibrary() { return &Api().library; }

std::shared_ptr<const LibraryCall> PrepareCublas(const Gemm& gemm) {
  return Api().library.Usable() ? std::make_shared<CublasCall>(gemm) : nullptr;
}

}  // namespace skiff::cuda
