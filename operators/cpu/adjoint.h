// The adjoints of weighted sums and of copies, for gradient kernels. Strides and counts are in
// elements. Sources and targets must not overlap.

#pragma once

#include <cstdint>
#include <span>

namespace skiff::ops::cpu {

// rows[k × stride + i] += weights[k] × from[i], for i below `count`. It skips a weight of `kGap`.
void AddWeighted(const float* from, std::span<const float> weights, float* rows, int64_t stride,
                 int64_t count);

// Adds rows of `columns` elements to those of `to`.
void AddRows(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
             int64_t columns);

// sums[k] += Σ over i below `count` of rows[k × stride + i] × other[i].
void AddDots(const float* rows, int64_t stride, const float* other, int64_t count,
             std::span<float> sums);

// Row i of `to` is the sum of the next `copies` rows of `from`. Both are dense.
void SumCopies(const float* from, int64_t copies, float* to, int64_t rows, int64_t columns);

// Row i of `to` is the sum of the rows of `from` in [starts[i], starts[i + 1]). Both are dense.
void SumRuns(const float* from, std::span<const int64_t> starts, float* to, int64_t columns);

}  // namespace skiff::ops::cpu
