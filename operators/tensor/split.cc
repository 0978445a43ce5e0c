// split, and stack with its inverses, unstack and unbind.

#include <algorithm>
#include <array>
#include <utility>

#include "operators/common/strided_copy.h"
#include "operators/tensor/arguments.h"
#include "operators/tensor/family.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

// No program has more variables than this in a slot, but an extent or `num` could be arbitrarily
// large.
constexpr int64_t kMaxParts = 1 << 16;

struct Split {
  int64_t axis, num;
  Dims sections;
};

// unstack, unbind and the gradient of stack differ only in the names of their slots.
struct Stack {
  std::string whole, parts;
  int64_t axis = 0;
  int64_t num = 0;
};

// Views `whole` as a matrix whose rows are indexed by the axes before `axis`, and copies
// consecutive ranges of its columns to `parts`. If there is only one row, a tuned plan uses views
// instead.
template <bool kTuned>
void EmitParts(Emitter& emit, const Operand& whole, int axis, std::span<const Operand> parts) {
  const int64_t rows = whole.numel(0, axis);
  int64_t column = 0;
  for (const Operand& part : parts) {
    const int64_t width = part.numel() / rows;
    const StridedCopy copy =
        Gather(Advance(whole, column).address, {rows, width}, {whole.numel(axis, whole.rank()), 1});
    column += width;
    if (width == 0 || part.name == kNoVariable) continue;
    if (kTuned && rows == 1) {
      emit.View(part, copy.source);
    } else {
      (kTuned ? EmitFastCopy : EmitCopy)(emit, copy, part);
    }
  }
}

// The length of each part along an axis of `length`. Null while their number is unknown.
std::optional<Shape> SectionsOf(const Split& attrs, const OpContext& ctx, Dim length) {
  std::optional<Shape> sections = IntsFrom(ctx, {"SectionsTensorList"}, attrs.sections);
  if (!sections) return sections;
  if (sections->empty()) {
    Require(attrs.num > 0 && length.MayBeMultipleOf(attrs.num),
            "num is {}, which does not divide the {} items along the axis", attrs.num, length);
    return Shape(static_cast<size_t>(attrs.num), length / attrs.num);
  }
  const Shape given = *sections;
  const auto open = std::ranges::find(*sections, Dim(-1));
  Dim rest = length;
  for (auto section = sections->begin(); section != sections->end(); ++section) {
    if (section != open) rest = rest - *section;
  }
  if (open != sections->end()) *open = std::exchange(rest, 0);
  Require(rest.MayBe(0) && std::ranges::all_of(*sections, [](Dim n) { return n.MayBeAtLeast(0); }),
          "the sections {} do not make up the {} items along the axis", given, length);
  return sections;
}

void InferSplit(const Split& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const std::optional<int> axis = AxisFrom(ctx, "AxisTensor", attrs.axis, x.rank());
  for (const Dim section : SectionsOf(attrs, ctx, axis ? x.dim(*axis) : Dim()).value_or(Shape{})) {
    Shape shape = axis ? x.shape : Shape(x.shape.size());
    if (axis) shape[static_cast<size_t>(*axis)] = section;
    ctx.Output("Out", {x.dtype, shape, axis == 0 ? LoD() : x.lod});
  }
}

template <bool kTuned>
void EmitSplit(const Split& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const int axis = AxisFrom(emit, "AxisTensor", attrs.axis, x.rank()).value_or(0);
  EmitParts<kTuned>(emit, x, axis, emit.OutList("Out"));
}

// Returns the cotangents in `slot` as the X arguments of another operator. An absent cotangent
// becomes zeros with the shape of the corresponding term in `like`.
std::vector<Recipe::Argument> WithZeros(Recipe& r, const std::string& slot,
                                        const std::vector<Term>& like) {
  std::vector<Recipe::Argument> parts;
  for (const Term& part : r.InList(slot)) {
    parts.push_back({"X", part ? part : r.Apply("fill_any_like", {{"X", like.at(parts.size())}})});
  }
  return parts;
}

void SplitBackward(const Split& attrs, Recipe& r) {
  // A recipe has terms only for its operator's inputs, so pass the outputs as another operator's
  // inputs.
  const OpDesc results{r.op().type, r.op().outputs};
  Recipe names(BuiltinOps(), results, {});
  std::vector<Recipe::Argument> inputs = WithZeros(r, "Out@GRAD", names.InList("Out"));
  inputs.push_back({"AxisTensor", r.In("AxisTensor")});
  r.Output("X@GRAD", r.Apply("concat", inputs, {{"axis", attrs.axis}}));
}

void InferStack(const Stack& attrs, InferContext& ctx) {
  const Operand& first = ctx.In("X");
  Shape shape = first.shape;
  for (const Operand& x : ctx.InList("X")) {
    RequireSameShape(x, first);
    std::ranges::transform(shape, x.shape, shape.begin(), &Dim::Or);
  }
  shape.insert(shape.begin() + NormalizeAxis("axis", attrs.axis, first.rank() + 1),
               std::ssize(ctx.InList("X")));
  ctx.Output("Y", {first.dtype, shape});
}

