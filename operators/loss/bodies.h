// Sums here are in double whatever the element type.

#pragma once

#include <cmath>
#include <cstdint>

#include "operators/common/activation.h"
#include "operators/common/arithmetic.h"
#include "skiff/dtype.h"

namespace skiff::ops {

inline constexpr Types<float, double, int32_t, int64_t> kLabels;

// The lines of class scores along an axis. Integer labels name one class for each line, and
// floating-point labels weigh every class.
struct Classification {
  AroundAxis classes;
  int64_t ignore_index;
  bool use_softmax;

  // Where a line's first class lies. The others follow at steps of `classes.inner`.
  SKIFF_HOST_DEVICE int64_t Start(int64_t line) const {
    return line / classes.inner * classes.size * classes.inner + line % classes.inner;
  }

  // Calls `function(offset, weight)` for the classes of a line whose weight is not zero.
  template <typename Label, typename Function>
  SKIFF_HOST_DEVICE void ForEachTarget(int64_t line, const Label* labels, Function function) const {
    const int64_t start = Start(line);
    if constexpr (std::is_integral_v<Label>) {
      if (labels[line] != ignore_index) function(start + labels[line] * classes.inner, 1.0);
    } else {
      for (int64_t i = start; i < start + classes.size * classes.inner; i += classes.inner) {
        if (labels[i] != 0) function(i, labels[i]);
      }
    }
  }
};

// -Σ weight × log p over one line. With a softmax, the logarithms follow from the logits and the
// line's largest p.
struct CrossEntropyBody : Classification {
  static constexpr double kLogOfZero = -1e20;  // Paddle's

  template <typename T, typename Label>
  SKIFF_HOST_DEVICE void operator()(int64_t line, T* loss, const T* p, const Label* labels,
                                    const T* logits) const {
    const int64_t start = Start(line);
    int64_t top = start;
    for (int64_t k = 1; use_softmax && k < classes.size; ++k) {
      if (logits[start + k * classes.inner] > logits[top]) top = start + k * classes.inner;
    }
    const double log_top = use_softmax ? std::log(double{p[top]}) : 0;
    double sum = 0;
    ForEachTarget(line, labels, [&](int64_t i, double weight) {
      if (use_softmax) {
        sum -= weight * (ShiftedLogit<double>(logits[i], logits[top]) + log_top);
      } else {
        sum -= weight * (p[i] == 0 ? kLogOfZero : std::log(double{p[i]}));
      }
    });
    loss[line] = static_cast<T>(sum);
  }
};

// With t = weight × d_loss, the gradient of one line is p (Σ t + d_p - Σ p d_p) - t through a
// softmax, and d_p - t / p without. Either cotangent may be null.
struct CrossEntropyGradBody : Classification {
  template <typename T, typename Label>
  SKIFF_HOST_DEVICE void operator()(int64_t line, T* d_x, const T* p, const Label* labels,
                                    const T* d_loss, const T* d_p) const {
    const int64_t start = Start(line);
    const int64_t end = start + classes.size * classes.inner;
    double common = 0;
    for (int64_t i = start; d_p != nullptr && i < end; i += classes.inner) common -= p[i] * d_p[i];
    if (d_loss != nullptr) {
      ForEachTarget(line, labels, [&](int64_t, double weight) { common += weight * d_loss[line]; });
    }
    for (int64_t i = start; i < end; i += classes.inner) {
      const T direct = d_p != nullptr ? d_p[i] : 0;
      d_x[i] = use_softmax ? p[i] * (static_cast<T>(common) + direct) : direct;
    }
    if (d_loss == nullptr) return;
    ForEachTarget(line, labels, [&](int64_t i, double weight) {
      d_x[i] -= static_cast<T>(weight * d_loss[line] / (use_softmax ? 1 : p[i]));
    });
  }
};

// Which elements of a sigmoid cross-entropy count, and for how much.
struct BinaryLabels {
  double ignore_index;

  // As in Paddle, a label is cut to a whole number for this.
  template <typename T>
  SKIFF_HOST_DEVICE bool IsIgnored(T label) const {
    return std::trunc(label) == ignore_index;
  }

  // `kept` is the number of labels that count, or null not to divide by it.
  template <typename T>
  SKIFF_HOST_DEVICE T Weigh(T value, T label, const int64_t* kept) const {
    if (IsIgnored(label)) return 0;
    return kept == nullptr ? value : value / static_cast<T>(*kept);
  }
};

struct CountKeptBody : BinaryLabels {
  int64_t count;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t /*i*/, const T* labels, int64_t* kept) const {
    *kept = 0;
    for (int64_t i = 0; i < count; ++i) *kept += IsIgnored(labels[i]) ? 0 : 1;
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
struct SmoothL1Body {
  int64_t width;
  float curvature;  // sigma²

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t row, T* out, T* diff, const T* x, const T* y,
                                    const T* inside, const T* outside) const {
    double sum = 0;
    for (int64_t i = row * width; i < (row + 1) * width; ++i) {
      const T d = (x[i] - y[i]) * (inside != nullptr ? inside[i] : 1);
      if (diff != nullptr) diff[i] = d;
      sum += Huber(double{d} * curvature, 1.0) / curvature * (outside != nullptr ? outside[i] : 1);
    }
    out[row] = static_cast<T>(sum);
  }
};

// Handles all rows at once. `correct` and `total` may be null.
struct AccuracyBody {
  int64_t rows, guesses;

  template <typename Label>
  SKIFF_HOST_DEVICE void operator()(int64_t /*i*/, const Label* labels, const int64_t* indices,
                                    float* accuracy, int32_t* correct, int32_t* total) const {
    int32_t hits = 0;
    for (int64_t row = 0; row < rows; ++row) {
      bool hit = false;
      for (int64_t j = 0; j < guesses; ++j) hit = hit || indices[row * guesses + j] == labels[row];
      hits += hit ? 1 : 0;
    }
    *accuracy = rows == 0 ? 0 : static_cast<float>(hits / static_cast<double>(rows));
    if (correct != nullptr) *correct = hits;
    if (total != nullptr) *total = static_cast<int32_t>(rows);
  }
};

}  // namespace skiff::ops
