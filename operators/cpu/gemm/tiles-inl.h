// The matrix product for any type of element: tiles in registers, prefetching, and the epilogue. It
// is compiled once for each instruction set, so its guard toggles.
//
// A *kernel*, such as those in f32.cc and i16.cc, supplies the arithmetic. `d` is a tag for floats,
// and the kernel's own vectors have as many lanes.
//
//   Sum                                 the type of a lane, for the sums and for the operands
//   Start(d, bias)                      the sums before any product is added
//   MulAdd(left, right, sums)           adds the products within each lane
//   Result(d, sums, row, column, bias)  the sums as floats, rescaled and with their bias; `column`
//                                       counts within the panel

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
#include "operators/cpu/instruction_sets.h"
#include "operators/cpu/prefetch.h"
#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {

// A tile's sums stay in registers for the whole depth, beside one row of the panel and one
// broadcast value. More than eight rows would run out of registers for their pointers.
inline constexpr int kMaxVectors = kRegisters == 32 ? 4 : 3;
static_assert(int64_t{kMaxVectors} * kLanes <= kWidestPanel);
constexpr int TileRows(int vectors) { return std::min(8, kRegisters * 3 / 4 / vectors); }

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
        kHasHalf && (halves == 1 || (halves == 3 && SplitsWideVectors()))) {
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
  Kernel kernel;
  const LeftMatrix& left;
  const float* packed;  // the panel's own elements
  const RightMatrix& right;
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
    const auto& left = work.left;
    const auto* panel = work.packed;
    std::array<const float*, kRows> a;
    SKIFF_UNROLL for (int r = 0; r < kRows; ++r) a[r] = left.rows.data()[row + r];
    for (const int64_t start : left.run_starts) {
      for (int64_t k = start, end = start + left.run; k != end; ++k) {
        lookahead.Step();
        std::array<Sums, kVectors> b;
        SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
          b[v] = hn::BitCast(SumTag(), hn::LoadU(D(), panel + v * kStep));
        }
        SKIFF_UNROLL for (int r = 0; r < kRows; ++r) {
          const Sums factor = hn::BitCast(SumTag(), hn::Set(D(), a[r][k]));
          SKIFF_UNROLL for (int v = 0; v < kVectors; ++v) {
            sums_[r * kVectors + v] = Kernel::MulAdd(factor, b[v], sums_[r * kVectors + v]);
          }
        }
        panel += kVectors * kStep;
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
      results[i] = work.kernel.Result(D(), sums_[i], row + i / kVectors, column, bias + column);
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
  using SumTag = hn::Rebind<typename Kernel::Sum, D>;
  using Sums = hn::Vec<SumTag>;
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
    if (work.right.upcoming != nullptr)
      work.right.upcoming->Advance(kRows * work.panel.width() * work.left.depth());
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
  if (!work.right.is_cached) {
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

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
