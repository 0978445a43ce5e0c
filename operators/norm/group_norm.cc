// group_norm, and instance_norm, for which each channel is a group.

#include "operators/common/reduce.h"
#include "operators/elementwise/binary.h"
#include "operators/norm/family.h"
#include "operators/norm/group_bodies.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

struct GroupNorm {
  bool is_instance_norm = false;
  int64_t groups = 1;
  float epsilon = 0;
  Layout layout = Layout::kNCHW;

  int ChannelAxis(const Operand& x) const { return layout == Layout::kNCHW ? 1 : x.rank() - 1; }
  const char* mean_slot() const { return is_instance_norm ? "SavedMean" : "Mean"; }
  const char* variance_slot() const { return is_instance_norm ? "SavedVariance" : "Variance"; }
};

void InferGroupNorm(const GroupNorm& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() >= 2, "{} has the shape {}, expected a batch and channels", x, x.shape);
  const Dim channels = x.dim(attrs.ChannelAxis(x));
  Require(channels.MayBeMultipleOf(attrs.groups), "{} has {} channels, which do not make {} groups",
          x, channels, attrs.groups);
  RequireNumel(ctx.In("Scale"), channels);
  RequireNumel(ctx.In("Bias"), channels);
  const Shape per_group =
      attrs.is_instance_norm ? Shape{x.dim(0) * channels} : Shape{x.dim(0), attrs.groups};
  ctx.Output("Y", x);
  ctx.Output(attrs.mean_slot(), {x.dtype, per_group});
  ctx.Output(attrs.variance_slot(), {x.dtype, per_group});
}

Groups GroupsOf(const GroupNorm& attrs, const Operand& x) {
  const int axis = attrs.ChannelAxis(x);
  const int64_t groups = attrs.is_instance_norm ? x.size(axis) : attrs.groups;
  return {.groups = groups,
          .members = x.size(axis) / groups,
          .pixels = x.numel(1, axis) * x.numel(axis + 1, x.rank()),
          .channels_last = attrs.layout == Layout::kNHWC,
          .epsilon = attrs.epsilon,
          .saves_inverse = attrs.is_instance_norm};
}

void EmitGroupNorm(const GroupNorm& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Groups g = GroupsOf(attrs, x);
  emit.Map(kFloats, x.size(0) * g.groups, GroupNormBody{g}, x, emit.In("Scale"), emit.In("Bias"),
           emit.Out("Y"), emit.Out(attrs.mean_slot()), emit.Out(attrs.variance_slot()));
}

// Sums are taken per channel, which suits both layouts, and are then combined into groups.
bool TryTunedGroupNorm(const GroupNorm& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  if (x.dtype != DType::kFloat32) return false;
  const Operand& y = emit.Out("Y");
  const Groups g = GroupsOf(attrs, x);
  const auto dims = [&](int64_t batch, int64_t pixels) {
    return g.channels_last ? Dims{batch, pixels, g.channels()} : Dims{batch, g.channels(), pixels};
  };
  const Dims all = dims(x.size(0), g.pixels);
  const Dims each = dims(x.size(0), 1);
  const Operand per_channel = emit.Scratch(x.dtype, each);
  const auto average = [&](const Operand& terms, bool of_squares, const char* slot) {
    EmitFastSum(emit, {all, each, 1 / static_cast<double>(g.pixels)}, terms, per_channel);
    emit.Map(Types<float>{}, x.size(0) * g.groups, JoinChannelsBody{g, of_squares}, per_channel,
             emit.In("Scale"), emit.Out(slot));
  };
  const Operand squares = emit.Scratch(x.dtype, all);
  emit.AllowOverwrite(y, x);
  average(x, false, attrs.mean_slot());
  EmitFastBinary(emit, BinaryOp::kSubtract, BroadcastWalk(all, each), x, per_channel, y);
  EmitFastBinary(emit, BinaryOp::kMultiply, BroadcastWalk(all, all), y, y, squares);
  average(squares, true, attrs.variance_slot());
  EmitFastBinary(emit, BinaryOp::kMultiply, BroadcastWalk(all, each), y, per_channel, y);
  if (const Operand& bias = emit.In("Bias")) {
    EmitFastBinary(emit, BinaryOp::kAdd, BroadcastWalk(all, dims(1, 1)), y, bias, y);
  }
  return true;
}

