#include "operators/recurrent/cell_simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/recurrent/cell_simd.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Full>;

// With e = exp(-|z|), which cannot overflow, sigmoid(z) is 1 / (1 + e) or e / (1 + e), and tanh(z /
// 2) is ±(1 - e) / (1 + e).
HWY_INLINE V Apply(Squash squash, V x) {
  const V zero = hn::Zero(Full());
  const V one = hn::Set(Full(), 1.0f);
  if (squash == Squash::kIdentity) return x;
  if (squash == Squash::kRelu) return BoundBelow(x, zero);
  const bool is_tanh = squash == Squash::kTanh;
  const V e = ExpOfNegative(hn::Mul(hn::Abs(x), hn::Set(Full(), is_tanh ? -2.0f : -1.0f)));
  const V above =
      is_tanh ? hn::CopySignToAbs(hn::Sub(one, e), x) : hn::IfThenElse(hn::Lt(x, zero), e, one);
  return hn::Div(above, hn::Add(one, e));
}

// One vector of each gate of a cell, from element `i` on.
template <typename Access>
struct Gates {
  HWY_INLINE V Load(const float* row, int position) const {
    return access.Load(row + position * cell.size + i);
  }
  HWY_INLINE V Sum(int position) const {
    return hn::Add(Load(rows.x, position), Load(rows.p, position));
  }
  HWY_INLINE V Gate(int position) const { return Apply(cell.gate, Sum(position)); }
  HWY_INLINE V Gate(int position, int peephole, V c) const {
    const V sum = Sum(position);
    if (rows.peepholes == nullptr) return Apply(cell.gate, sum);
    return Apply(cell.gate, hn::MulAdd(Load(rows.peepholes, peephole), c, sum));
  }

  HWY_INLINE V Candidate() const {
    V p = Load(rows.p, cell.order.candidate);
    if (cell.kind == Cell::Kind::kGru) p = hn::Mul(p, Gate(cell.order.reset));
    return Apply(cell.candidate, hn::Add(Load(rows.x, cell.order.candidate), p));
  }

  const Cell& cell;
  const CellRows<float>& rows;
  Access access;
  int64_t i;
};

}  // namespace

void AdvanceCell(const Cell& cell, const CellRows<float>& rows) {
  ForEachVector(cell.size, [&](auto access, int64_t i) SKIFF_LAMBDA {
    const Gates<decltype(access)> gates{cell, rows, access, i};
    V h = gates.Candidate();
    if (cell.kind == Cell::Kind::kLstm) {
      const V old = access.Load(rows.c + i);
      const V c = hn::MulAdd(gates.Gate(cell.order.input, 0, old), h,
                             hn::Mul(gates.Gate(cell.order.forget, 1, old), old));
      access.Store(c, rows.c + i);
      h = hn::Mul(gates.Gate(cell.order.output, 2, c), Apply(cell.state, c));
    } else if (cell.kind != Cell::Kind::kPlain) {
      const V old = access.Load(rows.h + i);
      const V change = hn::Mul(gates.Gate(cell.order.update), hn::Sub(h, old));
      h = cell.update_keeps ? hn::Sub(h, change) : hn::Add(old, change);
    }
    access.Store(h, rows.h + i);
  });
}

void ScaleByReset(const Cell& cell, const CellRows<float>& rows, float* out) {
  ForEachVector(cell.size, [&](auto access, int64_t i) SKIFF_LAMBDA {
    const Gates<decltype(access)> gates{cell, rows, access, i};
    access.Store(hn::Mul(access.Load(rows.h + i), gates.Gate(cell.order.reset)), out + i);
  });
}

void AdvanceScores(const float* scores, const float* moves, const float* emissions, float* next,
                   int64_t tags) {
  const auto advance = [&](auto access, int64_t j) SKIFF_LAMBDA {
    const auto by_way_of = [&](int64_t i) SKIFF_LAMBDA {
      return hn::Add(hn::Set(Full(), scores[i]), access.Load(moves + i * tags + j));
    };
    V best = by_way_of(0);
    for (int64_t i = 1; i < tags; ++i) best = hn::Max(by_way_of(i), best);
    access.Store(hn::Add(best, access.Load(emissions + j)), next + j);
  };
  if (tags < kLanes) {
    advance(Part<Full>{static_cast<size_t>(tags)}, 0);
    return;
  }
  // The last vector overlaps the one before it, which is cheaper than a partial vector.
  for (int64_t j = 0; j < tags; j += kLanes) advance(Whole<Full>(), HWY_MIN(j, tags - kLanes));
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(AdvanceCell);
HWY_EXPORT(ScaleByReset);
HWY_EXPORT(AdvanceScores);

void AdvanceCell(const Cell& cell, const CellRows<float>& rows) {
  HWY_DYNAMIC_DISPATCH(AdvanceCell)(cell, rows);
}

void ScaleByReset(const Cell& cell, const CellRows<float>& rows, float* out) {
  HWY_DYNAMIC_DISPATCH(ScaleByReset)(cell, rows, out);
}

void AdvanceScores(const float* scores, const float* moves, const float* emissions, float* next,
                   int64_t tags) {
  HWY_DYNAMIC_DISPATCH(AdvanceScores)(scores, moves, emissions, next, tags);
}

}  // namespace skiff::ops::cpu
#endif
