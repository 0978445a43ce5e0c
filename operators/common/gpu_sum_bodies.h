// Long sums on a GPU, as stages of short ones. Sums are in double between the stages too.

#pragma once

#include "operators/common/arithmetic.h"

namespace skiff::ops {

// From [outer, size, inner] to [outer, parts, inner]. Part p takes items p, p + parts, ... of the
// axis, so neighbouring threads read neighbouring elements whatever `inner` is.
struct SumStage {
  // Few enough to leave many threads, and enough for a million terms to take four stages.
  static constexpr int64_t kMostTerms = 32;
  // So many floats are the least that a GPU fetches.
  static constexpr int64_t kLeastWidth = 8;

  explicit SumStage(AroundAxis axis)
      : parts(PartsOf(axis)),
        length(axis.size * axis.inner),
        width(parts * axis.inner),
        count(axis.outer * width) {}

  static int64_t PartsOf(AroundAxis axis) {
    if (axis.size <= kMostTerms) return 1;
    const int64_t parts = DivideUp(axis.size, kMostTerms);
    return parts * axis.inner < kLeastWidth ? DivideUp(kLeastWidth, axis.inner) : parts;
  }

  // The offsets of the terms of partial sum i, which are `width` apart.
  SKIFF_HOST_DEVICE Interval TermsOf(int64_t i) const {
    const int64_t outer = i / width;
    return {outer * (length - width) + i, (outer + 1) * length};
  }

  template <typename Term>
  SKIFF_HOST_DEVICE double Sum(Interval terms, Term term) const {
    double sum = 0;
    int64_t at = terms.begin;
    // Four loads are on their way before the first is waited for.
    for (; at + 3 * width < terms.end; at += 4 * width) {
      sum += (term(at) + term(at + width)) + (term(at + 2 * width) + term(at + 3 * width));
    }
    for (; at < terms.end; at += width) sum += term(at);
    return sum;
  }

  int64_t parts, length, width;
  int64_t count;  // of partial sums
};

struct PartialSumBody {
  SumStage stage;
  double scale;

  template <typename T, typename From>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* sums, const From* x) const {
    const auto term = [x](int64_t at) { return static_cast<double>(x[at]); };
    sums[i] = static_cast<T>(scale * stage.Sum(stage.TermsOf(i), term));
  }
};

// Of (x - x_centre) × (y - y_centre). A centre has a value for each channel, or is absent.
struct PartialProductsBody {
  SumStage stage;
  AroundAxis channels;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* x_centre, const T* y,
                                    const T* y_centre, double* sums) const {
    const Interval terms = stage.TermsOf(i);
    const int64_t c = terms.begin / channels.inner % channels.size;
    const double x_less = x_centre != nullptr ? x_centre[c] : 0;
    const double y_less = y_centre != nullptr ? y_centre[c] : 0;
    sums[i] = stage.Sum(terms, [=](int64_t at) { return (x[at] - x_less) * (y[at] - y_less); });
  }
};

}  // namespace skiff::ops
