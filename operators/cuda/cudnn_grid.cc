// cuDNN's generator of sampling grids, which its graph API does not have.

#include <cudnn_ops.h>

#include <array>
#include <mutex>

#include "operators/cuda/cudnn_backend.h"
#include "operators/cuda/libraries.h"

namespace skiff::cuda {
namespace {

struct GridFunctions {
  SharedLibrary library{cudnn::Library().file()};
  SKIFF_IMPORT(cudnnCreateSpatialTransformerDescriptor);
  SKIFF_IMPORT(cudnnSetSpatialTransformerNdDescriptor);
  SKIFF_IMPORT(cudnnDestroySpatialTransformerDescriptor);
  SKIFF_IMPORT(cudnnSpatialTfGridGeneratorForward);
};

// The table is never destroyed, because a static executor may still use it at exit.
const GridFunctions& GridApi() {
  static const GridFunctions& functions = *new GridFunctions;
  return functions;
}

class GridCall final : public LibraryCall {
 public:
  explicit GridCall(const LibraryGrid& grid) {
    cudnnSpatialTransformerDescriptor_t descriptor = nullptr;
    cudnn::Check(GridApi().cudnnCreateSpatialTransformerDescriptor(&descriptor),
                 "cudnnCreateSpatialTransformerDescriptor");
    descriptor_ = {descriptor, GridApi().cudnnDestroySpatialTransformerDescriptor};
    const std::array extents = {grid.batch, 1, grid.height, grid.width};
    cudnn::Check(GridApi().cudnnSetSpatialTransformerNdDescriptor(
                     descriptor, CUDNN_SAMPLER_BILINEAR,
                     grid.dtype == DType::kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT,
                     extents.size(), extents.data()),
                 "cudnnSetSpatialTransformerNdDescriptor");
  }

  int64_t workspace_bytes() const override { return 0; }

  void Start(Stream& stream, const LibraryOperands& at) const override {
    cudnnHandle_t handle = cudnn::HandleOf(static_cast<CudaStream&>(stream));
    const std::scoped_lock lock(mutex_);
    cudnn::Check(
        GridApi().cudnnSpatialTfGridGeneratorForward(handle, descriptor_.get(), at.a, at.out),
        "cudnnSpatialTfGridGeneratorForward");
  }

 private:
  std::shared_ptr<cudnnSpatialTransformerStruct> descriptor_;
  mutable std::mutex mutex_;  // cuDNN does not promise that threads may share a descriptor.
};

}  // namespace

std::shared_ptr<const LibraryCall> PrepareCall(const LibraryGrid& grid) {
  if (!cudnn::Library().Usable() || !GridApi().library.Usable()) return nullptr;
  return std::make_shared<GridCall>(grid);
}

}  // namespace skiff::cuda
