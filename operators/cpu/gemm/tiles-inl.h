// The matrix product for any type of element: tiles in registers, prefetching, pieces of a deep
// product, and the epilogue. It is compiled once for each instruction set, so its guard toggles.
//
// A *kernel*, such as the one in f32.cc, supplies the arithmetic. `d` is a tag for floats, and the
// kernel's own vectors have as many lanes, of 32 bits each.
//
//   Left, Right, Sum                    the types of the operands' elements, and of a sum
//   Start(d, bias)                      the sums before any product is added
//   Broadcast(d, left)                  one group of a row, in every lane
//   Load(d, right)                      one group of a column in each lane
//   MulAdd(left, right, sums)           adds the products within each lane
//   Result(d, sums, row, column, bias)  the sums as floats, rescaled and with their bias

#if defined(SKIFF_OPERATORS_CPU_GEMM_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SKIFF_OPERATORS_CPU_GEMM_TILES_INL_H
#undef SKIFF_OPERATORS_CPU_GEMM_TILES_INL_H
#else
#define SKIFF_OPERATORS_CPU_GEMM_TILES_INL_H
#endif

#include <algorithm>
#include <bit>
#include <vector>

#include "operators/cpu/destination.h"
#include "operators/cpu/gemm/matrices.h"
#include "operators/cpu/prefetch.h"
#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {

// A tile's sums stay in registers for the whole depth, beside one row of the panel and one
// broadcast value. More than eight rows would run out of registers for their pointers.
inline constexpr int kMaxVectors = kRegisters == 32 ? 4 : 3;
static_assert(int64_t{kMaxVectors} * kLanes <= kWidestPanel);
constexpr int TileRows(int vectors) { return std::min(8, kRegisters * 3 / 4 / vectors); }

// This much of a panel stays in a small L2 cache, beside the rows and the piece that comes next.
inline constexpr int64_t kPieceBytes = 128 << 10;

