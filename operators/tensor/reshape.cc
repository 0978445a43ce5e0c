// Operators whose result is their input's memory: assign, share_data, and the forms of reshape,
// flatten, squeeze and unsqueeze.

#include "operators/tensor/reshape.h"

#include <algorithm>
#include <utility>

#include "operators/common/axes.h"
#include "operators/tensor/family.h"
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
    Require(extent.MayBeAtLeast(0), "the shape {} may hold one -1 and no other negative extent",
            *asked);
  }

  const Dim count = Numel(x.shape);
  const Dim rest = Numel(shape);
  if (open != nullptr) {
    Require(!rest.Is(0), "the -1 in the shape {} is ambiguous, as {} is empty", *asked, x);
    *open = count / rest;
  }
  Require(Numel(shape).MayBe(count),
          "{} has the shape {}, whose {} elements cannot be reshaped to {}", x, x.shape, count,
          *asked);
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

struct FlattenToMatrix {
  int64_t axis;
};

void InferFlattenToMatrix(const FlattenToMatrix& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(attrs.axis <= x.rank(), "axis is {}, but {} has the shape {}", attrs.axis, x, x.shape);
  if (x.rank() == 0) return OutputReshaped(ctx, {1});  // as in Paddle
  const std::span<const Dim> shape = x.shape;
  const auto split = static_cast<size_t>(attrs.axis);
  OutputReshaped(ctx, {Numel(shape.first(split)), Numel(shape.subspan(split))});
}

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
  Require(Numel(shape).MayBe(Numel(cotangent.shape)),
          "{} has the shape {}, which cannot be reshaped to {}", cotangent, cotangent.shape, shape);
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
void DefineViewGrad(OpDefiner<Attrs> op) {
  op.Grad({.of = {"X"}, .shapes = {"X"}}).Kernel(EmitViewGrad).Linear();
}

template <typename Attrs>
OpDefiner<Attrs> DefineView(OpRegistry& ops, std::string type, std::string summary) {
  return ops.Define<Attrs>(std::move(type), std::move(summary)).In("X").Out("Out").Kernel(EmitView);
}

// Defines `name`2, and the older `name`, whose gradient reads X in place of XShape.
template <typename Attrs>
void DefineBoth(OpRegistry& ops, const std::string& name, std::string summary,
                OpDefiner<Attrs> (*declare)(OpDefiner<Attrs>)) {
  DefineReshapeGrad(
      declare(DefineView<Attrs>(ops, name + "2", std::move(summary)).Out("XShape", kOptional)));
  DefineViewGrad(declare(
      DefineView<Attrs>(ops, name, Format("The older {}2.", name)).Out("XShape", kOptional)));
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
  for (const char* type : {"assign", "share_data"}) {
    DefineViewGrad(
        DefineView<Assign>(ops, type, "X itself.").Infer(InferLikeX).ChannelsLast(AnyLayout));
  }
  // The executor decides where each tensor lives, so a copy between places has nothing to do.
  for (const char* type : {"memcpy", "memcpy_d2h", "memcpy_h2d"}) {
    ops.Define(type, "X itself, in whichever place the program runs.")
        .In("X")
        .Out("Out")
        .Ignore("dst_place_type")
        .Infer(InferLikeX)
        .Recipe([](const NoAttrs&, Recipe& r) { r.Output("Out", r.In("X").Then("assign")); });
  }
  DefineBoth<Reshape>(ops, "reshape",
                      "X with the shape in ShapeTensor, else Shape, else the attribute. A 0 keeps "
                      "X's extent there, and one -1 takes what is left.",
                      [](OpDefiner<Reshape> op) {
                        return op.In("Shape", kIntsTensor)
                            .In("ShapeTensor", kIntsList)
                            .Attr("shape", &Reshape::shape, {})
                            .Infer(InferReshape);
                      });
  DefineBoth<FlattenToMatrix>(
      ops, "flatten", "X as a matrix, whose rows are made of the axes before axis.",
      [](OpDefiner<FlattenToMatrix> op) {
        return op.Attr("axis", &FlattenToMatrix::axis, 1, AtLeast(0)).Infer(InferFlattenToMatrix);
      });
  DefineReshapeGrad(
      DefineView<Flatten>(ops, "flatten_contiguous_range",
                          "Merges the axes from start_axis to stop_axis, both included.")
          .Out("XShape", kOptional)
          .Attr("start_axis", &Flatten::start_axis, 1)
          .Attr("stop_axis", &Flatten::stop_axis, 1)
          .Infer(InferFlatten));
  DefineBoth<Squeeze>(ops, "squeeze",
                      "Drops the listed axes that have length 1, or with no list all such.",
                      [](OpDefiner<Squeeze> op) {
                        return op.Attr("axes", &Squeeze::axes, {}).OrVariable().Infer(InferSqueeze);
                      });
  DefineBoth<Unsqueeze>(ops, "unsqueeze", "Inserts axes of length 1, one after the other.",
                        [](OpDefiner<Unsqueeze> op) {
                          return op.In("AxesTensor", kIntsTensor)
                              .In("AxesTensorList", kIntsList)
                              .Attr("axes", &Unsqueeze::axes, {})
                              .Infer(InferUnsqueeze);
                        });
}

}  // namespace skiff::ops
