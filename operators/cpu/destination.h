#pragma once

#include <cstdint>

#include "operators/common/activation.h"

namespace skiff::ops::cpu {

// Where a kernel's rows go, and what happens to them first:
//
//   data[row * stride + i] = activation(sum + bias[i] + residual[row * stride + i])
//
// The residual must not overlap the data, except that `Multiply` can add to what is there.
struct Destination {
  float* data = nullptr;
  int64_t stride = 0;
  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation{};
};

}  // namespace skiff::ops::cpu
