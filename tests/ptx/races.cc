#include "tests/ptx/races.h"

#include <span>

namespace skiff::ptx {

bool RaceDetector::Precedes(Access earlier, const ThreadClock& clock) {
  if (earlier.time == 0 || earlier.thread == clock.thread) return true;
  if (earlier.thread < clock.block_start || earlier.thread >= clock.block_end) return false;
  if (earlier.time < clock.block_barrier) return true;
  const uint64_t other = earlier.thread - clock.block_start;
  return other / kWarpSize == (clock.thread - clock.block_start) / kWarpSize &&
         earlier.time < clock.warp_barriers[other % kWarpSize];
}

std::optional<uint64_t> RaceDetector::Note(const ThreadClock& clock, uint32_t time,
                                           uint64_t address, size_t bytes, Mode mode) {
  std::unique_ptr<Page>& page = pages_[address / kPageBytes];
  if (page == nullptr) page = std::make_unique<Page>();
  const Access now{static_cast<uint32_t>(clock.thread), time};
  for (History& byte : std::span(*page).subspan(address % kPageBytes, bytes)) {
    const bool commutes = mode == Mode::kCommute;
    if (!(commutes && byte.commutes) && !Precedes(byte.write, clock)) return byte.write.thread;
    if (mode == Mode::kRead) {
      (Precedes(byte.first_read, clock) ? byte.first_read : byte.last_read) = now;
      continue;
    }
    for (const Access read : {byte.first_read, byte.last_read}) {
      if (!Precedes(read, clock)) return read.thread;
    }
    byte = {now, {}, {}, commutes};
  }
  return std::nullopt;
}

}  // namespace skiff::ptx
