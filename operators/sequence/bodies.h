#pragma once

#include <cmath>
#include <cstdint>

#include "operators/common/arithmetic.h"

namespace skiff::ops {

enum class PoolType : uint8_t { kAverage, kSum, kSqrt, kMax, kFirst, kLast };

// Pools each column of each sequence. Every pooling type is a multiple of the sum of some rows.
struct SequencePooling {
  PoolType type;
  int64_t width;

  // Returns the rows to sum for a non-empty sequence. `column` points into the whole batch.
  template <typename T>
  SKIFF_HOST_DEVICE Interval RowsTaken(Interval rows, const T* column) const {
    if (type < PoolType::kMax) return rows;
    int64_t best = type == PoolType::kLast ? rows.end - 1 : rows.begin;
    for (int64_t row = best; type == PoolType::kMax && row < rows.end; ++row) {
      if (column[row * width] > column[best * width]) best = row;
    }
    return {best, best + 1};
  }

  SKIFF_HOST_DEVICE double Share(Interval rows) const {
    const auto length = static_cast<double>(rows.size());
    if (type == PoolType::kAverage) return 1 / length;
    return type == PoolType::kSqrt ? 1 / std::sqrt(length) : 1;
  }
};

struct SequencePoolBody : SequencePooling {
  float pad_value;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x, const Interval* sequences,
                                    int32_t* max_index) const {
    const Interval rows = sequences[i / width];
    int64_t first = -1;
    if (rows.size() == 0) {
      out[i] = pad_value;
    } else {
      const T* column = x + i % width;
      const Interval taken = RowsTaken(rows, column);
      double sum = 0;
      for (int64_t row = taken.begin; row < taken.end; ++row) sum += column[row * width];
      out[i] = static_cast<T>(sum * Share(rows));
      first = taken.begin;
    }
    if (max_index != nullptr) max_index[i] = static_cast<int32_t>(first);
  }
};

// Handles one column of one sequence.
struct SequencePoolGradBody : SequencePooling {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_x, const T* x, const Interval* sequences,
                                    const T* d_out) const {
    const Interval rows = sequences[i / width];
    if (rows.size() == 0) return;
    const Interval taken = RowsTaken(rows, x + i % width);
    const auto part = static_cast<T>(d_out[i] * Share(rows));
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      d_x[row * width + i % width] = taken.Contains(row) ? part : 0;
    }
  }
};

// Looks ahead with a direction of 1. With -1 it looks back, which is its transpose.
struct RowConvBody {
  int64_t taps, width, direction;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x, const T* filter,
                                    const Interval* sequence_of_row) const {
    const int64_t row = i / width;
    T sum = 0;
    for (int64_t k = 0; k < taps && sequence_of_row[row].Contains(row + k * direction); ++k)
      sum += filter[k * width + i % width] * x[i + k * direction * width];
    out[i] = sum;
  }
};

struct RowConvFilterGradBody {
  int64_t rows, width;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_filter, const T* x, const T* d_out,
                                    const Interval* sequence_of_row) const {
    double sum = 0;
    for (int64_t row = 0; row < rows; ++row) {
      if (sequence_of_row[row].Contains(row + i / width))
        sum += d_out[row * width + i % width] * x[row * width + i];
    }
    d_filter[i] = static_cast<T>(sum);
  }
};

}  // namespace skiff::ops