template <auto kEmitCopy>
void EmitStack(const Stack& attrs, Emitter& emit) {
  Operand target = emit.Out("Y");
  const auto [rows, count, width] =
      Around(target, NormalizeAxis("axis", attrs.axis, target.rank()));
  const std::array<Walk::Axis, 2> axes = {{{rows, width, count * width}, {width, 1, 1}}};
  for (const Operand& x : emit.InList("X")) {
    kEmitCopy(emit, {x.address, Walk::Over(axes)}, target);
    target = Advance(target, width);
  }
}

void InferUnstack(const Stack& attrs, InferContext& ctx) {
  const Operand& x = ctx.In(attrs.whole);
  const int axis = NormalizeAxis("axis", attrs.axis, x.rank());
  const Dim count = attrs.num > 0 ? attrs.num : x.dim(axis);
  if (!count.known()) return;
  Require(count.MayBe(x.dim(axis)), "num is {}, but {} has the shape {}", count, x, x.shape);
  Require(count.value() <= kMaxParts, "{} has the shape {}, which makes more than {} parts", x,
          x.shape, kMaxParts);
  Shape shape = x.shape;
  shape.erase(shape.begin() + axis);
  if (shape.empty() && attrs.whole == "X") shape = ctx.ScalarShape();
  for (int64_t i = 0; i < count.value(); ++i) ctx.Output(attrs.parts, {x.dtype, shape});
}

template <bool kTuned>
void EmitUnstack(const Stack& attrs, Emitter& emit) {
  const Operand& x = emit.In(attrs.whole);
  EmitParts<kTuned>(emit, x, NormalizeAxis("axis", attrs.axis, x.rank()),
                    emit.OutList(attrs.parts));
}

void UnstackBackward(const Stack& attrs, Recipe& r) {
  const std::vector<Term> parts = r.InList(GradName(attrs.parts));
  const auto present = std::ranges::find_if(parts, [](const Term& part) { return !!part; });
  Require(present != parts.end(), "it has no gradient of an output");
  const Term whole =
      r.Apply("stack", WithZeros(r, GradName(attrs.parts), std::vector(parts.size(), *present)),
              {{"axis", attrs.axis}});
  const Term like = r.In(attrs.whole);
  r.Output(GradName(attrs.whole), like ? ReshapeLike(whole, like) : whole);
}

OpDefiner<Stack> AsUnstack(OpDefiner<Stack> op) {
  return op.Infer(InferUnstack)
      .Kernel(EmitUnstack<false>)
      .Fast(Always<EmitUnstack<true>>)
      .Gpu(Always<EmitUnstack<true>>)
      .Backward(UnstackBackward);
}

}  // namespace

void RegisterSplits(OpRegistry& ops) {
  ops.Define<Split>("split",
                    "Cuts X along axis into the sections, of which one may be -1 for the rest, or "
                    "else into num equal parts. Tensors replace the attributes.")
      .In("X")
      .In("AxisTensor", kIntsTensor)
      .In("SectionsTensorList", kIntsList)
      .Out("Out", {.list = true})
      .Attr("axis", &Split::axis, 0)
      .Attr("num", &Split::num, 0, Between(0, kMaxParts))
      .Attr("sections", &Split::sections, {})
      .Infer(InferSplit)
      .Kernel(EmitSplit<false>)
      .Fast(Always<EmitSplit<true>>)
      .Gpu(Always<EmitSplit<true>>)
      .ChannelsLast(MoveAxis, /*unless=*/"AxisTensor")
      .Backward(SplitBackward);

  AsUnstack(ops.Define<Stack>("stack", "Joins tensors of the same shape along a new axis.",
                              {"Y@GRAD", "X@GRAD"})
                .In("X", {.list = true})
                .Out("Y")
                .Attr("axis", &Stack::axis, 0)
                .Infer(InferStack)
                .Kernel(EmitStack<EmitCopy>)
                .Fast(Always<EmitStack<EmitFastCopy>>)
                .Gpu(Always<EmitStack<EmitFastCopy>>)
                .Grad({.of = {"X"}}));

  AsUnstack(ops.Define<Stack>("unbind", "The slices of X along axis.", {"X", "Out"})
                .In("X")
                .Out("Out", {.list = true})
                .Attr("axis", &Stack::axis, 0));
  const Stack unstack{"X", "Y"};
  AsUnstack(ops.Define<Stack>("unstack", "The num slices of X along axis.", unstack)
                .In("X")
                .Out("Y", {.list = true})
                .Attr("axis", &Stack::axis, 0)
                .Attr("num", &Stack::num, 0));
  ops.Define<Stack>("unstack_grad", "Paddle's gradient of unstack, which is stack.", unstack)
      .In("Y@GRAD", {.list = true})
      .Out("X@GRAD")
      .Attr("axis", &Stack::axis, 0)
      .Ignore("num")
      .Recipe(UnstackBackward);
}

}  // namespace skiff::ops
