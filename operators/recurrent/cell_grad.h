// One step of backpropagation through time, apart from its matrix products. `d_v` is the gradient
// of v, and the other names are those of cell.h.

#pragma once

#include <cstdint>

#include "operators/recurrent/cell.h"

namespace skiff::ops {

// The arrays of a backward pass, or after `At`, the rows that one step of one sequence works on.
// What a kind of cell has no use for is null, and so is a cotangent that is zero.
template <typename T>
struct CellGradRows {
  // Moves on to a step of a track, and to element `j` of each row.
  SKIFF_HOST_DEVICE CellGradRows At(const Cell& cell, int64_t hidden_stride, const Track& track,
                                    int64_t step, int64_t j = 0) const {
    const int64_t row = track.RowAt(step);
    const int64_t before = track.RowAt(step - 1);
    const int64_t state = track.sequence * cell.size + j;
    return {.d_x = d_x + row * cell.width() + j,
            .d_p = d_p + row * cell.width() + j,
            .previous = previous + row * cell.size + j,
            .scaled = AdvanceIfAny(scaled, row * cell.size + j),
            .d_h = d_h + state,
            .d_c = AdvanceIfAny(d_c, state),
            .d_peepholes = AdvanceIfAny(d_peepholes, track.sequence * 3 * cell.size + j),
            .d_hiddens = AdvanceIfAny(d_hiddens, row * hidden_stride + j),
            .d_cells = AdvanceIfAny(d_cells, row * cell.size + j),
            .h = step == 0 ? h + state : hiddens + before * hidden_stride + j,
            .c = step == 0 ? AdvanceIfAny(c, state) : AdvanceIfAny(cells, before * cell.size + j),
            .hiddens = hiddens + row * hidden_stride + j,
            .cells = AdvanceIfAny(cells, row * cell.size + j),
            .gates = gates + row * cell.saved_width() + j,
            .peepholes = AdvanceIfAny(peepholes, j)};
  }

  // The results for each row. `d_p` is the same array as `d_x`, except for `Cell::Kind::kGru`.
  T *d_x{}, *d_p{};
  // What the weight multiplied: h before the step, and that times the reset gate.
  T *previous{}, *scaled{};
  // What each sequence carries from step to step. It sums the gradient of the peepholes as it goes.
  T *d_h{}, *d_c{}, *d_peepholes{};
  const T *d_hiddens{}, *d_cells{};  // the cotangents
  const T *h{}, *c{};                // the states before
  const T *hiddens{}, *cells{};      // and after
  const T *gates{}, *peepholes{};
};

// The backward step for one element of the states.
template <typename T>
struct CellGrad {
  SKIFF_HOST_DEVICE static T Total(const T* carried, const T* given) {
    return *carried + (given != nullptr ? *given : 0);
  }
  SKIFF_HOST_DEVICE T Gate(int position) const { return rows.gates[position * cell.size]; }

  // Stores and returns the gradient of a gate's sum.
  SKIFF_HOST_DEVICE T ThroughGate(int position, T d_gate) const {
    const Squash squash = position == cell.order.candidate ? cell.candidate : cell.gate;
    const T d_sum = d_gate * SlopeAt(squash, Gate(position));
    rows.d_x[position * cell.size] = rows.d_p[position * cell.size] = d_sum;
    return d_sum;
  }

  // For a sum with the term peephole × c: adds to the peephole's gradient, and returns that of c.
  SKIFF_HOST_DEVICE T ThroughPeephole(int peephole, T c, T d_sum) const {
    if (rows.peepholes == nullptr) return 0;
    rows.d_peepholes[peephole * cell.size] += d_sum * c;
    return d_sum * rows.peepholes[peephole * cell.size];
  }

  SKIFF_HOST_DEVICE void Lstm(T d_h) const {
    const Cell::Order& order = cell.order;
    const T squashed = Squashed(cell.state, *rows.cells);
    const T d_output = ThroughGate(order.output, d_h * squashed);
    const T d_c = Total(rows.d_c, rows.d_cells) +
                  d_h * Gate(order.output) * SlopeAt(cell.state, squashed) +
                  ThroughPeephole(2, *rows.cells, d_output);
    const T d_input = ThroughGate(order.input, d_c * Gate(order.candidate));
    const T d_forget = ThroughGate(order.forget, d_c * *rows.c);
    ThroughGate(order.candidate, d_c * Gate(order.input));
    *rows.d_c = d_c * Gate(order.forget) + ThroughPeephole(0, *rows.c, d_input) +
                ThroughPeephole(1, *rows.c, d_forget);
  }

  // Returns the part of `d_h` that belongs to the share of the old h in the new.
  SKIFF_HOST_DEVICE T Gru(T d_h) const {
    const Cell::Order& order = cell.order;
    const T gated = d_h * Gate(order.update);
    const T rest = d_h - gated;
    const T d_update = d_h * (Gate(order.candidate) - *rows.h);
    ThroughGate(order.update, cell.update_keeps ? -d_update : d_update);
    const T d_candidate = ThroughGate(order.candidate, cell.update_keeps ? rest : gated);
    if (cell.kind == Cell::Kind::kGru) {
      ThroughGate(order.reset, d_candidate * Gate(Cell::kSavedProduct));
      rows.d_p[order.candidate * cell.size] = d_candidate * Gate(order.reset);
    }
    return cell.update_keeps ? gated : rest;
  }

  // Takes `d_h` and `d_c` back to before the step, except that `d_h` still lacks d_p Wᵀ.
  SKIFF_HOST_DEVICE void Step() const {
    const T d_h = Total(rows.d_h, rows.d_hiddens);
    T direct = 0;
    if (cell.kind == Cell::Kind::kPlain) {
      ThroughGate(cell.order.candidate, d_h);
    } else if (cell.kind == Cell::Kind::kLstm) {
      Lstm(d_h);
    } else {
      direct = Gru(d_h);
    }
    *rows.d_h = direct;
    *rows.previous = *rows.h;
  }

  // The rest of the step for `Cell::Kind::kResetFirst`, given the gradient of h × the reset gate.
  SKIFF_HOST_DEVICE void Reset(T d_scaled) const {
    const T reset = Gate(cell.order.reset);
    ThroughGate(cell.order.reset, d_scaled * *rows.h);
    *rows.d_h += d_scaled * reset;
    *rows.scaled = *rows.h * reset;
  }

  const Cell& cell;
  CellGradRows<T> rows;
};

}  // namespace skiff::ops
