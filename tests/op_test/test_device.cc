#include "tests/op_test/test_device.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "executor/run/devices.h"
#include "operators/cuda/cuda.h"

namespace skiff::op_test {
namespace {

// No process has memory at an address with this bit.
constexpr uintptr_t kTag = uintptr_t{1} << 54;
constexpr size_t kGuardBytes = 256;
constexpr uintptr_t kAlignment = 256;  // as cudaMalloc's
constexpr std::byte kPoison{0xFF};     // NaN in every float type
constexpr const char* kOutside = "the device was given an address outside the memory in use";

struct QueuedWork final : Recording {
  std::vector<std::function<void()>> work;
};

void* Pointer(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

int64_t SizeOf(const std::vector<std::byte>& block) {
  return static_cast<int64_t>(block.size() - 2 * kGuardBytes - kAlignment);
}

// Returns a stride of about `count` over the golden ratio, with which a walk modulo `count` visits
// each item once.
int64_t ScatteringStep(int64_t count) {
  int64_t step = count * 5 / 8 + 1;
  while (std::gcd(step, count) != 1) ++step;
  return step;
}

void CallHostBody(TestDevice& device, const Launch& launch, uint64_t* status) {
  const BodyCall& call = *launch.call;
  auto* word = static_cast<uint64_t*>(device.Resolve(status, sizeof(uint64_t)));
  if (!call.is_check() && word != nullptr && *word != RunStatus::kFine) return;
  std::vector<void*> pointers(launch.pointers, launch.pointers + call.operands.size());
  for (void*& pointer : pointers) pointer = device.Resolve(pointer);
  const int64_t step = ScatteringStep(call.count);
  for (int64_t done = 0, i = 0; done < call.count; ++done) {
    i = (i + step) % call.count;
    if (call.loop(call.body.data(), i, i + 1, pointers.data()) > i || word == nullptr) continue;
    *word = std::min(*word, launch.check | static_cast<uint64_t>(i));
  }
}

}  // namespace

TestDevice::Launcher& TestDevice::launcher() {
  static Launcher launcher = CallHostBody;
  return launcher;
}

TestDevice& TestDevice::Add() {
  static std::atomic<int> number = 0;
  auto* device = new TestDevice(CUDAPlace{--number});
  AddDevice(std::unique_ptr<Device>(device));
  return *device;
}

void* TestDevice::AllocateBlock(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes > capacity - allocated_) return nullptr;
  allocated_ += bytes;
  std::vector block(static_cast<size_t>(bytes) + 2 * kGuardBytes + kAlignment, kPoison);
  const uintptr_t start =
      (reinterpret_cast<uintptr_t>(block.data()) + kGuardBytes + kAlignment - 1) / kAlignment *
      kAlignment;
  blocks_.emplace(start, std::move(block));
  return Pointer(start | kTag);
}

void TestDevice::FreeBlock(void* block) noexcept {
  const std::scoped_lock lock(mutex_);
  allocated_ -= SizeOf(blocks_.extract(reinterpret_cast<uintptr_t>(block) ^ kTag).mapped());
}

std::shared_ptr<void> TestDevice::Allocate(int64_t bytes, Pool pool) {
  const std::shared_ptr<void> memory = Device::Allocate(bytes, pool);
  const uintptr_t start = reinterpret_cast<uintptr_t>(memory.get()) ^ kTag;
  std::fill_n(static_cast<std::byte*>(Pointer(start)), bytes + kGuardBytes, kPoison);
  const std::scoped_lock lock(mutex_);
  in_use_.emplace(start, bytes);
  return {memory.get(), [this, start, memory = memory](void* /*block*/) mutable {
            {
              const std::scoped_lock held(mutex_);
              in_use_.erase(start);
            }
            memory.reset();
          }};
}

std::span<std::byte> TestDevice::BlockOf(const void* address) {
  const uintptr_t at = reinterpret_cast<uintptr_t>(address) ^ kTag;
  Expect((at & kTag) == 0, "the device was given an address of the host");
  const std::scoped_lock lock(mutex_);
  const auto next = in_use_.upper_bound(at);
  Expect(next != in_use_.begin(), kOutside);
  const auto [start, bytes] = *std::prev(next);
  return {static_cast<std::byte*>(Pointer(start)), static_cast<size_t>(bytes)};
}

void* TestDevice::Resolve(const void* address, int64_t bytes) {
  if (address == nullptr) return nullptr;
  const std::span<std::byte> block = BlockOf(address);
  auto* at = static_cast<std::byte*>(Pointer(reinterpret_cast<uintptr_t>(address) ^ kTag));
  Expect(at - block.data() + bytes <= std::ssize(block), kOutside);
  return at;
}

void TestDevice::CheckGuards() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [start, bytes] : in_use_) {
    const auto* first = static_cast<const std::byte*>(Pointer(start));
    for (const std::byte* guard : {first - kGuardBytes, first + bytes}) {
      Expect(std::cmp_equal(std::count(guard, guard + kGuardBytes, kPoison), kGuardBytes),
             "a kernel wrote outside its buffer");
    }
  }
}

