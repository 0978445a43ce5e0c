// elementwise_add, elementwise_sub, elementwise_mul and elementwise_div.

#include "operators/elementwise/binary.h"

#include <algorithm>
#include <utility>

#include "operators/common/arithmetic.h"
#include "operators/cpu/elementwise.h"
#include "operators/elementwise/bodies.h"
#include "operators/families.h"

namespace skiff::ops {
namespace {

std::pair<Shape, Shape> AlignedShapes(const Binary& attrs, const OpContext& ctx) {
  const int rank = std::max(ctx.In("X").rank(), ctx.In("Y").rank());
  const auto align = [&](const Operand& operand) {
    // What hangs over the end can only be 1, if it is not known yet.
    Shape shape = operand.shape;
    for (int i = 0; i < operand.rank() && operand.rank() < rank; ++i) {
      if (i >= rank - attrs.axis) shape[static_cast<size_t>(i)] = operand.dim(i).Or(1);
    }
    std::optional<Shape> aligned = AlignOperand(shape, rank, attrs.axis);
    if (aligned) return *std::move(aligned);
    Fail(ErrorKind::kValue, "{} has the shape {}, which does not fit into rank {} from axis {}",
         operand, operand.shape, rank, attrs.axis);
  };
  return {align(ctx.In("X")), align(ctx.In("Y"))};
}

void InferBinary(const Binary& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& y = ctx.In("Y");
  const auto [x_shape, y_shape] = AlignedShapes(attrs, ctx);
  const std::optional<Shape> shape = Broadcast(x_shape, y_shape);
  if (!shape) {
    Fail(ErrorKind::kValue, "{} has the shape {} and {} has {}, which do not broadcast", x, x.shape,
         y, y.shape);
  }
  // An operand's LoD counts only if its rows are the result's.
  const auto lod_of = [&](const Operand& operand) {
    return operand.rank() == std::ssize(*shape) || attrs.axis == 0 ? operand.lod : LoD();
  };
  ctx.Output("Out", {x.dtype, *shape, FirstLoD(*shape, lod_of(x), lod_of(y))});
}

Walk PrepareWalk(const Binary& attrs, Emitter& emit) {
  emit.AllowOverwrite(emit.Out("Out"), emit.In("X"));
  emit.AllowOverwrite(emit.Out("Out"), emit.In("Y"));
  const auto [x_shape, y_shape] = AlignedShapes(attrs, emit);
  return BroadcastWalk(ToDims(x_shape), ToDims(y_shape));
}

void EmitBinary(const Binary& attrs, Emitter& emit) {
  const Operand& y = emit.In("Y");
  if (attrs.op == BinaryOp::kDivide && DTypeSet(kIndices).contains(y.dtype)) {
    emit.Check(kIndices, y.numel(), IsNonzeroBody{}, y, Format("{} holds a zero divisor", y));
  }
  const Walk walk = PrepareWalk(attrs, emit);
  emit.Map(kNumbers, walk.count(), BinaryBody{attrs.op, walk}, emit.In("X"), y, emit.Out("Out"));
}

bool TryFastBinary(const Binary& attrs, Emitter& emit) {
  if (emit.In("X").dtype != DType::kFloat32) return false;
  EmitFastBinary(emit, attrs.op, PrepareWalk(attrs, emit), emit.In("X"), emit.In("Y"),
                 emit.Out("Out"));
  return true;
}

void DefineBinary(OpRegistry& ops, std::string type, BinaryOp op, std::string_view formula) {
  const std::string summary = Format(
      "{}, broadcast. The operand of lower rank starts at `axis`, or ends with the other "
      "if that is -1.",
      formula);
  ops.Define<Binary>(std::move(type), summary, {.op = op})
      .Types(kNumbers)
      .In("X")
      .In("Y")
      .Out("Out")
      .Attr("axis", &Binary::axis, -1, AtLeast(-1))
      .Ignore("x_data_format")
      .Ignore("y_data_format")
      .Infer(InferBinary)
      .Kernel(EmitBinary)
      .Fast(TryFastBinary);
}

}  // namespace

std::optional<Shape> AlignOperand(const Shape& shape, int rank, int64_t axis) {
  const int64_t spare = rank - std::ssize(shape);
  if (spare == 0) return shape;
  const int64_t start = axis == -1 ? spare : axis;
  if (spare < 0 || start < 0 || start > rank) return std::nullopt;

  Shape aligned(static_cast<size_t>(start), 1);
  aligned.insert(aligned.end(), shape.begin(), shape.end());
  // Extents of 1 may hang over the end.
  while (std::ssize(aligned) > rank && aligned.back().Is(1)) aligned.pop_back();
  if (std::ssize(aligned) > rank) return std::nullopt;
  aligned.resize(static_cast<size_t>(rank), 1);
  return aligned;
}

std::optional<Shape> Broadcast(const Shape& x, const Shape& y) {
  if (x.size() != y.size()) return std::nullopt;
  Shape shape = x;
  for (size_t i = 0; i < x.size(); ++i) {
    if (y[i].Is(1)) continue;
    if (!x[i].Is(1) && !x[i].MayBe(y[i])) return std::nullopt;
    shape[i] = x[i].Is(1) ? y[i] : x[i].Or(y[i]);
  }
  return shape;
}

LoD FirstLoD(const Shape& shape, const LoD& first, const LoD& second) {
  const bool covers = !first.empty() && (!first.known() || shape[0].MayBe(first.rows()));
  return covers ? first : second;
}

void EmitFastBinary(Emitter& emit, BinaryOp op, Walk walk, const Operand& x, const Operand& y,
                    const Operand& out) {
  // The last two axes go to the kernel, in tiles of about this many elements.
  constexpr int64_t kTileElements = 4096;
  const Walk::Axis columns = walk.RemoveLast();
  const Walk::Axis rows = walk.RemoveLast();
  const int64_t tile_rows = DivideUp(kTileElements, columns.size);
  const int64_t across = DivideUp(columns.size, kTileElements);
  const int64_t tiles = DivideUp(rows.size, tile_rows) * across;
  const int64_t cost = std::min(rows.size * columns.size, kTileElements) / 2;

  const auto apply = [=](Threads& threads, const float* xs, const float* ys, float* outs) {
    threads.ParallelFor(walk.count() * tiles, cost, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        const Walk::Offsets plane = walk.At(i / tiles);
        const int64_t row = i % tiles / across * tile_rows;
        const int64_t column = i % across * kTileElements;
        cpu::Combine(op,
                     {xs + plane.first + row * rows.first + column * columns.first, rows.first,
                      columns.first == 0},
                     {ys + plane.second + row * rows.second + column * columns.second, rows.second,
                      columns.second == 0},
                     outs + (i / tiles * rows.size + row) * columns.size + column,
                     std::min(tile_rows, rows.size - row),
                     std::min(kTileElements, columns.size - column));
      }
    });
  };
  emit.Host<float>(apply, x, y, out);
}

void RegisterBinaries(OpRegistry& ops) {
  DefineBinary(ops, "elementwise_add", BinaryOp::kAdd, "X + Y");
  DefineBinary(ops, "elementwise_sub", BinaryOp::kSubtract, "X - Y");
  DefineBinary(ops, "elementwise_mul", BinaryOp::kMultiply, "X × Y");
  DefineBinary(ops, "elementwise_div", BinaryOp::kDivide, "X / Y");
}

}  // namespace skiff::ops
