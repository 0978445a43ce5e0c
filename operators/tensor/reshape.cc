// Operators whose result is their input's memory: assign, reshape2, flatten_contiguous_range,
// squeeze2 and unsqueeze2.

#include "operators/tensor/reshape.h"

#include <algorithm>
#include <utility>

#include "operators/common/axes.h"
#include "operators/families.h"
#include "operators/tensor/xshape.h"

namespace skiff::ops {
namespace {

template <typename Attrs>
void EmitView(const Attrs& /*attrs*/, Emitter& emit) {
  emit.View(emit.Out("Out"), emit.In("X").address);
}

template <typename Attrs>
void EmitViewGrad(const Attrs& /*attrs*/, Emitter& emit) {
  emit.View(emit.Out("X@GRAD"), emit.In("Out@GRAD").address);
}

void OutputReshaped(InferContext& ctx, Shape shape) {
  const Operand& x = ctx.In("X");
  ctx.Output("Out", {x.dtype, std::move(shape), x.lod});
  OutputXShape(ctx);
}

struct Reshape {
  Dims shape;
};

void InferReshape(const Reshape& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const std::optional<Shape> asked = IntsFrom(ctx, {"ShapeTensor", "Shape"}, attrs.shape);
  if (!asked) return;

  Shape shape = *asked;
  Dim* open = nullptr;  // the extent given as -1
  for (int i = 0; i < std::ssize(shape); ++i) {
    Dim& extent = shape[static_cast<size_t>(i)];
    if (extent.Is(-1) && open == nullptr) {
      open = &extent;
      extent = 1;
    } else if (extent.Is(0) && i < x.rank()) {
      extent = x.dim(i);
    }
    Require(extent.MayBeAtLeast(0), "the shape {} may hold one -1 and no other negative", *asked);
  }

  const Dim count = Numel(x.shape);
  const Dim rest = Numel(shape);
  if (open != nullptr) {
    Require(!rest.Is(0), "the -1 in the shape {} is ambiguous, as {} is empty", *asked, x);
    *open = count / rest;
  }
  Require(Numel(shape).MayBe(count), "{} has the shape {}, whose {} elements do not fill {}", x,
          x.shape, count, *asked);
  OutputReshaped(ctx, std::move(shape));
}

struct Flatten {
  int64_t start_axis, stop_axis;
};

void InferFlatten(const Flatten& attrs, InferContext& ctx) {
  Shape shape = ctx.In("X").rank() == 0 ? Shape{1} : ctx.In("X").shape;
  const int rank = static_cast<int>(shape.size());
  const int start = NormalizeAxis("start_axis", attrs.start_axis, rank);
  const int stop = NormalizeAxis("stop_axis", attrs.stop_axis, rank);
  Require(start <= stop, "start_axis {} lies after stop_axis {}", start, stop);
  const auto first = shape.begin() + start;
  const auto last = shape.begin() + stop + 1;
  *first = Numel(std::span(first, last));
  shape.erase(first + 1, last);
  OutputReshaped(ctx, std::move(shape));
}

struct Squeeze {
  Dims axes;
};

void InferSqueeze(const Squeeze& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  std::vector<bool> listed(x.shape.size() + 1, attrs.axes.empty());
  for (const int64_t axis : attrs.axes) {
    listed[static_cast<size_t>(NormalizeAxis("one of axes", axis, std::max(x.rank(), 1)))] = true;
  }
  Shape shape;
  for (size_t i = 0; i < x.shape.size(); ++i) {
    if (listed[i] && !x.shape[i].known()) return;
    if (!listed[i] || !x.shape[i].Is(1)) shape.push_back(x.shape[i]);
  }
  OutputReshaped(ctx, shape.empty() && x.rank() > 0 ? ctx.ScalarShape() : shape);
}

void InferUnsqueeze(const Unsqueeze& attrs, InferContext& ctx) {
  const std::optional<Shape> axes = IntsFrom(ctx, {"AxesTensor", "AxesTensorList"}, attrs.axes);
  if (!axes || !std::ranges::all_of(*axes, &Dim::known)) return;
  Shape shape = ctx.In("X").shape;
  for (const Dim axis : *axes) {
    const int at = NormalizeAxis("one of axes", axis.value(), static_cast<int>(shape.size()) + 1);
    shape.insert(shape.begin() + at, 1);
  }
  OutputReshaped(ctx, std::move(shape));
}

template <typename Attrs>
void InferReshapeGrad(const Attrs& /*attrs*/, InferContext& ctx) {
  const Operand& cotangent = ctx.In("Out@GRAD");
  const Operand& record = ctx.In("XShape");
  Require(record.rank() > 0, "input XShape is missing, or has no axis");
  const Shape shape(record.shape.begin() + 1, record.shape.end());
  Require(Numel(shape).MayBe(Numel(cotangent.shape)), "{} has the shape {}, which does not fill {}",
          cotangent, cotangent.shape, shape);
  ctx.Output("X@GRAD", {cotangent.dtype, shape, cotangent.lod});
}

template <typename Attrs>
void DefineReshapeGrad(OpDefiner<Attrs> op) {
  op.Grad({.of = {"X"}, .shapes = {"XShape"}})
      .Infer(InferReshapeGrad)
      .Kernel(EmitViewGrad)
      .Backward([](const Attrs&, Recipe& r) {
        r.Output("Out@GRAD@GRAD", ReshapeLike(r.In("X@GRAD@GRAD"), r.In("Out@GRAD")));
      });
}

template <typename Attrs>
OpDefiner<Attrs> DefineReshape(OpRegistry& ops, std::string type, std::string summary) {
  return ops.Define<Attrs>(std::move(type), std::move(summary))
      .In("X")
      .Out("Out")
      .Out("XShape", kOptional)
      .Kernel(EmitView);
}

}  // namespace

Term ReshapeLike(const Term& x, const Term& like) {
  if (!x) return x;
  Recipe& r = x.recipe();
  const Term record = r.Apply("flatten_contiguous_range", {{"X", like}},
                              {{"start_axis", 0}, {"stop_axis", 0}}, "XShape");
  return r.Apply("reshape2_grad", {{"XShape", record}, {"Out@GRAD", x}});
}

void RegisterReshapes(OpRegistry& ops) {
  ops.Define<Assign>("assign", "X itself.")
      .In("X")
      .Out("Out")
      .Infer(InferLikeX)
      .Kernel(EmitView)
      .ChannelsLast(AnyLayout)
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Kernel(EmitViewGrad)
      .Linear();
  DefineReshapeGrad(
      DefineReshape<Reshape>(ops, "reshape2",
                             "X with the shape in ShapeTensor, else Shape, else the attribute. A 0 "
                             "keeps X's extent there, and one -1 takes what is left.")
          .In("Shape", kIntsTensor)
          .In("ShapeTensor", kIntsList)
          .Attr("shape", &Reshape::shape, {})
          .Infer(InferReshape));

  DefineReshapeGrad(
      DefineReshape<Flatten>(ops, "flatten_contiguous_range",
                             "Merges the axes from start_axis to stop_axis, both included.")
          .Attr("start_axis", &Flatten::start_axis, 1)
          .Attr("stop_axis", &Flatten::stop_axis, 1)
          .Infer(InferFlatten));

  DefineReshapeGrad(
      DefineReshape<Squeeze>(ops, "squeeze2",
                             "Drops the listed axes that have length 1, or with no list all such.")
          .Attr("axes", &Squeeze::axes, {})
          .OrVariable()
          .Infer(InferSqueeze));

  DefineReshapeGrad(
      DefineReshape<Unsqueeze>(ops, "unsqueeze2", "Inserts axes of length 1, one after the other.")
          .In("AxesTensor", kIntsTensor)
          .In("AxesTensorList", kIntsList)
          .Attr("axes", &Unsqueeze::axes, {})
          .Infer(InferUnsqueeze));
}

}  // namespace skiff::ops
