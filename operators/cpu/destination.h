#pragma once

#include <cstdint>

#include "operators/common/activation.h"

namespace skiff::ops::cpu {

// Where a kernel stores its rows, and the epilogue that it applies first:
//
//   data[row * stride + i] = activation(sum + bias[i] + residual[row * stride + i])
//
// The residual must not overlap the data, except that `Multiply` can add to what is there.
struct Destination {
  // The same for the rows that start `offset` floats later.
  Destination From(int64_t offset) const {
    return {data + offset, stride, bias, residual != nullptr ? residual + offset : nullptr,
            activation};
  }

  float* data = nullptr;
  int64_t stride = 0;
  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation{};
};

}  // namespace skiff::ops::cpu
