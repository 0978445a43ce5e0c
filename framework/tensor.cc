#include "skiff/tensor.h"

#include <sys/mman.h>

#include <new>
#include <utility>

#include "framework/check.h"
#include "framework/device.h"
#include "framework/memory_meter.h"
#include "framework/poison.h"

namespace skiff {
namespace {

// The size of a cache line, and of the widest SIMD vector.
constexpr size_t kAlignment = 64;

// Page faults are most of the time that it takes to load large weights. This is only advice.
void AskForHugePages(void* block, size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  if (std::align(kHugePage, kHugePage, block, bytes) != nullptr)
    madvise(block, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

// Aligns the memory by hand. glibc's aligned allocation requests more than it later frees, so a
// freed block is too small for the next tensor of the same size, and the heap keeps growing.
std::shared_ptr<void> AllocateAligned(int64_t bytes) {
  const std::shared_ptr<void> charge = MemoryMeter::Charge(bytes);
  void* block = ::operator new(static_cast<size_t>(bytes) + kAlignment, std::nothrow);
  if (block == nullptr) Fail(ErrorKind::kMemory, "out of memory for {} bytes", bytes);
  AskForHugePages(block, static_cast<size_t>(bytes));
  const size_t skipped = kAlignment - reinterpret_cast<uintptr_t>(block) % kAlignment;
  const std::span all(static_cast<const std::byte*>(block),
                      static_cast<size_t>(bytes) + kAlignment);
  SetPoisoned(all.first(skipped), true);
  SetPoisoned(all.last(kAlignment - skipped), true);
  return {static_cast<std::byte*>(block) + skipped,
          [block, charge](void* /*aligned*/) { ::operator delete(block); }};
}

int64_t CheckedNumel(const Dims& dims) {
  Require(std::ranges::all_of(dims, [](int64_t extent) { return extent >= 0; }),
          "a tensor cannot have the shape {}", dims);
  return Numel(dims);
}

template <typename To, typename From>
To CastElement(From value) {
  if constexpr (std::is_same_v<To, int64_t> && std::is_integral_v<From>) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number
    return value;  // A double cannot represent every such value.
  } else {
    return Saturate<To>(static_cast<double>(value));
  }
}

}  // namespace

std::string ToString(const TensorMeta& meta) { return Format("{}{}", meta.dtype, meta.shape); }

LoDTensor::LoDTensor(DType dtype, Dims dims)
    : dtype_(dtype), dims_(std::move(dims)), numel_(CheckedNumel(dims_)) {
  storage_ = AllocateAligned((Dim(numel_) * SizeOf(dtype)).value());
}

LoDTensor LoDTensor::Borrow(DType dtype, Dims dims, void* data,
                            const std::shared_ptr<void>& owner) {
  LoDTensor tensor;
  tensor.dtype_ = dtype;
  tensor.numel_ = CheckedNumel(dims);
  tensor.dims_ = std::move(dims);
  Require(data != nullptr || tensor.numel_ == 0, "the memory to borrow is null");
  Require(reinterpret_cast<uintptr_t>(data) % static_cast<uintptr_t>(SizeOf(dtype)) == 0,
          "the memory to borrow is not aligned for {}", dtype);
  tensor.storage_ = std::shared_ptr<void>(owner, data);
  return tensor;
}

Place LoDTensor::place() const { return on_host() ? Place(CPUPlace{}) : device_->place(); }

std::span<std::byte> LoDTensor::bytes() {
  RequireHost();
  return {static_cast<std::byte*>(storage_.get()), static_cast<size_t>(size_bytes())};
}

std::span<const std::byte> LoDTensor::bytes() const {
  return const_cast<LoDTensor*>(this)->bytes();
}

LoDTensor LoDTensor::WithLoD(LoD lod) const {
  if (!lod.empty()) {
    Require(lod.known(), "a tensor's LoD needs offsets");
    Require(rank() > 0, "a tensor of rank 0 has no rows for a LoD to cover");
    if (lod.rows() != dims_[0]) {
      const LoD::Level given = lod.lengths().back();
      const bool are_offsets = !given.empty() && given.front() == 0 && given.back() == dims_[0] &&
                               std::ranges::is_sorted(given);
      Fail(ErrorKind::kValue, "the LoD's lengths add up to {}, but the tensor has {} rows{}",
           lod.rows(), dims_[0],
           are_offsets ? "; they look like offsets, so give their differences" : "");
    }
  }
  LoDTensor result = *this;
  result.lod_ = std::move(lod);
  return result;
}

LoDTensor LoDTensor::WithLengths(const LoD::Level& rows_per_sequence) const {
  return WithLoD(LoD::FromLengths({rows_per_sequence}));
}

LoDTensor LoDTensor::Reshaped(Dims dims) const {
  Require(CheckedNumel(dims) == numel_, "{} cannot take the shape {}", meta(), dims);
  LoDTensor result = WithLoD({});
  result.dims_ = std::move(dims);
  return result;
}

LoDTensor LoDTensor::ToHost() const {
  if (on_host()) return *this;
  LoDTensor result = LoDTensor(dtype_, dims_).WithLoD(lod_);
  device_->Copy(result.address(), address(), size_bytes(), Direction::kToHost);
  return result;
}

LoDTensor LoDTensor::Clone() const {
  if (!on_host()) return device_->CopyOf(*this);
  LoDTensor result(dtype_, dims_);
  result.lod_ = lod_;
  std::ranges::copy(bytes(), result.bytes().begin());
  return result;
}

LoDTensor LoDTensor::Cast(DType dtype) const {
  if (!on_host()) return ToHost().Cast(dtype);
  LoDTensor result(dtype, dims_);
  result.lod_ = lod_;
  Visit(kTensorTypes, dtype_, [&]<typename From>() {
    Visit(kTensorTypes, dtype, [&]<typename To>() {
      std::ranges::transform(data<From>(), result.data<To>().begin(), CastElement<To, From>);
    });
  });
  return result;
}

void LoDTensor::RequireHost() const {
  if (on_host()) return;
  Fail(ErrorKind::kValue, "the tensor is on cuda:{}; ToHost() gives a copy to read",
       device_->place().device);
}

void LoDTensor::RequireType(DType dtype) const {
  RequireHost();
  if (dtype != dtype_) Fail(ErrorKind::kType, "the tensor holds {}, not {}", dtype_, dtype);
}

void LoDTensor::RequireNumel(size_t count) const {
  Require(std::cmp_equal(count, numel_), "the shape {} takes {} values, not {}", dims_, numel_,
          count);
}

}  // namespace skiff
