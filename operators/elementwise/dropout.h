#pragma once

#include <cstdint>

namespace skiff::ops {

struct Dropout {
  float probability;
  bool is_test;
  bool upscale_in_train;
  bool fix_seed;
  int64_t seed;

  // The factor on the elements that stay, which in a test is all of them.
  double Gain() const {
    if (is_test) return upscale_in_train ? 1 : 1.0f - probability;
    return upscale_in_train && probability < 1 ? 1 / (1.0 - probability) : 1;
  }
};

}  // namespace skiff::ops
