#pragma once

#include <cstdint>

#include "operators/common/arithmetic.h"
#include "operators/recurrent/cell_grad.h"

namespace skiff::ops {

// Computes d_p Wᵀ over some `columns` for each track, and stores it or adds it to `out`. `weight`
// holds those columns alone.
struct StateProductGradBody {
  int64_t size, width;
  Interval columns;
  bool transposed, accumulates;
  int64_t step;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* d_p, const T* weight,
                                    const Track* tracks) const {
    const Track& track = tracks[i / size];
    const int64_t k = i % size;
    const int64_t count = columns.size();
    d_p += track.RowAt(step) * width + columns.begin;
    out += track.sequence * size + k;
    double sum = accumulates ? *out : 0;
    for (int64_t j = 0; j < count; ++j) {
      sum += double{d_p[j]} * weight[transposed ? j * size + k : k * count + j];
    }
    *out = static_cast<T>(sum);
  }
};

// `CellGrad::Step` for one element of a track's states. The pointers are those of `CellGradRows`.
struct CellGradBody {
  Cell cell;
  int64_t step;
  int64_t hidden_stride;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_x, T* d_p, T* previous, T* d_h, T* d_c,
                                    T* d_peepholes, const T* d_hiddens, const T* d_cells,
                                    const T* h, const T* c, const T* hiddens, const T* cells,
                                    const T* gates, const T* peepholes, const Track* tracks) const {
    const CellGradRows<T> all{d_x,     d_p, previous, nullptr, d_h,   d_c,   d_peepholes, d_hiddens,
                              d_cells, h,   c,        hiddens, cells, gates, peepholes};
    CellGrad<T>{cell, all.At(cell, hidden_stride, tracks[i / cell.size], step, i % cell.size)}
        .Step();
  }
};

// The same for `CellGrad::Reset`.
struct ResetGradBody {
  Cell cell;
  int64_t step;
  int64_t hidden_stride;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_x, T* previous, T* scaled, T* d_h, const T* h,
                                    const T* hiddens, const T* gates, const T* d_scaled,
                                    const Track* tracks) const {
    const CellGradRows<T> all{.d_x = d_x,
                              .d_p = d_x,
                              .previous = previous,
                              .scaled = scaled,
                              .d_h = d_h,
                              .h = h,
                              .hiddens = hiddens,
                              .gates = gates};
    const Track& track = tracks[i / cell.size];
    const int64_t j = i % cell.size;
    CellGrad<T>{cell, all.At(cell, hidden_stride, track, step, j)}.Reset(
        d_scaled[track.sequence * cell.size + j]);
  }
};

}  // namespace skiff::ops
