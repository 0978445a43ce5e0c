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

// d times the derivative of the squashing function whose result is y.
HWY_INLINE V Backprop(Squash squash, V y, V d) {
  const V one = hn::Set(Full(), 1.0f);
  switch (squash) {
    case Squash::kIdentity: return d;
    case Squash::kRelu: return hn::IfThenElseZero(hn::Gt(y, hn::Zero(Full())), d);
    case Squash::kSigmoid: return hn::Mul(d, hn::Mul(y, hn::Sub(one, y)));
    default: return hn::Mul(d, hn::NegMulAdd(y, y, one));
  }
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
  HWY_INLINE V Save(int position, V value) const {
    if (rows.gates != nullptr) access.Store(value, rows.gates + position * cell.size + i);
    return value;
  }
  HWY_INLINE V Gate(int position) const { return Save(position, Apply(cell.gate, Sum(position))); }
  HWY_INLINE V Gate(int position, int peephole, V c) const {
    V sum = Sum(position);
    if (rows.peepholes != nullptr) sum = hn::MulAdd(Load(rows.peepholes, peephole), c, sum);
    return Save(position, Apply(cell.gate, sum));
  }

  HWY_INLINE V Candidate() const {
    const int position = cell.order.candidate;
    V p = Load(rows.p, position);
    if (cell.kind == Cell::Kind::kGru) {
      p = hn::Mul(Save(Cell::kSavedProduct, p), Gate(cell.order.reset));
    }
    return Save(position, Apply(cell.candidate, hn::Add(Load(rows.x, position), p)));
  }

  const Cell& cell;
  const CellRows<float>& rows;
  Access access;
  int64_t i;
};

// `CellGrad` for one vector, from element `i` on.
template <typename Access>
struct VectorCellGrad {
  HWY_INLINE V Load(const float* row, int position = 0) const {
    return access.Load(row + position * cell.size + i);
  }
  HWY_INLINE void Store(V value, float* row, int position = 0) const {
    access.Store(value, row + position * cell.size + i);
  }
  HWY_INLINE V Total(const float* carried, const float* given) const {
    return given != nullptr ? hn::Add(Load(carried), Load(given)) : Load(carried);
  }
  HWY_INLINE V Gate(int position) const { return Load(rows.gates, position); }

  HWY_INLINE V ThroughGate(int position, V d_gate) const {
    const Squash squash = position == cell.order.candidate ? cell.candidate : cell.gate;
    const V d_sum = Backprop(squash, Gate(position), d_gate);
    Store(d_sum, rows.d_x, position);
    if (cell.kind == Cell::Kind::kGru) Store(d_sum, rows.d_p, position);
    return d_sum;
  }

  HWY_INLINE V ThroughPeephole(int peephole, V c, V d_sum) const {
    if (rows.peepholes == nullptr) return hn::Zero(Full());
    Store(hn::MulAdd(d_sum, c, Load(rows.d_peepholes, peephole)), rows.d_peepholes, peephole);
    return hn::Mul(d_sum, Load(rows.peepholes, peephole));
  }

  HWY_INLINE void Lstm(V d_h) const {
    const Cell::Order& order = cell.order;
    const V old = Load(rows.c);
    const V c = Load(rows.cells);
    const V squashed = Apply(cell.state, c);
    const V d_output = ThroughGate(order.output, hn::Mul(d_h, squashed));
    const V d_squashed = hn::Mul(d_h, Gate(order.output));
    const V d_c = hn::Add(
        Total(rows.d_c, rows.d_cells),
        hn::Add(Backprop(cell.state, squashed, d_squashed), ThroughPeephole(2, c, d_output)));
    const V d_input = ThroughGate(order.input, hn::Mul(d_c, Gate(order.candidate)));
    const V d_forget = ThroughGate(order.forget, hn::Mul(d_c, old));
    ThroughGate(order.candidate, hn::Mul(d_c, Gate(order.input)));
    const V d_seen = hn::Add(ThroughPeephole(0, old, d_input), ThroughPeephole(1, old, d_forget));
    Store(hn::MulAdd(d_c, Gate(order.forget), d_seen), rows.d_c);
  }

