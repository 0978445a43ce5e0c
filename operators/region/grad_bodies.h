// In the bodies for X@GRAD, a work item is one plane. So no two items write the same pixel, and
// every sum has a fixed order.

#pragma once

#include <array>

#include "operators/common/pack.h"
#include "operators/common/team.h"
#include "operators/region/bodies.h"

namespace skiff::ops {

// Clears plane `plane` of `d_x`, and returns it.
template <typename T>
SKIFF_HOST_DEVICE T* ClearPlane(const Image& in, int64_t plane, T* d_x) {
  d_x += plane * in.height * in.width;
  for (int64_t i = 0; i < in.height * in.width; ++i) d_x[i] = 0;
  return d_x;
}

// Calls `function(position, offset)` for each output element that pools a plane.
template <typename Function>
SKIFF_HOST_DEVICE void ForEachBinOf(const Image& out, int64_t plane, const int64_t* starts,
                                    Function function) {
  const int64_t image = plane / out.channels;
  for (int64_t r = starts[image]; r < starts[image + 1]; ++r) {
    for (int64_t p = 0; p < out.height; ++p) {
      for (int64_t q = 0; q < out.width; ++q) {
        const Image::Position at{r, plane % out.channels, p, q};
        function(at, out.Offset(at.n, at.c, p, q));
      }
    }
  }
}

struct RoiAlignGradBody : Regions {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t plane, T* d_x, const T* d_out, const T* boxes,
                                    const int64_t* starts) const {
    T* pixels = ClearPlane(in, plane, d_x);
    ForEachBinOf(out, plane, starts, [&](const Image::Position& at, int64_t i) {
      const T* box = boxes + 4 * at.n;
      AlignTaps::ForEach(binning, SideY(box, in, out), at.y, [&](int64_t h, T row_weight) {
        AlignTaps::ForEach(binning, SideX(box, in, out), at.x, [&](int64_t w, T column_weight) {
          pixels[h * in.width + w] += row_weight * column_weight * d_out[i];
        });
      });
    });
  }
};

// The same as `ClearPlane`, for a team's plane.
template <typename T>
SKIFF_HOST_DEVICE T* ClearPlaneTogether(Team team, const Image& in, T* d_x) {
  d_x += team.item() * in.height * in.width;
  team.ForEach(in.height * in.width, [&](int64_t i) { d_x[i] = 0; });
  team.Synchronize();
  return d_x;
}

struct RoiPoolGradBody : Regions {
  // A thread loads this many bins before it adds any, so that the loads overlap.
  static constexpr int kBatch = 8;

  static int team_size() { return kWarpSize; }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, T* d_x, const T* d_out, const int64_t* argmax,
                                    const int64_t* starts) const {
    T* pixels = ClearPlaneTogether(team, in, d_x);
    const int64_t image = team.item() / out.channels;
    const int64_t channel = team.item() % out.channels;
    const int64_t bins = out.height * out.width;
    const int64_t end = starts[image + 1] * bins;
    for (int64_t first = starts[image] * bins; first < end; first += kBatch * team.size()) {
      Pack<int64_t, kBatch> places;
      Pack<T, kBatch> terms;
      SKIFF_GPU_UNROLL
      for (int k = 0; k < kBatch; ++k) {
        const int64_t bin = first + k * team.size() + team.rank();
        const int64_t i = (bin / bins * out.channels + channel) * bins + bin % bins;
        places[k] = bin < end ? argmax[i] : -1;
        terms[k] = bin < end ? d_out[i] : 0;
      }
      SKIFF_GPU_UNROLL
      for (int k = 0; k < kBatch; ++k)
        team.AddInOrder(places[k] >= 0 ? pixels + places[k] : nullptr, terms[k]);
    }
  }
};

// Gathers the elements at the argmax positions, which is the adjoint of the body above.
struct AtArgmaxBody : Regions {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* result, const T* x, const int64_t* argmax,
                                    const int64_t* images) const {
    const Image::Position at = out.Locate(i);
    result[i] = argmax[i] < 0 ? 0 : x[in.Offset(images[at.n], at.c, 0, 0) + argmax[i]];
  }
};

