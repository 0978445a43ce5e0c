// Finds two threads that touch the same byte, one of them to write it, with no barrier between.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>

#include "operators/common/team.h"

namespace skiff::ptx {

using ops::kWarpSize;

// What a thread may rely on having happened. Time counts the barriers of a launch, from 1.
struct ThreadClock {
  uint64_t thread;       // its number in the launch
  uint64_t block_start;  // the numbers of its block's threads
  uint64_t block_end;
  uint32_t block_barrier = 0;                       // the time of the last one
  std::array<uint32_t, kWarpSize> warp_barriers{};  // and of the last with each lane of its warp
};

class RaceDetector {
 public:
  enum class Mode : uint8_t {
    kRead,
    kWrite,
    kCommute,  // an atomic update that gives the same in any order, as adding floats does not
  };

  // Notes an aligned access. Returns the thread of an earlier one that it races with.
  std::optional<uint64_t> Note(const ThreadClock& clock, uint32_t time, uint64_t address,
                               size_t bytes, Mode mode);

  void Clear() { *this = {}; }

 private:
  struct Access {
    uint32_t thread = 0;
    uint32_t time = 0;  // 0 for none
  };
  // Of the many threads that may read a byte, it keeps the first and the last that no barrier
  // separates. A writer races with one of those, unless a barrier of part of a warp hides it.
  struct History {
    Access write, first_read, last_read;
    bool commutes = false;
  };
  static constexpr uint64_t kPageBytes = 256;
  using Page = std::array<History, kPageBytes>;

  static bool Precedes(Access earlier, const ThreadClock& clock);

  std::unordered_map<uint64_t, std::unique_ptr<Page>> pages_;
};

}  // namespace skiff::ptx
