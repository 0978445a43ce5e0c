// Operators that lay copies of a tensor side by side: tile, the forms of expand, meshgrid and
// broadcast_tensors.

#include <algorithm>
#include <numeric>

#include "operators/common/reduce.h"
#include "operators/common/strided_copy.h"
#include "operators/elementwise/broadcast.h"
#include "operators/tensor/family.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

struct Tile {
  // The slots that replace `counts`: one tensor, and a list.
  std::string tensor{}, list{};
  Dims counts{};  // of copies, or for expand_v2 the extents
};

Shape PadFront(Shape shape, size_t rank) {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

void OutputTiled(InferContext& ctx, const Shape& shape) {
  const Operand& x = ctx.In("X");
  Require(std::ssize(shape) <= kMaxRank, "the shape {} has more than {} axes", shape, kMaxRank);
  ctx.Output("Out", {x.dtype, shape, std::ssize(shape) == x.rank() ? x.lod : LoD()});
}

void InferTile(const Tile& attrs, InferContext& ctx) {
  const std::optional<Shape> given = IntsFrom(ctx, {attrs.tensor, attrs.list}, attrs.counts);
  if (!given) return;
  Shape shape = PadFront(ctx.In("X").shape, given->size());
  const Shape counts = PadFront(*given, shape.size());
  for (size_t i = 0; i < shape.size(); ++i) {
    Require(counts[i].MayBeAtLeast(0), "the counts {} may not be negative", *given);
    shape[i] = shape[i] * counts[i];
  }
  OutputTiled(ctx, shape);
}

// With `divides`, an extent of X may be any divisor of the target's, not only 1.
void OutputExpanded(InferContext& ctx, const Shape& target, bool divides) {
  const Operand& x = ctx.In("X");
  const Shape own = PadFront(x.shape, target.size());
  Shape shape = target;
  bool fits = own.size() == target.size();
  for (size_t i = 0; fits && i < shape.size(); ++i) {
    if (shape[i].Is(-1) && i + x.shape.size() >= shape.size()) shape[i] = own[i];
    fits = shape[i].MayBeAtLeast(0) &&
           (own[i].MayBe(1) || own[i].MayBe(shape[i]) ||
            (divides && !own[i].Is(0) && shape[i].MayBeMultipleOf(own[i].value())));
    if (!divides && !own[i].MayBe(1)) shape[i] = own[i];
  }
  Require(fits, "{} has the shape {}, which does not expand to {}", x, x.shape, target);
  OutputTiled(ctx, shape);
}

void InferExpand(const Tile& attrs, InferContext& ctx) {
  const std::optional<Shape> shape = IntsFrom(ctx, {attrs.tensor, attrs.list}, attrs.counts);
  if (shape) OutputExpanded(ctx, *shape, /*divides=*/false);
}

void InferExpandAs(const Tile& attrs, InferContext& ctx) {
  const Operand& like = ctx.In(attrs.tensor);
  OutputExpanded(ctx, like ? like.shape : Shape(attrs.counts.begin(), attrs.counts.end()),
                 /*divides=*/attrs.tensor != "Y");
}

// Splits each axis of the two arrays in two: the copy's index, and the position within a copy.
Reduction Pairing(const Shape& small, const Shape& large) {
  const Dims items = ToDims(PadFront(small, large.size()));
  Reduction pairing;
  for (size_t i = 0; i < items.size(); ++i) {
    pairing.from.insert(pairing.from.end(), {large[i].value() / items[i], items[i]});
    pairing.to.insert(pairing.to.end(), {1, items[i]});
  }
  return pairing;
}

StridedCopy Copies(const Operand& x, const Shape& shape, const Operand& out) {
  const Reduction pairing = Pairing(shape, out.shape);
  return {x.address, BroadcastWalk(pairing.to, pairing.from)};
}

StridedCopy DescribeTile(const Tile& /*attrs*/, const Emitter& emit) {
  return Copies(emit.In("X"), emit.In("X").shape, emit.Out("Out"));
}

template <auto kEmitSum>
void EmitTileGrad(const Tile& /*attrs*/, Emitter& emit) {
  const Operand& cotangent = emit.In("Out@GRAD");
  kEmitSum(emit, Pairing(emit.In("X").shape, cotangent.shape), cotangent, emit.Out("X@GRAD"));
}

OpDefiner<Tile> DefineTile(OpRegistry& ops, const char* type, const char* summary,
                           const Tile& slots) {
  auto op = ops.Define<Tile>(type, summary, slots).In("X").Out("Out");
  if (!slots.list.empty()) op.In(slots.tensor, kIntsTensor).In(slots.list, kIntsList);
  return op;
}

void DefineKernels(OpDefiner<Tile> op, void (*rule)(const Tile&, InferContext&)) {
  op.Infer(rule)
      .Kernel(CopyKernel<DescribeTile>)
      .Fast(FastCopyKernel<DescribeTile>)
      .Gpu(FastCopyKernel<DescribeTile>)
      .Grad({.of = {"X"}, .shapes = {"X", "Y", "target_tensor"}})
      .Kernel(EmitTileGrad<EmitSum>)
      .Fast(Always<EmitTileGrad<EmitFastSum>>)
      .Gpu(Always<EmitTileGrad<EmitFastSum>>)
      .Linear();
}

void InferMeshgrid(const NoAttrs& /*attrs*/, InferContext& ctx) {
  Shape shape;
  for (const Operand& x : ctx.InList("X")) {
    Require(x.rank() <= 1, "{} has the shape {}, expected a vector", x, x.shape);
    shape.push_back(Numel(x.shape));
  }
  for (const Operand& x : ctx.InList("X")) ctx.Output("Out", {x.dtype, shape});
}

void EmitMeshgrid(const NoAttrs& /*attrs*/, Emitter& emit) {
  for (size_t i = 0; const Operand& out : emit.OutList("Out")) {
    Shape shape(out.shape.size(), 1);
    shape[i] = out.shape[i];
    EmitCopy(emit, Copies(emit.InList("X")[i++], shape, out), out);
  }
}

void MeshgridGrad(const NoAttrs& /*attrs*/, Recipe& r) {
  const std::vector<Term> vectors = r.InList("X");
  std::vector<Term> cotangents = r.InList("Out@GRAD");
  if (cotangents.empty()) cotangents = r.InList("outputs@GRAD");
  cotangents.resize(vectors.size());
  for (size_t i = 0; i < vectors.size(); ++i) {
    Dims others(vectors.size());
    std::iota(others.begin(), others.end(), 0);
    std::erase(others, static_cast<int64_t>(i));
    Term d = cotangents[i];
    if (d && !others.empty()) d = d.Then("reduce_sum", {{"dim", others}});
    r.Output("X@GRAD", ReshapeLike(d, vectors[i]));
  }
}

void InferBroadcast(const NoAttrs& /*attrs*/, InferContext& ctx) {
  Operand all = ctx.InList("X").front();
  for (const Operand& x : ctx.InList("X")) all.shape = BroadcastMeta(all, x, -1).shape;
  for (const Operand& x : ctx.InList("X")) ctx.Output("Out", {x.dtype, all.shape});
}

void EmitBroadcast(const NoAttrs& /*attrs*/, Emitter& emit) {
  for (size_t i = 0; const Operand& out : emit.OutList("Out")) {
    const Operand& x = emit.InList("X")[i++];
    EmitCopy(emit, Copies(x, x.shape, out), out);
  }
}

void BroadcastGrad(const NoAttrs& /*attrs*/, Recipe& r) {
  const std::vector<Term> tensors = r.InList("X");
  std::vector<Term> cotangents = r.InList("Out@GRAD");
  cotangents.resize(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Term& d = cotangents[i];
    r.Output("X@GRAD",
             d ? r.Apply("expand_as_v2_grad", {{"X", tensors[i]}, {"Y", d}, {"Out@GRAD", d}}) : d);
  }
}

}  // namespace

