// Sequences do not depend on each other, so a thread takes a group of them from their first step to
// their last, and never waits. Each step of a group is one matrix product.

#include <algorithm>

#include "operators/cpu/gemm/driver.h"
#include "operators/recurrent/cell_simd.h"
#include "operators/recurrent/recurrence.h"

namespace skiff::ops {
namespace {

// The parts of a weight, each packed for the matrix kernel, and stored consecutively.
class PackedWeight {
 public:
  explicit PackedWeight(const Cell& cell) {
    for (const WeightPart& part : PartsOfWeight(cell)) {
      parts_.push_back({part, PanelLayout(cell.size, part.columns.size()), size_});
      size_ += parts_.back().layout.size();
    }
  }

  int64_t size() const { return size_; }

  void Pack(Threads& threads, const float* weight, bool transposed, float* packed) const {
    for (const Part& part : parts_) {
      const std::span<const cpu::Panel> panels = part.layout.panels();
      threads.ParallelFor(std::ssize(panels), part.layout.size() / std::ssize(panels),
                          [&](int64_t begin, int64_t end, int) {
                            for (const cpu::Panel& panel : panels.subspan(begin, end - begin)) {
                              part.layout.Pack(panel, weight + part.source.offset, transposed,
                                               packed + part.start);
                            }
                          });
    }
  }

  // Computes one part's columns of `out`. Both `out` and its bias point to column 0.
  void Multiply(size_t index, const cpu::LeftMatrix& left, const float* packed,
                cpu::Destination out) const {
    const Part& part = parts_[index];
    out.data += part.source.columns.begin;
    out.bias = OffsetIfAny(out.bias, part.source.columns.begin);
    cpu::Multiply(left, {packed + part.start, part.layout.panels()}, out);
  }

 private:
  struct Part {
    WeightPart source;
    PanelLayout layout;
    int64_t start;
  };

  std::vector<Part> parts_;
  int64_t size_ = 0;
};

// Distributes the tracks round-robin, so that the groups have similar work and each stays sorted.
std::vector<std::vector<Track>> DistributeTracks(const std::vector<Track>& tracks,
                                                 int64_t workers) {
  const int64_t count = std::ssize(tracks);
  std::vector<std::vector<Track>> groups(
      std::min(count, workers * DivideUp(count, workers * kBlockRows)));
  for (size_t i = 0; const Track& track : LongestFirst(tracks)) {
    groups[i++ % groups.size()].push_back(track);
  }
  return groups;
}

// The buffers of a run, named as in `Recurrence`.
struct Arrays {
  const float *x, *weight, *bias, *peepholes;
  float *h, *c, *hiddens, *cells;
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
      while (tracks.back().length <= step) tracks = tracks.first(tracks.size() - 1);
      const auto multiply = [&](size_t part, const RowTable& table) {
        weight.Multiply(part, {.rows = table.rows().first(tracks.size()), .run = size}, a.weight,
                        {.data = p, .stride = width, .bias = a.bias});
      };
      const auto rows_of = [&](int64_t i) -> CellRows<float> {
        const int64_t state = tracks[i].sequence * size;
        return {a.x + tracks[i].RowAt(step) * width, p + i * width, a.peepholes, a.h + state,
                a.c != nullptr ? a.c + state : nullptr};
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

Operand EmitPacked(Emitter& emit, const PackedWeight& layout, const Recurrence& r) {
  if (r.weight.packed) return r.weight;
  Operand result = emit.Scratch(DType::kFloat32, {layout.size()});
  const auto pack = [layout, transposed = r.transposed](Threads& threads, const float* weight,
                                                        float* packed) {
    layout.Pack(threads, weight, transposed, packed);
  };
  emit.Host<float>(pack, r.weight, result);
  return result;
}

}  // namespace

LoDTensor PackRecurrentWeight(const Cell& cell, const LoDTensor& weight) {
  const PackedWeight layout(cell);
  LoDTensor packed(DType::kFloat32, {layout.size()});
  Threads alone(1);
  layout.Pack(alone, weight.data<float>().data(), false, packed.data<float>().data());
  return packed;
}

void EmitFastRecurrence(Emitter& emit, const Recurrence& recurrence) {
  constexpr int64_t kMultiplyAddsPerCycle = 16;
  const Recurrence& r = recurrence;
  const Scan scan{r.cell, PackedWeight(r.cell), r.hidden_stride};
  const std::vector<std::vector<Track>> groups = DistributeTracks(r.tracks, emit.workers());
  const int64_t scratch_size = std::ssize(groups.front()) * (r.cell.width() + r.cell.size);
  int64_t cost = 0;
  for (const Track& track : groups.front()) {
    cost += track.length * scan.weight.size() / kMultiplyAddsPerCycle;
  }
  const auto run = [=](Threads& threads, float* scratch, auto*... pointers) {
    threads.ParallelFor(std::ssize(groups), cost, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t i = begin; i < end; ++i) {
        scan.Run(groups[i], {pointers...}, scratch + worker * scratch_size);
      }
    });
  };
  emit.Host<float>(run, emit.Scratch(DType::kFloat32, {emit.workers(), scratch_size}), r.x,
                   EmitPacked(emit, scan.weight, r), r.bias, r.peepholes, r.h, r.c, r.hiddens,
                   r.cells);
}

}  // namespace skiff::ops
