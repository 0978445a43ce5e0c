#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>

namespace skiff::serve {

// Limits how many requests run at once, and lets a limited number wait in order of arrival. A
// worker is only a permit: each request waits and runs on its connection's thread.
class RequestQueue {
 public:
  using Token = std::shared_ptr<void>;  // Destroying it releases what it holds.

  struct Load {
    int64_t working, waiting;
  };

  RequestQueue(int64_t workers, int64_t waiting)
      : workers_(workers), capacity_(workers + waiting) {}

  // Admits a request. Returns null if the queue is full.
  Token Admit();
  // Waits for a free worker. Returns null if the deadline passes first.
  Token AwaitWorker(std::chrono::steady_clock::time_point deadline);

  Load load() const;
  int64_t workers() const { return workers_; }

 private:
  struct Waiter {
    std::condition_variable woken;
    bool has_worker = false;
  };

  void ReleaseWorker();

  const int64_t workers_, capacity_;
  mutable std::mutex mutex_;
  int64_t admitted_ = 0;
  int64_t working_ = 0;
  std::deque<Waiter*> waiters_;
};

// An admitted request's hold on a worker. Waiting throws `ErrorKind::kDeadline` if it takes too
// long.
class Turn {
 public:
  struct Counts {
    std::atomic<int64_t> waiting = 0, running = 0;
  };

  // Waits for a worker. `counts` has the request for as long as the turn exists.
  Turn(RequestQueue& queue, Counts& counts, std::chrono::steady_clock::time_point until);

  // For a request that another one's batch has taken, so it still counts as running.
  void Release() { worker_.reset(); }
  // Gives up the worker, and waits for one again behind all that wait now.
  void Requeue();

  const RequestQueue& queue() const { return queue_; }

  const std::chrono::steady_clock::time_point deadline;
  bool joined_batch = false;  // Another request's run computed its outputs.

 private:
  RequestQueue& queue_;
  Counts& counts_;
  RequestQueue::Token worker_, counted_;
};

}  // namespace skiff::serve
