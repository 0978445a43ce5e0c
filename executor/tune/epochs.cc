#include "executor/tune/epochs.h"

#include <algorithm>
#include <random>

namespace skiff::train {
namespace {

// Pictures are sorted by shape within groups of this many batches.
constexpr int64_t kBatchesPerGroup = 8;

std::mt19937_64 RandomFor(uint64_t seed, int64_t epoch, int64_t position) {
  std::seed_seq seeds{seed, seed >> 32, static_cast<uint64_t>(epoch),
                      static_cast<uint64_t>(position)};
  return std::mt19937_64(seeds);
}

Feeds Stacked(std::span<const Feeds> samples) {
  Feeds batch;
  for (const auto& [name, first] : samples.front()) {
    Dims dims = first.dims();
    dims[0] = std::ssize(samples);
    std::byte* next = (batch[name] = LoDTensor(first.dtype(), dims)).bytes().data();
    for (const Feeds& sample : samples) {
      Require(sample.at(name).dims() == first.dims(),
              "the model's preprocessing gives both {} and {}, which cannot share a batch; give it "
              "a fixed size",
              first.meta(), sample.at(name).meta());
      next = std::ranges::copy(sample.at(name).bytes(), next).out;
    }
  }
  return batch;
}

class Epochs {
 public:
  Epochs(const TuningTask& task, std::span<const Example> examples, const EpochOptions& options)
      : task_(task),
        examples_(examples),
        options_(options),
        steps_((std::ssize(examples) - 1) / options.batch_size + 1) {}

  int64_t Size(int64_t step) const {
    return std::min(options_.batch_size,
                    std::ssize(examples_) - step % steps_ * options_.batch_size);
  }

  Feeds Load(int64_t step, int64_t first, int64_t end) {
    if (step / steps_ != epoch_) Order(step / steps_);
    const int64_t start = step % steps_ * options_.batch_size;
    const std::span batch = std::span(order_).subspan(start, Size(step));
    std::vector<Feeds> samples;
    for (int64_t i = first; i < end; ++i) {
      Augmenter random(RandomFor(options_.seed, epoch_, start + i)(), options_.augment);
      samples.push_back(Within(batch[i]->Where(), [&] {
        return tasks::WithOpenCv([&] { return task_.Load(*batch[i], batch, random); });
      }));
    }
    return Stacked(samples);
  }

 private:
  void Order(int64_t epoch) {
    epoch_ = epoch;
    order_.clear();
    for (const Example& example : examples_) order_.push_back(&example);
    if (!options_.shuffle) return;
    // std::shuffle differs between standard libraries.
    std::mt19937_64 random = RandomFor(options_.seed, epoch, -1);
    for (size_t i = order_.size(); i > 1; --i) std::swap(order_[i - 1], order_[random() % i]);
    if (!task_.traits().groups_by_shape) return;
    for (std::span rest(order_); !rest.empty();) {
      const std::span group =
          rest.first(std::min(kBatchesPerGroup * options_.batch_size, std::ssize(rest)));
      std::ranges::stable_sort(group, {},
                               [](const Example* example) { return example->size.aspectRatio(); });
      rest = rest.subspan(group.size());
    }
  }

  const TuningTask& task_;
  std::span<const Example> examples_;
  EpochOptions options_;
  int64_t steps_;  // of an epoch
  int64_t epoch_ = -1;
  std::vector<const Example*> order_;  // in `epoch_`
};

}  // namespace

Batches BatchesOf(const TuningTask& task, std::span<const Example> examples,
                  const EpochOptions& options) {
  const auto epochs = std::make_shared<Epochs>(task, examples, options);
  return {std::bind_front(&Epochs::Size, epochs), std::bind_front(&Epochs::Load, epochs),
          /*prefetch=*/true};
}

}  // namespace skiff::train
