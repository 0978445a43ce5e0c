#include "operators/cpu/gemm.h"

#include <algorithm>
#include <bit>

#include "operators/common/arithmetic.h"
#include "operators/cpu/denormals.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/gemm.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

// A tile's sums stay in registers for the whole depth, beside one row of the panel and one
// broadcast value. More than eight rows would run out of registers for their pointers.
constexpr int kMostVectors = kRegisters == 32 ? 4 : 3;
static_assert(int64_t{kMostVectors} * kLanes <= kWidestPanel);
constexpr int TileRows(int vectors) { return std::min(8, kRegisters * 3 / 4 / vectors); }

// So much of a panel stays in a small L2 cache, beside the rows and the piece that comes next.
constexpr int64_t kPieceFloats = 32 << 10;

// Only the first tile to use a panel would read it from beyond the L2 cache, faster than that can
// deliver. So the tiles of the panel before ask for it, a few bytes with each step of their depth.
struct Lookahead {
  HWY_INLINE void Step() {
    PrefetchLine(address);
    address += bytes;
  }

  uintptr_t address, bytes;
};

// One panel's share of a product.
struct PanelWork {
  const LeftMatrix& left;
  const float* packed;
  const Panel& panel;
  const float* bias;  // as wide as the panel
  const Destination& out;
  Lookahead lookahead;
};

// The sums of kRows rows by kVectors vectors.
template <typename D, int kRows, int kVectors>
class Tile {
 public:
  using Row = std::array<hn::Vec<D>, kVectors>;

  HWY_INLINE explicit Tile(const float* bias) {
    SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
      sums_[i] = hn::LoadU(D(), bias + i % kVectors * kStep);
    }
  }

  HWY_INLINE void Accumulate(const LeftMatrix& left, const float* const* rows, const float* panel,
                             Lookahead& lookahead) {
    std::array<const float*, kRows> a;
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) a[r] = rows[r];
    for (const int64_t start : left.run_starts) {
      for (int64_t k = start, end = start + left.run; k != end; ++k, panel += kVectors * kStep) {
        lookahead.Step();
        Row b;
        SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) b[v] = hn::LoadU(D(), panel + v * kStep);
        SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
          const auto factor = hn::Set(D(), a[r][k]);
          SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
            sums_[r * kVectors + v] = hn::MulAdd(factor, b[v], sums_[r * kVectors + v]);
          }
        }
      }
    }
  }

  // `last` is the access for the last vector of each row: a panel may end within it.
  template <typename Access>
  HWY_INLINE void Finish(const Destination& out, int64_t offset, Access last) {
    if (out.residual != nullptr) {
      ForEachSum(out.residual + offset, out.stride, last,
                 [](auto access, auto& sum, const float* from)
                     SKIFF_LAMBDA { sum = hn::Add(sum, access.Load(from)); });
    }
    ActivateInRegisters(D(), out.activation, sums_);
    ForEachSum(out.data + offset, out.stride, last,
               [](auto access, auto& sum, float* to) SKIFF_LAMBDA { access.Store(sum, to); });
  }

 private:
  static constexpr int64_t kStep = hn::MaxLanes(D());

  // Calls `function(access, sum, address)` with each sum's place in a matrix.
  template <typename T, typename Access, typename Function>
  HWY_INLINE void ForEachSum(T* corner, int64_t stride, Access last, Function function) {
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
      if (r > 0) corner += stride;
      SKIFF_UNROLL for (int v = 0; v + 1 < kVectors; ++v) {
        function(Whole<D>(), sums_[r * kVectors + v], corner + v * kStep);
      }
      function(last, sums_[(r + 1) * kVectors - 1], corner + (kVectors - 1) * kStep);
    }
  }

  std::array<hn::Vec<D>, size_t{kRows} * kVectors> sums_;
};

// Computes `count` tiles from `row` on, and returns the row after them.
template <typename D, int kRows, int kVectors>
HWY_NOINLINE int64_t MultiplyTiles(PanelWork& work, int64_t row, int64_t count) {
  const Part<D> last{static_cast<size_t>(work.panel.columns - (kVectors - 1) * work.panel.lanes)};
  Lookahead lookahead = work.lookahead;
  for (; count > 0; --count, row += kRows) {
    Tile<D, kRows, kVectors> tile(work.bias);
    tile.Accumulate(work.left, work.left.rows.data() + row, work.packed, lookahead);
    tile.Finish(work.out, row * work.out.stride + work.panel.first, last);
  }
  work.lookahead = lookahead;
  return row;
}

