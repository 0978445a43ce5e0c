#include "executor/run/memory_check.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

#include "framework/memory_meter.h"
#include "framework/poison.h"

namespace skiff {
namespace {

using Storage = Plan::Buffer::Storage;

constexpr size_t kGuardBytes = 256;
constexpr std::byte kPoison{0xFF};

bool IsReadOnly(Storage storage) {
  return storage == Storage::kInput || storage == Storage::kConstant;
}

// Under AddressSanitizer, this makes reads of the guards fail too.
void SetGuardsPoisoned(const LoDTensor& guarded, bool poisoned) {
  SetPoisoned(guarded.bytes().first(kGuardBytes), poisoned);
  SetPoisoned(guarded.bytes().last(kGuardBytes), poisoned);
}

}  // namespace

MemoryCheck::MemoryCheck(const Plan& plan, std::span<std::byte*> pointers) {
  // Buffers with the same address and size keep sharing memory, because one may be an in-place
  // update of the other.
  std::map<std::pair<std::byte*, int64_t>, std::byte*> moved;
  for (size_t i = 0; i < pointers.size(); ++i) {
    const Plan::Buffer& buffer = plan.buffers[i];
    if (buffer.storage == Storage::kRandomKey) continue;
    const auto [entry, is_new] = moved.try_emplace({pointers[i], buffer.bytes});
    if (is_new) {
      const std::span original(pointers[i], static_cast<size_t>(buffer.bytes));
      const MemoryMeter uncounted(INT64_MAX);
      LoDTensor guarded(DType::kUint8, {buffer.bytes + 2 * int64_t{kGuardBytes}});
      std::ranges::fill(guarded.bytes(), kPoison);
      entry->second = guarded.bytes().data() + kGuardBytes;
      if (IsReadOnly(buffer.storage)) std::ranges::copy(original, entry->second);
      SetGuardsPoisoned(guarded, true);
      copies_.push_back({buffer.storage, original, std::move(guarded)});
    }
    pointers[i] = entry->second;
  }
}

void MemoryCheck::Finish() const {
  const auto intact = [](std::span<const std::byte> guard) {
    return std::ranges::count(guard, kPoison) == std::ssize(guard);
  };
  for (const Copy& copy : copies_) {
    SetGuardsPoisoned(copy.guarded, false);
    const std::span<const std::byte> all = copy.guarded.bytes();
    const std::span<const std::byte> contents = all.subspan(kGuardBytes, copy.original.size());
    if (!intact(all.first(kGuardBytes)) || !intact(all.last(kGuardBytes))) {
      throw std::logic_error("a kernel wrote outside its buffer");
    }
    if (IsReadOnly(copy.storage) && !std::ranges::equal(contents, copy.original)) {
      throw std::logic_error("a kernel wrote to an input");
    }
    if (copy.storage == Storage::kOutput) std::ranges::copy(contents, copy.original.begin());
  }
}

}  // namespace skiff
