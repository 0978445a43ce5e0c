// A stand-in for a GPU, which runs bodies on the CPU and is strict about all that a GPU is.
//
//  - Its memory is separate. Its addresses are tagged, so the host faults on them, and it refuses
//    the host's. Fresh memory is poisoned, and lies between guard bytes.
//  - Its streams do nothing until they are waited for.
//  - A body's items run in a scattered order, and a team is one thread. With tests/ptx, it
//    interprets nvcc's code instead.
//  - In a build with CUDA, it runs only the bodies that nvcc has compiled.
//  - Plain loops stand in for cuBLASLt and cuDNN, and refuse what those would.

#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "framework/device.h"

namespace skiff::op_test {

// Throws `std::logic_error` for a mistake that would be a fault on a real GPU.
inline void Expect(bool condition, const char* problem) {
  if (!condition) throw std::logic_error(problem);
}

class TestDevice final : public Device {
 public:
  // Totals since the device was created.
  struct Counts {
    std::atomic<int64_t> bytes_to_device, bytes_to_host, launches, replays, waits;
    std::atomic<int64_t> library_calls, tf32_calls, prepared_calls;
  };

  // What every test device does for a launch. Unless it is replaced, it calls the host's body.
  using Launcher = std::function<void(TestDevice&, const Launch&, uint64_t* status)>;
  static Launcher& launcher();

  // Creates a test device at a new place. It lives until the process ends.
  static TestDevice& Add();

  Counts counts{};
  std::atomic<bool> can_record = true;
  std::atomic<bool> is_lost = false;   // as after an illegal address, so that all work fails
  std::atomic<bool> is_stuck = false;  // as in a collective whose link is broken
  std::atomic<int64_t> capacity = int64_t{8} << 30;  // in bytes
  std::atomic<bool> has_libraries = true;
  std::atomic<bool> has_epilogues = true;  // in its libraries

  // The host's address for `bytes` at an address of the device. Throws `std::logic_error` unless
  // they lie within one block. Null stays null.
  void* Resolve(const void* address, int64_t bytes = 0);
  // The whole block that such an address lies in, on the host.
  std::span<std::byte> BlockOf(const void* address);
  // Throws `std::logic_error` if a guard has changed.
  void CheckGuards();

  std::shared_ptr<void> Allocate(int64_t bytes, Pool pool) override;
  std::shared_ptr<void> Enter() override { return nullptr; }
  void Copy(void* to, const void* from, int64_t bytes, Direction direction) override;
  std::unique_ptr<Stream> NewStream() override;
  const void* FindKernel(const std::type_info& signature) const override;

 private:
  using Device::Device;

  std::shared_ptr<const LibraryCall> NewCall(const LibraryWork& work) override;
  void* AllocateBlock(int64_t bytes) override;
  void FreeBlock(void* block) noexcept override;

  std::mutex mutex_;
  std::map<uintptr_t, std::vector<std::byte>> blocks_;  // by the address that the host has for them
  std::map<uintptr_t, int64_t> in_use_;  // the bytes that were asked for, by the same
  int64_t allocated_ = 0;
};

class TestStream final : public Stream {
 public:
  explicit TestStream(TestDevice& device) : device_(device), staging_(new Staging) {}

  void Enqueue(std::function<void()> work) { queue_.push_back(std::move(work)); }

  void Copy(void* to, const void* from, int64_t bytes, Direction direction) override;
  void Start(const Launch& launch, uint64_t* status) override;
  std::unique_ptr<Recording> Record(const std::function<void()>& enqueue) override;
  void Replay(const Recording& recording) override;

 private:
  using Staging = std::array<std::byte, kStagingBytes>;

  std::byte* staging() override { return staging_->data(); }
  bool IsBusy() override { return device_.is_stuck; }
  void Synchronize() override;

  TestDevice& device_;
  std::unique_ptr<Staging> staging_;
  std::vector<std::function<void()>> queue_;
  bool recording_ = false;
};

}  // namespace skiff::op_test
