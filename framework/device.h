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
#include <utility>
#include <vector>

#include "framework/libraries.h"
#include "framework/lru_cache.h"
#include "skiff/emitter.h"
#include "skiff/place.h"
#include "skiff/tensor.h"

#pragma GCC visibility push(default)  // for the OpTest harness
namespace skiff {

enum class Direction : uint8_t { kToDevice, kToHost, kOnDevice };

// The status of a run, kept in one word of device memory. A failed check stores its number and the
// failing index there with an atomic minimum, so the first failure is kept. Later bodies then do
// nothing, because they rely on the checked data.
struct RunStatus {
  static constexpr uint64_t kFine = ~uint64_t{0};
  static constexpr int kIndexBits = 44;
};

// The arguments of one kernel launch, which runs a body on the device.
struct Launch {
  const void* kernel;  // from `Device::FindKernel`
  const BodyCall* call;
  void* const* pointers;  // one for each operand
  uint64_t check;         // for a check, its number << RunStatus::kIndexBits
};

// Work that a stream has recorded for replay (a CUDA graph). It is tied to the addresses that it
// used.
class Recording {
 public:
  virtual ~Recording() = default;
};

// A queue of work, for one thread at a time. The work is guaranteed to be finished only when `Wait`
// returns.
class Stream {
 public:
  static constexpr int64_t kStagingBytes = int64_t{1} << 20;

  virtual ~Stream() = default;

  // Small copies go through a pinned staging buffer, so they do not block. Larger ones are left to
  // the driver, which overlaps staging with the transfer, and needs no staging for pinned memory.
  // So the source of a large upload, and the target of any download, must stay valid until `Wait`
  // returns.
  void Upload(void* to, const void* from, int64_t bytes);
  void Download(void* to, const void* from, int64_t bytes);
  void Wait();

  // Makes the next `Wait` call `check` repeatedly until the stream is idle. This is for work that
  // may hang unless `check` notices a failure. If `check` throws, it must have cancelled the work.
  void Watch(std::function<void()> check) { watch_ = std::move(check); }

  // Returns the handle by which other libraries know the stream.
  virtual void* native() { return this; }

  // `Copy` may block until the stream is idle, unless the host memory involved is pinned.
  virtual void Copy(void* to, const void* from, int64_t bytes, Direction direction) = 0;
  virtual void Start(const Launch& launch, uint64_t* status) = 0;

  // Records the work that `enqueue` queues, without running it. It must all be work on the device.
  virtual std::unique_ptr<Recording> Record(const std::function<void()>& enqueue) = 0;
  virtual void Replay(const Recording& recording) = 0;

 protected:
  // `kStagingBytes` of pinned memory.
  virtual std::byte* staging() = 0;
  virtual bool IsBusy() = 0;
  virtual void Synchronize() = 0;

 private:
  struct Delivery {
    void* to;
    std::span<const std::byte> staged;
  };

  std::span<std::byte> Stage(int64_t bytes);

  int64_t staged_ = 0;
  std::vector<Delivery> deliveries_;
  std::function<void()> watch_;
};

// Copies between two buffers of a step, on the host or on the frame's stream.
void CopyWithin(const Frame& frame, Address to, Address from, int64_t bytes);

// Any number of threads may use a device. It must outlive its tensors, so none is ever destroyed.
class Device {
 public:
  explicit Device(CUDAPlace place) : place_(place) {}
  virtual ~Device() = default;

  CUDAPlace place() const { return place_; }

  // Released memory returns to the pool that it came from. A caller with its own pool gets the same
  // addresses in each repeated run, whatever other threads do, and so can replay a recording.
  using Pool = int;
  static constexpr Pool kCommonPool = 0;
  // A closed pool is opened again for the next caller, with its memory.
  Pool OpenPool();
  void ClosePool(Pool pool);

  // Returns uninitialised memory, on which no work may be pending when it is released. Throws
  // `ErrorKind::kMemory` if the device is full, which leaves the device usable.
  virtual std::shared_ptr<void> Allocate(int64_t bytes, Pool pool);
  LoDTensor NewTensor(const TensorMeta& meta, Pool pool = kCommonPool);
  LoDTensor Borrow(DType dtype, Dims dims, void* data, const std::shared_ptr<void>& owner);
  // Copies a tensor from the host or any device, and waits for the copy to finish.
  LoDTensor CopyOf(const LoDTensor& tensor);
  // Whether `tensor` is in this device's memory.
  bool Holds(const LoDTensor& tensor) const { return tensor.device_ == this; }

  // Returns to the driver the blocks that were kept for reuse.
  void ReleaseIdle();

  // Changes whenever blocks are returned to the driver. The addresses in older recordings are then
  // stale.
  uint64_t generation() const { return generation_; }

  // Makes this the calling thread's current device until the result is destroyed. Using its streams
  // requires that.
  virtual std::shared_ptr<void> Enter() = 0;
  // Copies, and waits for the copy to finish.
  virtual void Copy(void* to, const void* from, int64_t bytes, Direction direction) = 0;
  virtual std::unique_ptr<Stream> NewStream() = 0;
  // Returns the kernel for a `BodySignature`, or null if it was not compiled for the device.
  virtual const void* FindKernel(const std::type_info& signature) const = 0;

  // Chooses a library's algorithm for `work`. Returns null if the library is absent, or has no
  // deterministic algorithm within the workspace limit. Asking the library is slow, so recent
  // answers are cached for all plans.
  std::shared_ptr<const LibraryCall> Prepare(const LibraryWork& work);

 protected:
  virtual std::shared_ptr<const LibraryCall> NewCall(const LibraryWork& work) = 0;

  // Returns null if the device is out of memory.
  virtual void* AllocateBlock(int64_t bytes) = 0;
  virtual void FreeBlock(void* block) noexcept = 0;

 private:
  struct Bin {
    Pool pool;
    int64_t bytes;

    auto operator<=>(const Bin&) const = default;
  };

  void* TakeIdle(Bin bin);
  void Keep(void* block, Bin bin);
  void FreeIdle();

  CUDAPlace place_;
  // Allocating is slow and freeing stalls the device, so blocks are kept for their size. Handing
  // out the lowest first gives a repeated run the same addresses.
  std::mutex mutex_;
  std::map<Bin, std::set<void*>> idle_;
  std::set<Pool> open_pools_;
  int64_t idle_bytes_ = 0;
  int64_t busy_bytes_ = 0;
  std::atomic<uint64_t> generation_ = 0;

  static constexpr size_t kMaxCalls = 4096;
  std::mutex calls_mutex_;
  LruCache<LibraryWork, std::shared_ptr<const LibraryCall>> calls_{kMaxCalls};
};

}  // namespace skiff
#pragma GCC visibility pop
