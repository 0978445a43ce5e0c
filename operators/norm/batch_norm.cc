#include "operators/norm/batch_norm.h"

#include <utility>

#include "operators/common/axes.h"
#include "operators/common/fused_attrs.h"
#include "operators/common/narrow.h"
#include "operators/common/reduce.h"
#include "operators/common/strided_copy.h"
#include "operators/elementwise/binary.h"
#include "operators/norm/bodies.h"
#include "operators/norm/channels.h"
#include "operators/norm/family.h"

namespace skiff::ops {
namespace {

bool WritesSlot(const BatchNorm& attrs, std::string_view slot) {
  return slot == "Y" || (!attrs.IsFixed() && slot != "ReserveSpace");
}

void InferBatchNorm(const BatchNorm& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() >= 2, "{} has the shape {}, expected a batch and channels", x, x.shape);
  Dim channels = x.dim(attrs.ChannelAxis(x));
  for (const char* slot : {"Scale", "Bias", "Mean", "Variance"}) {
    const Operand& vector = ctx.In(slot);
    Require(!vector || vector.dim(0).MayBe(channels), "{} has {} channels, but {} has {}", x,
            channels, vector, Numel(vector.shape));
    if (vector) channels = channels.Or(vector.dim(0));
  }
  RequireNumel(ctx.In("MomentumTensor"), 1);
  ctx.Output("Y", x);
  for (const char* slot : {"MeanOut", "VarianceOut", "SavedMean", "SavedVariance"}) {
    ctx.Output(slot, {x.dtype, {channels}});
  }
}

// Updates the running statistics, and saves the batch's statistics for the gradient.
void EmitUpdate(const BatchNorm& attrs, Emitter& emit, const Operand& mean,
                const Operand& variance) {
  emit.Map(kFloats, mean.numel(), RunningStatisticsBody{attrs.momentum, attrs.epsilon}, mean,
           variance, emit.In("Mean"), emit.In("Variance"), emit.In("MomentumTensor").As<float>(),
           emit.Out("MeanOut"), emit.Out("VarianceOut"), emit.Out("SavedMean"),
           emit.Out("SavedVariance"));
}

// The mean and the variance to normalise with.
std::pair<Operand, Operand> EmitStatistics(const BatchNorm& attrs, Emitter& emit,
                                           AroundAxis channels) {
  if (attrs.IsFixed()) return {emit.In("Mean"), emit.In("Variance")};
  const Operand& x = emit.In("X");
  const Operand mean = emit.Scratch(x.dtype, {channels.size});
  const Operand variance = emit.Scratch(x.dtype, {channels.size});
  emit.Map(kFloats, channels.size, BatchStatisticsBody{channels}, x, mean, variance);
  EmitUpdate(attrs, emit, mean, variance);
  return {mean, variance};
}

// With one value per channel there is no variance. Paddle passes the input through, and does not
// update the running statistics.
void EmitSingleSample(Emitter& emit, int64_t channels) {
  for (const auto& [from, to] :
       {std::pair("X", "Y"), std::pair("Mean", "MeanOut"), std::pair("Variance", "VarianceOut")}) {
    if (emit.Out(to)) EmitCopy(emit, Gather(emit.In(from).address, {channels}, {1}), emit.Out(to));
  }
  for (const char* slot : {"SavedMean", "SavedVariance"}) {
    if (emit.Out(slot)) EmitZeros(emit, emit.Out(slot));
  }
}

void EmitBatchNorm(const BatchNorm& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const AroundAxis channels = Around(x, attrs.ChannelAxis(x));
  if (!attrs.IsFixed() && channels.outer * channels.inner == 1) {
    EmitSingleSample(emit, channels.size);
    return;
  }
  const auto [mean, variance] = EmitStatistics(attrs, emit, channels);
  emit.Map(kFloats, x.numel(), BatchNormBody{channels, attrs.epsilon}, x, mean, variance,
           emit.In("Scale"), emit.In("Bias"), emit.Out("Y"));
}

bool IsFloat32ChannelsLast(const BatchNorm& attrs, const Operand& x) {
  return x.dtype == DType::kFloat32 && Around(x, attrs.ChannelAxis(x)).inner == 1;
}

bool EmitFastTraining(const BatchNorm& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const AroundAxis channels = Around(x, attrs.ChannelAxis(x));
  const int64_t samples = channels.outer * channels.inner;
  if (samples == 1) return false;
  const auto per_channel = [&] { return emit.Scratch(x.dtype, {channels.size}); };
  const ChannelMap map{x, per_channel(), per_channel(), per_channel()};
  const Operand& mean = map.centre;
  const Operand variance = per_channel();
  const double share = 1 / static_cast<double>(samples);
  EmitFastSum(emit, {{channels.outer, channels.size, channels.inner}, {1, channels.size, 1}, share},
              x, mean);
  EmitChannelProducts(emit, channels, {x, mean}, {x, mean}, share, variance);
  EmitUpdate(attrs, emit, mean, variance);
  emit.Map(kFloats, channels.size, BatchNormAffineBody{attrs.epsilon}, variance, Operand(),
           emit.In("Scale"), emit.In("Bias"), map.gain, map.shift);
  emit.AllowOverwrite(emit.Out("Y"), x);
  EmitChannelMap(emit, channels, map, emit.Out("Y"));
  return true;
}

bool EmitFastBatchNorm(const BatchNorm& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  if (!attrs.IsFixed()) return IsFloat32ChannelsLast(attrs, x) && EmitFastTraining(attrs, emit);
  const Operand& y = emit.Out("Y");
  if (x.dtype != DType::kFloat32) return false;
  const auto [outer, channels, inner] = Around(x, attrs.ChannelAxis(x));
  const Operand gain = emit.Scratch(x.dtype, {channels});
  const Operand shift = emit.Scratch(x.dtype, {channels});
  emit.Map(Types<float>{}, channels, BatchNormAffineBody{attrs.epsilon}, emit.In("Variance"),
           emit.In("Mean"), emit.In("Scale"), emit.In("Bias"), gain, shift);
  const Walk walk = BroadcastWalk(Dims{outer, channels, inner}, Dims{1, channels, 1});
  emit.AllowOverwrite(y, x);
  EmitFastBinary(emit, BinaryOp::kMultiply, walk, x, gain, y);
  EmitFastBinary(emit, BinaryOp::kAdd, walk, y, shift, y);
  return true;
}

bool TryGpuBatchNorm(const BatchNorm& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  if (!IsNarrow(x.numel())) return false;
  if (!attrs.IsFixed()) return EmitFastTraining(attrs, emit);
  const AroundAxis channels = Around(x, attrs.ChannelAxis(x));
  const auto per_channel = [&] { return emit.Scratch(x.dtype, {channels.size}); };
  const ChannelMap map{x, emit.In("Mean"), per_channel(), per_channel()};
  emit.Map(kFloats, channels.size, BatchNormAffineBody{attrs.epsilon}, emit.In("Variance"),
           Operand(), emit.In("Scale"), emit.In("Bias"), map.gain, map.shift);
  emit.AllowOverwrite(emit.Out("Y"), x);
  EmitChannelMap(emit, channels, map, emit.Out("Y"));
  return true;
}

// A recipe step gives one output, so the operator is repeated for each statistic that is needed.
void UnfuseBatchNorm(const BatchNorm& attrs, Recipe& r) {
  std::vector<Recipe::Argument> inputs;
  for (const SlotDesc& slot : r.op().inputs) inputs.push_back({slot.name, r.In(slot.name)});
  for (const SlotDesc& slot : r.op().outputs) {
    if (slot.vars.empty() || !WritesSlot(attrs, slot.name)) continue;
    const Term result = r.Apply(r.op().type, inputs, UnfusedAttrs(r.op()), slot.name);
    r.Output(slot.name, slot.name == "Y" && AppliesFusions(r.op()) ? result.Then("relu") : result);
  }
}

void DefineBatchNorm(OpDefiner<BatchNorm> op) {
  op.Types(kFloats)
      .In("X")
      .In("Scale", {.rank = 1, .optional = true})
      .In("Bias", {.rank = 1, .optional = true})
      .In("Mean", {.rank = 1, .state = true})
      .In("Variance", {.rank = 1, .state = true})
      .In("MomentumTensor", {.types = Types<float>{}, .optional = true, .state = true})
      .Out("Y")
      .Out("MeanOut", {.optional = true, .state = true})
      .Out("VarianceOut", {.optional = true, .state = true})
      .Out("SavedMean", kOptional)
      .Out("SavedVariance", kOptional)
      .Out("ReserveSpace", kOptional)
      .Attr("epsilon", &BatchNorm::epsilon, 1e-5f, AtLeast(0))
      .Attr("momentum", &BatchNorm::momentum, 0.9f)
      .Choice("data_layout", &BatchNorm::layout, kLayoutNames)
      .Attr("is_test", &BatchNorm::is_test, false)
      .Attr("use_global_stats", &BatchNorm::use_global_stats, false)
      .Attr("trainable_statistics", &BatchNorm::trainable_statistics, false)
      .Neutral("fuse_with_relu", false)
      .Unfuse(UnfuseBatchNorm)
      .Writes(WritesSlot)
      .Infer(InferBatchNorm)
      .Kernel(EmitBatchNorm)
      .Fast(EmitFastBatchNorm)
      .Gpu(TryGpuBatchNorm)
      .ChannelsLast(SwitchLayout)
      .Grad({.of = {"X", "Scale", "Bias"},
             .reads = {"X", "Scale", "Mean", "Variance", "SavedMean", "SavedVariance"},
             .shapes = {"Bias"}})
      .Kernel([](const BatchNorm& attrs, Emitter& emit) { EmitBatchNormGrad(attrs, emit, false); })
      .Fast([](const BatchNorm& attrs, Emitter& emit) {
        EmitBatchNormGrad(attrs, emit, IsFloat32ChannelsLast(attrs, emit.In("X")));
        return true;
      })
      .Gpu([](const BatchNorm& attrs, Emitter& emit) {
        EmitBatchNormGrad(attrs, emit, IsNarrow(emit.In("X").numel()));
        return true;
      })
      .Recipe(BatchNormGrad);
}

}  // namespace

void RegisterBatchNorm(OpRegistry& ops) {
  DefineBatchNorm(ops.Define<BatchNorm>(
      "batch_norm",
      "Normalises each channel. With is_test or use_global_stats it uses Mean "
      "and Variance and writes only Y; otherwise it uses the batch's statistics "
      "and updates the running ones. SavedVariance is 1 / deviation."));
  DefineBatchNorm(
      ops.Define<BatchNorm>("sync_batch_norm", "The same as batch_norm, as a run has one device."));
}

}  // namespace skiff::ops
