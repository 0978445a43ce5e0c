// The tuned scan back through time. Each step of a group of tracks is one matrix product.

#include <algorithm>

#include "operators/cpu/denormals.h"
#include "operators/cpu/gemm/driver.h"
#include "operators/recurrent/cell_simd.h"
#include "operators/recurrent/packed_weight.h"
#include "operators/recurrent/recurrence_grad.h"
#include "operators/recurrent/track_groups.h"

namespace skiff::ops {
namespace {

struct BackwardScan {
  Cell cell;
  PackedWeight weight;
  int64_t hidden_stride;

  // The matrix kernel writes evenly spaced rows, so the group keeps its d_h in `scratch`, which has
  // two rows of states per track.
  void Run(std::span<const Track> tracks, const CellGradRows<float>& all, const float* packed,
           float* scratch) const {
    [[maybe_unused]] const cpu::DenormalsAsZero flush;  // Gradients vanish along a sequence.
    const int64_t size = cell.size;
    const int64_t count = std::ssize(tracks);
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(all.d_h + tracks[i].sequence * size, size, scratch + i * size);
    }
    for (int64_t step = tracks.front().length - 1; step >= 0; --step) {
      Step(ActiveAt(tracks, step), step, all, packed, scratch, scratch + count * size);
    }
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(scratch + i * size, size, all.d_h + tracks[i].sequence * size);
    }
  }

  void Step(std::span<const Track> tracks, int64_t step, const CellGradRows<float>& all,
            const float* packed, float* d_h, float* d_scaled) const {
    const int64_t size = cell.size;
    const auto rows_of = [&](int64_t i) {
      CellGradRows<float> rows = all.At(cell, hidden_stride, tracks[i], step);
      rows.d_h = d_h + i * size;
      return rows;
    };
    const auto multiply = [&](size_t part, const cpu::Destination& out) {
      const float* columns = all.d_p + weight.ColumnsOf(part).begin;
      RowTable d_p;
      for (const Track& track : tracks) d_p.Add(columns + track.RowAt(step) * cell.width());
      weight.Multiply(part, d_p.rows(), packed, out);
    };
    for (int64_t i = 0; i < std::ssize(tracks); ++i) cpu::BackpropCell(cell, rows_of(i));
    if (cell.kind == Cell::Kind::kResetFirst) {
      multiply(1, {.data = d_scaled, .stride = size});
      for (int64_t i = 0; i < std::ssize(tracks); ++i) {
        cpu::BackpropReset(cell, rows_of(i), d_scaled + i * size);
      }
    }
    multiply(0, {.data = d_h, .stride = size, .residual = d_h});
  }
};

}  // namespace

void EmitFastBackwardScan(Emitter& emit, const RecurrenceGrad& grad, const ScanResults& results) {
  const Recurrence& r = grad.forward;
  const BackwardScan scan{r.cell, PackedWeight(r.cell, PackedWeight::kBackward), r.hidden_stride};
  const TrackGroups groups(r.tracks, emit.workers(), scan.weight, 2 * r.cell.size);
  const auto run = [=](Threads& threads, float* scratch, const float* packed, auto*... pointers) {
    groups.ForEach(threads, scratch, [&](std::span<const Track> tracks, float* own) {
      scan.Run(tracks, {pointers...}, packed, own);
    });
  };
  emit.Host<float>(
      run, groups.EmitScratch(emit), scan.weight.EmitPacked(emit, r.weight, r.transposed), grad.d_x,
      results.d_p, results.previous, results.scaled, grad.d_h, grad.d_c, results.d_peepholes,
      grad.d_hiddens, grad.d_cells, r.h, r.c, r.hiddens, r.cells, r.gates, r.peepholes);
}

}  // namespace skiff::ops
