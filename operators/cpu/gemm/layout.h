// How a right-hand matrix is packed for this CPU, and so which kernel multiplies by it.

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "operators/cpu/destination.h"
#include "operators/cpu/gemm/matrices.h"
#include "skiff/internal/op_hooks.h"
#include "skiff/tensor.h"

namespace skiff::ops {

enum class PanelType : uint8_t { kFloat32, kInt16, kInt8 };

// For declaring a method that multiplies by panels of that type.
inline Backend BackendOf(PanelType type) {
  return type == PanelType::kInt16 ? Backend::kCpuInt16 : Backend::kCpu;
}
inline std::string FormatOf(PanelType type, const std::string& format = "panels") {
  return type == PanelType::kInt16 ? "int16_" + format : format;
}

// A packed matrix is an array of floats, whatever its type: a pair of int16 takes the place of one.
// For int8, the depth counts such words too.
class PanelLayout {
 public:
  PanelLayout(int64_t depth, int64_t columns, PanelType type = PanelType::kFloat32);

  std::span<const cpu::Panel> panels() const { return panels_; }
  // In floats.
  int64_t size() const { return pieces_ * piece_size(); }

  // For float32: fills one panel of `packed` from a dense matrix, or from its transposition.
  void Pack(const cpu::Panel& panel, const float* matrix, bool transposed, float* packed) const;

  // For int16: rounds a matrix that is packed as `floats`. Returns false if some of its elements
  // are huge or not finite.
  bool Round(const PanelLayout& floats, const float* matrix, float* packed) const;

  // Computes the columns of left × right that the panels cover, which are some of this layout's.
  // `out` starts at column 0.
  void Multiply(const cpu::LeftMatrix& left, const cpu::RightMatrix& right,
                const cpu::Destination& out) const;

 private:
  int64_t piece_size() const {
    return panels_.back().offset + packed_depth_ * panels_.back().width();
  }

  int64_t depth_, columns_;
  PanelType type_;
  int64_t pieces_, packed_depth_;
  std::vector<cpu::Panel> panels_;  // of the first piece
};

// Matrices of one size, which are packed one after the other.
struct PackedMatrices {
  int64_t count, depth, columns;
};

// In floats.
int64_t PackedSize(std::span<const PackedMatrices> matrices, PanelType type = PanelType::kFloat32);

// Has `pack(floats)` pack the matrices in float32, and returns them as `type`. It declines int16 if
// that would be slower for the first of them, or if some element is huge or not finite.
std::optional<LoDTensor> PackAs(PanelType type, std::span<const PackedMatrices> matrices,
                                const std::function<void(float*)>& pack);

}  // namespace skiff::ops
