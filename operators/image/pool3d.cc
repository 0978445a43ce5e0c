// pool3d. A maximum or an average over a box can be taken one axis at a time, so it is a pool2d of
// each plane, and then another along the depth. Both have the channels last, as the tuned kernel
// does.

#include "operators/image/family.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

struct Pool3d {
  Dims ksize, strides, paddings;
  bool average, global_pooling, adaptive, exclusive, ceil_mode;
  PaddingAlgorithm padding_algorithm;
  Layout layout;
};

// Only the builder uses this rule, so it leaves the new extents to the shape rule of pool2d.
void InferPool3d(const Pool3d& attrs, InferContext& ctx) {
  Shape shape = ctx.In("X").shape;
  std::fill_n(shape.begin() + (attrs.layout == Layout::kNCHW ? 2 : 1), 3, Dim());
  ctx.Output("Out", {ctx.In("X").dtype, shape});
}

// The attributes of the pool2d of the planes, or of the one over [depth, pixels].
std::vector<AttrDesc> AttrsOf(const Pool3d& attrs, const Recipe& r, bool along_depth) {
  const Dims k = attrs.global_pooling ? Dims(3, 1) : attrs.ksize;
  const Dims& s = attrs.strides;
  Dims p = attrs.paddings;
  if (p.size() == 3) p = {p[0], p[0], p[1], p[1], p[2], p[2]};
  Require(k.size() == 3 && s.size() == 3 && p.size() == 6,
          "ksize is {}, strides {} and paddings {}; each needs values for 3 axes", k, s, p);
  const int64_t pixels = attrs.adaptive ? (Dim(k[1]) * k[2]).value() : 1;
  std::vector<AttrDesc> result = {
      {"ksize", along_depth ? Dims{k[0], pixels} : Dims{k[1], k[2]}},
      {"strides", along_depth ? Dims{s[0], 1} : Dims{s[1], s[2]}},
      {"paddings", along_depth ? Dims{p[0], p[1], 0, 0} : Dims(p.begin() + 2, p.end())},
      {"data_format", "NHWC"}};
  for (const AttrDesc& attr : r.op().attrs) {
    if (std::ranges::count(result, attr.name, &AttrDesc::name) == 0) result.push_back(attr);
  }
  return result;
}

Term MergeAxes(const Term& x, int64_t first) {
  return x.Then("flatten_contiguous_range", {{"start_axis", first}, {"stop_axis", first + 1}});
}

// `x` as a volume with the batch and depth of `stack`, and the other extents of `planes`.
Term AsVolume(const Term& x, const Term& stack, const Term& planes) {
  Recipe& r = x.recipe();
  const auto extents = [&](const Term& of, int64_t first, int64_t end) {
    return r.Apply("slice", {{"Input", r.Apply("shape", {{"Input", of}})}},
                   {{"axes", Dims{0}}, {"starts", Dims{first}}, {"ends", Dims{end}}});
  };
  const Term shape = r.Apply("concat", {{"X", extents(stack, 0, 2)}, {"X", extents(planes, 1, 4)}});
  return r.Apply("reshape2", {{"X", x}, {"Shape", shape}});
}

struct Stages {
  Stages(const Pool3d& attrs, Recipe& r)
      : first(attrs.layout == Layout::kNCHW),
        x(ToChannelsLast(r.In("X"))),
        planes(MergeAxes(x, 0)),
        pooled_planes(planes.Then("pool2d", AttrsOf(attrs, r, false))),
        stack(MergeAxes(AsVolume(pooled_planes, x, pooled_planes), 2)),
        pooled_stack(stack.Then("pool2d", AttrsOf(attrs, r, true))) {}

  Term ToChannelsLast(const Term& volume) const {
    return first ? volume.Then("transpose2", {{"axis", Dims{0, 2, 3, 4, 1}}}) : volume;
  }
  Term ToOwnLayout(const Term& volume) const {
    return first ? volume.Then("transpose2", {{"axis", Dims{0, 4, 1, 2, 3}}}) : volume;
  }

  bool first;  // Whether the layout is channels-first.
  Term x, planes, pooled_planes, stack, pooled_stack;
};

void Pool3dRecipe(const Pool3d& attrs, Recipe& r) {
  const Stages s(attrs, r);
  r.Output("Out", s.ToOwnLayout(AsVolume(s.pooled_stack, s.pooled_stack, s.pooled_planes)));
}

void Pool3dGrad(const Pool3d& attrs, Recipe& r) {
  const Stages s(attrs, r);
  const auto back = [&](const Term& d, const Term& in, const Term& out, bool along_depth) {
    return r.Apply("pool2d_grad", {{"X", in}, {"Out@GRAD", ReshapeLike(d, out)}},
                   AttrsOf(attrs, r, along_depth));
  };
  const Term d_stack = back(s.ToChannelsLast(r.In("Out@GRAD")), s.stack, s.pooled_stack, true);
  const Term d_planes = back(d_stack, s.planes, s.pooled_planes, false);
  r.Output("X@GRAD", s.ToOwnLayout(ReshapeLike(d_planes, s.x)));
}

}  // namespace

void RegisterPool3d(OpRegistry& ops) {
  ops.Define<Pool3d>("pool3d", "As pool2d, for volumes.")
      .Types(kFloats)
      .In("X", {.rank = 5})
      .Out("Out")
      .Choice("pooling_type", &Pool3d::average, {{"max", false}, {"avg", true}})
      .Attr("ksize", &Pool3d::ksize, {})
      .Attr("strides", &Pool3d::strides, {1, 1, 1}, AtLeast(1))
      .Attr("paddings", &Pool3d::paddings, {0, 0, 0}, AtLeast(0))
      .Choice("padding_algorithm", &Pool3d::padding_algorithm, kPaddingNames)
      .Attr("global_pooling", &Pool3d::global_pooling, false)
      .Attr("adaptive", &Pool3d::adaptive, false)
      .Attr("exclusive", &Pool3d::exclusive, true)
      .Attr("ceil_mode", &Pool3d::ceil_mode, false)
      .Choice("data_format", &Pool3d::layout, {{"NCDHW", Layout::kNCHW}, {"NDHWC", Layout::kNHWC}})
      .Infer(InferPool3d)
      .Recipe(Pool3dRecipe)
      .Grad({.of = {"X"}, .reads = {"X"}})
      .Recipe(Pool3dGrad);
}

}  // namespace skiff::ops