inline std::vector<Panel> SplitIntoPanels(int64_t depth, int64_t columns) {
  // With 16 registers, 6 × 2 loads less of the panel for each multiplication than 4 × 3.
  constexpr int64_t kUsualVectors = kRegisters == 32 ? 4 : 2;
  std::vector<Panel> panels;
  int64_t offset = 0;
  for (int64_t first = 0; first < columns;) {
    const int64_t rest = columns - first;
    const int64_t rest_vectors = DivideUp(rest, kLanes);
    // Even shares, so that no panel is left a single vector wide.
    int64_t vectors = DivideUp(rest_vectors, DivideUp(rest_vectors, kUsualVectors));
    if (rest_vectors <= kMaxVectors) vectors = rest_vectors;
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

// The first tile to use a panel would read it from beyond the L2 cache, faster than that can
// deliver. So the tiles of the panel before prefetch it, a few bytes with each step of their depth.
struct Lookahead {
  HWY_INLINE void Step() {
    PrefetchLine(address);
    address += bytes;
  }

  uintptr_t address, bytes;
};

// One panel's share of a product.
template <typename Kernel>
struct PanelProduct {
  const Kernel& kernel;
  const LeftMatrix<typename Kernel::Left>& left;
  const Kernel::Right* packed;  // the panel's own elements
  bool is_cached;
  const Panel& panel;
  const Destination& out;
};

// The sums of kRows rows by kVectors vectors.
template <typename Kernel, typename D, int kRows, int kVectors>
class Tile {
 public:
  // `bias` is as wide as the panel.
  HWY_INLINE explicit Tile(const float* bias) {
    SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
      sums_[i] = Kernel::Start(D(), bias + i % kVectors * kStep);
    }
  }

  HWY_INLINE void Accumulate(const PanelProduct<Kernel>& work, int64_t row, Lookahead& lookahead) {
    constexpr int64_t kGroup = kDepthGroup<typename Kernel::Right>;
    const auto& left = work.left;
    const auto* panel = work.packed;
    std::array<const typename Kernel::Left*, kRows> a;
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) a[r] = left.rows.data()[row + r];
    for (const int64_t start : left.run_starts) {
      for (int64_t k = start, end = start + left.run; k != end; k += kGroup) {
        lookahead.Step();
        std::array<Sums, kVectors> b;
        SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
          b[v] = Kernel::Load(D(), panel + v * kStep * kGroup);
        }
        SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
          const Sums factor = Kernel::Broadcast(D(), a[r] + k);
          SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
            sums_[r * kVectors + v] = Kernel::MulAdd(factor, b[v], sums_[r * kVectors + v]);
          }
        }
        panel += kVectors * kStep * kGroup;
      }
    }
  }

  // `last` is the access for the last vector of each row: a panel may end within it.
  template <typename Access>
  HWY_INLINE void Finish(const PanelProduct<Kernel>& work, int64_t row, const float* bias,
                         Access last) const {
    Results results;
    SKIFF_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
      const int64_t column = i % kVectors * kStep;
      results[i] = work.kernel.Result(D(), sums_[i], row + i / kVectors, work.panel.first + column,
                                      bias + column);
    }
    const Destination& out = work.out;
    const int64_t offset = row * out.stride + work.panel.first;
    if (out.residual != nullptr) {
      ForEachResult(results, out.residual + offset, out.stride, last,
                    [](auto access, auto& result, const float* from)
                        SKIFF_LAMBDA { result = hn::Add(result, access.Load(from)); });
    }
    ActivateInRegisters(D(), out.activation, results);
    ForEachResult(results, out.data + offset, out.stride, last,
                  [](auto access, auto& result, float* to)
                      SKIFF_LAMBDA { access.Store(result, to); });
  }

 private:
  using Sums = hn::Vec<hn::Rebind<typename Kernel::Sum, D>>;
  using Results = std::array<hn::Vec<D>, size_t{kRows} * kVectors>;
  static constexpr int64_t kStep = hn::MaxLanes(D());

  // Calls `function(access, result, address)` with each result's place in a matrix.
  template <typename T, typename Access, typename Function>
  HWY_INLINE static void ForEachResult(Results& results, T* corner, int64_t stride, Access last,
                                       Function function) {
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
      if (r > 0) corner += stride;
      SKIFF_UNROLL for (int v = 0; v + 1 < kVectors; ++v) {
        function(Whole<D>(), results[r * kVectors + v], corner + v * kStep);
      }
      function(last, results[(r + 1) * kVectors - 1], corner + (kVectors - 1) * kStep);
    }
  }

  std::array<Sums, size_t{kRows} * kVectors> sums_;
};

// Computes `count` tiles from `row` on, and returns the row after them.
template <typename D, int kRows, int kVectors, typename Kernel>
HWY_NOINLINE int64_t MultiplyTiles(const PanelProduct<Kernel>& work, const float* bias,
                                   Lookahead& position, int64_t row, int64_t count) {
  const Part<D> last{static_cast<size_t>(work.panel.columns - (kVectors - 1) * work.panel.lanes)};
  Lookahead lookahead = position;  // a copy, which stays in registers
  for (; count > 0; --count, row += kRows) {
    Tile<Kernel, D, kRows, kVectors> tile(bias);
    tile.Accumulate(work, row, lookahead);
    tile.Finish(work, row, bias, last);
  }
  position = lookahead;
  return row;
}

