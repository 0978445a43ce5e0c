// elementwise_add, _sub, _mul, _div, _max, _min and _pow.

#include "operators/elementwise/binary.h"

#include <algorithm>
#include <utility>

#include "operators/common/arithmetic.h"
#include "operators/common/reduce.h"
#include "operators/common/tiles.h"
#include "operators/cpu/elementwise.h"
#include "operators/elementwise/broadcast.h"
#include "operators/elementwise/family.h"
#include "operators/elementwise/gpu_bodies.h"
#include "operators/elementwise/unary.h"

namespace skiff::ops {
namespace {

void InferBinary(const Binary& attrs, InferContext& ctx) {
  ctx.Output("Out", BroadcastMeta(ctx.In("X"), ctx.In("Y"), attrs.axis));
}

Walk PrepareWalk(const Binary& attrs, Emitter& emit) {
  emit.AllowOverwrite(emit.Out("Out"), emit.In("X"));
  emit.AllowOverwrite(emit.Out("Out"), emit.In("Y"));
  return WalkOverBoth(emit.In("X"), emit.In("Y"), attrs.axis);
}

void EmitBinary(const Binary& attrs, Emitter& emit) {
  const Operand& y = emit.In("Y");
  if (attrs.op == BinaryOp::kDivide && DTypeSet(kIndices).contains(y.dtype)) {
    emit.Check(kIndices, y.numel(), IsNonzeroBody{}, y, Format("{} holds a zero divisor", y));
  }
  const Walk walk = PrepareWalk(attrs, emit);
  emit.Map(kAllTypes, walk.count(), BinaryBody{attrs.op, walk}, emit.In("X"), y, emit.Out("Out"));
}

bool TryFastBinary(const Binary& attrs, Emitter& emit) {
  const DTypeSet types = emit.target().device != nullptr ? DTypeSet(kFloatAndHalf) : Types<float>{};
  if (!types.contains(emit.In("X").dtype) || attrs.op > BinaryOp::kDivide) return false;
  EmitFastBinary(emit, attrs.op, PrepareWalk(attrs, emit), emit.In("X"), emit.In("Y"),
                 emit.Out("Out"));
  return true;
}

void EmitGpuBinary(Emitter& emit, BinaryOp op, Walk walk, const Operand& x, const Operand& y,
                   const Operand& out) {
  if (!NarrowWalk::Fits(walk)) {
    emit.Map(kFloatAndHalf, walk.count(), BinaryBody{op, walk}, x, y, out);
    return;
  }
  const Walk::Axis columns = walk.RemoveLast();
  const BinaryPacksBody body{op, NarrowWalk(walk), PackedRows(columns.size, PackOf(x.dtype)),
                             columns.first == 0, columns.second == 0};
  emit.Map(kFloatAndHalf, walk.count() * body.rows.packs(), body, x, y, out);
}

// The gradient of an addition sums the cotangent over the axes that each operand is broadcast
// along.
template <auto kEmitSum>
void EmitAddGrad(const Binary& attrs, Emitter& emit) {
  const Operand& cotangent = emit.In("Out@GRAD");
  const auto [x_shape, y_shape] = AlignedShapes(emit.In("X"), emit.In("Y"), attrs.axis);
  for (const auto& [slot, shape] : {std::pair("X@GRAD", x_shape), std::pair("Y@GRAD", y_shape)}) {
    const Operand& gradient = emit.Out(slot);
    if (!gradient) continue;
    if (shape == cotangent.shape) {
      emit.View(gradient, cotangent.address);
    } else {
      kEmitSum(emit, {cotangent.sizes(), ToDims(shape)}, cotangent, gradient);
    }
  }
}

void SubtractGrad(const Binary& attrs, Recipe& r) {
  const BinaryTerms t(attrs.axis, r);
  t.Output(t.d, t.d, -1);
}

void MultiplyGrad(const Binary& attrs, Recipe& r) {
  const BinaryTerms t(attrs.axis, r);
  t.Output(t.Apply("mul", t.d, t.y), t.Apply("mul", t.d, t.x));
}

void DivideGrad(const Binary& attrs, Recipe& r) {
  const BinaryTerms t(attrs.axis, r);
  const Term quotient = t.Apply("div", t.d, t.y);
  t.Output(quotient, quotient * r.In("Out"), -1);
}

// On a tie, Y gets the gradient. From Paddle 3.1 on, each operand gets half.
void ExtremeGrad(const Binary& attrs, Recipe& r) {
  const BinaryTerms t(attrs.axis, r);
  const Term lead = t.Apply("sub", t.x, t.y);
  const Term margin = attrs.op == BinaryOp::kMaximum ? lead : -lead;
  Term for_x = WherePositive(r, margin, t.d);
  if (r.paddle_version() >= 3'001'000)
    for_x = (for_x + (t.d - WherePositive(r, -margin, t.d))) * 0.5f;
  t.Output(for_x, t.d - for_x);
}

void PowerGrad(const Binary& attrs, Recipe& r) {
  const BinaryTerms t(attrs.axis, r);
  t.Output(t.Apply("mul", t.d * t.Apply("pow", t.x, t.y + -1), t.y),
           t.Apply("mul", t.d * t.Apply("pow", t.x, t.y), t.x.Then("log")));
}

OpDefiner<Binary> DefineBinary(OpRegistry& ops, std::string type, BinaryOp op,
                               std::string_view formula) {
  const std::string summary = Format(
      "{}, broadcast. The operand of lower rank starts at `axis`, or ends with the other "
      "if that is -1.",
      formula);
  const bool takes_masks = op == BinaryOp::kAdd || op == BinaryOp::kMultiply;
  return ops.Define<Binary>(std::move(type), summary, {.op = op})
      .Types(takes_masks ? DTypeSet(kAllTypes) : kNumbers)
      .In("X")
      .In("Y")
      .Out("Out")
      .Attr("axis", &Binary::axis, -1, AtLeast(-1))
      .Ignore("x_data_format")
      .Ignore("y_data_format")
      .Infer(InferBinary)
      .Kernel(EmitBinary)
      .Fast(TryFastBinary)
      .Gpu(TryFastBinary);
}

}  // namespace

void EmitFastBinary(Emitter& emit, BinaryOp op, Walk walk, const Operand& x, const Operand& y,
                    const Operand& out) {
  if (emit.target().device != nullptr) {
    EmitGpuBinary(emit, op, walk, x, y, out);
    return;
  }
  // The last two axes go to the kernel, in tiles of about this many elements.
  constexpr int64_t kTileElements = 4096;
  const Walk::Axis columns = walk.RemoveLast();
  const Walk::Axis rows = walk.RemoveLast();
  const Tiles tiles(walk, rows, columns, DivideUp(kTileElements, columns.size), kTileElements);
  const auto apply = [=](Threads& threads, const float* xs, const float* ys, float* outs) {
    tiles.ForEach(threads, [&](const Tiles::Tile& tile) {
      cpu::Combine(op, {xs + tile.corner.first, rows.first, columns.first == 0},
                   {ys + tile.corner.second, rows.second, columns.second == 0},
                   outs + tile.position, tile.rows, tile.columns);
    });
  };
  emit.Host<float>(apply, x, y, out);
}

void RegisterBinaries(OpRegistry& ops) {
  using enum BinaryOp;
  const std::vector<std::string> both = {"X", "Y"};
  DefineBinary(ops, "elementwise_add", kAdd, "X + Y")
      .Grad({.of = both, .shapes = both})
      .Kernel(EmitAddGrad<EmitSum>)
      .Fast(Always<EmitAddGrad<EmitFastSum>>)
      .Gpu(Always<EmitAddGrad<EmitFastSum>>)
      .Linear();
  DefineBinary(ops, "elementwise_sub", kSubtract, "X - Y")
      .Grad({.of = both, .shapes = both})
      .Recipe(SubtractGrad);
  DefineBinary(ops, "elementwise_mul", kMultiply, "X × Y")
      .Grad({.of = both, .reads = both})
      .Recipe(MultiplyGrad);
  DefineBinary(ops, "elementwise_div", kDivide, "X / Y")
      .Grad({.of = both, .reads = {"Y", "Out"}, .shapes = {"X"}})
      .Recipe(DivideGrad);
  DefineBinary(ops, "elementwise_max", kMaximum, "The greater of X and Y")
      .Grad({.of = both, .reads = both})
      .Recipe(ExtremeGrad);
  DefineBinary(ops, "elementwise_min", kMinimum, "The lesser of X and Y")
      .Grad({.of = both, .reads = both})
      .Recipe(ExtremeGrad);
  DefineBinary(ops, "elementwise_pow", kPower, "X to the power Y")
      .Grad({.of = both, .reads = both})
      .Recipe(PowerGrad);
}

}  // namespace skiff::ops
