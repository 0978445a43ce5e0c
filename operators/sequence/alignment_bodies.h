// The losses that sum over every alignment of a sequence with its labels, by the forward-backward
// algorithm. The sums are kept as logarithms, in double.

#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "skiff/element.h"

namespace skiff::ops {

inline constexpr double kLogZero = -std::numeric_limits<double>::infinity();

// In place of a sequence's number of steps, where its labels or lengths are invalid.
inline constexpr int64_t kInvalidSequence = -1;

// log(exp(a) + exp(b)).
SKIFF_HOST_DEVICE inline double LogAdd(double a, double b) {
  if (a == kLogZero) return b;
  return a > b ? a + std::log1p(std::exp(b - a)) : b + std::log1p(std::exp(a - b));
}

SKIFF_HOST_DEVICE inline bool AreClasses(const int32_t* labels, int64_t count, int64_t classes) {
  for (int64_t i = 0; i < count; ++i) {
    if (labels[i] < 0 || labels[i] >= classes) return false;
  }
  return true;
}

// Where one sequence of warpctc lies. In a padded batch, the counts are upper bounds.
struct CtcSequence {
  int64_t first_row, steps, first_label, labels;
};

// An alignment moves through the states blank, label 0, blank, label 1, ..., blank.
struct CtcBatch {
  int64_t classes, blank;
  int64_t row_step;    // from one step of a sequence to its next
  int64_t max_states;  // the length of a row of scratch memory

  SKIFF_HOST_DEVICE int64_t ClassOf(const int32_t* labels, int64_t state) const {
    return state % 2 == 0 ? blank : labels[state / 2];
  }

  // Whether an alignment may skip the blank before a state.
  SKIFF_HOST_DEVICE bool FollowsDirectly(const int32_t* labels, int64_t state) const {
    return state >= 2 && ClassOf(labels, state) != blank &&
           ClassOf(labels, state) != ClassOf(labels, state - 2);
  }
};

// The logarithm of the softmax's divisor, for one row.
struct CtcNormBody : CtcBatch {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t row, const T* logits, double* norms) const {
    const T* x = logits + row * classes;
    T largest = x[0];
    for (int64_t c = 1; c < classes; ++c) largest = x[c] > largest ? x[c] : largest;
    double sum = 0;
    for (int64_t c = 0; c < classes; ++c) sum += std::exp(x[c] - largest);
    norms[row] = largest + std::log(sum);
  }
};

// Computes the loss of one sequence, and leaves the probability of each state at each step in
// `occupancy`. A sequence that is too short for any alignment uses no steps.
struct CtcLossBody : CtcBatch {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* loss, const T* logits, const double* norms,
                                    const int32_t* all_labels, const CtcSequence* sequences,
                                    const int64_t* step_counts, const int64_t* label_counts,
                                    double* occupancy, double* betas, int64_t* used_steps) const {
    const int32_t* labels = all_labels + sequences[i].first_label;
    const int64_t count = label_counts != nullptr ? label_counts[i] : sequences[i].labels;
    const int64_t steps = step_counts != nullptr ? step_counts[i] : sequences[i].steps;
    int64_t needed = count;
    for (int64_t k = 1; k < count; ++k) needed += labels[k] == labels[k - 1] ? 1 : 0;
    loss[i] = 0;
    used_steps[i] = steps < needed ? 0 : steps;
    if (!AreClasses(labels, count, classes)) used_steps[i] = kInvalidSequence;
    if (used_steps[i] <= 0) return;

    const int64_t states = 2 * count + 1;
    const auto row = [&](int64_t t) { return sequences[i].first_row + t * row_step; };
    const auto emitted = [&](int64_t t, int64_t s) {
      return logits[row(t) * classes + ClassOf(labels, s)] - norms[row(t)];
    };
    const auto alpha = [&](int64_t t) { return occupancy + row(t) * max_states; };
    for (int64_t s = 0; s < states; ++s) alpha(0)[s] = s < 2 ? emitted(0, s) : kLogZero;
    for (int64_t t = 1; t < steps; ++t) {
      const double* before = alpha(t - 1);
      for (int64_t s = 0; s < states; ++s) {
        double sum = s > 0 ? LogAdd(before[s], before[s - 1]) : before[s];
        if (FollowsDirectly(labels, s)) sum = LogAdd(sum, before[s - 2]);
        alpha(t)[s] = sum + emitted(t, s);
      }
    }
    const double* last = alpha(steps - 1);
    const double total = LogAdd(count > 0 ? last[states - 2] : kLogZero, last[states - 1]);
    loss[i] = static_cast<T>(-total);

    double* beta = betas + i * max_states;
    for (int64_t s = 0; s < states; ++s) beta[s] = s < states - 2 ? kLogZero : 0;
    for (int64_t t = steps - 1; t >= 0; --t) {
      for (int64_t s = 0; s < states; ++s) {
        alpha(t)[s] = std::exp(alpha(t)[s] + beta[s] - total);
        beta[s] += emitted(t, s);
      }
      for (int64_t s = 0; s + 1 < states; ++s) {
        beta[s] = LogAdd(beta[s], beta[s + 1]);
        if (s + 2 < states && FollowsDirectly(labels, s + 2))
          beta[s] = LogAdd(beta[s], beta[s + 2]);
      }
    }
  }
};