// A plane serves one bin of each of its image's boxes. Each member of the team takes a box.
struct PsRoiPoolGradBody : PsRoiPoolBody {
  static int team_size() { return kWarpSize; }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(Team team, T* d_x, const T* d_out, const T* boxes,
                                    const int64_t* starts) const {
    T* pixels = ClearPlaneTogether(team, in, d_x);
    const int64_t image = team.item() / in.channels;
    const int64_t channel = team.item() % in.channels;
    const int64_t end = starts[image + 1];
    for (int64_t first = starts[image]; first < end; first += team.size()) {
      const int64_t r = std::min(first + team.rank(), end - 1);
      const Interval rows = Bin(SideY(boxes + 4 * r, in, out), channel / out.width % out.height);
      const Interval columns = Bin(SideX(boxes + 4 * r, in, out), channel % out.width);
      const int64_t count = first + team.rank() < end ? rows.size() * columns.size() : 0;
      const T term = count > 0 ? d_out[r * in.channels + channel] / static_cast<T>(count) : 0;
      const int64_t steps = team.Reduce(count, [](int64_t a, int64_t b) { return std::max(a, b); });
      for (int64_t step = 0, h = rows.begin, w = columns.begin; step < steps; ++step) {
        team.AddInOrder(step < count ? pixels + h * in.width + w : nullptr, term);
        if (++w < columns.end) continue;
        w = columns.begin;
        ++h;
      }
    }
  }
};

// The weights of `PreciseTaps` for one bin, with their derivatives along directions of the corners.
//
// With F for the tent's integral, size × W = F(end - pixel) - F(begin - pixel). The three of size,
// begin and end are linear in the corners. So along a set S of directions, by Leibniz's rule,
//
//   size × W_S + Σ over i in S of size_i × W_(S without i)
//       = F⁽ⁿ⁾(end - pixel) Π end_i - F⁽ⁿ⁾(begin - pixel) Π begin_i,     where n = |S|.
class PreciseWeights {
 public:
  // Each order doubles the size of a `Jet`.
  static constexpr int kMaxOrder = 3;
  // W_S for each S, whose bit i stands for direction i.
  using Jet = std::array<double, 1 << kMaxOrder>;

  template <typename T>
  SKIFF_HOST_DEVICE PreciseWeights(const Binning& binning, Side<T> side, int64_t bin)
      : binning_(binning),
        bins_(side.bins),
        index_(bin),
        bin_(PreciseTaps::BinOf(binning, side, bin)) {
    if (bin_.size > 0) {
      pixels_ = Covering(bin_.begin, std::floor(bin_.begin + bin_.size) + 2, side.extent);
    }
  }

  // Adds a direction, given as the distance by which it moves each corner.
  SKIFF_HOST_DEVICE void AddDirection(double near, double far) {
    moves_[order_++] = PreciseTaps::BinOf(binning_, Side<double>{near, far, bins_, 0}, index_);
  }

  // Pixels outside this range have a weight of zero, and so do its derivatives.
  SKIFF_HOST_DEVICE Interval pixels() const { return pixels_; }
  SKIFF_HOST_DEVICE unsigned all_directions() const { return (1U << order_) - 1; }

  SKIFF_HOST_DEVICE Jet At(int64_t pixel) const {
    const auto centre = static_cast<double>(pixel);
    Jet jet{};
    for (unsigned set = 0; set <= all_directions(); ++set) {
      int n = 0;
      double begins = 1;
      double ends = 1;
      double lower = 0;
      for (int i = 0; i < order_; ++i) {
        if (((set >> i) & 1) == 0) continue;
        ++n;
        begins *= moves_[i].begin;
        ends *= moves_[i].begin + moves_[i].size;
        lower += moves_[i].size * jet[set ^ (1U << i)];
      }
      const double at_begin = TentAreaDerivative(n, bin_.begin - centre) * begins;
      const double at_end = TentAreaDerivative(n, bin_.begin + bin_.size - centre) * ends;
      jet[set] = (at_end - at_begin - lower) / bin_.size;
    }
    return jet;
  }

