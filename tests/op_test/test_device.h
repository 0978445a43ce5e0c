// A stand-in for a GPU, which runs bodies on the CPU and is strict about all that a GPU is.
//
//  - Its memory is separate. Its addresses are tagged, so the host faults on them, and it refuses
//    the host's. Fresh memory is poisoned, and lies between guard bytes.
//  - Its streams do nothing until they are waited for.
//  - A body's items run in a scattered order.
//  - In a build with CUDA, it runs only the bodies that nvcc has compiled.
//  - Plain loops stand in for cuBLAS and cuDNN, and refuse what those would.
//
// It cannot check what only a GPU has: generated code, races between threads, and the real
// libraries.

#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <stdexcept>
#include <vector>

#include "framework/device.h"

namespace skiff::op_test {

// For what a GPU would not forgive.
inline void Expect(bool condition, const char* problem) {
  if (!condition) throw std::logic_error(problem);
}

class TestDevice final : public Device {
 public:
  // Since the start.
  struct Counts {
    std::atomic<int64_t> bytes_to_device, bytes_to_host, launches, replays;
    std::atomic<int64_t> gemms, convolutions, tf32_calls;
  };

  // Makes one, for good, at a place of its own.
  static TestDevice& Add();

  Counts counts{};
  bool can_record = true;
  std::atomic<int64_t> capacity = int64_t{8} << 30;  // in bytes
  std::atomic<bool> has_libraries = true;

  // The host's address for `bytes` at an address of the device. Throws `std::logic_error` unless
  // they lie within one block. Null stays null.
  void* Resolve(const void* address, int64_t bytes = 0);
  // Throws `std::logic_error` if a guard has changed.
  void CheckGuards();

  std::shared_ptr<void> Allocate(int64_t bytes) override;
  std::shared_ptr<void> Enter() override { return nullptr; }
  void Copy(void* to, const void* from, int64_t bytes, Direction direction) override;
  std::unique_ptr<Stream> NewStream() override;
  const void* FindKernel(const std::type_info& signature) const override;
  std::shared_ptr<const LibraryCall> Prepare(const Gemm& gemm) override;
  std::shared_ptr<const LibraryCall> Prepare(const LibraryConv& conv) override;

 private:
  using Device::Device;

  void* AllocateBlock(int64_t bytes) override;
  void FreeBlock(void* block) noexcept override;

  std::mutex mutex_;
  std::map<uintptr_t, std::vector<std::byte>> blocks_;  // by the address that the host has for them
  std::set<uintptr_t> in_use_;                          // the same, without those in the pool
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
  void Synchronize() override;

  TestDevice& device_;
  std::unique_ptr<Staging> staging_;
  std::vector<std::function<void()>> queue_;
  bool recording_ = false;
};

}  // namespace skiff::op_test
