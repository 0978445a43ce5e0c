#include "skiff/train/loop.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>

namespace skiff::train {
namespace {

using Stopwatch = std::chrono::steady_clock;

double SecondsSince(Stopwatch::time_point start) {
  return std::chrono::duration<double>(Stopwatch::now() - start).count();
}

std::vector<int64_t> FromEachRank(Group* group, int64_t own) {
  if (group == nullptr) return {own};
  std::vector<int64_t> all(group->size());
  all[group->rank()] = own;
  group->AllReduceSum({all.data(), std::ssize(all), DType::kInt64});
  return all;
}

// One rank's part of a batch. If that is empty, the feeds only stand in for it.
struct Share {
  Feeds feeds;
  int64_t samples;
  double seconds;
};

Share LoadShare(const Batches& batches, const Group* group, int64_t step) {
  const Stopwatch::time_point start = Stopwatch::now();
  const int64_t size = batches.size(step);
  const auto [first, end] = group != nullptr ? group->ShareOf(size) : std::pair(int64_t{0}, size);
  return {first == end ? batches.load(step, 0, 1) : batches.load(step, first, end), end - first,
          SecondsSince(start)};
}

}  // namespace

LoopResult RunSteps(Trainer& trainer, const Batches& batches, const LoopOptions& options) {
  const auto start_loading = [&](int64_t step) {
    return std::async(batches.prefetch ? std::launch::async : std::launch::deferred,
                      [&, step] { return LoadShare(batches, options.group, step); });
  };
  LoopResult result;
  int64_t samples = 0;
  std::future<Share> next;
  while (trainer.steps() < options.steps) {
    Stopwatch::time_point start = Stopwatch::now();
    double loss = 0;
    try {
      if (!next.valid()) next = start_loading(trainer.steps());
      const Share share = next.get();
      if (trainer.steps() + 1 < options.steps) next = start_loading(trainer.steps() + 1);
      start = Stopwatch::now();
      loss = (share.samples > 0 ? trainer.Step(share.feeds) : trainer.Follow(share.feeds)).loss;
      samples += share.samples;
      result.step_seconds += SecondsSince(start);
      result.load_seconds += share.seconds;
    } catch (const Error& error) {
      if (options.record != nullptr) options.record->Abandon(error);
      // A step that gives NaN or infinity fails on every rank. The exit of this one would end rank
      // 0, which must first find the cause and save a checkpoint.
      if (options.group != nullptr) std::this_thread::sleep_for(5 * (Stopwatch::now() - start));
      throw;
    }
    if (options.after_step) options.after_step(loss);
    if (options.record != nullptr) options.record->Add(loss);
    const bool stops = options.should_stop && options.should_stop();
    if (std::ranges::count(FromEachRank(options.group, stops ? 1 : 0), 1) > 0) break;
  }
  if (options.record != nullptr) options.record->End();
  result.samples_by_rank = FromEachRank(options.group, samples);
  return result;
}

}  // namespace skiff::train
