#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "skiff/element.h"

namespace skiff::ops {

// Computes one corner coordinate of the boxes that surround each cell of a feature map.
struct AnchorBody {
  int64_t columns, per_cell;
  std::array<float, 2> step, first_centre, unit;  // each for x, then y
  bool clip_outwards;  // clips the near corner at 0, and the far one at 1
  bool clip;           // clips both corners to [0, 1]

  // `reach` has the corners of a cell's boxes, measured from its centre.
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* boxes, const double* reach) const {
    const int64_t cell = i / (4 * per_cell);
    const auto axis = static_cast<size_t>(i % 2);
    const auto position = static_cast<double>(axis == 0 ? cell % columns : cell / columns);
    double at =
        (first_centre[axis] + position * step[axis] + reach[i % (4 * per_cell)]) / unit[axis];
    const bool near = i % 4 < 2;
    if (at < 0 && (clip || (clip_outwards && near))) at = 0;
    if (at > 1 && (clip || (clip_outwards && !near))) at = 1;
    boxes[i] = static_cast<T>(at);
  }
};

struct VariancesBody {
  std::array<float, 4> variances;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out) const {
    out[i] = variances[static_cast<size_t>(i % 4)];
  }
};

// Converts between boxes and their offsets from prior boxes, for one entry of [rows, columns].
struct BoxCoderBody {
  int64_t columns;
  bool decode;
  bool prior_by_row;
  bool normalized;                 // If false, the far corner is a pixel inside the box.
  std::array<float, 4> variances;  // used unless a tensor supplies them

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* priors, const T* prior_variances,
                                    const T* targets, T* out) const {
    const int64_t p = 4 * (prior_by_row ? i / columns : i % columns);
    const T* target = targets + 4 * (decode ? i : i / columns);
    const T pixel = normalized ? 0 : 1;
    const auto variance = [&](int64_t k) -> T {
      return prior_variances != nullptr ? prior_variances[p + k]
                                        : variances[static_cast<size_t>(k)];
    };
    for (int64_t near = 0, far = 2; near < 2; ++near, ++far) {
      const T size = priors[p + far] - priors[p + near] + pixel;
      const T centre = priors[p + near] + size / 2;
      if (decode) {
        const T middle = variance(near) * target[near] * size + centre;
        const T extent = std::exp(variance(far) * target[far]) * size;
        out[4 * i + near] = middle - extent / 2;
        out[4 * i + far] = middle + extent / 2 - pixel;
      } else {
        const T extent = target[far] - target[near] + pixel;
        out[4 * i + near] = ((target[far] + target[near]) / 2 - centre) / size / variance(near);
        out[4 * i + far] = std::log(std::abs(extent / size)) / variance(far);
      }
    }
  }
};

// Clips one coordinate to the size that its image had before it was resized.
struct BoxClipBody {
  int64_t row_size;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* boxes, const T* infos,
                                    const int64_t* image_of_row, T* out) const {
    const T* info = infos + 3 * image_of_row[i / row_size];  // height, width, scale
    const T last = std::round(info[1 - i % 2] / info[2]) - 1;
    out[i] = std::max(std::min(boxes[i], last), T{0});
  }
};