template <typename D, int kVectors, typename Kernel>
void MultiplyPanel(const PanelProduct<Kernel>& work) {
  const Panel& panel = work.panel;
  const Destination& out = work.out;
  std::array<float, size_t{kVectors} * hn::MaxLanes(D())> biases{};
  if (out.bias != nullptr) {
    ForEachVector<D>(panel.columns, [&](auto access, int64_t i) SKIFF_LAMBDA {
      hn::StoreU(access.Load(out.bias + panel.first + i), D(), biases.data() + i);
    });
  }
  const float* bias = biases.data();
  constexpr int kRows = TileRows(kVectors);
  const int64_t rows = std::ssize(work.left.rows);
  if (rows == 0) return;
  const int64_t tiles = DivideUp(rows, kRows);
  Lookahead ahead{std::bit_cast<uintptr_t>(work.packed), 0};
  if (!work.is_cached) {
    ahead = {std::bit_cast<uintptr_t>(work.packed + work.left.depth() * panel.width()),
             static_cast<uintptr_t>(DivideUp(sizeof(biases), tiles))};
  }

  // A tile with one row fewer is as efficient, so enough of those make the rows come out even.
  if (const int64_t lacking = tiles * kRows - rows; lacking <= tiles) {
    const int64_t row = MultiplyTiles<D, kRows, kVectors>(work, bias, ahead, 0, tiles - lacking);
    if (lacking > 0) MultiplyTiles<D, kRows - 1, kVectors>(work, bias, ahead, row, lacking);
    return;
  }
  const int64_t row = MultiplyTiles<D, kRows, kVectors>(work, bias, ahead, 0, tiles - 1);
  // Several rows left over go faster as one more tile, which repeats some rows, than singly.
  if (row > 0 && rows - row > 2 && out.residual != out.data) {
    MultiplyTiles<D, kRows - 1, kVectors>(work, bias, ahead, rows - (kRows - 1), 1);
  } else {
    MultiplyTiles<D, 1, kVectors>(work, bias, ahead, row, rows - row);
  }
}

template <typename Kernel>
void MultiplyAnyPanel(const PanelProduct<Kernel>& work) {
  if constexpr (kHasHalf) {
    if (work.panel.lanes != kLanes) {
      work.panel.vectors == 1 ? MultiplyPanel<Half, 1>(work) : MultiplyPanel<Half, 3>(work);
      return;
    }
  }
  switch (work.panel.vectors) {
    case 1: MultiplyPanel<Full, 1>(work); break;
    case 2: MultiplyPanel<Full, 2>(work); break;
    case 3: MultiplyPanel<Full, 3>(work); break;
    default: MultiplyPanel<Full, kMaxVectors>(work); break;
  }
}

// Calls `function(piece)` with matrices that lie side by side in `left`, each about `max_depth`
// deep at most.
template <typename T, typename Function>
void ForEachPieceOfDepth(const LeftMatrix<T>& left, int64_t max_depth, Function function) {
  if (left.run > max_depth) {
    const int64_t size = PaddedDepth<T>(DivideUp(left.run, DivideUp(left.run, max_depth)));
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

// Computes the columns of left × right that the panels cover, except for a logistic activation.
//
// A deep panel would leave the cache between one tile and the next, so it goes in pieces, each of
// which adds to what the last one stored.
template <typename Kernel, typename Left, typename Right>
void MultiplyPanels(const Kernel& kernel, const LeftMatrix<Left>& left,
                    const RightMatrix<Right>& right, const Destination& out) {
  constexpr auto kPieceSize = static_cast<int64_t>(kPieceBytes / sizeof(Right));
  for (const Panel& panel : right.panels) {
    const Right* packed = right.data + panel.offset;
    if (left.depth() * panel.width() <= kPieceSize) {
      MultiplyAnyPanel<Kernel>({kernel, left, packed, right.is_cached, panel, out});
      continue;
    }
    int64_t rest = left.depth();
    Destination to{out.data, out.stride, out.bias, out.residual};
    const auto multiply = [&](const LeftMatrix<Left>& piece) HWY_ATTR {
      rest -= piece.depth();
      if (rest == 0) to.activation = out.activation;
      MultiplyAnyPanel<Kernel>({kernel, piece, packed, right.is_cached, panel, to});
      packed += piece.depth() * panel.width();
      to.bias = nullptr;
      to.residual = out.data;
    };
    ForEachPieceOfDepth(left, kPieceSize / panel.width(), multiply);
  }
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
