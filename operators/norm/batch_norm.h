#pragma once

#include "operators/common/image.h"

namespace skiff::ops {

struct BatchNorm {
  float epsilon, momentum;
  Layout layout;
  bool is_test, use_global_stats, trainable_statistics;

  // Whether it normalises with Mean and Variance, in place of the batch's own statistics.
  bool IsFixed() const { return use_global_stats || (is_test && !trainable_statistics); }
};

}  // namespace skiff::ops
