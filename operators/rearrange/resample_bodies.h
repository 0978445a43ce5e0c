#pragma once

#include <cstdint>

#include "skiff/element.h"

namespace skiff::ops {

// The source index of an output slice that is filled instead of copied.
inline constexpr int64_t kNoSlice = -1;

// An input and an output seen as [outer, lines, width, inner].
struct Resized {
  struct Position {
    int64_t outer, line, column, element;
  };

  int64_t in_lines, in_width, out_lines, out_width, inner;

  SKIFF_HOST_DEVICE Position InOutput(int64_t i) const {
    const int64_t pixel = i / inner;
    const int64_t line = pixel / out_width;
    return {line / out_lines, line % out_lines, pixel % out_width, i % inner};
  }

  SKIFF_HOST_DEVICE int64_t InputOffset(const Position& at) const {
    return ((at.outer * in_lines + at.line) * in_width + at.column) * inner + at.element;
  }
};

// Where nothing is picked, the output has the filler, whose elements repeat along `inner`, or zero.
struct PickSlicesBody : Resized {
  int64_t filler_size;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x, const int64_t* lines,
                                    const int64_t* columns, const T* filler) const {
    Position at = InOutput(i);
    at.line = lines[at.line];
    at.column = columns[at.column];
    if (at.line != kNoSlice && at.column != kNoSlice) {
      out[i] = x[InputOffset(at)];
    } else {
      out[i] = filler != nullptr ? filler[at.element % filler_size] : T{};
    }
  }
};

// The tables are the members of a `Blend` of the lines, and of one of the columns.
struct BlendSlicesBody : Resized {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x, const int64_t* line_starts,
                                    const int64_t* lines, const double* line_weights,
                                    const int64_t* column_starts, const int64_t* columns,
                                    const double* column_weights) const {
    using Real = Arithmetic<T>;
    const auto [outer, line, column, element] = InOutput(i);
    Real sum = 0;
    for (int64_t v = line_starts[line]; v < line_starts[line + 1]; ++v) {
      Real across = 0;
      for (int64_t h = column_starts[column]; h < column_starts[column + 1]; ++h) {
        across += static_cast<Real>(column_weights[h]) *
                  x[InputOffset({outer, lines[v], columns[h], element})];
      }
      sum += static_cast<Real>(line_weights[v]) * across;
    }
    out[i] = static_cast<T>(sum);
  }
};

}  // namespace skiff::ops
