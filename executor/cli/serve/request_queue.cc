#include "serve/request_queue.h"

namespace skiff::cli {

RequestQueue::Token RequestQueue::Admit() {
  {
    const std::scoped_lock lock(mutex_);
    if (admitted_ == places_) return nullptr;
    ++admitted_;
  }
  return {this, [](RequestQueue* queue) {
            const std::scoped_lock lock(queue->mutex_);
            --queue->admitted_;
          }};
}

RequestQueue::Token RequestQueue::AwaitTurn(std::chrono::steady_clock::time_point deadline) {
  if (std::unique_lock lock(mutex_); working_ < workers_) {
    ++working_;
  } else {
    Waiter waiter;
    waiters_.push_back(&waiter);
    if (!waiter.woken.wait_until(lock, deadline, [&] { return waiter.has_turn; })) {
      std::erase(waiters_, &waiter);
      return nullptr;
    }
  }
  return {this, [](RequestQueue* queue) { queue->EndTurn(); }};
}

// The turn goes straight to the first in line, so that no newcomer can take it.
void RequestQueue::EndTurn() {
  const std::scoped_lock lock(mutex_);
  if (waiters_.empty()) {
    --working_;
    return;
  }
  waiters_.front()->has_turn = true;
  waiters_.front()->woken.notify_one();
  waiters_.pop_front();
}

RequestQueue::Load RequestQueue::load() const {
  const std::scoped_lock lock(mutex_);
  return {working_, admitted_ - working_};
}

}  // namespace skiff::cli
