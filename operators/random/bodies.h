#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "operators/common/random.h"
#include "skiff/dtype.h"

namespace skiff::ops {

// Every draw is made in double, and converted afterwards.
inline constexpr Types<double> kSampled;

// A stream of draws for one element, which does not depend on those of the others. The methods for
// counts are those of Devroye's Non-Uniform Random Variate Generation, chapter X. They are exact,
// and their cost grows with the logarithm of the mean.
class Sampler {
 public:
  SKIFF_HOST_DEVICE Sampler(int64_t key, int64_t element)
      : key_(static_cast<int64_t>(UnitRandom(key, element) * 0x1p53)) {}

  // In (0, 1].
  SKIFF_HOST_DEVICE double Uniform() { return 1 - UnitRandom(key_, drawn_++); }

  // The method of Marsaglia and Tsang, which needs a shape of at least 1.
  SKIFF_HOST_DEVICE double Gamma(double shape) {
    const double shrink = shape < 1 ? std::pow(Uniform(), 1 / shape) : 1;
    const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
    while (true) {
      const double radius = std::sqrt(-2 * std::log(Uniform()));
      const double normal = radius * std::cos(2 * std::numbers::pi * Uniform());
      const double root = 1 + normal / (3 * std::sqrt(d));
      if (root <= 0) continue;
      const double cube = root * root * root;
      if (std::log(Uniform()) < normal * normal / 2 + d * (1 - cube + std::log(cube)))
        return d * cube * shrink;
    }
  }

  // Counts the uniform points below `probability`. The middle point has a beta distribution, and
  // settles the half on one side of it.
  SKIFF_HOST_DEVICE double Binomial(double trials, double probability) {
    double count = 0;
    while (trials > kFew) {
      const double middle = std::ceil(trials / 2);
      const double below = Gamma(middle);
      const double point = below / (below + Gamma(trials + 1 - middle));
      const bool succeeds = point <= probability;
      count += succeeds ? middle : 0;
      trials = succeeds ? trials - middle : middle - 1;
      probability = succeeds ? (probability - point) / (1 - point) : probability / point;
    }
    for (int i = 0; i < trials; ++i) count += Uniform() <= probability ? 1 : 0;
    return count;
  }

  // Counts the arrivals before the time `mean`. Arrival n has a gamma distribution.
  SKIFF_HOST_DEVICE double Poisson(double mean) {
    double count = 0;
    while (mean > kFew) {
      const double n = std::floor(mean * 0.875);
      const double arrival = Gamma(n);
      if (arrival >= mean) return count + Binomial(n - 1, mean / arrival);
      count += n;
      mean -= arrival;
    }
    while ((mean += std::log(Uniform())) > 0) ++count;
    return count;
  }

 private:
  static constexpr double kFew = 16;  // Up to here, drawing one by one is faster.

  int64_t key_;
  int64_t drawn_ = 0;
};

enum class Distribution : uint8_t { kGamma, kPoisson, kBinomial };

// A parameter that is negative or not finite gives NaN. Only a binomial has `probabilities`.
struct SampleBody {
  Distribution distribution;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* parameters, const T* probabilities,
                                    const int64_t* key) const {
    Sampler sampler(*key, i);
    const T parameter = parameters[i];
    if (!(parameter >= 0) || std::isinf(parameter)) {
      out[i] = std::numeric_limits<T>::quiet_NaN();
    } else if (distribution == Distribution::kBinomial) {
      out[i] = sampler.Binomial(std::floor(parameter), probabilities[i]);
    } else if (distribution == Distribution::kPoisson) {
      out[i] = sampler.Poisson(parameter);
    } else {
      out[i] = parameter == 0 ? 0 : sampler.Gamma(parameter);
    }
  }
};

// Makes all the draws of one row. `left` is scratch memory for the weights that are still in play.
struct MultinomialBody {
  int64_t categories, draws;
  bool replacement;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t row, T* left, const T* weights, const int64_t* key,
                                    int64_t* out, int32_t* is_valid) const {
    left += row * categories;
    bool valid = true;
    for (int64_t j = 0; j < categories; ++j) {
      left[j] = weights[row * categories + j];
      valid = valid && left[j] >= 0 && !std::isinf(left[j]);
    }
    for (int64_t i = row * draws; i < (row + 1) * draws; ++i) {
      out[i] = valid ? Draw(left, UnitRandom(*key, i)) : -1;
      valid = out[i] >= 0;
      if (valid && !replacement) left[out[i]] = 0;
    }
    is_valid[row] = valid ? 1 : 0;
  }

  // Returns -1 if no weight is positive.
  template <typename T>
  SKIFF_HOST_DEVICE int64_t Draw(const T* weights, double fraction) const {
    T total = 0;
    for (int64_t j = 0; j < categories; ++j) total += weights[j];
    T rest = fraction * total;
    int64_t chosen = -1;
    for (int64_t j = 0; j < categories && rest >= 0; ++j) {
      if (weights[j] > 0) chosen = j;
      rest -= weights[j];
    }
    return chosen;
  }
};

}  // namespace skiff::ops
