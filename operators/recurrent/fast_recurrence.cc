// The tuned kernel of a recurrence. Each step of a group of tracks is one matrix product.

#include <algorithm>

#include "operators/cpu/gemm/driver.h"
#include "operators/recurrent/cell_simd.h"
#include "operators/recurrent/packed_weight.h"
#include "operators/recurrent/recurrence.h"
#include "operators/recurrent/track_groups.h"

namespace skiff::ops {
namespace {

// The buffers of a run, named as in `Recurrence`.
struct Arrays {
  const float *x, *weight, *bias, *peepholes;
  float *h, *c, *hiddens, *cells, *gates;
};

struct Scan {
  Cell cell;
  PackedWeight weight;
  int64_t hidden_stride;

  // `p` is scratch memory for one row of gates and one row of states per track.
  void Run(std::span<const Track> tracks, const Arrays& a, float* p) const {
    const int64_t size = cell.size;
    const int64_t width = cell.width();
    float* scaled = p + std::ssize(tracks) * width;
    const RowTable scaled_rows(scaled, size, std::ssize(tracks));
    RowTable states;
    for (const Track& track : tracks) states.Add(a.h + track.sequence * size);

    const int64_t steps = tracks.front().length;
    for (int64_t step = 0; step < steps; ++step) {
      tracks = ActiveAt(tracks, step);
      const auto multiply = [&](size_t part, const RowTable& table) {
        const int64_t first = weight.ColumnsOf(part).begin;
        weight.Multiply(part, table.rows().first(tracks.size()), a.weight,
                        {.data = p + first, .stride = width, .bias = OffsetIfAny(a.bias, first)});
      };
      const auto rows_of = [&](int64_t i) -> CellRows<float> {
        const int64_t state = tracks[i].sequence * size;
        const int64_t row = tracks[i].RowAt(step);
        return {a.x + row * width,
                p + i * width,
                a.peepholes,
                a.h + state,
                AdvanceIfAny(a.c, state),
                AdvanceIfAny(a.gates, row * cell.saved_width())};
      };
      multiply(0, states);
      if (cell.kind == Cell::Kind::kResetFirst) {
        for (int64_t i = 0; i < std::ssize(tracks); ++i) {
          cpu::ScaleByReset(cell, rows_of(i), scaled + i * size);
        }
        multiply(1, scaled_rows);
      }
      for (int64_t i = 0; i < std::ssize(tracks); ++i) {
        const CellRows<float> rows = rows_of(i);
        const int64_t row = tracks[i].RowAt(step);
        cpu::AdvanceCell(cell, rows);
        std::copy_n(rows.h, size, a.hiddens + row * hidden_stride);
        if (a.cells != nullptr) std::copy_n(rows.c, size, a.cells + row * size);
      }
    }
  }
};

}  // namespace

LoDTensor PackRecurrentWeight(const Cell& cell, const LoDTensor& weight) {
  const PackedWeight layout(cell, PackedWeight::kForward);
  LoDTensor packed(DType::kFloat32, {layout.size()});
  Threads alone(1);
  layout.Pack(alone, weight.data<float>().data(), false, packed.data<float>().data());
  return packed;
}

void EmitFastRecurrence(Emitter& emit, const Recurrence& recurrence) {
  const Recurrence& r = recurrence;
  const Scan scan{r.cell, PackedWeight(r.cell, PackedWeight::kForward), r.hidden_stride};
  const TrackGroups groups(r.tracks, emit.workers(), scan.weight, r.cell.width() + r.cell.size);
  const auto run = [=](Threads& threads, float* scratch, auto*... pointers) {
    groups.ForEach(threads, scratch, [&](std::span<const Track> tracks, float* own) {
      scan.Run(tracks, {pointers...}, own);
    });
  };
  emit.Host<float>(run, groups.EmitScratch(emit), r.x,
                   scan.weight.EmitPacked(emit, r.weight, r.transposed), r.bias, r.peepholes, r.h,
                   r.c, r.hiddens, r.cells, r.gates);
}

}  // namespace skiff::ops