template <typename D, int kVectors>
void MultiplyPanel(const LeftMatrix& left, const RightMatrix& right, const Panel& panel,
                   const Destination& out) {
  std::array<float, size_t{kVectors} * hn::MaxLanes(D())> bias{};
  if (out.bias != nullptr) {
    ForEachVector<D>(panel.columns, [&](auto access, int64_t i) SKIFF_LAMBDA {
      hn::StoreU(access.Load(out.bias + panel.first + i), D(), bias.data() + i);
    });
  }
  constexpr int kRows = TileRows(kVectors);
  const int64_t rows = std::ssize(left.rows);
  if (rows == 0) return;
  const int64_t tiles = DivideUp(rows, kRows);
  const float* packed = right.data + panel.offset;
  PanelWork work{left, packed, panel, bias.data(), out, {std::bit_cast<uintptr_t>(packed), 0}};
  if (!right.is_cached) {
    work.lookahead = {std::bit_cast<uintptr_t>(packed + left.depth() * panel.width()),
                      static_cast<uintptr_t>(DivideUp(sizeof(bias), tiles))};
  }

  // Tiles that lack a row are as efficient, so as many of them as it takes make the count come out.
  if (const int64_t lacking = tiles * kRows - rows; lacking <= tiles) {
    const int64_t row = MultiplyTiles<D, kRows, kVectors>(work, 0, tiles - lacking);
    if (lacking > 0) MultiplyTiles<D, kRows - 1, kVectors>(work, row, lacking);
    return;
  }
  const int64_t row = MultiplyTiles<D, kRows, kVectors>(work, 0, tiles - 1);
  // Several rows left over go faster as one more tile, which repeats some rows, than singly.
  if (row > 0 && rows - row > 2 && out.residual != out.data) {
    MultiplyTiles<D, kRows - 1, kVectors>(work, rows - (kRows - 1), 1);
  } else {
    MultiplyTiles<D, 1, kVectors>(work, row, rows - row);
  }
}

void MultiplyAnyPanel(const LeftMatrix& left, const RightMatrix& right, const Panel& panel,
                      const Destination& out) {
  if constexpr (kHasHalf) {
    if (panel.lanes != kLanes) {
      (panel.vectors == 1 ? MultiplyPanel<Half, 1> : MultiplyPanel<Half, 3>)(left, right, panel,
                                                                             out);
      return;
    }
  }
  switch (panel.vectors) {
    case 1: MultiplyPanel<Full, 1>(left, right, panel, out); break;
    case 2: MultiplyPanel<Full, 2>(left, right, panel, out); break;
    case 3: MultiplyPanel<Full, 3>(left, right, panel, out); break;
    default: MultiplyPanel<Full, kMostVectors>(left, right, panel, out); break;
  }
}

// Calls `function(piece)` with matrices that lie side by side in `left`, of at most `most` columns.
template <typename Function>
void ForEachPieceOfDepth(const LeftMatrix& left, int64_t most, Function function) {
  if (left.run > most) {
    const int64_t size = DivideUp(left.run, DivideUp(left.run, most));
    for (const int64_t start : left.run_starts) {
      for (int64_t k = 0; k < left.run; k += size)
        function({left.rows, std::min(size, left.run - k), std::array{start + k}});
    }
    return;
  }
  const size_t runs = left.run_starts.size();
  const auto size = static_cast<size_t>(most / left.run);
  for (size_t i = 0; i < runs; i += size)
    function({left.rows, left.run, left.run_starts.subspan(i, std::min(size, runs - i))});
}

// A deep panel would leave the cache between one tile and the next, so it goes in pieces, each of
// which adds to what the last one stored.
void MultiplyDeepPanel(const LeftMatrix& left, const RightMatrix& right, Panel panel,
                       const Destination& out) {
  int64_t rest = left.depth();
  Destination to{out.data, out.stride, out.bias, out.residual};
  ForEachPieceOfDepth(left, kPieceFloats / panel.width(), [&](const LeftMatrix& piece) HWY_ATTR {
    rest -= piece.depth();
    if (rest == 0) to.activation = out.activation;
    MultiplyAnyPanel(piece, right, panel, to);
    panel.offset += piece.depth() * panel.width();
    to.bias = nullptr;
    to.residual = out.data;
  });
}

}  // namespace

std::vector<Panel> SplitIntoPanels(int64_t depth, int64_t columns) {
  // With 16 registers, 6 × 2 loads less of the panel for each multiplication than 4 × 3.
  constexpr int64_t kUsualVectors = kRegisters == 32 ? 4 : 2;
  std::vector<Panel> panels;
  int64_t offset = 0;
  for (int64_t first = 0; first < columns;) {
    const int64_t rest = columns - first;
    const int64_t rest_vectors = DivideUp(rest, kLanes);
    // Even shares, so that no panel is left a single vector wide.
    int64_t vectors = DivideUp(rest_vectors, DivideUp(rest_vectors, kUsualVectors));
    if (rest_vectors <= kMostVectors) vectors = rest_vectors;
    int lanes = kLanes;
    if (const int64_t halves = DivideUp(rest, kLanes / 2 + kLanes % 2);
        kHasHalf && (halves == 1 || halves == 3)) {
      vectors = halves;
      lanes = kLanes / 2;
    }
    const Panel& panel = panels.emplace_back(
        Panel{first, offset, static_cast<int>(std::min(rest, vectors * lanes)),
              static_cast<int>(vectors), lanes, TileRows(static_cast<int>(vectors))});
    first += panel.columns;
    offset += depth * panel.width();
  }
  return panels;
}

void Multiply(const LeftMatrix& left, const RightMatrix& right, const Destination& out) {
  for (const Panel& panel : right.panels) {
    if (left.depth() * panel.width() <= kPieceFloats) {
      MultiplyAnyPanel(left, right, panel, out);
    } else {
      MultiplyDeepPanel(left, right, panel, out);
    }
  }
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

void Multiply(const LeftMatrix& left, const RightMatrix& right, const Destination& out) {
  [[maybe_unused]] const DenormalsAsZero flush;
  HWY_DYNAMIC_DISPATCH(Multiply)(left, right, out);
}

}  // namespace skiff::ops::cpu
#endif
