#include <cuda.h>

#include "operators/cuda/cuda.h"
#include "operators/cuda/families.h"
#include "operators/cuda/libraries.h"
#include "operators/cuda/shared_library.h"
#include "operators/cuda/stream.h"

namespace skiff::cuda {
namespace {

struct Driver {
  SharedLibrary library{"libcuda.so.1"};
  SKIFF_IMPORT(cuCtxGetCurrent);
  SKIFF_IMPORT(cuCtxSetCurrent);
};

class CudaDevice final : public Device {
 public:
  using Device::Device;

  // Restores the thread's previous context afterwards, even if it had none. Calling cudaSetDevice
  // with the default device instead would open that device, so every rank on a machine would take
  // memory on its first GPU.
  std::shared_ptr<void> Enter() override {
    CUcontext before = nullptr;
    driver_.cuCtxGetCurrent(&before);
    Check(cudaSetDevice(place().device), "cudaSetDevice");
    return {nullptr, [this, before](void* /*nothing*/) { driver_.cuCtxSetCurrent(before); }};
  }

  // This synchronises the stream, because cudaMemcpy may return before a copy from the host ends.
  void Copy(void* to, const void* from, int64_t bytes, Direction direction) override {
    if (bytes == 0) return;
    const std::shared_ptr<void> current = Enter();
    Check(cudaMemcpyAsync(to, from, static_cast<size_t>(bytes), KindOf(direction),
                          cudaStreamPerThread),
          "cudaMemcpyAsync");
    Check(cudaStreamSynchronize(cudaStreamPerThread), "cudaStreamSynchronize");
  }

  std::unique_ptr<Stream> NewStream() override {
    const std::shared_ptr<void> current = Enter();
    return std::make_unique<CudaStream>();
  }

  const void* FindKernel(const std::type_info& signature) const override {
    const auto found = Kernels().find(signature);
    return found == Kernels().end() ? nullptr : found->second;
  }

 private:
  std::shared_ptr<const LibraryCall> NewCall(const LibraryWork& work) override {
    const std::shared_ptr<void> current = Enter();
    return std::visit([](const auto& each) { return PrepareCall(each); }, work);
  }

  void* AllocateBlock(int64_t bytes) override {
    const std::shared_ptr<void> current = Enter();
    void* block = nullptr;
    const cudaError_t status = cudaMalloc(&block, static_cast<size_t>(bytes));
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      return nullptr;
    }
    Check(status, "cudaMalloc");
    return block;
  }

  void FreeBlock(void* block) noexcept override {
    CUcontext before = nullptr;
    driver_.cuCtxGetCurrent(&before);
    cudaSetDevice(place().device);
    cudaFree(block);
    driver_.cuCtxSetCurrent(before);
  }

  Driver driver_;  // The CUDA runtime has already loaded this library.
};

// Throws if `status` is an error, reporting that the GPU cannot be used at all.
void RequireUsable(cudaError_t status, CUDAPlace place) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  int driver = 0;
  const bool no_driver = cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0;
  Fail(ErrorKind::kUnsupported, "cannot use cuda:{}: {}", place.device,
       no_driver ? "no NVIDIA driver for CUDA is installed" : cudaGetErrorString(status));
}

}  // namespace

const KernelTable& Kernels() {
  static const KernelTable kTable = [] {
    KernelTable table;
    AddCommonKernels(table);
    AddConvKernels(table);
    AddDetectionKernels(table);
    AddElementwiseKernels(table);
    AddGridKernels(table);
    AddImageKernels(table);
    AddIndexKernels(table);
    AddLossKernels(table);
    AddMatMulKernels(table);
    AddNormKernels(table);
    AddRandomKernels(table);
    AddRearrangeKernels(table);
    AddRecurrentKernels(table);
    AddReduceKernels(table);
    AddRegionKernels(table);
    AddSequenceKernels(table);
    AddSpecialKernels(table);
    AddTensorKernels(table);
    AddTrainKernels(table);
    return table;
  }();
  return kTable;
}

int CountGpus() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess) return count;
  cudaGetLastError();
  return 0;
}

std::unique_ptr<Device> Open(CUDAPlace place) {
  int count = 0;
  RequireUsable(cudaGetDeviceCount(&count), place);
  if (place.device < 0 || place.device >= count) {
    Fail(ErrorKind::kUnsupported,
         "cannot use cuda:{}: CUDA numbers this machine's GPUs from 0 to {}", place.device,
         count - 1);
  }
  auto device = std::make_unique<CudaDevice>(place);
  RequireUsable(cudaInitDevice(place.device, 0, 0), place);  // A busy or full GPU fails here.
  const std::shared_ptr<void> current = device->Enter();
  // This fails now, and not in the middle of a run, if the build has no code for the architecture.
  cudaFuncAttributes attributes{};
  RequireUsable(cudaFuncGetAttributes(&attributes, Kernels().begin()->second), place);
  return device;
}

}  // namespace skiff::cuda
