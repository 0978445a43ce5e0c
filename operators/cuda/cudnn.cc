#include <cudnn.h>

#include <algorithm>
#include <array>
#include <span>
#include <tuple>
#include <utility>

#include "operators/cuda/handle_pool.h"
#include "operators/cuda/libraries.h"
#include "operators/cuda/stream.h"

namespace skiff::cuda {
namespace {

using Pass = LibraryConv::Pass;

struct Functions {
  SharedLibrary library{Format("libcudnn.so.{}", CUDNN_MAJOR)};
  SKIFF_IMPORT(cudnnGetErrorString);
  SKIFF_IMPORT(cudnnCreate);
  SKIFF_IMPORT(cudnnSetStream);
  SKIFF_IMPORT(cudnnCreateTensorDescriptor);
  SKIFF_IMPORT(cudnnSetTensor4dDescriptor);
  SKIFF_IMPORT(cudnnDestroyTensorDescriptor);
  SKIFF_IMPORT(cudnnCreateFilterDescriptor);
  SKIFF_IMPORT(cudnnSetFilter4dDescriptor);
  SKIFF_IMPORT(cudnnDestroyFilterDescriptor);
  SKIFF_IMPORT(cudnnCreateConvolutionDescriptor);
  SKIFF_IMPORT(cudnnSetConvolution2dDescriptor);
  SKIFF_IMPORT(cudnnSetConvolutionGroupCount);
  SKIFF_IMPORT(cudnnSetConvolutionMathType);
  SKIFF_IMPORT(cudnnDestroyConvolutionDescriptor);
  SKIFF_IMPORT(cudnnGetConvolutionForwardAlgorithm_v7);
  SKIFF_IMPORT(cudnnGetConvolutionForwardWorkspaceSize);
  SKIFF_IMPORT(cudnnConvolutionForward);
  SKIFF_IMPORT(cudnnGetConvolutionBackwardDataAlgorithm_v7);
  SKIFF_IMPORT(cudnnGetConvolutionBackwardDataWorkspaceSize);
  SKIFF_IMPORT(cudnnConvolutionBackwardData);
  SKIFF_IMPORT(cudnnGetConvolutionBackwardFilterAlgorithm_v7);
  SKIFF_IMPORT(cudnnGetConvolutionBackwardFilterWorkspaceSize);
  SKIFF_IMPORT(cudnnConvolutionBackwardFilter);
};

// Never destroyed, since a static executor may outlive anything that is.
const Functions& Api() {
  static const Functions& functions = *new Functions;
  return functions;
}

void Check(cudnnStatus_t status, std::string_view what) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  Fail(ErrorKind::kDevice, "{}: {}", what, Api().cudnnGetErrorString(status));
}

// For a query, which may answer that cuDNN has nothing for the case.
bool Supported(cudnnStatus_t status, std::string_view what) {
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
  Check(status, what);
  return true;
}

cudnnHandle_t NewHandle() {
  cudnnHandle_t handle = nullptr;
  Check(Api().cudnnCreate(&handle), "cudnnCreate");
  return handle;
}

std::shared_ptr<void> BorrowHandle() {
  static auto& pool = *new HandlePool<cudnnHandle_t>(
      NewHandle, [](cudnnHandle_t handle) { Api().cudnnSetStream(handle, nullptr); });
  return pool.Borrow();
}

cudnnHandle_t HandleOf(CudaStream& stream) {
  if (stream.cudnn() == nullptr) {
    std::shared_ptr<void> handle = BorrowHandle();
    Check(Api().cudnnSetStream(static_cast<cudnnHandle_t>(handle.get()), stream.handle()),
          "cudnnSetStream");
    stream.cudnn() = std::move(handle);
  }
  return static_cast<cudnnHandle_t>(stream.cudnn().get());
}

template <typename T>
using Descriptor = std::unique_ptr<T, cudnnStatus_t (*)(T*)>;

template <typename T>
Descriptor<T> NewDescriptor(cudnnStatus_t (*create)(T**), cudnnStatus_t (*destroy)(T*)) {
  T* descriptor = nullptr;
  Check(create(&descriptor), "creating a cuDNN descriptor");
  return {descriptor, destroy};
}

struct Descriptors {
  explicit Descriptors(const LibraryConv& c) {
    const cudnnTensorFormat_t format = c.channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
    const bool is_float = c.dtype == DType::kFloat32;
    const cudnnDataType_t type = is_float ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
    Check(Api().cudnnSetTensor4dDescriptor(x.get(), format, type, c.batch, c.inputs, c.height.input,
                                           c.width.input),
          "cudnnSetTensor4dDescriptor");
    Check(Api().cudnnSetTensor4dDescriptor(y.get(), format, type, c.batch, c.outputs,
                                           c.height.output, c.width.output),
          "cudnnSetTensor4dDescriptor");
    Check(Api().cudnnSetFilter4dDescriptor(w.get(), type, format, c.outputs, c.inputs / c.groups,
                                           c.height.window, c.width.window),
          "cudnnSetFilter4dDescriptor");
    Check(Api().cudnnSetConvolution2dDescriptor(conv.get(), c.height.pad, c.width.pad,
                                                c.height.stride, c.width.stride, c.height.dilation,
                                                c.width.dilation, CUDNN_CROSS_CORRELATION, type),
          "cudnnSetConvolution2dDescriptor");
    Check(Api().cudnnSetConvolutionGroupCount(conv.get(), c.groups),
          "cudnnSetConvolutionGroupCount");
    // Unlike cuBLAS's default, cuDNN's allows TF32.
    Check(Api().cudnnSetConvolutionMathType(
              conv.get(), is_float && !c.allow_tf32 ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH),
          "cudnnSetConvolutionMathType");
  }