// The gradient of one row is its softmax, less the probability of being in each class's states.
struct CtcSlopeBody : CtcBatch {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t row, T* slopes, const T* logits, const double* norms,
                                    const int32_t* all_labels, const CtcSequence* sequences,
                                    const int64_t* owners, const int64_t* label_counts,
                                    const double* occupancy, const int64_t* used_steps) const {
    const int64_t i = owners[row];
    const bool used = (row - sequences[i].first_row) / row_step < used_steps[i];
    T* slope = slopes + row * classes;
    for (int64_t c = 0; c < classes; ++c)
      slope[c] = used ? std::exp(static_cast<T>(logits[row * classes + c] - norms[row])) : 0;
    const int64_t count = label_counts != nullptr ? label_counts[i] : sequences[i].labels;
    for (int64_t s = 0; used && s <= 2 * count; ++s) {
      slope[ClassOf(all_labels + sequences[i].first_label, s)] -=
          static_cast<T>(occupancy[row * max_states + s]);
    }
  }
};

// Computes the transducer loss of one sequence, and its gradient where that is not zero. In the
// lattice of (step, labels so far), a blank moves to the next step and a label to the next column.
struct TransducerBody {
  int64_t max_steps, columns, classes, blank;
  double label_weight;  // FastEmit's factor on the gradient of emitting a label

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* loss, T* slopes, const T* log_probabilities,
                                    const int32_t* all_labels, const int32_t* step_counts,
                                    const int32_t* label_counts, double* lattices,
                                    int64_t* used_steps) const {
    const int32_t* labels = all_labels + i * (columns - 1);
    const int64_t steps = step_counts[i];
    const int64_t count = label_counts[i];
    used_steps[i] = steps > 0 && AreClasses(labels, count, classes) ? steps : kInvalidSequence;
    if (used_steps[i] == kInvalidSequence) return;

    const int64_t nodes = max_steps * columns;
    const T* x = log_probabilities + i * nodes * classes;
    double* alpha = lattices + 2 * i * nodes;
    double* beta = alpha + nodes;
    // The log probability of reaching the end from a node, by way of a blank or of a label.
    const auto by_blank = [&](int64_t t, int64_t u) {
      const int64_t node = t * columns + u;
      const double at_end = u == count ? 0 : kLogZero;
      return x[node * classes + blank] + (t + 1 < steps ? beta[node + columns] : at_end);
    };
    const auto by_label = [&](int64_t t, int64_t u) {
      const int64_t node = t * columns + u;
      return u < count ? x[node * classes + labels[u]] + beta[node + 1] : kLogZero;
    };
    for (int64_t t = steps - 1; t >= 0; --t) {
      for (int64_t u = count; u >= 0; --u)
        beta[t * columns + u] = LogAdd(by_blank(t, u), by_label(t, u));
    }
    loss[i] = static_cast<T>(-beta[0]);

    for (int64_t t = 0; slopes != nullptr && t < steps; ++t) {
      for (int64_t u = 0; u <= count; ++u) {
        const int64_t node = t * columns + u;
        double sum = node == 0 ? 0 : kLogZero;
        if (t > 0) sum = alpha[node - columns] + x[(node - columns) * classes + blank];
        if (u > 0) sum = LogAdd(sum, alpha[node - 1] + x[(node - 1) * classes + labels[u - 1]]);
        alpha[node] = sum;
        T* slope = slopes + (i * nodes + node) * classes;
        slope[blank] -= static_cast<T>(std::exp(sum + by_blank(t, u) - beta[0]));
        if (u < count)
          slope[labels[u]] -=
              static_cast<T>(label_weight * std::exp(sum + by_label(t, u) - beta[0]));
      }
    }
  }
};

// Multiplies a saved gradient by the cotangent of its row's sequence, and divides it by that
// sequence's entry in `divisors`, if there are any.
struct ScaleBySequenceBody {
  int64_t width;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_x, const T* slopes, const T* d_loss,
                                    const int64_t* owners, const int64_t* divisors) const {
    const int64_t owner = owners[i / width];
    const int64_t divisor = divisors != nullptr && divisors[owner] > 0 ? divisors[owner] : 1;
    d_x[i] = slopes[i] * d_loss[owner] / static_cast<T>(divisor);
  }
};

}  // namespace skiff::ops
