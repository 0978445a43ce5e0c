// What each example program has around its own work.

#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <functional>
#include <random>

#include "skiff/skiff.h"

namespace example {

// Each example defines this. It draws into `picture`, and says whether the training paid off.
bool Run(const std::filesystem::path& picture);

class Random {
 public:
  explicit Random(uint32_t seed) : engine_(seed) {}

  float Between(float low, float high) {
    return low + (high - low) * static_cast<float>(engine_() >> 8) * 0x1p-24f;
  }
  int64_t Below(int64_t bound) { return static_cast<int64_t>(engine_()) % bound; }

 private:
  std::mt19937 engine_;
};

// Takes `steps` steps, and prints the loss now and then.
void Train(skiff::Trainer& trainer, int steps, const std::function<skiff::Feeds()>& next_batch);

// Runs `model` on `count` batches. Returns its outputs for the last, except that each which is a
// single number is the mean over all.
std::vector<skiff::LoDTensor> Evaluate(const skiff::Model& model, int count,
                                       const std::function<skiff::Feeds(int64_t)>& batch);

}  // namespace example
