#pragma once

#include <cstdint>
#include <span>

namespace skiff::ops::cpu {

struct Terms {
  const int64_t* sources;
  const double* weights;
};

// Row i of `to` is Σ weights[k] × row sources[k] of `from`, for k in [starts[i], starts[i + 1]).
// Both are dense, and they must not overlap.
void BlendRows(const float* from, std::span<const int64_t> starts, Terms terms, float* to,
               int64_t columns);

}  // namespace skiff::ops::cpu
