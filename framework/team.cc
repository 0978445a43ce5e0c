#include "framework/team.h"

#include <algorithm>
#include <utility>

#include "framework/spin.h"

namespace skiff {
namespace {

thread_local int current_seat = 0;

}  // namespace

void Team::Share(int64_t items, int64_t grain, const Task& task) {
  if (task_ != nullptr) {  // A loop inside a task stays on that task's thread.
    task(0, items, current_seat);
    return;
  }
  task_ = &task;
  grain_ = grain;
  fegetmode(&float_mode_);
  const auto seats = std::ssize(parts_);
  for (int64_t seat = 0, begin = 0; Part & part : parts_) {
    part.next.store(begin, std::memory_order_relaxed);
    part.end = begin += items / seats + (seat++ < items % seats ? 1 : 0);
  }
  open_loop_ = ++loops_;
  TakeParts(0);
  open_loop_ = 0;
  AwaitHelpers();
  task_ = nullptr;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

bool Team::Help(int seat, uint64_t& last_loop) {
  const uint64_t loop = open_loop_;
  if (loop == 0 || loop == std::exchange(last_loop, loop)) return false;
  // The caller closes the loop and then reads the count, so one of the two sees the other's write.
  ++helping_;
  if (open_loop_ == loop) {
    fesetmode(&float_mode_);
    TakeParts(seat);
  }
  if (--helping_ == 0 && caller_sleeps_) {
    const std::scoped_lock lock(mutex_);
    finished_.notify_one();
  }
  return true;
}

void Team::TakeParts(int seat) {
  const int outer_seat = std::exchange(current_seat, seat);
  try {
    for (size_t i = 0; i < parts_.size(); ++i) {
      Part& part = parts_[(static_cast<size_t>(seat) + i) % parts_.size()];
      for (int64_t begin = part.next; begin < part.end;) {
        // Halving gives few ranges, and short ones at the end, so the threads finish together.
        const int64_t left = part.end - begin;
        const int64_t count = grain_ == 0 || left < 2 * grain_ ? left : left / 2;
        if (!part.next.compare_exchange_weak(begin, begin + count)) continue;
        (*task_)(begin, begin + count, seat);
        begin = part.next;
      }
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
  }
  current_seat = outer_seat;
}

void Team::AwaitHelpers() {
  const auto are_done = [this] { return helping_ == 0; };
  if (SpinUntil(are_done)) return;
  std::unique_lock lock(mutex_);
  caller_sleeps_ = true;
  finished_.wait(lock, are_done);
  caller_sleeps_ = false;
}

}  // namespace skiff
