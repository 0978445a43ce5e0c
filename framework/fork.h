// A child of fork() has only the thread that called it. Any lock that another thread held at that
// moment stays locked in the child, and the data behind it may be half changed.

#pragma once

#include <cstdint>
#include <mutex>

namespace skiff {

// How many forks lie between the process that loaded the library and this one.
uint64_t ForkDepth();

// A mutex that fork() waits for, so that a child finds it unlocked and its data consistent. Several
// of these mutexes share one lock, so a thread may hold only one at a time, and should hold it
// briefly.
class ForkSafeMutex {
 public:
  ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;

  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex& mutex_;
};

}  // namespace skiff
