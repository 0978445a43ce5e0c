#include "executor/serve/batcher.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>

#include "framework/check.h"

namespace skiff::serve {
namespace {

using Tensors = std::vector<LoDTensor>;

// Clients choose the shapes, so only this many are remembered. Others run alone.
constexpr size_t kMaxGroups = 64;
// A batch delays its first request, so it must save at least this share of the time.
constexpr double kMinSaving = 0.05;

// Empty unless the feeds are dense, and have the same number of rows.
std::string ShapesOf(const Feeds& feeds) {
  std::string shapes;
  for (const auto& [name, feed] : feeds) {
    if (feed.rank() == 0 || feed.numel() == 0 || !feed.lod().empty() ||
        feed.dims()[0] != feeds.begin()->second.dims()[0])
      return "";
    shapes += Format("{} {} {}\n", name.size(), name, feed.meta());
  }
  return shapes;
}

// Returns the outputs of each. Throws unless every output has a row for each row of the feeds.
std::vector<Tensors> RunTogether(const Model& model, std::span<const Feeds> all,
                                 const RunOptions& options) {
  const int64_t rows = all.front().begin()->second.dims()[0];
  Feeds stacked;
  for (const auto& [name, first] : all.front()) {
    Dims dims = first.dims();
    dims[0] *= std::ssize(all);
    std::byte* next = (stacked[name] = LoDTensor(first.dtype(), dims)).bytes().data();
    for (const Feeds& feeds : all) next = std::ranges::copy(feeds.at(name).bytes(), next).out;
  }
  std::vector<Tensors> results(all.size());
  for (const LoDTensor& output : model.Run(stacked, options)) {
    Dims dims = output.dims();
    Require(!dims.empty() && dims[0] == rows * std::ssize(all) && output.lod().empty(),
            "an output has no row for each row of the batch");
    dims[0] = rows;
    const std::byte* next = output.bytes().data();
    for (Tensors& result : results) {
      const std::span part = result.emplace_back(output.dtype(), dims).bytes();
      std::copy_n(next, part.size(), part.begin());
      next += part.size();
    }
  }
  return results;
}

// Makes up a neighbour. Real ones may all be alike, which would hide a model that mixes its rows.
Feeds Varied(Feeds feeds, int64_t index) {
  for (auto& [name, feed] : feeds) {
    LoDTensor values = feed.Cast(DType::kFloat64).Clone();
    const std::span elements = values.data<double>();
    std::ranges::rotate(elements, elements.begin() + index % std::ssize(elements));
    if (IsFloat(feed.dtype())) {
      const auto step = static_cast<double>(index);
      for (double& element : elements) element = element * (1 + step / 8) + step / 16;
    }
    feed = values.Cast(feed.dtype());
  }
  return feeds;
}

bool SameBits(const LoDTensor& a, const LoDTensor& b) {
  return a.meta() == b.meta() && std::ranges::equal(a.bytes(), b.bytes());
}

bool IsWorthBatching(const Model& model, const Feeds& feeds, int64_t size,
                     const RunOptions& options) try {
  using Clock = std::chrono::steady_clock;
  std::vector<Feeds> all(size);
  for (int64_t i = 0; i < size; ++i) all[i] = Varied(feeds, i);
  const std::vector<Tensors> together = RunTogether(model, all, options);  // which makes its plan
  Clock::duration alone = Clock::duration::max();
  for (size_t i = 0; i < all.size(); ++i) {
    const Clock::time_point start = Clock::now();
    const Tensors outputs = model.Run(all[i], options);
    alone = std::min(alone, Clock::now() - start);
    if (!std::ranges::equal(outputs, together[i], SameBits)) return false;
  }
  // A second try, in case the machine was busy.
  for (int tries = 0; tries < 2; ++tries) {
    const Clock::time_point start = Clock::now();
    RunTogether(model, all, options);
    if (Clock::now() - start < alone * size * (1 - kMinSaving)) return true;
  }
  return false;
} catch (const std::exception&) {
  return false;
}

// The largest power of two that leaves the other workers their share of the requests.
int64_t FairSize(const RequestQueue& queue, int64_t most) {
  const auto [working, waiting] = queue.load();
  const int64_t size = std::clamp<int64_t>((working + waiting) / queue.workers(), 1, most);
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size)));
}

}  // namespace

