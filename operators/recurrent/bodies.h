#pragma once

#include <cstdint>

#include "operators/common/arithmetic.h"
#include "operators/common/random.h"
#include "operators/recurrent/cell.h"

namespace skiff::ops {

// Computes some `columns` of p = h W + bias for each track. `weight` holds those columns alone.
struct StateProductBody {
  int64_t size, width;
  Interval columns;
  bool transposed;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* p, const T* h, const T* weight, const T* bias,
                                    const Track* tracks) const {
    const int64_t count = columns.size();
    const int64_t sequence = tracks[i / count].sequence;
    const int64_t j = i % count;
    double sum = bias != nullptr ? bias[columns.begin + j] : 0;
    for (int64_t k = 0; k < size; ++k) {
      sum += double{h[sequence * size + k]} * weight[transposed ? j * size + k : k * count + j];
    }
    p[sequence * width + columns.begin + j] = static_cast<T>(sum);
  }
};

// Computes h times the reset gate, which `Cell::Kind::kResetFirst` needs for its candidate.
struct ResetBody {
  Cell cell;
  int64_t step;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* scaled, const T* h, const T* x, const T* p,
                                    const Track* tracks, T* gates) const {
    const Track& track = tracks[i / cell.size];
    const int64_t row = track.RowAt(step);
    const int64_t at = track.sequence * cell.size + i % cell.size;
    const int64_t reset = cell.order.reset * cell.size + i % cell.size;
    const T gate = Squashed(
        cell.gate, x[row * cell.width() + reset] + p[track.sequence * cell.width() + reset]);
    scaled[at] = h[at] * gate;
    if (gates != nullptr) gates[row * cell.saved_width() + reset] = gate;
  }
};

// Advances one element of a track's states by a time step, and records it in `hiddens`, and in
// `cells` and `gates` if they are present.
struct CellBody {
  Cell cell;
  int64_t step;
  int64_t hidden_stride;

  template <typename T>
  SKIFF_HOST_DEVICE void Advance(const CellRows<T>& rows) const {
    const Cell::Order& order = cell.order;
    const auto x = [&](int gate) { return rows.x[gate * cell.size]; };
    const auto p = [&](int gate) { return rows.p[gate * cell.size]; };
    const auto save = [&](int position, T value) {
      if (rows.gates != nullptr) rows.gates[position * cell.size] = value;
      return value;
    };
    const auto gate = [&](int position, int peephole = 0) {
      const T seen = rows.peepholes != nullptr ? rows.peepholes[peephole * cell.size] * *rows.c : 0;
      return save(position, Squashed(cell.gate, x(position) + p(position) + seen));
    };
    T product = p(order.candidate);
    if (cell.kind == Cell::Kind::kGru) {
      product = gate(order.reset) * save(Cell::kSavedProduct, product);
    }
    const T candidate =
        save(order.candidate, Squashed(cell.candidate, x(order.candidate) + product));
    if (cell.kind == Cell::Kind::kPlain) {
      *rows.h = candidate;
    } else if (cell.kind == Cell::Kind::kLstm) {
      *rows.c = gate(order.input, 0) * candidate + gate(order.forget, 1) * *rows.c;
      *rows.h = gate(order.output, 2) * Squashed(cell.state, *rows.c);
    } else {
      const T change = gate(order.update) * (candidate - *rows.h);
      *rows.h = cell.update_keeps ? candidate - change : *rows.h + change;
    }
  }

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* h, T* c, const T* x, const T* p,
                                    const T* peepholes, const Track* tracks, T* hiddens, T* cells,
                                    T* gates) const {
    const Track& track = tracks[i / cell.size];
    const int64_t j = i % cell.size;
    const int64_t row = track.RowAt(step);
    const int64_t at = track.sequence * cell.size + j;
    Advance<T>({x + row * cell.width() + j, p + track.sequence * cell.width() + j,
                AdvanceIfAny(peepholes, j), h + at, AdvanceIfAny(c, at),
                AdvanceIfAny(gates, row * cell.saved_width() + j)});
    hiddens[row * hidden_stride + j] = h[at];
    if (cells != nullptr) cells[row * cell.size + j] = c[at];
  }
};

// The dropout between two layers, which is also its own gradient. `first` counts the elements of
// the layers below, so that each layer draws other numbers from the one key.
struct LayerDropoutBody {
  float probability;
  int64_t first;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x, const int64_t* key) const {
    const bool stays = UnitRandom(*key, first + i) >= probability;
    out[i] = stays ? x[i] / (1 - static_cast<T>(probability)) : 0;
  }
};

// For each tag at one step of each sequence, the score of the best path that ends in it.
// `moves` is [from, to], and `starts` may be null.
struct BestScoresBody {
  int64_t tags, step;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* scores, const T* emissions, const T* moves,
                                    const T* starts, const Interval* sequences) const {
    const Interval rows = sequences[i / tags];
    if (step >= rows.size()) return;
    const int64_t tag = i % tags;
    const int64_t at = (rows.begin + step) * tags;
    T best = starts != nullptr ? starts[tag] : 0;
    for (int64_t from = 0; step > 0 && from < tags; ++from) {
      const T score = scores[at - tags + from] + moves[from * tags + tag];
      if (from == 0 || score > best) best = score;
    }
    scores[at + tag] = best + emissions[at + tag];
  }
};

// Traces the best path of one sequence back from its end. On a tie, the first tag wins. The path is
// written to `paths`, starting at `path_starts`. `stops` and `totals` may be null.
struct BestPathBody {
  int64_t tags;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* scores, const T* moves, const T* stops,
                                    const Interval* sequences, const int64_t* path_starts,
                                    int64_t* paths, T* totals) const {
    const Interval rows = sequences[i];
    if (totals != nullptr) totals[i] = 0;
    const T* onwards = stops;  // the score of each tag's transition to the next
    int64_t stride = 1;
    for (int64_t step = rows.size() - 1; step >= 0; --step) {
      const T* own = scores + (rows.begin + step) * tags;
      int64_t best = 0;
      T maximum = 0;
      for (int64_t tag = 0; tag < tags; ++tag) {
        const T score = own[tag] + (onwards != nullptr ? onwards[tag * stride] : 0);
        if (tag > 0 && !(score > maximum)) continue;
        best = tag;
        maximum = score;
      }
      if (totals != nullptr && step == rows.size() - 1) totals[i] = maximum;
      paths[path_starts[i] + step] = best;
      onwards = moves + best;
      stride = tags;
    }
  }
};

// Replaces each tag of one sequence's path by 1 if it equals the label, and by 0 otherwise.
struct MarkPathBody {
  template <typename Label>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const Label* labels, const Interval* sequences,
                                    int64_t* paths) const {
    for (int64_t row = sequences[i].begin; row < sequences[i].end; ++row) {
      paths[row] = paths[row] == labels[row] ? 1 : 0;
    }
  }
};

}  // namespace skiff::ops