  HWY_INLINE V Gru(V d_h) const {
    const Cell::Order& order = cell.order;
    const V gated = hn::Mul(d_h, Gate(order.update));
    const V rest = hn::Sub(d_h, gated);
    const V d_update = hn::Mul(d_h, hn::Sub(Gate(order.candidate), Load(rows.h)));
    ThroughGate(order.update, cell.update_keeps ? hn::Neg(d_update) : d_update);
    const V d_candidate = ThroughGate(order.candidate, cell.update_keeps ? rest : gated);
    if (cell.kind == Cell::Kind::kGru) {
      ThroughGate(order.reset, hn::Mul(d_candidate, Gate(Cell::kSavedProduct)));
      Store(hn::Mul(d_candidate, Gate(order.reset)), rows.d_p, order.candidate);
    }
    return cell.update_keeps ? gated : rest;
  }

  HWY_INLINE void Step() const {
    const V d_h = Total(rows.d_h, rows.d_hiddens);
    V direct = hn::Zero(Full());
    if (cell.kind == Cell::Kind::kPlain) {
      ThroughGate(cell.order.candidate, d_h);
    } else if (cell.kind == Cell::Kind::kLstm) {
      Lstm(d_h);
    } else {
      direct = Gru(d_h);
    }
    Store(direct, rows.d_h);
    Store(Load(rows.h), rows.previous);
  }

  HWY_INLINE void Reset(V d_scaled) const {
    const V h = Load(rows.h);
    const V reset = Gate(cell.order.reset);
    ThroughGate(cell.order.reset, hn::Mul(d_scaled, h));
    Store(hn::MulAdd(d_scaled, reset, Load(rows.d_h)), rows.d_h);
    Store(hn::Mul(h, reset), rows.scaled);
  }

  const Cell& cell;
  const CellGradRows<float>& rows;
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

void BackpropCell(const Cell& cell, const CellGradRows<float>& rows) {
  ForEachVector(cell.size, [&](auto access, int64_t i) SKIFF_LAMBDA {
    VectorCellGrad<decltype(access)>{cell, rows, access, i}.Step();
  });
}

void BackpropReset(const Cell& cell, const CellGradRows<float>& rows, const float* d_scaled) {
  ForEachVector(cell.size, [&](auto access, int64_t i) SKIFF_LAMBDA {
    VectorCellGrad<decltype(access)>{cell, rows, access, i}.Reset(access.Load(d_scaled + i));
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
HWY_EXPORT(BackpropCell);
HWY_EXPORT(BackpropReset);
HWY_EXPORT(AdvanceScores);

void AdvanceCell(const Cell& cell, const CellRows<float>& rows) {
  HWY_DYNAMIC_DISPATCH(AdvanceCell)(cell, rows);
}

void ScaleByReset(const Cell& cell, const CellRows<float>& rows, float* out) {
  HWY_DYNAMIC_DISPATCH(ScaleByReset)(cell, rows, out);
}

void BackpropCell(const Cell& cell, const CellGradRows<float>& rows) {
  HWY_DYNAMIC_DISPATCH(BackpropCell)(cell, rows);
}

void BackpropReset(const Cell& cell, const CellGradRows<float>& rows, const float* d_scaled) {
  HWY_DYNAMIC_DISPATCH(BackpropReset)(cell, rows, d_scaled);
}

void AdvanceScores(const float* scores, const float* moves, const float* emissions, float* next,
                   int64_t tags) {
  HWY_DYNAMIC_DISPATCH(AdvanceScores)(scores, moves, emissions, next, tags);
}

}  // namespace skiff::ops::cpu
#endif
