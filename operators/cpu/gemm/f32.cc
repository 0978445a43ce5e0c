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
  using Sum = float;

  template <typename D>
  HWY_INLINE static hn::Vec<D> Start(D d, const float* bias) {
    return hn::LoadU(d, bias);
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

// This much of a panel stays in a small L2 cache, beside the rows and the piece that comes next.
constexpr int64_t kPieceFloats = 32 << 10;

// Calls `function(piece)` with matrices that lie side by side in `left`, each about `max_depth`
// deep at most.
template <typename Function>
void ForEachPieceOfDepth(const LeftMatrix& left, int64_t max_depth, Function function) {
  if (left.run > max_depth) {
    const int64_t size = DivideUp(left.run, DivideUp(left.run, max_depth));
    for (const int64_t start : left.run_starts) {
      for (int64_t k = 0; k < left.run; k += size)
        function({left.rows, std::min(size, left.run - k), std::array{start + k}});
    }
    return;
  }
  const size_t runs = left.run_starts.size();
  const auto size = static_cast<size_t>(max_depth / left.run);
  for (size_t i = 0; i < runs; i += size)
    function({left.rows, left.run, left.run_starts.subspan(i, std::min(size, runs - i))});
}

// A deep panel would leave the cache between one tile and the next, so it goes in pieces, each of
// which adds to what the last one stored.
void MultiplyInPieces(const LeftMatrix& left, const RightMatrix& right, const Panel& panel,
                      const Destination& out) {
  int64_t done = 0;
  ForEachPieceOfDepth(left, kPieceFloats / panel.width(), [&](const LeftMatrix& piece) HWY_ATTR {
    const Interval depth{done, done + piece.depth()};
    MultiplyAnyPanel<Float32Kernel>({{},
                                     piece,
                                     right.data + panel.offset + done * panel.width(),
                                     right,
                                     panel,
                                     out.ForTerms(depth, left.depth())});
    done = depth.end;
  });
}

}  // namespace

void Multiply(const LeftMatrix& left, const RightMatrix& right, const Destination& out) {
  for (const Panel& panel : right.panels) {
    if (left.depth() * panel.width() > kPieceFloats) {
      MultiplyInPieces(left, right, panel, out);
    } else {
      MultiplyAnyPanel<Float32Kernel>({{}, left, right.data + panel.offset, right, panel, out});
    }
  }
  const Interval columns = ColumnsOf(right.panels);
  FinishActivation(out.activation, out.data + columns.begin, out.stride, std::ssize(left.rows),
                   columns.size());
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

void PackPanel(const DenseMatrix& matrix, const Panel& panel, float* packed) {
  // A transposition goes in blocks that stay in the L1 cache.
  constexpr int64_t kBlockDepth = 64;
  const auto [data, depth, stride, transposed] = matrix;
  const int64_t width = panel.width();
  packed += panel.offset;
  if (panel.columns < width) std::fill_n(packed, depth * width, 0.0f);
  if (!transposed) {
    CopyRows(data + panel.first, stride, packed, width, depth, panel.columns);
    return;
  }
  for (int64_t k = 0; k < depth; k += kBlockDepth) {
    Transpose(data + panel.first * stride + k, stride, packed + k * width, width,
              std::min(kBlockDepth, depth - k), panel.columns);
  }
}

void Multiply(const LeftMatrix& left, const RightMatrix& right, const Destination& out) {
  [[maybe_unused]] const DenormalsAsZero flush;
  HWY_DYNAMIC_DISPATCH(Multiply)(left, right, out);
}

}  // namespace skiff::ops::cpu
#endif
