#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "operators/common/team.h"
#include "operators/common/walk.h"
#include "operators/elementwise/bodies.h"

namespace skiff::ops {

// The elements of an array that make up each element of a reduction.
struct ReducedGroups {
  Walk kept, rows;  // over the array: the groups, and the rows of each
  int64_t row_count;
  Walk::Axis columns;

  int team_size() const {
    const int64_t size = row_count * columns.size;
    return TeamSizeFor(columns.first == 1 ? AroundAxis{kept.count(), size, 1}
                                          : AroundAxis{1, size, kept.count()});
  }

  // Calls `function(element)` for this member's share of the team's group.
  template <typename T, typename Function>
  SKIFF_HOST_DEVICE void ForEach(Team team, const T* x, Function function) const {
    x += kept.At(team.item()).first;
    if (columns.size >= team.size()) {
      for (int64_t row = 0; row < row_count; ++row) {
        const T* start = x + rows.At(row).first;
        team.ForEach(columns.size, [&](int64_t k) { function(start[k * columns.first]); });
      }
    } else {
      for (int64_t i = team.rank(); i < row_count * columns.size; i += team.size())
        function(x[rows.At(i / columns.size).first + i % columns.size * columns.first]);
    }
  }
};

// Computes the maximum, minimum or product of one group. For booleans, these give "any" and "all".
struct FoldBody : ReducedGroups {
  BinaryOp op;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, T* out, const T* x) const {
    using Number = std::conditional_t<std::is_same_v<T, bool>, uint8_t, Arithmetic<T>>;
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const double below_all = std::is_same_v<T, bool> ? 0 : -kInfinity;
    // NOLINTNEXTLINE(modernize-use-auto): Number may be wider than T
    Number result = Saturate<T>(op == BinaryOp::kMultiply  ? 1
                                : op == BinaryOp::kMinimum ? kInfinity
                                                           : below_all);
    ForEach(team, x, [&](T item) { result = Apply<Number>(op, result, item); });
    result = team.Reduce(result, [&](Number a, Number b) { return Apply(op, a, b); });
    if (team.is_leader()) out[team.item()] = static_cast<T>(result);
  }
};

struct LogSumExpBody : ReducedGroups {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, T* out, const T* x) const {
    double maximum = -std::numeric_limits<double>::infinity();
    const auto greater = [](double a, double b) { return Apply(BinaryOp::kMaximum, a, b); };
    ForEach(team, x, [&](T item) { maximum = greater(maximum, item); });
    maximum = team.Reduce(maximum, greater);
    double sum = 0;
    ForEach(team, x, [&](T item) { sum += std::exp(static_cast<Arithmetic<T>>(item - maximum)); });
    sum = team.Sum(sum);
    if (!team.is_leader()) return;
    out[team.item()] = static_cast<T>(std::isfinite(maximum) ? maximum + std::log(sum) : maximum);
  }
};

struct NormBody : ReducedGroups {
  double order;
  double epsilon;  // added to the sum of powers

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, T* out, const T* x) const {
    const auto combine = [&](double a, double b) {
      if (!std::isinf(order)) return a + b;
      return Apply(order > 0 ? BinaryOp::kMaximum : BinaryOp::kMinimum, a, b);
    };
    const auto power = [&](double size) {
      if (std::isinf(order)) return size;
      if (order == 0) return size != 0 ? 1.0 : 0.0;
      return order == 2 ? size * size : std::pow(size, order);
    };
    double total = team.is_leader() ? epsilon : 0;
    if (std::isinf(order) && order < 0) total = -order;
    ForEach(team, x, [&](T item) { total = combine(total, power(std::abs(double{item}))); });
    total = team.Reduce(total, combine);
    if (!team.is_leader()) return;
    out[team.item()] =
        static_cast<T>(std::isinf(order) || order == 0 ? total : std::pow(total, 1 / order));
  }
};

// Finds the index of the first maximum or minimum of one row, or of its first NaN.
struct ArgBody : LineTeams {
  template <typename T>
  struct Candidate {
    T value;
    int64_t place;
  };

  bool largest;

  template <typename T>
  SKIFF_HOST_DEVICE bool Beats(T a, T b) const {
    // NOLINTNEXTLINE(misc-redundant-expression): that finds a NaN, in any type
    return !(largest ? a <= b : a >= b) && b == b;
  }

  template <typename T, typename Index>
  SKIFF_HOST_DEVICE void operator()(Team team, const T* x, Index* out) const {
    using Best = Candidate<Arithmetic<T>>;
    x += lines.LineStart(team.item());
    Best best{x[0], 0};
    team.ForEach(lines.size, [&](int64_t j) {
      const Best next{x[j * lines.inner], j};
      if (Beats(next.value, best.value)) best = next;
    });
    best = team.Reduce(best, [&](Best a, Best b) {
      return Beats(a.value, b.value) || (a.place < b.place && !Beats(b.value, a.value)) ? a : b;
    });
    if (team.is_leader()) out[team.item()] = static_cast<Index>(best.place);
  }
};

// Computes the running sums of one row. Each member of the team takes a contiguous range.
struct CumsumBody : LineTeams {
  bool exclusive, reverse;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, T* out, const T* x) const {
    using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    const int64_t first = lines.LineStart(team.item());
    const auto at = [&](int64_t j) {
      return first + (reverse ? lines.size - 1 - j : j) * lines.inner;
    };
    const int64_t length = DivideUp(lines.size, team.size());
    const Interval own =
        Interval{team.rank() * length, (team.rank() + 1) * length}.Clip(lines.size);
    Total total = 0;
    if (team.size() > 1) {
      for (int64_t j = own.begin; j < own.end; ++j) total += static_cast<Total>(x[at(j)]);
      total = team.SumBefore(total);
    }
    for (int64_t j = own.begin; j < own.end; ++j) {
      const Total before = total;
      total += static_cast<Total>(x[at(j)]);
      out[at(j)] = static_cast<T>(exclusive ? before : total);
    }
  }
};

struct LogSoftmaxBody : LineTeams {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, T* out, const T* x) const {
    x += lines.LineStart(team.item());
    out += lines.LineStart(team.item());
    const auto logit = [&](int64_t j) { return x[j * lines.inner]; };
    const T maximum = team.Max(lines.size, logit);
    const double shift =
        std::log(team.Sum(lines.size, [&](int64_t j) { return std::exp(logit(j) - maximum); }));
    team.ForEach(lines.size, [&](int64_t j) {
      out[j * lines.inner] = static_cast<T>(ShiftedLogit(logit(j), maximum) - shift);
    });
  }
};

}  // namespace skiff::ops
