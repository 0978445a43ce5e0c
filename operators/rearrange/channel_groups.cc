// maxout and temporal_shift, which work on groups of channels.

#include "operators/rearrange/family.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

struct MaxOut {
  int64_t groups, axis;
};

void InferMaxOut(const MaxOut& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Shape shape = x.shape;
  Dim& channels = shape[attrs.axis == 1 ? 1 : 3];
  Require(channels.MayBeMultipleOf(attrs.groups),
          "{} has {} channels, which groups = {} does not divide", x, channels, attrs.groups);
  channels = channels / attrs.groups;
  ctx.Output("Out", {x.dtype, shape});
}

void MaxOutRecipe(const MaxOut& attrs, Recipe& r) {
  Require(attrs.axis == 1 || attrs.axis == 3 || attrs.axis == -1, "axis is {}, expected 1, 3 or -1",
          attrs.axis);
  const auto permute = [&](const Term& x, const Dims& order) {
    return attrs.axis == 1 ? x.Then("transpose2", {{"axis", order}}) : x;
  };
  const Term groups = permute(r.In("X"), {0, 2, 3, 1})
                          .Then("reshape2", {{"shape", Dims{0, 0, 0, -1, attrs.groups}}});
  r.Output("Out", permute(groups.Then("reduce_max", {{"dim", Dims{4}}}), {0, 3, 1, 2}));
}

struct TemporalShift {
  int64_t seg_num;
  float shift_ratio;
  Layout layout;
};

void TemporalShiftRecipe(const TemporalShift& attrs, Recipe& r) {
  const Term x = r.In("X");
  const int64_t axis = attrs.layout == Layout::kNCHW ? 1 : 3;
  const auto slice = [&](const Term& of, int64_t along, int64_t first, int64_t end) {
    return r.Apply("slice", {{"Input", of}},
                   {{"axes", Dims{along}}, {"starts", Dims{first}}, {"ends", Dims{end}}});
  };
  const auto cast = [](const Term& of, DType dtype) {
    return of.Then("cast", {{"out_dtype", static_cast<int>(dtype)}});
  };
  const Term shape = r.Apply("shape", {{"Input", x}});
  const Term channels = slice(shape, 0, axis, axis + 1);
  const Term share = cast(channels, DType::kFloat32) * attrs.shift_ratio;
  const std::vector<Term> bounds = {FullLike(channels, 0), cast(share, DType::kInt32),
                                    cast(share * 2, DType::kInt32), channels};

  const Term clips_shape =
      r.Apply("concat", {{"X", FullLike(channels, -1)},
                         {"X", FullLike(channels, static_cast<float>(attrs.seg_num))},
                         {"X", slice(shape, 0, 1, 4)}});
  const Term padded = r.Apply("reshape2", {{"X", x}, {"Shape", clips_shape}})
                          .Then("pad", {{"paddings", Dims{0, 0, 1, 1, 0, 0, 0, 0, 0, 0}}});
  std::vector<Recipe::Argument> parts;
  for (const int64_t first : {0, 2, 1}) {
    const size_t i = parts.size();
    parts.push_back({"X", r.Apply("slice",
                                  {{"Input", slice(padded, 1, first, first + attrs.seg_num)},
                                   {"StartsTensor", bounds[i]},
                                   {"EndsTensor", bounds[i + 1]}},
                                  {{"axes", Dims{axis + 1}}})});
  }
  r.Output("Out", ReshapeLike(r.Apply("concat", parts, {{"axis", axis + 1}}), x));
}

}  // namespace

void RegisterChannelGroups(OpRegistry& ops) {
  ops.Define<MaxOut>("maxout", "The largest in each run of groups channels, which lie along axis.")
      .Types(kFloats)
      .In("X", {.rank = 4})
      .Out("Out")
      .Attr("groups", &MaxOut::groups, kRequired, AtLeast(1))
      .Attr("axis", &MaxOut::axis, 1)
      .Infer(InferMaxOut)
      .Recipe(MaxOutRecipe);

  ops.Define<TemporalShift>(
         "temporal_shift",
         "X holds clips of seg_num frames. A frame takes the first shift_ratio of its channels "
         "from the one before it, and the next from the one after, or zeros at a clip's ends.")
      .Types(kFloats)
      .In("X", {.rank = 4})
      .Out("Out")
      .Attr("seg_num", &TemporalShift::seg_num, kRequired, Between(1, 1 << 24))
      .Attr("shift_ratio", &TemporalShift::shift_ratio, 0.25f, Between(0, 0.5))
      .Choice("data_format", &TemporalShift::layout, kLayoutNames)
      .Infer(InferLikeX)
      .Recipe(TemporalShiftRecipe);
}

}  // namespace skiff::ops
