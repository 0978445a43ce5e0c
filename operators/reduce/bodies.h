#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "operators/common/arithmetic.h"
#include "operators/common/walk.h"
#include "operators/elementwise/bodies.h"

namespace skiff::ops {

// Where the line with this number starts, in an array around an axis.
SKIFF_HOST_DEVICE inline int64_t LineStart(const AroundAxis& lines, int64_t line) {
  return line / lines.inner * lines.size * lines.inner + line % lines.inner;
}

// The elements of an array that make up each element of a reduction.
struct Groups {
  Walk kept, rows;  // over the array: the groups, and the rows of each
  int64_t row_count;
  Walk::Axis columns;

  template <typename T, typename Function>
  SKIFF_HOST_DEVICE void ForEach(int64_t group, const T* x, Function function) const {
    const int64_t first = kept.At(group).first;
    for (int64_t row = 0; row < row_count; ++row) {
      const int64_t start = first + rows.At(row).first;
      for (int64_t k = 0; k < columns.size; ++k) function(x[start + k * columns.first]);
    }
  }
};

// The maximum, minimum or product of one group. Those of booleans are "any" and "all".
struct FoldBody : Groups {
  BinaryOp op;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x) const {
    using Number = std::conditional_t<std::is_same_v<T, bool>, uint8_t, Arithmetic<T>>;
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const double below_all = std::is_same_v<T, bool> ? 0 : -kInfinity;
    // NOLINTNEXTLINE(modernize-use-auto): Number may be wider than T
    Number result = Saturate<T>(op == BinaryOp::kMultiply  ? 1
                                : op == BinaryOp::kMinimum ? kInfinity
                                                           : below_all);
    ForEach(i, x, [&](T item) { result = Apply<Number>(op, result, item); });
    out[i] = static_cast<T>(result);
  }
};

struct LogSumExpBody : Groups {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x) const {
    double most = -std::numeric_limits<double>::infinity();
    ForEach(i, x, [&](T item) { most = Apply<double>(BinaryOp::kMaximum, most, item); });
    double sum = 0;
    ForEach(i, x, [&](T item) { sum += std::exp(static_cast<Arithmetic<T>>(item - most)); });
    out[i] = static_cast<T>(std::isfinite(most) ? most + std::log(sum) : most);
  }
};

struct NormBody : Groups {
  double order;
  double epsilon;  // added to the sum of powers

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x) const {
    double total = std::isinf(order) && order < 0 ? -order : epsilon;
    ForEach(i, x, [&](T item) {
      const double size = std::abs(static_cast<double>(item));
      if (std::isinf(order)) {
        total = Apply(order > 0 ? BinaryOp::kMaximum : BinaryOp::kMinimum, total, size);
      } else if (order == 0) {
        total += size != 0 ? 1 : 0;
      } else {
        total += order == 2 ? size * size : std::pow(size, order);
      }
    });
    out[i] = static_cast<T>(std::isinf(order) || order == 0 ? total : std::pow(total, 1 / order));
  }
};

// The place of the first extreme of one line, or of its first NaN.
struct ArgBody {
  AroundAxis lines;
  bool largest;

  template <typename T, typename Index>
  SKIFF_HOST_DEVICE void operator()(int64_t line, const T* x, Index* out) const {
    x += LineStart(lines, line);
    Arithmetic<T> best = x[0];
    int64_t place = 0;
    for (int64_t j = 1; j < lines.size; ++j) {
      const Arithmetic<T> item = x[j * lines.inner];
      if (largest ? item <= best : item >= best) continue;
      if (std::isnan(static_cast<double>(best))) break;
      best = item;
      place = j;
    }
    out[line] = static_cast<Index>(place);
  }
};

// The running sums of one line.
struct CumsumBody {
  AroundAxis lines;
  bool exclusive, reverse;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t line, T* out, const T* x) const {
    using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    const int64_t first = LineStart(lines, line);
    Total total = 0;
    for (int64_t j = 0; j < lines.size; ++j) {
      const int64_t at = first + (reverse ? lines.size - 1 - j : j) * lines.inner;
      const Total before = total;
      total += static_cast<Total>(x[at]);
      out[at] = static_cast<T>(exclusive ? before : total);
    }
  }
};

struct LogSoftmaxBody {
  AroundAxis lines;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t line, T* out, const T* x) const {
    const int64_t first = LineStart(lines, line);
    const int64_t end = first + lines.size * lines.inner;
    T most = x[first];
    for (int64_t i = first; i < end; i += lines.inner) most = x[i] > most ? x[i] : most;
    double sum = 0;
    for (int64_t i = first; i < end; i += lines.inner) sum += std::exp(x[i] - most);
    const double shift = std::log(sum);
    for (int64_t i = first; i < end; i += lines.inner)
      out[i] = static_cast<T>(ShiftedLogit(x[i], most) - shift);
  }
};

}  // namespace skiff::ops
