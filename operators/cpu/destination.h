#pragma once

#include <cstdint>

#include "operators/common/activation.h"
#include "operators/common/arithmetic.h"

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

  // For some terms of a sum of `count`, which is stored in parts. The first part has the bias and
  // the residual, the others add to what is there, and the last has the activation.
  Destination ForTerms(Interval terms, int64_t count) const {
    Destination part = terms.begin == 0 ? *this : Destination{data, stride, nullptr, data};
    part.activation = terms.end == count ? activation : Activation{};
    return part;
  }

  float* data = nullptr;
  int64_t stride = 0;
  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation{};
};

}  // namespace skiff::ops::cpu
