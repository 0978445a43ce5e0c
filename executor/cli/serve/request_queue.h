#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

namespace skiff::cli {

// Lets a number of requests work at once, and a number more wait, in the order of their coming.
// Each does both on its own thread.
class RequestQueue {
 public:
  using Token = std::shared_ptr<void>;  // holds something until it is let go

  struct Load {
    int64_t working, waiting;
  };

  RequestQueue(int64_t workers, int64_t waiting) : workers_(workers), places_(workers + waiting) {}

  // A place, or null if all are taken.
  Token Admit();
  // A turn to work, or null if the deadline comes first.
  Token AwaitTurn(std::chrono::steady_clock::time_point deadline);

  Load load() const;

 private:
  struct Waiter {
    std::condition_variable woken;
    bool has_turn = false;
  };

  void EndTurn();

  const int64_t workers_, places_;
  mutable std::mutex mutex_;
  int64_t admitted_ = 0;
  int64_t working_ = 0;
  std::deque<Waiter*> waiters_;
};

}  // namespace skiff::cli