  Descriptor<cudnnTensorStruct> x =
      NewDescriptor(Api().cudnnCreateTensorDescriptor, Api().cudnnDestroyTensorDescriptor);
  Descriptor<cudnnTensorStruct> y =
      NewDescriptor(Api().cudnnCreateTensorDescriptor, Api().cudnnDestroyTensorDescriptor);
  Descriptor<cudnnFilterStruct> w =
      NewDescriptor(Api().cudnnCreateFilterDescriptor, Api().cudnnDestroyFilterDescriptor);
  Descriptor<cudnnConvolutionStruct> conv = NewDescriptor(Api().cudnnCreateConvolutionDescriptor,
                                                          Api().cudnnDestroyConvolutionDescriptor);
};

// The three passes have functions of the same form, over different descriptors. Each lists the
// algorithms that it may use. The others add with atomics, or go through FFTs or large Winograd
// tiles, which round much worse than a direct sum.
struct Forward {
  using Candidate = cudnnConvolutionFwdAlgoPerf_t;
  static constexpr std::string_view kName = "cudnnConvolutionForward";
  static constexpr auto kRank = &Functions::cudnnGetConvolutionForwardAlgorithm_v7;
  static constexpr auto kMeasure = &Functions::cudnnGetConvolutionForwardWorkspaceSize;
  static constexpr auto kRun = &Functions::cudnnConvolutionForward;
  static constexpr std::array kAlgorithms = {
      CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
      CUDNN_CONVOLUTION_FWD_ALGO_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD};
  static auto Operands(const Descriptors& d) { return std::tuple(d.x.get(), d.w.get(), d.y.get()); }
};

struct BackwardData {
  using Candidate = cudnnConvolutionBwdDataAlgoPerf_t;
  static constexpr std::string_view kName = "cudnnConvolutionBackwardData";
  static constexpr auto kRank = &Functions::cudnnGetConvolutionBackwardDataAlgorithm_v7;
  static constexpr auto kMeasure = &Functions::cudnnGetConvolutionBackwardDataWorkspaceSize;
  static constexpr auto kRun = &Functions::cudnnConvolutionBackwardData;
  static constexpr std::array kAlgorithms = {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1,
                                             CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD};
  static auto Operands(const Descriptors& d) { return std::tuple(d.w.get(), d.y.get(), d.x.get()); }
};

struct BackwardFilter {
  using Candidate = cudnnConvolutionBwdFilterAlgoPerf_t;
  static constexpr std::string_view kName = "cudnnConvolutionBackwardFilter";
  static constexpr auto kRank = &Functions::cudnnGetConvolutionBackwardFilterAlgorithm_v7;
  static constexpr auto kMeasure = &Functions::cudnnGetConvolutionBackwardFilterWorkspaceSize;
  static constexpr auto kRun = &Functions::cudnnConvolutionBackwardFilter;
  static constexpr std::array kAlgorithms = {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1};
  static auto Operands(const Descriptors& d) { return std::tuple(d.x.get(), d.y.get(), d.w.get()); }
};

template <typename Kind>
class CudnnCall final : public LibraryCall {
 public:
  explicit CudnnCall(const LibraryConv& conv) : dtype_(conv.dtype), descriptors_(conv) {}

