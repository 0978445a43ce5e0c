// Operators that go along one axis: arg_max, arg_min, cumsum and log_softmax.

#include <algorithm>
#include <limits>

#include "operators/reduce/along.h"
#include "operators/reduce/bodies.h"
#include "operators/reduce/family.h"
#include "operators/reduce/fast_extremes.h"

namespace skiff::ops {
namespace {

void InferArg(const Along& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const DType dtype = attrs.dtype < 0 ? DType::kInt64 : static_cast<DType>(attrs.dtype);
  if (!DTypeSet(kIndices).contains(dtype)) {
    Fail(ErrorKind::kType, "dtype is {}, expected {}", dtype, DTypeSet(kIndices));
  }
  const std::optional<int> axis = attrs.Axis(x);
  const Dim length = axis ? x.dim(*axis) : Numel(x.shape);
  Require(length.MayBeAtLeast(1),
          "{} has the shape {}, expected at least one element along the axis", x, x.shape);
  Require(dtype == DType::kInt64 || (std::numeric_limits<int32_t>::max() - length).MayBeAtLeast(0),
          "{} has the shape {}, whose indices do not fit int32", x, x.shape);

  // Before it had scalars, Paddle kept one axis of a flattened X.
  const bool keeps = attrs.keepdims && (axis || ctx.ScalarShape().empty());
  Shape shape;
  for (int i = 0; i < x.rank(); ++i) {
    const bool reduced = !axis || i == *axis;
    if (!reduced || keeps) shape.push_back(reduced ? 1 : x.dim(i));
  }
  // In Paddle 1, this operator alone gives a tensor of rank 0.
  if (shape.empty() && !ctx.IsBefore(2'000'000)) shape = ctx.ScalarShape();
  ctx.Output("Out", {dtype, shape});
}

void EmitArg(const Along& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  const ArgBody body{{attrs.Lines(emit.In("X"))}, attrs.largest};
  Visit(kIndices, out.dtype, [&]<typename Index>() {
    emit.Map(kScalable, out.numel(), body, emit.In("X"), out.As<Index>());
  });
}

bool TryFastArg(const Along& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  bool emitted = false;
  Visit(kIndices, emit.Out("Out").dtype, [&]<typename Index>() {
    emitted = TryFastExtremes(emit, x, attrs.Lines(x), attrs.largest, emit.Out("Out").As<Index>(),
                              [](const float* /*line*/, int32_t index) { return index; });
  });
  return emitted;
}

void DefineArg(OpRegistry& ops, const char* type, const char* summary, bool largest) {
  ops.Define<Along>(type, summary, {.largest = largest})
      .Types(kScalable)
      .In("X")
      .Out("Out", {.types = kIndices})
      .Attr("axis", &Along::axis, kRequired)
      .OrVariable()
      .Attr("keepdims", &Along::keepdims, false)
      .Attr("flatten", &Along::flatten, false)
      .Attr("dtype", &Along::dtype, -1, Between(-1, 63))
      .Infer(InferArg)
      .Kernel(EmitArg)
      .Fast(TryFastArg);
}

void InferLines(const Along& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  attrs.Axis(x);
  ctx.Output("Out", {x.dtype, attrs.flatten ? Shape{Numel(x.shape)} : x.shape, x.lod});
}

void EmitRunningSums(Emitter& emit, const CumsumBody& body, const Operand& x, const Operand& out) {
  emit.Map(kNumbers, body.lines.outer * body.lines.inner, body, out, x);
}

void EmitCumsum(const Along& attrs, Emitter& emit) {
  EmitRunningSums(emit, {{attrs.Lines(emit.In("X"))}, attrs.exclusive, attrs.reverse}, emit.In("X"),
                  emit.Out("Out"));
}

void EmitCumsumGrad(const Along& attrs, Emitter& emit) {
  EmitRunningSums(emit, {{attrs.Lines(emit.In("X"))}, attrs.exclusive, !attrs.reverse},
                  emit.In("Out@GRAD"), emit.Out("X@GRAD"));
}

void EmitLogSoftmax(const Along& attrs, Emitter& emit) {
  const AroundAxis lines = attrs.Lines(emit.In("X"));
  emit.Map(kFloats, lines.outer * lines.inner, LogSoftmaxBody{{lines}}, emit.Out("Out"),
           emit.In("X"));
}

void LogSoftmaxGrad(const Along& attrs, Recipe& r) {
  const Term d = r.In("Out@GRAD");
  const Term total = d.Then("reduce_sum", {{"dim", Dims{attrs.axis}}, {"keep_dim", true}});
  r.Output("X@GRAD", d - r.In("Out").Then("exp") * total);
}

}  // namespace

void RegisterAlongAxis(OpRegistry& ops) {
  DefineArg(ops, "arg_max",
            "The place of the first maximum along axis, or with flatten in all of X. A NaN beats "
            "every number. A dtype of -1 is int64.",
            /*largest=*/true);
  DefineArg(ops, "arg_min", "As arg_max, but of the minimum.", /*largest=*/false);

  ops.Define<Along>("cumsum",
                    "The running sums along axis, or of the flattened X. With exclusive, each "
                    "leaves out its own element; with reverse, they start at the end.")
      .Types(kNumbers)
      .In("X")
      .Out("Out")
      .Attr("axis", &Along::axis, -1)
      .OrVariable()
      .Attr("flatten", &Along::flatten, false)
      .Attr("exclusive", &Along::exclusive, false)
      .Attr("reverse", &Along::reverse, false)
      .Infer(InferLines)
      .Kernel(EmitCumsum)
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Kernel(EmitCumsumGrad)
      .Linear();

  ops.Define<Along>("log_softmax", "The logarithm of the softmax along axis.")
      .Types(kFloats)
      .In("X")
      .Out("Out")
      .Attr("axis", &Along::axis, -1)
      .Infer(InferLines)
      .Kernel(EmitLogSoftmax)
      .Grad({.of = {"X"}, .reads = {"Out"}})
      .Recipe(LogSoftmaxGrad);
}

}  // namespace skiff::ops
