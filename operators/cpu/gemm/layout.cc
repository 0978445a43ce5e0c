#include "operators/cpu/gemm/layout.h"

#include <algorithm>

#include "operators/cpu/gemm/f32.h"
#include "operators/cpu/gemm/i16.h"
#include "operators/cpu/gemm/i8.h"

namespace skiff::ops {
namespace {

int64_t PackedDepth(int64_t depth, PanelType type) {
  switch (type) {
    case PanelType::kInt16: return cpu::Int16Pieces(depth).packed_depth();
    case PanelType::kInt8: return cpu::CurrentInt8Format().header_rows() + depth;
    default: return depth;
  }
}

}  // namespace

PanelLayout::PanelLayout(int64_t depth, int64_t columns, PanelType type)
    : depth_(depth),
      columns_(columns),
      type_(type),
      pieces_(type == PanelType::kInt16 ? cpu::Int16Pieces(depth).count : 1),
      packed_depth_(PackedDepth(depth, type)),
      panels_(cpu::SplitIntoPanels(packed_depth_, columns)) {}

void PanelLayout::Pack(const cpu::Panel& panel, const float* matrix, bool transposed,
                       float* packed) const {
  cpu::PackPanel({matrix, depth_, transposed ? depth_ : columns_, transposed}, panel, packed);
}

bool PanelLayout::Round(const PanelLayout& floats, const float* matrix, float* packed) const {
  const int64_t piece_depth = cpu::Int16Pieces(depth_).depth;
  for (int64_t k = 0; k < depth_; k += piece_depth, packed += piece_size()) {
    for (size_t i = 0; i < panels_.size(); ++i) {
      const int64_t width = panels_[i].width();
      if (!cpu::QuantizePanel(matrix + floats.panels_[i].offset + k * width,
                              std::min(piece_depth, depth_ - k), width, packed + panels_[i].offset))
        return false;
    }
  }
  return true;
}

void PanelLayout::Multiply(const cpu::LeftMatrix& left, const cpu::RightMatrix& right,
                           const cpu::Destination& out) const {
  switch (type_) {
    case PanelType::kFloat32: return cpu::Multiply(left, right, out);
    case PanelType::kInt16: return cpu::MultiplyInt16(left, right, piece_size(), out);
    case PanelType::kInt8: return cpu::MultiplyInt8(left, right, out);
  }
}

int64_t PackedSize(std::span<const PackedMatrices> matrices, PanelType type) {
  int64_t size = 0;
  for (const auto& [count, depth, columns] : matrices)
    size += count * PanelLayout(depth, columns, type).size();
  return size;
}

std::optional<LoDTensor> PackAs(PanelType type, std::span<const PackedMatrices> matrices,
                                const std::function<void(float*)>& pack) {
  if (type == PanelType::kInt16 && !cpu::Int16Pays(matrices[0].depth, matrices[0].columns))
    return std::nullopt;
  LoDTensor floats(DType::kFloat32, {PackedSize(matrices)});
  pack(floats.data<float>().data());
  if (type == PanelType::kFloat32) return floats;

  LoDTensor rounded(DType::kFloat32, {PackedSize(matrices, type)});
  const float* from = floats.data<float>().data();
  float* to = rounded.data<float>().data();
  for (const auto& [count, depth, columns] : matrices) {
    const PanelLayout source(depth, columns);
    const PanelLayout target(depth, columns, type);
    for (int64_t i = 0; i < count; ++i, from += source.size(), to += target.size()) {
      if (!target.Round(source, from, to)) return std::nullopt;
    }
  }
  return rounded;
}

}  // namespace skiff::ops
