// top_k_v2, top_k and argsort.

#include <algorithm>
#include <numeric>

#include "operators/common/axes.h"
#include "operators/index/checks.h"
#include "operators/index/family.h"

namespace skiff::ops {
namespace {

struct TopK {
  int64_t k = 1;
  int64_t axis = -1;
  bool largest = true;

  // A scalar counts as one row of one element.
  int Axis(const Operand& x) const { return NormalizeAxis("axis", axis, std::max(x.rank(), 1)); }
};

void InferTopK(const TopK& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const int axis = attrs.Axis(x);
  RequireNumel(ctx.In("K"), 1);
  const Dim k = IntsFrom(ctx, {"K"}, {attrs.k}).value_or(Shape(1)).front();
  const Dim length = x.rank() == 0 ? 1 : x.dim(axis);
  Require(k.MayBeAtLeast(1) && (length - k).MayBeAtLeast(0),
          "k is {}, expected from 1 to the {} elements that {} has along the axis", k, length, x);
  Shape shape = x.shape;
  if (x.rank() > 0) shape[static_cast<size_t>(axis)] = k;
  ctx.Output("Out", {x.dtype, shape, x.lod});
  ctx.Output("Indices", {DType::kInt64, shape, x.lod});
}

void InferArgsort(const TopK& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  attrs.Axis(x);
  ctx.Output("Out", x);
  ctx.Output("Indices", {DType::kInt64, x.shape, x.lod});
}

Selection SelectionOf(const TopK& attrs, const Operand& x, const Operand& indices) {
  if (x.rank() == 0) return {{1, 1, 1}, 1, attrs.largest};
  return {Around(x, attrs.Axis(x)), indices.size(attrs.Axis(x)), attrs.largest};
}

void EmitTopK(const TopK& attrs, Emitter& emit) {
  const Operand& indices = emit.Out("Indices");
  const TopKBody body{SelectionOf(attrs, emit.In("X"), indices)};
  emit.Map(kComparable, body.lines.outer * body.lines.inner, body, emit.In("X"), emit.Out("Out"),
           indices.As<int64_t>());
}

bool TryGpuTopK(const TopK& attrs, Emitter& emit) {
  const Operand& indices = emit.Out("Indices");
  const RankBody body{SelectionOf(attrs, emit.In("X"), indices)};
  // The reference kernel scans the row once per selected element, which is faster for a small k.
  constexpr int64_t kFewChoices = 16;
  if (body.k <= kFewChoices) return false;
  emit.Map(kComparable, emit.In("X").numel(), body, emit.In("X"), emit.Out("Out"),
           indices.As<int64_t>());
  return true;
}

// The reference kernel scans a row k times. This one keeps a heap of the best k.
bool EmitFastTopK(const TopK& attrs, Emitter& emit) {
  const Selection s = SelectionOf(attrs, emit.In("X"), emit.Out("Indices"));
  if (s.k == 1) return false;
  const int64_t length = s.lines.size;
  const auto choose = [=](Threads& threads, const auto* x, int64_t* orders, auto* out,
                          int64_t* indices) {
    const int64_t lines = s.lines.outer * s.lines.inner;
    threads.ParallelFor(lines, 8 * length, [&](int64_t begin, int64_t end, int worker) {
      int64_t* order = orders + worker * length;
      for (int64_t line = begin; line < end; ++line) {
        const auto* first = x + s.In(line, 0);
        std::iota(order, order + length, 0);
        std::partial_sort(order, order + s.k, order + length,
                          [&](int64_t i, int64_t j) { return s.Precedes(first, i, j); });
        for (int64_t j = 0; j < s.k; ++j) {
          out[s.Out(line, j)] = x[s.In(line, order[j])];
          indices[s.Out(line, j)] = order[j];
        }
      }
    });
  };
  const Operand orders = emit.Scratch(DType::kInt64, {emit.workers(), length});
  Visit(kComparable, emit.In("X").dtype, [&]<typename T>() {
    emit.Host<T>(choose, emit.In("X"), orders.As<int64_t>(), emit.Out("Out"),
                 emit.Out("Indices").As<int64_t>());
  });
  return true;
}

// Gathers or scatters the elements of each row at the positions in Indices.
template <typename Body>
void EmitByIndices(const TopK& attrs, Emitter& emit, const Operand& from, const Operand& to) {
  const Operand& indices = emit.In("Indices");
  const Body body{SelectionOf(attrs, emit.In("X"), indices)};
  CheckIndices(emit, indices, body.lines.size);
  emit.Map(kFloats, body.lines.outer * body.lines.inner, body, to, from, indices.As<int64_t>());
}

// Paddle leaves k out of the attributes of top_k_grad, so it is taken from the shape of Indices.
void InferTopKGrad(const TopK& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const int axis = attrs.Axis(x);
  Shape shape = x.shape;
  if (x.rank() > 0) shape[static_cast<size_t>(axis)] = {};
  RequireShape(ctx.In("Indices"), shape);
  RequireSameShape(ctx.In("Out@GRAD"), ctx.In("Indices"));
  ctx.Output("X@GRAD", x);
}

void EmitTopKGrad(const TopK& attrs, Emitter& emit) {
  EmitByIndices<PutBackBody>(attrs, emit, emit.In("Out@GRAD"), emit.Out("X@GRAD"));
}

void EmitTopKGradGrad(const TopK& attrs, Emitter& emit) {
  EmitByIndices<TakeBody>(attrs, emit, emit.In("X@GRAD@GRAD"), emit.Out("Out@GRAD@GRAD"));
}

OpDefiner<TopK> DefineSelection(OpRegistry& ops, const char* type, const char* summary) {
  return ops.Define<TopK>(type, summary)
      .Types(kComparable)
      .In("X")
      .Out("Out")
      .Out("Indices", {.types = Types<int64_t>{}})
      .Kernel(EmitTopK)
      .Fast(EmitFastTopK)
      .Gpu(TryGpuTopK);
}

OpDefiner<TopK> WithK(OpDefiner<TopK> op) {
  return op.In("K", kIntsTensor).Attr("k", &TopK::k, 1).Infer(InferTopK);
}

void DefineGrad(OpDefiner<TopK> op) {
  op.Grad({.of = {"X"}, .reads = {"Indices"}, .shapes = {"X"}})
      .Types(kFloats)
      .Infer(InferTopKGrad)
      .Kernel(EmitTopKGrad)
      .Grad({.of = {"Out@GRAD"}, .reads = {"Indices"}, .shapes = {"X", "Out@GRAD"}})
      .Kernel(EmitTopKGradGrad)
      .Linear();
}

}  // namespace

void RegisterTopK(OpRegistry& ops) {
  DefineGrad(
      WithK(DefineSelection(
                ops, "top_k_v2",
                "The k largest or smallest elements along axis, in order, and their Indices. K "
                "replaces k. NaN is above every number, and the first of equals comes first."))
          .Attr("axis", &TopK::axis, -1)
          .Attr("largest", &TopK::largest, true)
          .Ignore("sorted"));
  DefineGrad(WithK(DefineSelection(ops, "top_k", "top_k_v2 of the largest along the last axis.")));
  DefineGrad(
      DefineSelection(ops, "argsort", "X sorted along axis, and the Indices, as in top_k_v2.")
          .Attr("axis", &TopK::axis, -1)
          .Attr("descending", &TopK::largest, false)
          .Ignore("stable")
          .Infer(InferArgsort));
}

}  // namespace skiff::ops
