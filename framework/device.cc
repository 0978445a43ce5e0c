#include "framework/device.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "framework/check.h"

namespace skiff {
namespace {

// Idle blocks may take this much, beyond twice what is in use. Ever new sizes would
// otherwise fill the device.
constexpr int64_t kIdleAllowance = int64_t{256} << 20;

}  // namespace

std::span<std::byte> Stream::Stage(int64_t most) {
  constexpr int64_t kAlignment = 256;
  if (staged_ == kStagingBytes) Wait();
  const std::span part(staging() + staged_,
                       static_cast<size_t>(std::min(most, kStagingBytes - staged_)));
  staged_ += (std::ssize(part) + kAlignment - 1) / kAlignment * kAlignment;
  return part;
}

void Stream::Upload(void* to, const void* from, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const std::span part = Stage(bytes - done);
    std::memcpy(part.data(), static_cast<const std::byte*>(from) + done, part.size());
    Copy(static_cast<std::byte*>(to) + done, part.data(), std::ssize(part), Direction::kToDevice);
    done += std::ssize(part);
  }
}

void Stream::Download(void* to, const void* from, int64_t bytes) {
  try {
    for (int64_t done = 0; done < bytes;) {
      const std::span part = Stage(bytes - done);
      Copy(part.data(), static_cast<const std::byte*>(from) + done, std::ssize(part),
           Direction::kToHost);
      deliveries_.push_back({static_cast<std::byte*>(to) + done, part});
      done += std::ssize(part);
    }
  } catch (...) {
    deliveries_.clear();  // Their targets will be gone by the next `Wait`.
    throw;
  }
}

void Stream::Wait() {
  const std::vector<Delivery> deliveries = std::exchange(deliveries_, {});
  Synchronize();
  staged_ = 0;
  for (const auto& [to, staged] : deliveries) std::memcpy(to, staged.data(), staged.size());
}

void* Device::TakeIdle(int64_t bytes) {
  const auto found = idle_.find(bytes);
  if (found == idle_.end()) return nullptr;
  void* block = found->second.extract(found->second.begin()).value();
  if (found->second.empty()) idle_.erase(found);
  idle_bytes_ -= bytes;
  return block;
}

void Device::Keep(void* block, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  idle_[bytes].insert(block);
  idle_bytes_ += bytes;
  busy_bytes_ -= bytes;
  if (idle_bytes_ > 2 * busy_bytes_ + kIdleAllowance) FreeIdle();
}

void Device::FreeIdle() {
  for (const auto& [bytes, blocks] : std::exchange(idle_, {})) {
    for (void* block : blocks) FreeBlock(block);
  }
  idle_bytes_ = 0;
  ++generation_;
}

void Device::ReleaseIdle() {
  const std::scoped_lock lock(mutex_);
  FreeIdle();
}

std::shared_ptr<void> Device::Allocate(int64_t bytes) {
  bytes = std::max<int64_t>(bytes, 1);
  std::unique_lock lock(mutex_);
  void* block = TakeIdle(bytes);
  if (block == nullptr) block = AllocateBlock(bytes);
  if (block == nullptr) {
    FreeIdle();
    block = AllocateBlock(bytes);
  }
  if (block == nullptr) {
    Fail(ErrorKind::kMemory, "out of memory for {} bytes on cuda:{}, of which skiff holds {}",
         bytes, place_.device, busy_bytes_);
  }
  busy_bytes_ += bytes;
  lock.unlock();
  return {block, [this, bytes](void* freed) { Keep(freed, bytes); }};
}

LoDTensor Device::NewTensor(const TensorMeta& meta) {
  const std::shared_ptr<void> memory = Allocate((Numel(meta.shape) * SizeOf(meta.dtype)).value());
  return Borrow(meta.dtype, ToDims(meta.shape), memory.get(), memory).WithLoD(meta.lod);
}

LoDTensor Device::Borrow(DType dtype, Dims dims, void* data, const std::shared_ptr<void>& owner) {
  LoDTensor tensor = LoDTensor::Borrow(dtype, std::move(dims), data, owner);
  tensor.device_ = this;
  return tensor;
}

LoDTensor Device::CopyOf(const LoDTensor& tensor) {
  const LoDTensor source = Holds(tensor) ? tensor : tensor.ToHost();
  LoDTensor copy = NewTensor(source.meta());
  Copy(copy.address(), source.address(), source.size_bytes(),
       Holds(source) ? Direction::kOnDevice : Direction::kToDevice);
  return copy;
}

void CopyWithin(const Frame& frame, Address to, Address from, int64_t bytes) {
  if (frame.stream != nullptr) {
    frame.stream->Copy(frame.Pointer<void>(to), frame.Pointer<void>(from), bytes,
                       Direction::kOnDevice);
  } else {
    std::copy_n(frame.Pointer<std::byte>(from), bytes, frame.Pointer<std::byte>(to));
  }
}

}  // namespace skiff
