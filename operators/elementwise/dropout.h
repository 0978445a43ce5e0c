#pragma once

#include <cstdint>

namespace skiff::ops {

struct Dropout {
  float probability;
  bool is_test;
  bool upscale_in_train;
  bool fix_seed;
  int64_t seed;

  // Returns the factor for the elements that are kept. In test mode, all are kept.
  double Gain() const {
    if (is_test) return upscale_in_train ? 1 : 1.0f - probability;
    return upscale_in_train && probability < 1 ? 1 / (1.0 - probability) : 1;
  }
};

}  // namespace skiff::ops
