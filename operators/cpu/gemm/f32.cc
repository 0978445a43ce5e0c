#include "operators/cpu/gemm/f32.h"

#include <algorithm>

#include "operators/cpu/copy.h"
#include "operators/cpu/denormals.h"
#include "operators/cpu/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/gemm/f32.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

// The sums start as the bias, so they are the result as they stand.
struct Float32Kernel {
  using Left = float;
  using Right = float;
  using Sum = float;

  template <typename D>
  HWY_INLINE static hn::Vec<D> Start(D d, const float* bias) {
    return hn::LoadU(d, bias);
  }
  template <typename D>
  HWY_INLINE static hn::Vec<D> Broadcast(D d, const float* left) {
    return hn::Set(d, *left);
  }
  template <typename D>
  HWY_INLINE static hn::Vec<D> Load(D d, const float* right) {
    return hn::LoadU(d, right);
  }
  template <typename V>
  HWY_INLINE static V MulAdd(V left, V right, V sums) {
    return hn::MulAdd(left, right, sums);
  }
  template <typename D>
  HWY_INLINE static hn::Vec<D> Result(D /*d*/, hn::Vec<D> sums, int64_t /*row*/, int64_t /*column*/,
                                      const float* /*bias*/) {
    return sums;
  }
};

}  // namespace

void Multiply(const LeftMatrix<float>& left, const RightMatrix<float>& right,
              const Destination& out) {
  MultiplyPanels(Float32Kernel(), left, right, out);
  const int64_t first = right.panels.front().first;
  const int64_t columns = right.panels.back().first + right.panels.back().columns - first;
  FinishLogistic(out.activation, out.data + first, out.stride, std::ssize(left.rows), columns);
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(SplitIntoPanels);
HWY_EXPORT(Multiply);

std::vector<Panel> SplitIntoPanels(int64_t depth, int64_t columns) {
  return HWY_DYNAMIC_DISPATCH(SplitIntoPanels)(depth, columns);
}

void PackPanel(const DenseMatrix<float>& matrix, const Panel& panel, float* packed) {
  // A transposition goes in blocks that stay in the L1 cache.
  constexpr int64_t kBlockDepth = 64;
  const auto [data, depth, columns, transposed] = matrix;
  const int64_t width = panel.width();
  packed += panel.offset;
  if (panel.columns < width) std::fill_n(packed, depth * width, 0.0f);
  if (!transposed) {
    CopyRows(data + panel.first, columns, packed, width, depth, panel.columns);
    return;
  }
  for (int64_t k = 0; k < depth; k += kBlockDepth) {
    Transpose(data + panel.first * depth + k, depth, packed + k * width, width,
              std::min(kBlockDepth, depth - k), panel.columns);
  }
}

void Multiply(const LeftMatrix<float>& left, const RightMatrix<float>& right,
              const Destination& out) {
  [[maybe_unused]] const DenormalsAsZero flush;
  HWY_DYNAMIC_DISPATCH(Multiply)(left, right, out);
}

}  // namespace skiff::ops::cpu
#endif
