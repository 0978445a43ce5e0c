// Sums here are in double whatever the element type.

#pragma once

#include <cmath>
#include <cstdint>

#include "operators/common/activation.h"
#include "operators/common/team.h"
#include "skiff/dtype.h"

namespace skiff::ops {

inline constexpr Types<float, double, int32_t, int64_t> kLabels;

// The rows of class scores along an axis. Integer labels give one class per row, and floating-point
// labels give a weight for every class.
struct Classification : LineTeams {
  int64_t ignore_index;
  bool use_softmax;

  // Calls `function(offset, weight)` for this member's share of the classes whose weight is not
  // zero. With an integer label, only the team's leader makes the call.
  template <typename Label, typename Function>
  SKIFF_HOST_DEVICE void ForEachTarget(Team team, const Label* labels, Function function) const {
    const int64_t start = lines.LineStart(team.item());
    if constexpr (std::is_integral_v<Label>) {
      const int64_t label = labels[team.item()];
      if (team.is_leader() && label != ignore_index) function(start + label * lines.inner, 1.0);
    } else {
      team.ForEach(lines.size, [&](int64_t k) {
        const int64_t i = start + k * lines.inner;
        if (labels[i] != 0) function(i, labels[i]);
      });
    }
  }
};

// Computes -Σ weight × log p over one row. With a softmax, the logarithms are derived from the
// logits and the row's largest p.
struct CrossEntropyBody : Classification {
  static constexpr double kLogOfZero = -1e20;  // Paddle's

  template <typename T, typename Label>
  SKIFF_HOST_DEVICE void operator()(Team team, T* loss, const T* p, const Label* labels,
                                    const T* logits) const {
    const int64_t start = lines.LineStart(team.item());
    const auto largest = [&](const T* array) -> double {
      return team.Max(lines.size, [&](int64_t k) { return array[start + k * lines.inner]; });
    };
    const double top = use_softmax ? largest(logits) : 0;
    const double log_top = use_softmax ? std::log(largest(p)) : 0;
    double sum = 0;
    ForEachTarget(team, labels, [&](int64_t i, double weight) {
      if (use_softmax) {
        sum -= weight * (ShiftedLogit<double>(logits[i], top) + log_top);
      } else {
        sum -= weight * (p[i] == 0 ? kLogOfZero : std::log(double{p[i]}));
      }
    });
    sum = team.Sum(sum);
    if (team.is_leader()) loss[team.item()] = static_cast<T>(sum);
  }
};

// With t = weight × d_loss, the gradient of one row is p (Σ t + d_p - Σ p d_p) - t with a softmax,
// and d_p - t / p without. Either cotangent may be null.
struct CrossEntropyGradBody : Classification {
  template <typename T, typename Label>
  SKIFF_HOST_DEVICE void operator()(Team team, T* d_x, const T* p, const Label* labels,
                                    const T* d_loss, const T* d_p) const {
    const int64_t line = team.item();
    const auto at = [&, start = lines.LineStart(line)](int64_t k) {
      return start + k * lines.inner;
    };
    double common = 0;
    if (d_p != nullptr)
      team.ForEach(lines.size, [&](int64_t k) { common -= p[at(k)] * d_p[at(k)]; });
    if (d_loss != nullptr) {
      ForEachTarget(team, labels, [&](int64_t, double weight) { common += weight * d_loss[line]; });
    }
    common = team.Sum(common);
    team.ForEach(lines.size, [&](int64_t k) {
      const T direct = d_p != nullptr ? d_p[at(k)] : 0;
      d_x[at(k)] = use_softmax ? p[at(k)] * (static_cast<T>(common) + direct) : direct;
    });
    if (d_loss == nullptr) return;
    team.Synchronize();
    ForEachTarget(team, labels, [&](int64_t i, double weight) {
      d_x[i] -= static_cast<T>(weight * d_loss[line] / (use_softmax ? 1 : p[i]));
    });
  }
};

// Decides which elements of a sigmoid cross-entropy are ignored, and how the others are weighted.
struct BinaryLabels {
  double ignore_index;

