#include "operators/norm/softmax.h"

#include <algorithm>

#include "operators/common/axes.h"
#include "operators/common/lines.h"
#include "operators/cpu/normalize.h"
#include "operators/norm/bodies.h"
#include "operators/norm/family.h"

namespace skiff::ops {
namespace {

void InferSoftmax(const Softmax& attrs, InferContext& ctx) {
  attrs.Axis(ctx.In("X"));
  ctx.Output("Out", ctx.In("X"));
}

void EmitSoftmax(const Softmax& attrs, Emitter& emit) {
  const AroundAxis lines = attrs.Lines(emit.In("X"));
  emit.Map(kFloats, lines.outer * lines.inner, SoftmaxBody{{lines}}, emit.In("X"), emit.Out("Out"));
}

bool EmitFastSoftmax(const Softmax& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  if (!TryFastSoftmax(emit, attrs.Lines(x), x, emit.Out("Out"))) return false;
  emit.AllowOverwrite(emit.Out("Out"), x);
  return true;
}

void SoftmaxGrad(const Softmax& attrs, Recipe& r) {
  const Term weighted = r.In("Out@GRAD") * r.In("Out");
  const Term total = weighted.Then("reduce_sum", {{"dim", Dims{attrs.axis}}, {"keep_dim", true}});
  r.Output("X@GRAD", weighted - r.In("Out") * total);
}

}  // namespace

bool TryFastSoftmax(Emitter& emit, AroundAxis lines, const Operand& x, const Operand& out) {
  if (x.dtype != DType::kFloat32) return false;
  const auto normalize = [lines](Threads& threads, const float* from, float* to) {
    const int64_t cost = 2 * lines.size + (lines.inner == 1 ? 30 : 0);
    ForEachStretchOfLines(threads, lines, cost, [&](int64_t line, int64_t count) {
      const int64_t start = lines.LineStart(line);
      if (lines.inner == 1) {
        cpu::SoftmaxOfRows(from + start, to + start, count, lines.size);
      } else {
        cpu::SoftmaxOfColumns(from + start, to + start, count, lines.size, lines.inner);
      }
    });
  };
  emit.Host<float>(normalize, x, out);
  return true;
}

void RegisterSoftmax(OpRegistry& ops) {
  ops.Define<Softmax>("softmax",
                      "exp(X), divided by its sum along axis. An element more than 64 below the "
                      "largest counts as 64 below.")
      .Types(kFloats)
      .In("X")
      .Out("Out")
      .Attr("axis", &Softmax::axis, -1)
      .Ignore("data_format")
      .Infer(InferSoftmax)
      .Kernel(EmitSoftmax)
      .Fast(EmitFastSoftmax)
      .Grad({.of = {"X"}, .reads = {"Out"}})
      .Recipe(SoftmaxGrad);
}

}  // namespace skiff::ops