void TestDevice::Copy(void* to, const void* from, int64_t bytes, Direction direction) {
  if (bytes == 0) return;
  if (is_lost) throw Error(ErrorKind::kDevice, "the device is lost");
  if (direction == Direction::kToDevice) counts.bytes_to_device += bytes;
  if (direction == Direction::kToHost) counts.bytes_to_host += bytes;
  std::memcpy(direction == Direction::kToHost ? to : Resolve(to, bytes),
              direction == Direction::kToDevice ? from : Resolve(from, bytes),
              static_cast<size_t>(bytes));
}

std::unique_ptr<Stream> TestDevice::NewStream() { return std::make_unique<TestStream>(*this); }

const void* TestDevice::FindKernel(const std::type_info& signature) const {
  return cuda::Kernels().empty() || cuda::Kernels().contains(signature) ? &signature : nullptr;
}

void TestStream::Copy(void* to, const void* from, int64_t bytes, Direction direction) {
  if (direction != Direction::kOnDevice) {
    const auto* host = static_cast<const std::byte*>(direction == Direction::kToHost ? to : from);
    Expect(
        bytes > kStagingBytes || (host >= staging() && host + bytes <= staging() + kStagingBytes),
        "a small copy would wait, as its memory is not pinned");
    Expect(!recording_, "a recording holds a copy to or from the host");
  }
  Enqueue([=, this] { device_.Copy(to, from, bytes, direction); });
}

void TestStream::Start(const Launch& launch, uint64_t* status) {
  Expect(launch.call->count > 0, "a launch has no block");
  Expect(!launch.call->is_check() || status != nullptr, "a check has no status to set");
  ++device_.counts.launches;
  std::vector<void*> addresses(launch.pointers, launch.pointers + launch.call->operands.size());
  Enqueue([this, call = *launch.call, check = launch.check, addresses, status] {
    TestDevice::launcher()(device_, {nullptr, &call, addresses.data(), check}, status);
  });
}

std::unique_ptr<Recording> TestStream::Record(const std::function<void()>& enqueue) {
  auto recording = std::make_unique<QueuedWork>();
  const auto toggle = [&] {
    queue_.swap(recording->work);
    recording_ = !recording_;
  };
  toggle();
  try {
    enqueue();
  } catch (...) {
    toggle();
    throw;
  }
  toggle();
  if (!device_.can_record) throw Error(ErrorKind::kDevice, "the recording failed");
  return recording;
}

void TestStream::Replay(const Recording& recording) {
  ++device_.counts.replays;
  std::ranges::copy(static_cast<const QueuedWork&>(recording).work, std::back_inserter(queue_));
}

void TestStream::Synchronize() {
  Expect(!recording_, "a stream was waited for while it records");
  Expect(!device_.is_stuck, "a stream that is stuck was waited for");
  ++device_.counts.waits;
  for (const std::function<void()>& work : std::exchange(queue_, {})) work();
  device_.CheckGuards();
}

}  // namespace skiff::op_test