void RegisterTiles(OpRegistry& ops) {
  DefineKernels(DefineTile(ops, "tile",
                           "numpy.tile: repeat_times copies along each of the last axes. Tensors "
                           "replace the attribute.",
                           {"RepeatTimes", "repeat_times_tensor"})
                    .Attr("repeat_times", &Tile::counts, {})
                    .OrVariable(),
                InferTile);
  DefineKernels(DefineTile(ops, "expand", "The older tile.", {"ExpandTimes", "expand_times_tensor"})
                    .Attr("expand_times", &Tile::counts, {}),
                InferTile);
  DefineKernels(DefineTile(ops, "expand_v2",
                           "X, broadcast to shape, where -1 keeps an extent. Tensors replace the "
                           "attribute.",
                           {"Shape", "expand_shapes_tensor"})
                    .Attr("shape", &Tile::counts, {}),
                InferExpand);
  DefineKernels(
      DefineTile(ops, "expand_as", "X, tiled to the shape of target_tensor.", {"target_tensor"})
          .In("target_tensor", {.types = kAllTypes, .use = Use::kShape}),
      InferExpandAs);
  DefineKernels(DefineTile(ops, "expand_as_v2",
                           "X, broadcast to the shape of Y, or else to target_shape.", {"Y"})
                    .In("Y", {.types = kAllTypes, .optional = true, .use = Use::kShape})
                    .Attr("target_shape", &Tile::counts, {}),
                InferExpandAs);

  ops.Define("broadcast_tensors", "Each tensor in X, broadcast to the shape of them all.")
      .In("X", {.list = true})
      .Out("Out", {.list = true})
      .Infer(InferBroadcast)
      .Kernel(EmitBroadcast)
      .Backward(BroadcastGrad);
  ops.Define("meshgrid", "For each vector in X, a grid of them all that has it along its own axis.")
      .In("X", {.list = true})
      .Out("Out", {.list = true})
      .Infer(InferMeshgrid)
      .Kernel(EmitMeshgrid)
      .Backward(MeshgridGrad);
  ops.Define("meshgrid_grad",
             "Paddle's gradient of meshgrid. Its releases have two names for the cotangents.")
      .In("X", {.list = true, .use = Use::kShape})
      .In("Out@GRAD", {.optional = true, .list = true})
      .In("outputs@GRAD", {.optional = true, .list = true})
      .Out("X@GRAD", {.list = true})
      .Recipe(MeshgridGrad);
}

}  // namespace skiff::ops
