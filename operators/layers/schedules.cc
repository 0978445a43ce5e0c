// Learning rates.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "framework/check.h"
#include "skiff/layers.h"
#include "skiff/optimizer.h"

namespace skiff {
namespace {

void RequireRate(float rate) {
  Require(rate >= 0 && std::isfinite(rate), "the learning rate is {}, expected at least 0", rate);
}

float Duration(int64_t steps) {
  Require(steps >= 1, "the schedule lasts {} steps, expected at least 1", steps);
  return static_cast<float>(steps);
}

}  // namespace

LearningRate::LearningRate(float rate)
    : schedule_([rate](const Variable& step) {
        return layers::FillConstant(step.builder(), {1}, rate);
      }) {
  RequireRate(rate);
}

LearningRate::LearningRate(Schedule schedule) : schedule_(std::move(schedule)) {}

LearningRate PiecewiseDecay(const std::vector<int64_t>& boundaries,
                            const std::vector<float>& rates) {
  Require(rates.size() == boundaries.size() + 1,
          "there are {} rates for {} boundaries, expected {}", rates.size(), boundaries.size(),
          boundaries.size() + 1);
  Require(std::ranges::is_sorted(boundaries), "the boundaries {} are not in ascending order",
          boundaries);
  std::ranges::for_each(rates, RequireRate);
  return LearningRate([=](const Variable& step) {
    Variable rate = LearningRate(rates.front()).At(step);
    for (size_t i = 0; i < boundaries.size(); ++i) {
      // The step is an integer, so this is exactly 0 or 1.
      const Variable reached = layers::Clip(step - static_cast<float>(boundaries[i] - 1), 0, 1);
      const Variable earlier = rate * (1 - reached);
      rate = earlier + rates[i + 1] * reached;
    }
    return rate;
  });
}

LearningRate ExponentialDecay(float rate, int64_t steps, float factor) {
  RequireRate(rate);
  Require(factor > 0, "the factor of the decay is {}, expected more than 0", factor);
  const float slope = std::log(factor) / Duration(steps);
  return LearningRate([=](const Variable& step) { return rate * layers::Exp(slope * step); });
}

LearningRate CosineDecay(float rate, int64_t steps, float final_rate) {
  RequireRate(rate);
  RequireRate(final_rate);
  return LearningRate([=, duration = Duration(steps)](const Variable& step) {
    const Variable angle = std::numbers::pi_v<float> * layers::Clip(step / duration, 0, 1);
    return layers::Scale(layers::Cos(angle) + 1, (rate - final_rate) / 2, final_rate);
  });
}

LearningRate LinearWarmup(const LearningRate& rate, int64_t steps) {
  return LearningRate([rate, duration = Duration(steps)](const Variable& step) {
    const Variable share = layers::Clip((step + 1) / duration, 0, 1);
    return rate.At(step) * share;
  });
}

}  // namespace skiff