  // Takes the first in the order of cuDNN's heuristic that will do. False if none will.
  bool ChooseAlgorithm() {
    // An algorithm may be listed for each math type.
    constexpr int kMostCandidates = 2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT;
    const std::shared_ptr<void> borrowed = BorrowHandle();
    auto* handle = static_cast<cudnnHandle_t>(borrowed.get());
    auto* conv = descriptors_.conv.get();
    const auto [a, b, out] = Kind::Operands(descriptors_);
    std::array<typename Kind::Candidate, kMostCandidates> candidates{};
    int count = 0;
    if (!Supported((Api().*Kind::kRank)(handle, a, b, conv, out, kMostCandidates, &count,
                                        candidates.data()),
                   Format("ranking the algorithms of {}", Kind::kName))) {
      return false;
    }
    for (const auto& candidate : std::span(candidates).first(static_cast<size_t>(count))) {
      if (candidate.status != CUDNN_STATUS_SUCCESS ||
          candidate.determinism != CUDNN_DETERMINISTIC ||
          std::ranges::count(Kind::kAlgorithms, candidate.algo) == 0) {
        continue;
      }
      // The candidate's own size may be for another math type than ours.
      algorithm_ = candidate.algo;
      if (Supported((Api().*Kind::kMeasure)(handle, a, b, conv, out, algorithm_, &workspace_bytes_),
                    Format("sizing the workspace of {}", Kind::kName)) &&
          std::cmp_less_equal(workspace_bytes_, kMostWorkspaceBytes)) {
        return true;
      }
    }
    return false;
  }

  int64_t workspace_bytes() const override { return static_cast<int64_t>(workspace_bytes_); }

  void Start(Stream& stream, const void* a, const void* b, void* out,
             void* workspace) const override {
    if constexpr (std::is_same_v<Kind, BackwardData>) std::swap(a, b);  // The filter comes first.
    cudnnHandle_t handle = HandleOf(static_cast<CudaStream&>(stream));
    const auto [first, second, result] = Kind::Operands(descriptors_);
    const std::scoped_lock lock(mutex_);
    Visit(kFloats, dtype_, [&]<typename T>() {
      const T alpha = 1;
      const T beta = 0;  // so that `out` is not read
      Check((Api().*Kind::kRun)(handle, &alpha, first, a, second, b, descriptors_.conv.get(),
                                algorithm_, workspace, workspace_bytes_, &beta, result, out),
            Kind::kName);
    });
  }

 private:
  DType dtype_;
  Descriptors descriptors_;
  decltype(Kind::Candidate::algo) algorithm_{};
  size_t workspace_bytes_ = 0;
  mutable std::mutex mutex_;  // cuDNN does not promise that threads may share a descriptor.
};

template <typename Kind>
std::shared_ptr<const LibraryCall> Prepare(const LibraryConv& conv) {
  auto call = std::make_shared<CudnnCall<Kind>>(conv);
  if (call->ChooseAlgorithm()) return call;
  Log(Severity::kWarning,
      Format("{} has no suitable algorithm for {} to {} channels of {} × {}, so a slow kernel "
             "stands in",
             Kind::kName, conv.inputs, conv.outputs, conv.height.input, conv.width.input));
  return nullptr;
}

}  // namespace

const SharedLibrary* CudnnLibrary() { return &Api().library; }

std::shared_ptr<const LibraryCall> PrepareCudnn(const LibraryConv& conv) {
  if (!Api().library.Usable()) return nullptr;
  switch (conv.pass) {
    case Pass::kForward: return Prepare<Forward>(conv);
    case Pass::kBackwardData: return Prepare<BackwardData>(conv);
    default: return Prepare<BackwardFilter>(conv);
  }
}

}  // namespace skiff::cuda
