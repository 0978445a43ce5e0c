// Computes long sums on a GPU in several stages of short sums. Partial sums are stored in double.

#pragma once

#include "operators/common/team.h"

namespace skiff::ops {

// Reduces [outer, size, inner] to [outer, parts, inner]. Part p sums items p, p + parts, ... of the
// axis, so neighbouring threads read neighbouring elements whatever `inner` is.
struct SumStage {
  static constexpr int64_t kMaxTerms = 32;  // for each thread
  // A team's accesses are scattered unless `inner` is 1. That is acceptable only up to this size.
  static constexpr int64_t kMaxScattered = int64_t{1} << 19;

  // Uses a single stage, with a team for each row along the axis, if each thread gets few terms.
  explicit SumStage(AroundAxis axis) : SumStage(axis, TeamsSuffice(axis) ? 1 : PartsOf(axis)) {
    if (TeamsSuffice(axis)) team_size = TeamSizeFor(axis);
  }
  SumStage(AroundAxis axis, int64_t part_count)
      : parts(part_count),
        length(axis.size * axis.inner),
        width(parts * axis.inner),
        count(axis.outer * width) {}

  static int64_t PartsOf(AroundAxis axis) { return DivideUp(axis.size, kMaxTerms); }

  static bool TeamsSuffice(AroundAxis axis) {
    if (axis.inner > 1 && axis.outer * axis.size * axis.inner > kMaxScattered) return false;
    const int team = TeamSizeFor(axis);
    return axis.size <= kMaxTerms * team || axis.outer * axis.inner * team >= 1 << 17;
  }

  // Returns the offsets of the terms of partial sum i, which are `width` apart.
  SKIFF_HOST_DEVICE Interval TermsOf(int64_t i) const {
    const int64_t outer = i / width;
    return {outer * (length - width) + i, (outer + 1) * length};
  }

  template <typename Term>
  SKIFF_HOST_DEVICE double Sum(Team team, Interval terms, Term term) const {
    const int64_t step = width * team.size();
    double sum = 0;
    int64_t at = terms.begin + width * team.rank();
    // Issue four loads before waiting for the first, to hide their latency.
    for (; at + 3 * step < terms.end; at += 4 * step) {
      sum += (term(at) + term(at + step)) + (term(at + 2 * step) + term(at + 3 * step));
    }
    for (; at < terms.end; at += step) sum += term(at);
    return team.Sum(sum);
  }

  int64_t parts, length, width;
  int64_t count;  // of partial sums
  int team_size = 1;
};

struct PartialSumBody {
  SumStage stage;
  double scale;

  int team_size() const { return stage.team_size; }

  template <typename T, typename From>
  SKIFF_HOST_DEVICE void operator()(Team team, T* sums, const From* x) const {
    const auto term = [x](int64_t at) { return static_cast<double>(x[at]); };
    const double sum = stage.Sum(team, stage.TermsOf(team.item()), term);
    if (team.is_leader()) sums[team.item()] = static_cast<T>(scale * sum);
  }
};

// Partial sums of (x - x_centre) × (y - y_centre). A centre has one value per channel, or is
// absent.
struct PartialProductsBody {
  SumStage stage;
  AroundAxis channels;

  int team_size() const { return stage.team_size; }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, const T* x, const T* x_centre, const T* y,
                                    const T* y_centre, double* sums) const {
    const Interval terms = stage.TermsOf(team.item());
    const int64_t c = terms.begin / channels.inner % channels.size;
    const double x_less = x_centre != nullptr ? x_centre[c] : 0;
    const double y_less = y_centre != nullptr ? y_centre[c] : 0;
    const double sum =
        stage.Sum(team, terms, [=](int64_t at) { return (x[at] - x_less) * (y[at] - y_less); });
    if (team.is_leader()) sums[team.item()] = sum;
  }
};

}  // namespace skiff::ops
