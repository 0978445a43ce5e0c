#include "executor/serve/request_queue.h"

#include "skiff/error.h"

namespace skiff::serve {

RequestQueue::Token RequestQueue::Admit() {
  {
    const std::scoped_lock lock(mutex_);
    if (admitted_ == capacity_) return nullptr;
    ++admitted_;
  }
  return {this, [](RequestQueue* queue) {
            const std::scoped_lock lock(queue->mutex_);
            --queue->admitted_;
          }};
}

RequestQueue::Token RequestQueue::AwaitWorker(std::chrono::steady_clock::time_point deadline) {
  if (std::unique_lock lock(mutex_); working_ < workers_) {
    ++working_;
  } else {
    Waiter waiter;
    waiters_.push_back(&waiter);
    if (!waiter.woken.wait_until(lock, deadline, [&] { return waiter.has_worker; })) {
      std::erase(waiters_, &waiter);
      return nullptr;
    }
  }
  return {this, [](RequestQueue* queue) { queue->ReleaseWorker(); }};
}

// The worker passes directly to the oldest waiting request, so that a new one cannot overtake it.
void RequestQueue::ReleaseWorker() {
  const std::scoped_lock lock(mutex_);
  if (waiters_.empty()) {
    --working_;
    return;
  }
  waiters_.front()->has_worker = true;
  waiters_.front()->woken.notify_one();
  waiters_.pop_front();
}

RequestQueue::Load RequestQueue::load() const {
  const std::scoped_lock lock(mutex_);
  return {working_, admitted_ - working_};
}

Turn::Turn(RequestQueue& queue, Counts& counts, std::chrono::steady_clock::time_point until)
    : deadline(until), queue_(queue), counts_(counts) {
  Requeue();
}

void Turn::Requeue() {
  const auto count_in = [&](std::atomic<int64_t>& count) {
    counted_.reset();
    ++count;
    counted_ = {&count, [](std::atomic<int64_t>* counter) { --*counter; }};
  };
  Release();
  count_in(counts_.waiting);
  worker_ = queue_.AwaitWorker(deadline);
  if (worker_ == nullptr)
    throw Error(ErrorKind::kDeadline, "the request passed its deadline in the queue");
  count_in(counts_.running);
}

}  // namespace skiff::serve
