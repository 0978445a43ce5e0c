#include "operators/cuda/stream.h"

#include <array>

#include "operators/cuda/launch.h"

namespace skiff::cuda {
namespace {

struct CudaGraph final : Recording {
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable;
};

}  // namespace

CudaStream::CudaStream() {
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  stream_.reset(stream);
  void* pinned = nullptr;
  Check(cudaMallocHost(&pinned, kStagingBytes), "cudaMallocHost");
  staging_.reset(pinned);
}

void CudaStream::Copy(void* to, const void* from, int64_t bytes, Direction direction) {
  if (bytes == 0) return;
  Check(cudaMemcpyAsync(to, from, static_cast<size_t>(bytes), KindOf(direction), handle()),
        "cudaMemcpyAsync");
}

void CudaStream::Start(const Launch& launch, uint64_t* status) {
  const BodyCall& call = *launch.call;
  const Grid grid = GridFor(call.count, call.team_size);
  Extent extent{call.count, status, launch.check};
  std::array<void*, 2 + BodyCall::kMaxOperands> arguments = {
      const_cast<std::byte*>(call.body.data()), &extent};
  for (size_t i = 0; i < call.operands.size(); ++i)
    arguments[2 + i] = static_cast<void*>(const_cast<void**>(launch.pointers + i));
  Check(cudaLaunchKernel(launch.kernel, dim3(grid.blocks), dim3(grid.width, grid.height),
                         arguments.data(), 0, handle()),
        "cudaLaunchKernel");
}

// The thread-local capture mode lets other threads allocate and copy during the capture.
std::unique_ptr<Recording> CudaStream::Record(const std::function<void()>& enqueue) {
  Check(cudaStreamBeginCapture(handle(), cudaStreamCaptureModeThreadLocal),
        "cudaStreamBeginCapture");
  std::exception_ptr failure;
  try {
    enqueue();
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(handle(), &captured);
  const Owned<cudaGraph_t, cudaGraphDestroy> graph(captured);
  if (failure) {
    cudaGetLastError();
    std::rethrow_exception(failure);
  }
  Check(ended, "cudaStreamEndCapture");

  auto recording = std::make_unique<CudaGraph>();
  cudaGraphExec_t executable = nullptr;
  Check(cudaGraphInstantiate(&executable, graph.get(), 0), "cudaGraphInstantiate");
  recording->executable.reset(executable);
  return recording;
}

void CudaStream::Replay(const Recording& recording) {
  Check(cudaGraphLaunch(static_cast<const CudaGraph&>(recording).executable.get(), handle()),
        "cudaGraphLaunch");
}

void CudaStream::Synchronize() { Check(cudaStreamSynchronize(handle()), "cudaStreamSynchronize"); }

}  // namespace skiff::cuda
