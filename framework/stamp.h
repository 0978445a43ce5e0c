#pragma once

#include <atomic>
#include <cstdint>

namespace skiff {

// A positive number that no other call in this process returns.
inline uint64_t NewStamp() {
  static std::atomic<uint64_t> last{0};
  return ++last;
}

}  // namespace skiff
