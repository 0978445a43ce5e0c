// With n = (x - mean) / deviation in each channel, and means over the batch:
//
//   dX = Scale / deviation × (dY - mean(dY) - n mean(dY n))
//
// The two means drop out if the statistics are fixed.

#include "framework/check.h"
#include "operators/common/axes.h"
#include "operators/common/reduce.h"
#include "operators/norm/batch_norm.h"
#include "operators/norm/bodies.h"
#include "operators/norm/channels.h"

namespace skiff::ops {

void EmitBatchNormGrad(const BatchNorm& attrs, Emitter& emit, bool tuned) {
  const Operand& x = emit.In("X");
  const Operand& dy = emit.In("Y@GRAD");
  const Operand& mean = emit.In(attrs.IsFixed() ? "Mean" : "SavedMean");
  const Operand& spread = emit.In(attrs.IsFixed() ? "Variance" : "SavedVariance");
  if (!mean || !spread) {
    Fail(ErrorKind::kNotFound, "it needs the inputs {}",
         attrs.IsFixed() ? "Mean and Variance" : "SavedMean and SavedVariance");
  }
  const AroundAxis channels = Around(x, attrs.ChannelAxis(x));
  const auto per_channel = [&] { return emit.Scratch(x.dtype, {channels.size}); };

  // Fine-tuning with frozen batch norms needs no sum.
  Operand sum;
  Operand moment;
  if (!attrs.IsFixed() || emit.Out("Scale@GRAD") || emit.Out("Bias@GRAD")) {
    sum = per_channel();
    moment = per_channel();
    const Reduction to_channels{{channels.outer, channels.size, channels.inner},
                                {1, channels.size, 1}};
    (tuned ? EmitFastSum : EmitSum)(emit, to_channels, dy, sum);
    if (tuned) {
      EmitChannelProducts(emit, channels, {dy}, {x, mean}, 1, moment);
    } else {
      emit.Map(kFloats, channels.size, ChannelMomentBody{channels}, dy, x, mean, moment);
    }
  }

  const ChannelMap map{.x = x,
                       .centre = mean,
                       .gain = per_channel(),
                       .shift = per_channel(),
                       .y = dy,
                       .y_gain = per_channel()};
  emit.Map(kFloats, channels.size,
           BatchNormGradBody{channels.outer * channels.inner, attrs.IsFixed(), attrs.epsilon},
           spread, emit.In("Scale"), sum, moment, map.gain, map.shift, map.y_gain,
           emit.Out("Scale@GRAD"), emit.Out("Bias@GRAD"));
  const Operand& dx = emit.Out("X@GRAD");
  if (!dx) return;
  emit.AllowOverwrite(dx, dy);
  if (tuned) {
    EmitChannelMap(emit, channels, map, dx);
  } else {
    emit.Map(kFloats, x.numel(), ChannelMapBody{channels}, x, mean, map.gain, map.shift, dy,
             map.y_gain, dx);
  }
}

// The recipe recomputes the batch's statistics from X, so that higher-order gradients include their
// dependence on X.
void BatchNormGrad(const BatchNorm& attrs, Recipe& r) {
  const int32_t axis = attrs.layout == Layout::kNCHW ? 1 : -1;
  const Term x = r.In("X");
  const Term dy = r.In("Y@GRAD");
  const Term any_vector = r.In(attrs.IsFixed() ? "Mean" : "SavedMean");
  const auto sum = [&](const Term& terms) {
    return r.Apply("elementwise_add_grad", {{"X", x}, {"Y", any_vector}, {"Out@GRAD", terms}},
                   {{"axis", axis}}, "Y@GRAD");
  };
  const auto times = [&](const Term& a, const Term& b) {
    return Combine("elementwise_mul", a, b, axis);
  };
  const auto minus = [&](const Term& a, const Term& b) {
    return Combine("elementwise_sub", a, b, axis);
  };

  const Term count = sum(FullLike(x, 1));
  const auto mean = [&](const Term& terms) {
    return sum(terms) / Combine("elementwise_max", count, FullLike(count, 1));
  };
  const Term centred = minus(x, attrs.IsFixed() ? r.In("Mean") : mean(x));
  const Term variance = attrs.IsFixed() ? r.In("Variance") : mean(centred * centred);
  const Term inverse = (variance + attrs.epsilon).Then("rsqrt");
  const Term normal = times(centred, inverse);
  const Term gain = r.In("Scale") ? r.In("Scale") * inverse : inverse;
  r.Output("Scale@GRAD", sum(dy * normal));
  if (attrs.IsFixed()) {
    r.Output("X@GRAD", times(dy, gain));
    r.Output("Bias@GRAD", sum(dy));
    return;
  }
  // A single sample passes through as it is, and the formula gives 0 for it.
  const Term single = (2 - count).Then("relu");
  r.Output("X@GRAD",
           times(minus(dy, mean(dy)) - times(normal, mean(dy * normal)), gain) + times(dy, single));
  r.Output("Bias@GRAD", sum(dy) * (1 - single));
}

}  // namespace skiff::ops