 private:
  // At an integer coordinate, this takes the tent's right-hand slope.
  SKIFF_HOST_DEVICE static double TentAreaDerivative(int order, double d) {
    if (order == 0) return PreciseTaps::TentArea(d);
    if (order > 2 || d < -1 || d >= 1) return 0;
    return order == 1 ? 1 - std::abs(d) : (d < 0 ? 1 : -1);
  }

  Binning binning_;
  int64_t bins_, index_;
  PreciseTaps::Bin bin_;
  Interval pixels_{0, 0};
  std::array<PreciseTaps::Bin, kMaxOrder> moves_{};
  int order_ = 0;
};

// The derivative of prroi_pool along `directions` arrays of `moves`, each shaped like the boxes.
struct PreciseDerivative : Regions {
  static constexpr int64_t kNoCorner = -1;

  int directions;

  // Calls `tap(h × W + w, weight)` for a bin. `corner`, from 0 to 3, is one more direction.
  template <typename T, typename Tap>
  SKIFF_HOST_DEVICE void ForEachTap(const Image::Position& at, const T* boxes, const T* moves,
                                    int64_t corner, Tap tap) const {
    PreciseWeights y(binning, SideY(boxes + 4 * at.n, in, out), at.y);
    PreciseWeights x(binning, SideX(boxes + 4 * at.n, in, out), at.x);
    const auto add_direction = [&](const T* move) {
      y.AddDirection(move[1], move[3]);
      x.AddDirection(move[0], move[2]);
    };
    for (int i = 0; i < directions; ++i) add_direction(moves + 4 * (i * out.batch + at.n));
    if (corner != kNoCorner) {
      std::array<T, 4> unit{};
      unit[corner] = 1;
      add_direction(unit.data());
    }
    const unsigned all = y.all_directions();
    for (int64_t h = y.pixels().begin; h < y.pixels().end; ++h) {
      const PreciseWeights::Jet row = y.At(h);
      for (int64_t w = x.pixels().begin; w < x.pixels().end; ++w) {
        const PreciseWeights::Jet column = x.At(w);
        double weight = 0;
        for (unsigned set = 0; set <= all; ++set) weight += row[set] * column[all ^ set];
        tap(h * in.width + w, weight);
      }
    }
  }
};

struct PreciseTangentBody : PreciseDerivative {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* tangent, const T* x, const T* boxes,
                                    const T* moves, const int64_t* images) const {
    const Image::Position at = out.Locate(i);
    const int64_t plane = in.Offset(images[at.n], at.c, 0, 0);
    double sum = 0;
    ForEachTap(at, boxes, moves, kNoCorner,
               [&](int64_t pixel, double weight) { sum += weight * x[plane + pixel]; });
    tangent[i] = static_cast<T>(sum);
  }
};

struct PreciseMapGradBody : PreciseDerivative {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t plane, T* d_x, const T* d_out, const T* boxes,
                                    const T* moves, const int64_t* starts) const {
    T* pixels = ClearPlane(in, plane, d_x);
    ForEachBinOf(out, plane, starts, [&](const Image::Position& at, int64_t i) {
      ForEachTap(at, boxes, moves, kNoCorner, [&](int64_t pixel, double weight) {
        pixels[pixel] += static_cast<T>(weight * d_out[i]);
      });
    });
  }
};

struct PreciseBoxGradBody : PreciseDerivative {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_boxes, const T* d_out, const T* x,
                                    const T* boxes, const T* moves, const int64_t* images) const {
    const int64_t r = i / 4;
    double sum = 0;
    for (int64_t bin = 0; bin < out.height * out.width; ++bin) {
      const Image::Position at{r, 0, bin / out.width, bin % out.width};
      ForEachTap(at, boxes, moves, i % 4, [&](int64_t pixel, double weight) {
        for (int64_t c = 0; c < in.channels; ++c) {
          sum += weight * d_out[out.Offset(r, c, at.y, at.x)] *
                 x[in.Offset(images[r], c, 0, 0) + pixel];
        }
      });
    }
    d_boxes[i] = static_cast<T>(sum);
  }
};

}  // namespace skiff::ops
