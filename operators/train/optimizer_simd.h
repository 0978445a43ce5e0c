// The optimisers' steps on the elements [begin, end), with the operands of their bodies. An output
// for a velocity or a moment may be null.

#pragma once

#include <cstdint>

#include "operators/train/bodies.h"

namespace skiff::ops::cpu {

void Sgd(int64_t begin, int64_t end, const float* param, const float* grad, const float* rate,
         float* param_out);

void Momentum(const MomentumBody& settings, int64_t begin, int64_t end, const float* param,
              const float* grad, const float* rate, const float* velocity, float* param_out,
              float* velocity_out);

void Adam(int64_t begin, int64_t end, const float* param, const float* grad, const float* terms,
          const float* moment1, const float* moment2, float* param_out, float* moment1_out,
          float* moment2_out);

float SumOfSquares(const float* x, int64_t count);

}  // namespace skiff::ops::cpu
