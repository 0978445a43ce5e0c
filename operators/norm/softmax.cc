#include "operators/norm/softmax.h"

#include <algorithm>

#include "operators/common/axes.h"
#include "operators/cpu/normalize.h"
#include "operators/norm/bodies.h"
#include "operators/norm/family.h"

namespace skiff::ops {
namespace {

struct Softmax {
  int64_t axis;

  // A scalar counts as one row of one element.
  int Axis(const Operand& x) const { return NormalizeAxis("axis", axis, std::max(x.rank(), 1)); }
  AroundAxis Lines(const Operand& x) const {
    return x.rank() == 0 ? AroundAxis{1, 1, 1} : Around(x, Axis(x));
  }
};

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
  if (x.dtype != DType::kFloat32 || lines.inner != 1) return false;
  const auto normalize = [lines](Threads& threads, const float* from, float* to) {
    threads.ParallelFor(lines.outer, 2 * lines.size + 50, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        cpu::Softmax(from + line * lines.size, to + line * lines.size, lines.size);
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
