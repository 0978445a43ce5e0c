// A GPU, as the executor and the kernels see it. The few calls that differ between CUDA and the
// tests' stand-in are virtual, and all the logic is here, where it runs without a GPU.

#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <typeinfo>
#include <vector>

#include "framework/libraries.h"
#include "skiff/emitter.h"
#include "skiff/place.h"
#include "skiff/tensor.h"

#pragma GCC visibility push(default)  // for the OpTest harness
namespace skiff {

enum class Direction : uint8_t { kToDevice, kToHost, kOnDevice };

// A word in device memory that tells how a run is going. A check that fails lowers it to its number
// and the index that it failed at, so the first failure stays. Bodies do nothing from then on,
// since they trust what was checked.
struct RunStatus {
  static constexpr uint64_t kFine = ~uint64_t{0};
  static constexpr int kIndexBits = 44;
};

// A body on its way to the device.
struct Launch {
  const void* kernel;  // from `Device::FindKernel`
  const BodyCall* call;
  void* const* pointers;  // one for each operand
  uint64_t check;         // for a check, its number << RunStatus::kIndexBits
};

// Work that a stream has recorded, with its addresses.
class Recording {
 public:
  virtual ~Recording() = default;
};

// A queue of work, for one thread at a time. Nothing need have happened until `Wait` returns.
class Stream {
 public:
  static constexpr int64_t kStagingBytes = int64_t{4} << 20;

  virtual ~Stream() = default;

  // These go through pinned memory. The source of an upload may change at once, and the target of a
  // download must stay until `Wait`.
  void Upload(void* to, const void* from, int64_t bytes);
  void Download(void* to, const void* from, int64_t bytes);
  void Wait();

  // What other libraries know it as.
  virtual void* native() { return this; }

  // Host memory here must be pinned.
  virtual void Copy(void* to, const void* from, int64_t bytes, Direction direction) = 0;
  virtual void Start(const Launch& launch, uint64_t* status) = 0;

  // What `enqueue` would have queued, which must be only work on the device.
  virtual std::unique_ptr<Recording> Record(const std::function<void()>& enqueue) = 0;
  virtual void Replay(const Recording& recording) = 0;

 protected:
  // `kStagingBytes` of pinned memory.
  virtual std::byte* staging() = 0;
  virtual void Synchronize() = 0;

 private:
  struct Delivery {
    void* to;
    std::span<const std::byte> staged;
  };

  std::span<std::byte> Stage(int64_t most);

  int64_t staged_ = 0;
  std::vector<Delivery> deliveries_;
};

// A step's copy between two of its buffers, on the host or on its stream.
void CopyWithin(const Frame& frame, Address to, Address from, int64_t bytes);

// Any number of threads may use a device. It must outlive its tensors, so none is ever destroyed.
class Device {
 public:
  explicit Device(CUDAPlace place) : place_(place) {}
  virtual ~Device() = default;

  CUDAPlace place() const { return place_; }

  // Unset memory. Throws `ErrorKind::kMemory` if there is none, and stays usable. No work may be
  // pending on it when it is let go.
  virtual std::shared_ptr<void> Allocate(int64_t bytes);
  LoDTensor NewTensor(const TensorMeta& meta);
  LoDTensor Borrow(DType dtype, Dims dims, void* data, const std::shared_ptr<void>& owner);
  // A copy of a tensor from anywhere, complete when it returns.
  LoDTensor CopyOf(const LoDTensor& tensor);
  // Whether `tensor` is in this device's memory.
  bool Holds(const LoDTensor& tensor) const { return tensor.device_ == this; }

  // Gives the driver the blocks that were kept for reuse.
  void ReleaseIdle();

  // Changes when blocks go back to the driver, after which a recording's addresses may mean others.
  uint64_t generation() const { return generation_; }

  // Makes this the calling thread's device until the result is let go, as its streams need.
  virtual std::shared_ptr<void> Enter() = 0;
  // Complete when it returns.
  virtual void Copy(void* to, const void* from, int64_t bytes, Direction direction) = 0;
  virtual std::unique_ptr<Stream> NewStream() = 0;
  // For a `BodySignature`. Null if it was not compiled for the device.
  virtual const void* FindKernel(const std::type_info& signature) const = 0;
  // Null if the library is absent, or has no deterministic algorithm within the workspace's limit.
  virtual std::shared_ptr<const LibraryCall> Prepare(const Gemm& gemm) = 0;
  virtual std::shared_ptr<const LibraryCall> Prepare(const LibraryConv& conv) = 0;

 protected:
  // Null if there is no room.
  virtual void* AllocateBlock(int64_t bytes) = 0;
  virtual void FreeBlock(void* block) noexcept = 0;

 private:
  void* TakeIdle(int64_t bytes);
  void Keep(void* block, int64_t bytes);
  void FreeIdle();

  CUDAPlace place_;
  // Allocating is slow and freeing stalls the device, so blocks are kept for their size. Handing
  // out the lowest first gives a repeated run the same addresses, which lets it replay.
  std::mutex mutex_;
  std::map<int64_t, std::set<void*>> idle_;
  int64_t idle_bytes_ = 0;
  int64_t busy_bytes_ = 0;
  std::atomic<uint64_t> generation_ = 0;
};

}  // namespace skiff
#pragma GCC visibility pop
