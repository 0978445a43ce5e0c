#pragma once

#include "framework/device.h"
#include "operators/cuda/runtime.h"

namespace skiff::cuda {

inline cudaMemcpyKind KindOf(Direction direction) {
  if (direction == Direction::kOnDevice) return cudaMemcpyDeviceToDevice;
  return direction == Direction::kToDevice ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
}

// A stream on the calling thread's device. It never waits for the default stream, which belongs to
// the host application.
class CudaStream final : public Stream {
 public:
  CudaStream();

  cudaStream_t handle() const { return stream_.get(); }
  // The libraries' handles, which are null until their first call on this stream.
  std::shared_ptr<void>& cublas() { return cublas_; }
  std::shared_ptr<void>& cudnn() { return cudnn_; }

  void* native() override { return handle(); }
  void Copy(void* to, const void* from, int64_t bytes, Direction direction) override;
  void Start(const Launch& launch, uint64_t* status) override;
  std::unique_ptr<Recording> Record(const std::function<void()>& enqueue) override;
  void Replay(const Recording& recording) override;

 private:
  std::byte* staging() override { return static_cast<std::byte*>(staging_.get()); }
  bool IsBusy() override { return cudaStreamQuery(handle()) == cudaErrorNotReady; }
  void Synchronize() override;

  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Owned<void*, cudaFreeHost> staging_;
  std::shared_ptr<void> cublas_, cudnn_;  // declared last, so released before the stream
};

}  // namespace skiff::cuda
