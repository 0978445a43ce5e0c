#include "operators/common/gemm_driver.h"

#include "operators/cpu/copy.h"

namespace skiff::ops {

void PanelLayout::Pack(const cpu::Panel& panel, const float* matrix, bool transposed,
                       float* packed) const {
  // A transposition goes in blocks that stay in the L1 cache.
  constexpr int64_t kBlockDepth = 64;
  const int64_t columns = panels_.back().first + panels_.back().columns;
  const int64_t width = panel.width();
  packed += panel.offset;
  if (panel.columns < width) std::fill_n(packed, depth_ * width, 0.0f);
  if (!transposed) {
    cpu::CopyRows(matrix + panel.first, columns, packed, width, depth_, panel.columns);
    return;
  }
  for (int64_t k = 0; k < depth_; k += kBlockDepth) {
    cpu::Transpose(matrix + panel.first * depth_ + k, depth_, packed + k * width, width,
                   std::min(kBlockDepth, depth_ - k), panel.columns);
  }
}

}  // namespace skiff::ops
