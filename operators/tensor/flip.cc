// Operators that reorder the items along axes: flip, reverse and roll.

#include <algorithm>
#include <array>

#include "operators/common/strided_copy.h"
#include "operators/tensor/family.h"

namespace skiff::ops {
namespace {

struct Along {
  Dims axes;
  Dims shifts;
};

// For a scalar, axis 0 is allowed.
int AxisOf(int64_t axis, const Operand& x) {
  return NormalizeAxis("one of axis", axis, std::max(x.rank(), 1));
}

void InferFlip(const Along& attrs, InferContext& ctx) {
  for (const int64_t axis : attrs.axes) AxisOf(axis, ctx.In("X"));
  ctx.Output("Out", ctx.In("X"));
}

StridedCopy DescribeFlip(const Along& attrs, const Emitter& emit) {
  const Operand& x = emit.In("X");
  Dims strides = RowMajorStrides(x.sizes());
  int64_t first = 0;
  for (int i = 0; i < x.rank(); ++i) {
    if (std::ranges::none_of(attrs.axes, [&](int64_t axis) { return AxisOf(axis, x) == i; }))
      continue;
    first += (x.size(i) - 1) * strides[i];
    strides[i] = -strides[i];
  }
  return Gather(Advance(x, first).address, x.sizes(), strides);
}

void FlipGrad(const Along& /*attrs*/, Recipe& r) {
  r.Output("X@GRAD", r.Reapply("flip", {{"X", r.In("Out@GRAD")}}));
}

void InferRoll(const Along& attrs, InferContext& ctx) {
  const std::optional<Shape> shifts = IntsFrom(ctx, {"ShiftsTensor"}, attrs.shifts);
  Require(!shifts || shifts->size() == std::max<size_t>(attrs.axes.size(), 1),
          "the shifts are {}, but axis is {}; expected one shift per axis",
          shifts.value_or(Shape{}), attrs.axes);
  InferFlip(attrs, ctx);
}

// Rolls one axis at a time, by swapping its two parts.
template <auto kEmitCopy>
void EmitRolled(const Along& attrs, Emitter& emit, Operand x, const Operand& out, bool back) {
  const Shape shifts = IntsFrom(emit, {"ShiftsTensor"}, attrs.shifts).value_or(Shape{});
  for (size_t i = 0; i < shifts.size(); ++i) {
    const auto [outer, size, inner] = attrs.axes.empty() || x.rank() == 0
                                          ? AroundAxis{1, x.numel(), 1}
                                          : Around(x, AxisOf(attrs.axes[i], x));
    const int64_t shift = shifts[i].value() % size;
    const int64_t moved = (size + (back ? -shift : shift)) % size * inner;
    const int64_t row = size * inner;
    const Operand target = i + 1 == shifts.size() ? out : emit.Scratch(x.dtype, x.sizes());
    const auto copy = [&, rows = outer](int64_t from, int64_t to, int64_t width) {
      const std::array<Walk::Axis, 2> axes = {{{rows, row, row}, {width, 1, 1}}};
      if (width > 0)
        kEmitCopy(emit, {Advance(x, from).address, Walk::Over(axes)}, Advance(target, to));
    };
    copy(0, moved, row - moved);
    copy(row - moved, 0, moved);
    x = target;
  }
}

template <auto kEmitCopy>
void EmitRoll(const Along& attrs, Emitter& emit) {
  EmitRolled<kEmitCopy>(attrs, emit, emit.In("X"), emit.Out("Out"), /*back=*/false);
}

void EmitRollGrad(const Along& attrs, Emitter& emit) {
  EmitRolled<EmitCopy>(attrs, emit, emit.In("Out@GRAD"), emit.Out("X@GRAD"), /*back=*/true);
}

}  // namespace

void RegisterFlips(OpRegistry& ops) {
  for (const char* type : {"flip", "reverse"}) {
    ops.Define<Along>(type, "X, in reverse order along each of axis, which Paddle 1 calls dims.")
        .In("X")
        .Out("Out")
        .Attr("dims", &Along::axes, {})
        .Attr("axis", &Along::axes, {})
        .OrVariable()
        .Infer(InferFlip)
        .Kernel(CopyKernel<DescribeFlip>)
        .Fast(FastCopyKernel<DescribeFlip>)
        .Gpu(FastCopyKernel<DescribeFlip>)
        .Grad({.of = {"X"}, .shapes = {"X"}})
        .Recipe(FlipGrad);
  }
  ops.Define<Along>("roll",
                    "Moves the items along each of axis, which Paddle 1 calls dims, on by its "
                    "shift, and those that fall off to the front. With no axis, X is rolled as "
                    "if flattened. ShiftsTensor replaces shifts.")
      .In("X")
      .In("ShiftsTensor", kIntsTensor)
      .Out("Out")
      .Attr("shifts", &Along::shifts, {})
      .Attr("axis", &Along::axes, {})
      .Attr("dims", &Along::axes, {})
      .Infer(InferRoll)
      .Kernel(EmitRoll<EmitCopy>)
      .Fast(Always<EmitRoll<EmitFastCopy>>)
      .Gpu(Always<EmitRoll<EmitFastCopy>>)
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Kernel(EmitRollGrad)
      .Linear();
}

}  // namespace skiff::ops
