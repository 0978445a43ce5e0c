#pragma once

#include <chrono>
#include <thread>

namespace skiff {

// Polls until `condition` holds, and returns false if that takes too long to be worth a CPU. Waking
// a thread costs tens of microseconds, which is more than most steps of a small network take.
template <typename Condition>
bool SpinUntil(const Condition& condition) {
  constexpr auto kMaxSpin = std::chrono::microseconds(300);
  constexpr int kPollsPerYield = 128;
  if (condition()) return true;
  const auto end = std::chrono::steady_clock::now() + kMaxSpin;
  while (std::chrono::steady_clock::now() < end) {
    for (int poll = 0; poll < kPollsPerYield; ++poll) {
      if (condition()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    std::this_thread::yield();  // to any thread that has work for this CPU
  }
  return condition();
}

}  // namespace skiff