// Computes the box and the class scores of one anchor of one cell.
struct YoloBoxBody {
  int64_t anchors, height, width, classes, downsample_ratio;
  float threshold, scale, iou_factor;
  bool iou_aware, clip;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const int32_t* image_sizes,
                                    const int64_t* anchor_sizes, T* boxes, T* scores) const {
    const int64_t cells = height * width;
    const int64_t cell = i % cells;
    const int64_t anchor = i / cells % anchors;
    const int64_t image = i / cells / anchors;
    // An image's channels are each anchor's IoU, if any, then each anchor's entries.
    const int64_t ious = iou_aware ? anchors : 0;
    const T* first = x + image * (ious + anchors * (5 + classes)) * cells + cell;
    const T* entries = first + (ious + anchor * (5 + classes)) * cells;
    const auto sigmoid = [](T value) { return 1 / (1 + std::exp(-value)); };

    T confidence = sigmoid(entries[4 * cells]);
    if (iou_aware) {
      confidence = std::pow(confidence, static_cast<T>(1 - iou_factor)) *
                   std::pow(sigmoid(first[anchor * cells]), static_cast<T>(iou_factor));
    }
    const bool dropped = confidence < threshold;
    for (int64_t c = 0; c < classes; ++c)
      scores[i * classes + c] = dropped ? 0 : confidence * sigmoid(entries[(5 + c) * cells]);

    for (int64_t axis = 0; axis < 2; ++axis) {
      const auto pixels = static_cast<T>(image_sizes[2 * image + 1 - axis]);
      const T per_cell = pixels / static_cast<T>(axis == 0 ? width : height);
      const T within = sigmoid(entries[axis * cells]) * scale - (scale - 1) / 2;
      const T centre =
          (static_cast<T>(axis == 0 ? cell % width : cell / width) + within) * per_cell;
      const T half = std::exp(entries[(2 + axis) * cells]) *
                     static_cast<T>(anchor_sizes[2 * anchor + axis]) * per_cell /
                     static_cast<T>(downsample_ratio) / 2;
      const T near = clip && !(centre - half > 0) ? 0 : centre - half;
      const T far = clip && !(centre + half < pixels - 1) ? pixels - 1 : centre + half;
      boxes[4 * i + axis] = dropped ? 0 : near;
      boxes[4 * i + 2 + axis] = dropped ? 0 : far;
    }
  }
};

// Turns one offset from a cell of EAST's geometry map into a coordinate. A cell is 4 pixels wide.
struct PolygonOffsetsBody {
  int64_t height, width;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* offsets) const {
    const bool is_x = i / (height * width) % 2 == 0;
    out[i] = static_cast<T>(4 * (is_x ? i % width : i / width % height)) - offsets[i];
  }
};

// The intersection over union of one entry of [rows, columns].
struct IouBody {
  int64_t columns;
  bool normalized;  // If false, the far corner is a pixel inside the box.

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x, const T* y) const {
    const T* a = x + 4 * (i / columns);
    const T* b = y + 4 * (i % columns);
    const T pixel = normalized ? 0 : 1;
    const auto area = [&](const T* box) {
      return (box[2] - box[0] + pixel) * (box[3] - box[1] + pixel);
    };
    const auto common = [&](int axis) {
      return std::max(std::min(a[axis + 2], b[axis + 2]) - std::max(a[axis], b[axis]) + pixel,
                      T{0});
    };
    const T shared = common(0) * common(1);
    out[i] = shared / (area(a) + area(b) - shared + static_cast<T>(1e-10));
  }
};

// Computes one element of the focal loss or, given a cotangent, of its gradient.
struct FocalLossBody {
  int64_t classes;
  double gamma, alpha;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x, const int32_t* labels,
                                    const int32_t* foreground, const T* d_out) const {
    // Paddle counts a true class's probability as at least the smallest normal float, 2⁻¹²⁶.
    constexpr double kMaxSurprise = 126 * std::numbers::ln2;
    const int32_t label = labels[i / classes];
    const bool positive = label == i % classes + 1;
    const double weight = (positive ? alpha : 1 - alpha) / std::max(*foreground, 1);
    const double logit = positive ? x[i] : -x[i];   // of the right answer, whose probability is p
    const double miss = 1 / (1 + std::exp(logit));  // 1 - p
    double surprise = std::max(-logit, 0.0) + std::log1p(std::exp(-std::abs(logit)));  // -log p
    if (positive && surprise > kMaxSurprise) surprise = kMaxSurprise;
    double factor = surprise;
    if (d_out != nullptr)
      factor = (gamma * (1 - miss) * surprise + miss) * (positive ? -d_out[i] : d_out[i]);
    out[i] = label == -1 ? 0 : static_cast<T>(weight * std::pow(miss, gamma) * factor);
  }
};

}  // namespace skiff::ops