// The formula is that of layer_norm's gradient, with the means taken over each group.
void GroupNormGrad(const GroupNorm& attrs, Recipe& r) {
  const bool channels_last = attrs.layout == Layout::kNHWC;
  const int32_t axis = channels_last ? -1 : 1;
  // Reshapes to [batch, groups, elements], or with channels last to
  // [batch, pixels, groups, members].
  const auto grouped = [&](const Term& term) {
    const auto flatten = [&](int64_t added, int64_t first, int64_t last) {
      return term.Then("unsqueeze2", {{"axes", Dims{added}}})
          .Then("flatten_contiguous_range", {{"start_axis", first}, {"stop_axis", last}});
    };
    if (attrs.is_instance_norm) return flatten(2, 2, -1);
    if (!channels_last) return term.Then("reshape2", {{"shape", Dims{0, attrs.groups, -1}}});
    return flatten(1, 1, -2).Then("reshape2", {{"shape", Dims{0, 0, attrs.groups, -1}}});
  };
  const auto mean = [&](const Term& term) {
    return term.Then("reduce_mean",
                     {{"dim", channels_last ? Dims{1, 3} : Dims{2}}, {"keep_dim", true}});
  };
  const Term dy = r.In("Y@GRAD");
  const Term scale = r.In("Scale");
  const Term x = grouped(r.In("X"));
  const Term centred = x - mean(x);
  const Term inverse = (mean(centred * centred) + attrs.epsilon).Then("rsqrt");
  const Term normal = centred * inverse;
  const Term g = grouped(scale ? Combine("elementwise_mul", dy, scale, axis) : dy);
  r.Output("X@GRAD", ReshapeLike((g - mean(g) - normal * mean(g * normal)) * inverse, r.In("X")));

  // Paddle's instance_norm_grad is not given Bias.
  const Term vector = scale ? scale : r.In("Bias");
  if (!vector) return;
  for (const auto& [slot, terms] :
       {std::pair("Scale@GRAD", dy * ReshapeLike(normal, dy)), std::pair("Bias@GRAD", dy)}) {
    r.Output(slot, r.Apply("elementwise_add_grad", {{"X", dy}, {"Y", vector}, {"Out@GRAD", terms}},
                           {{"axis", axis}}, "Y@GRAD"));
  }
}

void DefineNorm(OpDefiner<GroupNorm> op, const char* mean, const char* variance) {
  op.Types(kFloats)
      .In("X")
      .In("Scale", {.rank = 1, .optional = true})
      .In("Bias", {.rank = 1, .optional = true})
      .Out("Y")
      .Out(mean, kOptional)
      .Out(variance, kOptional)
      .Attr("epsilon", &GroupNorm::epsilon, 1e-5f, AtLeast(0))
      .Infer(InferGroupNorm)
      .Kernel(EmitGroupNorm)
      .Fast(TryTunedGroupNorm)
      .Gpu(TryTunedGroupNorm)
      .ChannelsLast(SwitchLayout)
      .Grad({.of = {"X", "Scale", "Bias"}, .reads = {"X", "Scale"}, .shapes = {"Bias"}})
      .Recipe(GroupNormGrad);
}

}  // namespace

void RegisterGroupNorms(OpRegistry& ops) {
  DefineNorm(ops.Define<GroupNorm>("group_norm",
                                   "Normalises each group of neighbouring channels of each sample, "
                                   "then applies the Scale and Bias of each channel.")
                 .Attr("groups", &GroupNorm::groups, kRequired, AtLeast(1))
                 .Choice("data_layout", &GroupNorm::layout, kLayoutNames),
             "Mean", "Variance");
  DefineNorm(ops.Define<GroupNorm>(
                    "instance_norm",
                    "As group_norm, with a group for each channel. SavedVariance is 1 / deviation.",
                    {.is_instance_norm = true})
                 .Ignore("momentum")
                 .Ignore("data_format"),
             "SavedMean", "SavedVariance");
}

}  // namespace skiff::ops
