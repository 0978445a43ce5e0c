#pragma once

#include <cstdint>

namespace skiff::ops::cpu {

float Sum(const float* x, int64_t count);

// out[i] = scale × Σ over the rows of x[row × columns + i].
void SumRows(const float* x, int64_t rows, int64_t columns, float scale, float* out);

// Rows from which a centre is subtracted.
struct CentredRows {
  const float* data = nullptr;
  int64_t stride = 0;
  const float* centre = nullptr;  // one row; null for zeros
};

// out[i] += Σ over the rows of x[row, i] × y[row, i].
void AddProducts(const CentredRows& x, const CentredRows& y, int64_t rows, int64_t columns,
                 float* out);

}  // namespace skiff::ops::cpu
