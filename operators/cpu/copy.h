// These only move bits, so they serve every element type of four bytes. Strides and counts are in
// elements. Sources and targets must not overlap.

#pragma once

#include <cstdint>
#include <span>

namespace skiff::ops::cpu {

void CopyRows(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
              int64_t columns);

// to[r × to_stride + c] = from[c × from_stride + r].
void Transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t columns);

// Row i of `to` is row sources[i] of `from`. Both are dense.
void GatherRows(const float* from, std::span<const int64_t> sources, float* to, int64_t columns);

}  // namespace skiff::ops::cpu
