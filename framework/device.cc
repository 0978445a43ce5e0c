#include "framework/device.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "framework/check.h"

namespace skiff {
namespace {

// Idle blocks may take twice the memory in use, plus this much for each open pool. Without a limit,
// requests for ever new sizes would fill the device.
constexpr int64_t kIdleAllowance = int64_t{256} << 20;

// Sizes are rounded up by at most an eighth, so that tensors of similar shapes share blocks.
int64_t BlockSizeFor(int64_t bytes) {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes) / 8 + 1));
  return bytes > INT64_MAX - step ? bytes : (bytes + step - 1) / step * step;
}

}  // namespace

std::span<std::byte> Stream::Stage(int64_t bytes) {
  constexpr int64_t kAlignment = 256;
  if (staged_ + bytes > kStagingBytes) Wait();
  const std::span part(staging() + staged_, static_cast<size_t>(bytes));
  staged_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  return part;
}

void Stream::Upload(void* to, const void* from, int64_t bytes) {
  if (bytes == 0) return;
  if (bytes <= kStagingBytes)
    from = std::memcpy(Stage(bytes).data(), from, static_cast<size_t>(bytes));
  Copy(to, from, bytes, Direction::kToDevice);
}

void Stream::Download(void* to, const void* from, int64_t bytes) {
  if (bytes == 0) return;
  if (bytes > kStagingBytes) {
    Copy(to, from, bytes, Direction::kToHost);
    return;
  }
  const std::span part = Stage(bytes);
  Copy(part.data(), from, bytes, Direction::kToHost);
  deliveries_.push_back({to, part});
}

void Stream::Wait() {
  const std::vector<Delivery> deliveries = std::exchange(deliveries_, {});
  const std::function<void()> watch = std::exchange(watch_, nullptr);
  try {
    while (watch && IsBusy()) watch();
  } catch (...) {
    Synchronize();  // Later work may still use memory that is about to be freed.
    throw;
  }
  Synchronize();
  staged_ = 0;
  for (const auto& [to, staged] : deliveries) std::memcpy(to, staged.data(), staged.size());
}

Device::Pool Device::OpenPool() {
  const std::scoped_lock lock(mutex_);
  Pool pool = kCommonPool + 1;
  while (!open_pools_.insert(pool).second) ++pool;
  return pool;
}

void Device::ClosePool(Pool pool) {
  const std::scoped_lock lock(mutex_);
  open_pools_.erase(pool);
}

void* Device::TakeIdle(Bin bin) {
  const auto found = idle_.find(bin);
  if (found == idle_.end()) return nullptr;
  void* block = found->second.extract(found->second.begin()).value();
  if (found->second.empty()) idle_.erase(found);
  idle_bytes_ -= bin.bytes;
  return block;
}

void Device::Keep(void* block, Bin bin) {
  const std::scoped_lock lock(mutex_);
  idle_[bin].insert(block);
  idle_bytes_ += bin.bytes;
  busy_bytes_ -= bin.bytes;
  const int64_t pools = std::max<int64_t>(std::ssize(open_pools_), 1);
  if (idle_bytes_ > 2 * busy_bytes_ + pools * kIdleAllowance) FreeIdle();
}

void Device::FreeIdle() {
  for (const auto& [bin, blocks] : std::exchange(idle_, {})) {
    for (void* block : blocks) FreeBlock(block);
  }
  idle_bytes_ = 0;
  ++generation_;
}

void Device::ReleaseIdle() {
  const std::scoped_lock lock(mutex_);
  FreeIdle();
}

std::shared_ptr<void> Device::Allocate(int64_t bytes, Pool pool) {
  Bin bin{pool, BlockSizeFor(std::max<int64_t>(bytes, 1))};
  std::unique_lock lock(mutex_);
  void* block = TakeIdle(bin);
  if (block == nullptr) block = AllocateBlock(bin.bytes);
  if (block == nullptr) {
    FreeIdle();
    bin.bytes = std::max<int64_t>(bytes, 1);  // The exact size may still fit.
    block = AllocateBlock(bin.bytes);
  }
  if (block == nullptr) {
    Fail(ErrorKind::kMemory, "out of memory for {} bytes on cuda:{}, of which skiff holds {}",
         bytes, place_.device, busy_bytes_);
  }
  busy_bytes_ += bin.bytes;
  lock.unlock();
  return {block, [this, bin](void* freed) { Keep(freed, bin); }};
}

LoDTensor Device::NewTensor(const TensorMeta& meta, Pool pool) {
  const std::shared_ptr<void> memory =
      Allocate((Numel(meta.shape) * SizeOf(meta.dtype)).value(), pool);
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

std::shared_ptr<const LibraryCall> Device::Prepare(const LibraryWork& work) {
  {
    const std::scoped_lock lock(calls_mutex_);
    if (const auto* known = calls_.Find(work)) return *known;
  }
  auto call = NewCall(work);
  const std::scoped_lock lock(calls_mutex_);
  return calls_.Put(work, std::move(call));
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