std::vector<LoDTensor> Batcher::Run(const Model& model, const Feeds& feeds, Turn& turn) {
  const RunOptions options{.deadline = turn.deadline};
  const auto job = std::make_shared<Job>(Job{feeds});
  std::future<std::optional<Outputs>> computed = job->outputs.get_future();
  Group* group = Enlist(job, turn.queue());
  if (group == nullptr) return model.Run(feeds, options);
  try {
    turn.Requeue();
  } catch (...) {
    Withdraw(*group, job);
    throw;
  }

  if (!Withdraw(*group, job)) {
    turn.Release();
    if (computed.wait_until(turn.deadline) == std::future_status::timeout)
      Fail(ErrorKind::kDeadline, "the request passed its deadline in a batch");
    std::optional<Outputs> outputs = computed.get();
    turn.joined_batch = outputs.has_value();
    if (outputs) return *std::move(outputs);
    turn.Requeue();
    return model.Run(feeds, options);
  }

  const std::vector<std::shared_ptr<Job>> others = Gather(model, *group, *job, turn);
  std::vector<Outputs> results;
  try {
    std::vector<Feeds> all = {feeds};
    for (const std::shared_ptr<Job>& other : others) all.push_back(other->feeds);
    if (!others.empty()) results = RunTogether(model, all, options);
  } catch (const std::exception&) {
    results.clear();  // Each then runs alone, so that only the one at fault fails.
  }
  for (size_t i = 0; i < others.size(); ++i)
    others[i]->outputs.set_value(results.empty() ? std::nullopt : std::optional(results[i + 1]));
  return results.empty() ? model.Run(feeds, options) : results.front();
}

Batcher::Group* Batcher::Enlist(const std::shared_ptr<Job>& job, const RequestQueue& queue) {
  int64_t size = FairSize(queue, max_batch_);
  if (size == 1) return nullptr;
  const std::string shapes = ShapesOf(job->feeds);
  const std::scoped_lock lock(mutex_);
  if (shapes.empty() || (groups_.size() == kMaxGroups && !groups_.contains(shapes))) return nullptr;
  Group& group = groups_[shapes];
  while (group.verdicts.contains(size) && group.verdicts[size] == Verdict::kBad) size /= 2;
  if (size == 1) return nullptr;
  group.pending.push_back(job);
  return &group;
}

bool Batcher::Withdraw(Group& group, const std::shared_ptr<Job>& job) {
  const std::scoped_lock lock(mutex_);
  return std::erase(group.pending, job) > 0;
}

std::vector<std::shared_ptr<Batcher::Job>> Batcher::Gather(const Model& model, Group& group,
                                                           const Job& job, const Turn& turn) {
  std::unique_lock lock(mutex_);
  for (int64_t size = FairSize(turn.queue(), max_batch_); size > 1; size /= 2) {
    const auto has_enough = [&] { return std::ssize(group.pending) + 1 >= size; };
    if (!has_enough()) continue;
    const auto [verdict, is_new] = group.verdicts.try_emplace(size, Verdict::kOnTrial);
    if (is_new) {
      // A trial may take half of the time that its request has left.
      const auto now = std::chrono::steady_clock::now();
      lock.unlock();
      const bool is_good =
          IsWorthBatching(model, job.feeds, size, {.deadline = now + (turn.deadline - now) / 2});
      lock.lock();
      verdict->second = is_good ? Verdict::kGood : Verdict::kBad;
      if (!is_good) break;
    }
    if (verdict->second != Verdict::kGood || !has_enough()) continue;
    const auto end = group.pending.begin() + (size - 1);
    std::vector<std::shared_ptr<Job>> taken(group.pending.begin(), end);
    group.pending.erase(group.pending.begin(), end);
    return taken;
  }
  return {};
}

}  // namespace skiff::serve
