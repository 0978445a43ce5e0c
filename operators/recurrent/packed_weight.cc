#include "operators/recurrent/packed_weight.h"

#include <utility>

#include "operators/cpu/gemm/f32.h"

namespace skiff::ops {

PackedWeight::PackedWeight(const Cell& cell, Direction direction) : direction_(direction) {
  for (const WeightPart& part : PartsOfWeight(cell)) {
    int64_t depth = cell.size;
    int64_t columns = part.columns.size();
    if (direction == kBackward) std::swap(depth, columns);
    parts_.push_back({part, depth, PanelLayout(depth, columns), size_});
    size_ += parts_.back().layout.size();
  }
}

void PackedWeight::Pack(Threads& threads, const float* weight, bool transposed,
                        float* packed) const {
  if (direction_ == kBackward) transposed = !transposed;
  for (const Part& part : parts_) {
    const std::span<const cpu::Panel> panels = part.layout.panels();
    const auto pack = [&](int64_t begin, int64_t end, int /*worker*/) {
      for (const cpu::Panel& panel : panels.subspan(begin, end - begin)) {
        part.layout.Pack(panel, weight + part.source.offset, transposed, packed + part.start);
      }
    };
    threads.ParallelFor(std::ssize(panels), part.layout.size() / std::ssize(panels), pack);
  }
}

Operand PackedWeight::EmitPacked(Emitter& emit, const Operand& weight, bool transposed) const {
  if (weight.packed) return weight;
  Operand result = emit.Scratch(DType::kFloat32, {size_});
  const auto pack = [*this, transposed](Threads& threads, const float* source, float* packed) {
    Pack(threads, source, transposed, packed);
  };
  emit.Host<float>(pack, weight, result);
  return result;
}

void PackedWeight::Multiply(size_t part, std::span<const float* const> rows, const float* packed,
                            const cpu::Destination& out) const {
  const Part& matrix = parts_[part];
  cpu::Multiply({.rows = rows, .run = matrix.depth},
                {packed + matrix.start, matrix.layout.panels()}, out);
}

}  // namespace skiff::ops
