#include "operators/norm/batch_norm.h"

#include <utility>

#include "operators/common/axes.h"
#include "operators/common/bodies.h"
#include "operators/common/strided_copy.h"
#include "operators/elementwise/binary.h"
#include "operators/families.h"
#include "operators/norm/bodies.h"

namespace skiff::ops {
namespace {

int ChannelAxis(const BatchNorm& attrs, const Operand& x) {
  return attrs.layout == Layout::kNCHW ? 1 : x.rank() - 1;
}

bool WritesSlot(const BatchNorm& attrs, std::string_view slot) {
  return slot == "Y" || (!attrs.IsFixed() && slot != "ReserveSpace");
}

void InferBatchNorm(const BatchNorm& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() >= 2, "{} has the shape {}, expected a batch and channels", x, x.shape);
  const Dim channels = x.dim(ChannelAxis(attrs, x));
  for (const char* slot : {"Scale", "Bias", "Mean", "Variance"}) {
    const Operand& vector = ctx.In(slot);
    Require(!vector || vector.dim(0).MayBe(channels), "{} has {} channels, but {} has {}", x,
            channels, vector, Numel(vector.shape));
  }
  RequireNumel(ctx.In("MomentumTensor"), 1);
  ctx.Output("Y", x);
  for (const char* slot : {"MeanOut", "VarianceOut", "SavedMean", "SavedVariance"}) {
    ctx.Output(slot, {x.dtype, {channels.Or(ctx.In("Mean").dim(0))}});
  }
}

// The mean and the variance to normalise with.
std::pair<Operand, Operand> EmitStatistics(const BatchNorm& attrs, Emitter& emit,
                                           AroundAxis channels) {
  if (attrs.IsFixed()) return {emit.In("Mean"), emit.In("Variance")};
  const Operand& x = emit.In("X");
  const Operand mean = emit.Scratch(x.dtype, {channels.size});
  const Operand variance = emit.Scratch(x.dtype, {channels.size});
  emit.Map(kFloats, channels.size, BatchStatisticsBody{channels, attrs.momentum, attrs.epsilon}, x,
           emit.In("Mean"), emit.In("Variance"), emit.In("MomentumTensor").As<float>(), mean,
           variance, emit.Out("MeanOut"), emit.Out("VarianceOut"), emit.Out("SavedMean"),
           emit.Out("SavedVariance"));
  return {mean, variance};
}

// One value per channel has no spread. Paddle passes it on, and learns nothing from it.
void EmitSingleSample(Emitter& emit, int64_t channels) {
  for (const auto& [from, to] :
       {std::pair("X", "Y"), std::pair("Mean", "MeanOut"), std::pair("Variance", "VarianceOut")}) {
    if (emit.Out(to)) EmitCopy(emit, Gather(emit.In(from).address, {channels}, {1}), emit.Out(to));
  }
  for (const char* slot : {"SavedMean", "SavedVariance"}) {
    if (emit.Out(slot)) emit.Map(kFloats, channels, FillBody{0, 0}, emit.Out(slot));
  }
}

void EmitBatchNorm(const BatchNorm& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const AroundAxis channels = Around(x, ChannelAxis(attrs, x));
  if (!attrs.IsFixed() && channels.outer * channels.inner == 1) {
    EmitSingleSample(emit, channels.size);
    return;
  }
  const auto [mean, variance] = EmitStatistics(attrs, emit, channels);
  emit.Map(kFloats, x.numel(), BatchNormBody{channels, attrs.epsilon}, x, mean, variance,
           emit.In("Scale"), emit.In("Bias"), emit.Out("Y"));
}

bool EmitFastBatchNorm(const BatchNorm& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& y = emit.Out("Y");
  if (x.dtype != DType::kFloat32 || !attrs.IsFixed()) return false;
  const auto [outer, channels, inner] = Around(x, ChannelAxis(attrs, x));
  const Operand gain = emit.Scratch(x.dtype, {channels});
  const Operand shift = emit.Scratch(x.dtype, {channels});
  emit.Map(Types<float>{}, channels, BatchNormAffineBody{attrs.epsilon}, emit.In("Mean"),
           emit.In("Variance"), emit.In("Scale"), emit.In("Bias"), gain, shift);
  const Walk walk = BroadcastWalk(Dims{outer, channels, inner}, Dims{1, channels, 1});
  emit.AllowOverwrite(y, x);
  EmitFastBinary(emit, BinaryOp::kMultiply, walk, x, gain, y);
  EmitFastBinary(emit, BinaryOp::kAdd, walk, y, shift, y);
  return true;
}

}  // namespace

void RegisterBatchNorm(OpRegistry& ops) {
  ops.Define<BatchNorm>("batch_norm",
                        "Normalises each channel. With is_test or use_global_stats it uses Mean "
                        "and Variance and writes only Y; otherwise it uses the batch's statistics "
                        "and updates the running ones. SavedVariance is 1 / deviation.")
      .Types(kFloats)
      .In("X")
      .In("Scale", {.rank = 1, .optional = true})
      .In("Bias", {.rank = 1, .optional = true})
      .In("Mean", {.rank = 1})
      .In("Variance", {.rank = 1})
      .In("MomentumTensor", {.types = Types<float>{}, .optional = true})
      .Out("Y")
      .Out("MeanOut", kOptional)
      .Out("VarianceOut", kOptional)
      .Out("SavedMean", kOptional)
      .Out("SavedVariance", kOptional)
      .Out("ReserveSpace", kOptional)
      .Attr("epsilon", &BatchNorm::epsilon, 1e-5f, AtLeast(0))
      .Attr("momentum", &BatchNorm::momentum, 0.9f)
      .Choice("data_layout", &BatchNorm::layout, kLayoutNames)
      .Attr("is_test", &BatchNorm::is_test, false)
      .Attr("use_global_stats", &BatchNorm::use_global_stats, false)
      .Attr("trainable_statistics", &BatchNorm::trainable_statistics, false)
      .Writes(WritesSlot)
      .Infer(InferBatchNorm)
      .Kernel(EmitBatchNorm)
      .Fast(EmitFastBatchNorm)
      .ChannelsLast(SwitchLayout);
}

}  // namespace skiff::ops