  // As in Paddle, the label is truncated to an integer for this comparison.
  template <typename T>
  SKIFF_HOST_DEVICE bool IsIgnored(T label) const {
    return std::trunc(label) == ignore_index;
  }

  // `kept` is the number of labels that are not ignored. If it is null, the value is not
  // normalised.
  template <typename T>
  SKIFF_HOST_DEVICE T Weigh(T value, T label, const int64_t* kept) const {
    if (IsIgnored(label)) return 0;
    return kept == nullptr ? value : value / static_cast<T>(*kept);
  }
};

struct CountKeptBody : BinaryLabels {
  int64_t count;

  int team_size() const { return TeamSizeFor({1, count, 1}); }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, const T* labels, int64_t* kept) const {
    const auto total = team.Sum<int64_t>(count, [&](int64_t i) { return !IsIgnored(labels[i]); });
    if (team.is_leader()) *kept = total;
  }
};

// log(1 + eˣ) - x × label, in a form that cannot overflow.
struct SigmoidCrossEntropyBody : BinaryLabels {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x, const T* labels,
                                    const int64_t* kept) const {
    const T linear = x[i] * ((x[i] > 0 ? 1 : 0) - labels[i]);
    out[i] = Weigh<T>(linear + std::log1p(std::exp(-std::abs(x[i]))), labels[i], kept);
  }
};

struct SigmoidCrossEntropyGradBody : BinaryLabels {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_x, const T* x, const T* labels,
                                    const int64_t* kept, const T* d_out) const {
    d_x[i] = Weigh<T>(d_out[i] * (Logistic(x[i]) - labels[i]), labels[i], kept);
  }
};

// r² / 2 within ±delta, and its tangents beyond.
template <typename T>
SKIFF_HOST_DEVICE T Huber(T r, T delta) {
  const T slope = Clamp(r, -delta, delta);
  return slope * (r - slope / 2);
}

struct HuberBody {
  float delta;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, T* residual, const T* x, const T* y) const {
    const T r = y[i] - x[i];
    if (residual != nullptr) residual[i] = r;
    out[i] = Huber<T>(r, delta);
  }
};

// Handles one row. Either weight may be null.
struct SmoothL1Body : LineTeams {
  float curvature;  // sigma²

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, T* out, T* diff, const T* x, const T* y,
                                    const T* inside, const T* outside) const {
    const double sum = team.Sum(lines.size, [&](int64_t column) {
      const int64_t i = team.item() * lines.size + column;
      const T d = (x[i] - y[i]) * (inside != nullptr ? inside[i] : 1);
      if (diff != nullptr) diff[i] = d;
      return Huber(double{d} * curvature, 1.0) / curvature * (outside != nullptr ? outside[i] : 1);
    });
    if (team.is_leader()) out[team.item()] = static_cast<T>(sum);
  }
};

// Handles all rows at once. `correct` and `total` may be null.
struct AccuracyBody {
  int64_t rows, guesses;

  int team_size() const { return TeamSizeFor({1, rows, 1}); }

  template <typename Label>
  SKIFF_HOST_DEVICE void operator()(Team team, const Label* labels, const int64_t* indices,
                                    float* accuracy, int32_t* correct, int32_t* total) const {
    const auto hits = team.Sum<int32_t>(rows, [&](int64_t row) {
      bool hit = false;
      for (int64_t j = 0; j < guesses; ++j) hit = hit || indices[row * guesses + j] == labels[row];
      return hit;
    });
    if (!team.is_leader()) return;
    *accuracy = rows == 0 ? 0 : static_cast<float>(hits / static_cast<double>(rows));
    if (correct != nullptr) *correct = hits;
    if (total != nullptr) *total = static_cast<int32_t>(rows);
  }
};

}  // namespace skiff::ops
