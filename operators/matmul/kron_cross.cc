// The Kronecker product and the cross product, which only multiply rearranged elements.

#include <algorithm>

#include "operators/common/reduce.h"
#include "operators/common/strided_copy.h"
#include "operators/elementwise/bodies.h"
#include "operators/matmul/family.h"

namespace skiff::ops {
namespace {

// The extent of an axis that counts from the end, which is 1 before the first.
Dim ExtentOrOne(const Operand& x, int axis) { return -axis <= x.rank() ? x.dim(axis) : 1; }

void InferKron(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& y = ctx.In("Y");
  Shape shape;
  for (int axis = -std::max(x.rank(), y.rank()); axis < 0; ++axis)
    shape.push_back(ExtentOrOne(x, axis) * ExtentOrOne(y, axis));
  ctx.Output("Out", {x.dtype, shape});
}

// With the axes of X and Y interleaved, the Kronecker product is a broadcast product.
struct Interleaved {
  explicit Interleaved(const OpContext& ctx) {
    for (int axis = -std::max(ctx.In("X").rank(), ctx.In("Y").rank()); axis < 0; ++axis) {
      const int64_t outer = ExtentOrOne(ctx.In("X"), axis).value();
      const int64_t inner = ExtentOrOne(ctx.In("Y"), axis).value();
      x.insert(x.end(), {outer, 1});
      y.insert(y.end(), {1, inner});
      out.insert(out.end(), {outer, inner});
    }
  }

  Dims x, y, out;
};

void EmitBinaryOver(Emitter& emit, BinaryOp op, const Walk& walk, const Operand& x,
                    const Operand& y, const Operand& out) {
  emit.Map(kNumbers, out.numel(), BinaryBody{op, walk}, x, y, out);
}

void EmitKron(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Interleaved dims(emit);
  EmitBinaryOver(emit, BinaryOp::kMultiply, BroadcastWalk(dims.x, dims.y), emit.In("X"),
                 emit.In("Y"), emit.Out("Out"));
}

void EmitKronGrad(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Interleaved dims(emit);
  const Operand& d = emit.In("Out@GRAD");
  const auto emit_one = [&](const Operand& gradient, const Dims& own, const Operand& other,
                            const Dims& others) {
    if (!gradient) return;
    const Operand products = emit.Scratch(d.dtype, d.sizes());
    EmitBinaryOver(emit, BinaryOp::kMultiply, BroadcastWalk(dims.out, others), d, other, products);
    EmitSum(emit, {dims.out, own}, products, gradient);
  };
  emit_one(emit.Out("X@GRAD"), dims.x, emit.In("Y"), dims.y);
  emit_one(emit.Out("Y@GRAD"), dims.y, emit.In("X"), dims.x);
}

struct Cross {
  int64_t axis;

  // Paddle's default, which no tensor has, stands for the first axis of three elements.
  static constexpr int64_t kFirstOfThree = kMaxRank;

  int Axis(const Operand& x) const {
    if (axis != kFirstOfThree) return NormalizeAxis("dim", axis, x.rank());
    const auto found = std::ranges::find_if(x.shape, [](Dim extent) { return extent.MayBe(3); });
    Require(found != x.shape.end(), "{} has the shape {}, expected an extent of 3", x, x.shape);
    return static_cast<int>(found - x.shape.begin());
  }
};

void InferCross(const Cross& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  RequireSameShape(x, ctx.In("Y"));
  Require(x.dim(attrs.Axis(x)).MayBe(3), "{} has the shape {}, expected 3 elements along dim {}", x,
          x.shape, attrs.axis);
  ctx.Output("Out", x);
}

// Out[i] = X[i + 1] Y[i + 2] - X[i + 2] Y[i + 1]. In a vector that is written twice in a row, those
// indices need not wrap around.
void EmitCross(const Cross& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  const auto [outer, size, inner] = Around(out, attrs.Axis(out));
  const int64_t run = size * inner;
  const auto doubled = [&, dims = Dims{outer, 2, run}](const Operand& x) {
    Operand twice = emit.Scratch(x.dtype, dims);
    EmitCopy(emit, Gather(x.address, dims, {run, 0, 1}), twice);
    return twice;
  };
  const Operand x = doubled(emit.In("X"));
  const Operand y = doubled(emit.In("Y"));
  const std::array<Walk::Axis, 2> axes = {{{outer, 2 * run, 2 * run}, {run, 1, 1}}};
  const auto product = [&](int64_t x_shift, int64_t y_shift) {
    Operand result = emit.Scratch(out.dtype, out.sizes());
    EmitBinaryOver(emit, BinaryOp::kMultiply, Walk::Over(axes), Advance(x, x_shift),
                   Advance(y, y_shift), result);
    return result;
  };
  const Operand minuend = product(inner, 2 * inner);
  const Operand subtrahend = product(2 * inner, inner);
  EmitBinaryOver(emit, BinaryOp::kSubtract, BroadcastWalk(out.sizes(), out.sizes()), minuend,
                 subtrahend, out);
}

void CrossGrad(const Cross& /*attrs*/, Recipe& r) {
  const Term d = r.In("Out@GRAD");
  r.Output("X@GRAD", r.Reapply("cross", {{"X", r.In("Y")}, {"Y", d}}));
  r.Output("Y@GRAD", r.Reapply("cross", {{"X", d}, {"Y", r.In("X")}}));
}

}  // namespace

void RegisterKronAndCross(OpRegistry& ops) {
  ops.Define("kron", "The Kronecker product: X, with each element replaced by its product with Y.")
      .Types(kNumbers)
      .In("X")
      .In("Y")
      .Out("Out")
      .Infer(InferKron)
      .Kernel(EmitKron)
      .Grad({.of = {"X", "Y"}, .reads = {"X", "Y"}})
      .Kernel(EmitKronGrad)
      .Linear({"X", "Y"});

  ops.Define<Cross>("cross",
                    "The cross products of the vectors along dim. A dim of 9 is the first whose "
                    "extent is 3.")
      .Types(kNumbers)
      .In("X")
      .In("Y")
      .Out("Out")
      .Attr("dim", &Cross::axis, Cross::kFirstOfThree)
      .Infer(InferCross)
      .Kernel(EmitCross)
      .Grad({.of = {"X", "Y"}, .reads = {"X", "Y"}})
      .Recipe(CrossGrad);
}

}  // namespace skiff::ops
