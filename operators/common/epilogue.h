#pragma once

#include "operators/common/activation.h"
#include "skiff/op_context.h"

namespace skiff::ops {

// What a tuned convolution or matrix product applies before it stores:
//
//   output = activation(product + bias + residual)
struct Epilogue {
  Operand bias{};      // one element for each channel, or column
  Operand residual{};  // with the shape of the output
  Activation activation{};
};

}  // namespace skiff::ops
