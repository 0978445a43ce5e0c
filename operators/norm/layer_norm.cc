#include "operators/common/axes.h"
#include "operators/cpu/normalize.h"
#include "operators/norm/bodies.h"
#include "operators/norm/family.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

struct LayerNorm {
  int64_t begin_norm_axis;
  float epsilon;

  int Axis(const Operand& x) const {
    return NormalizeAxis("begin_norm_axis", begin_norm_axis, x.rank());
  }
};

void InferLayerNorm(const LayerNorm& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const auto split = x.shape.begin() + attrs.Axis(x);
  const Dim width = Numel(std::span(split, x.shape.end()));
  RequireNumel(ctx.In("Scale"), width);
  RequireNumel(ctx.In("Bias"), width);
  ctx.Output("Y", x);
  const TensorMeta per_row{x.dtype, Shape(x.shape.begin(), split)};
  ctx.Output("Mean", per_row);
  ctx.Output("Variance", per_row);
}

void EmitLayerNorm(const LayerNorm& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const AroundAxis rows{x.numel(0, attrs.Axis(x)), x.numel(attrs.Axis(x), x.rank()), 1};
  emit.Map(kFloats, rows.outer, LayerNormBody{{rows}, attrs.epsilon}, x, emit.In("Scale"),
           emit.In("Bias"), emit.Out("Y"), emit.Out("Mean"), emit.Out("Variance"));
}

bool EmitFastLayerNorm(const LayerNorm& attrs, Emitter& emit) {
  const Operand& input = emit.In("X");
  if (input.dtype != DType::kFloat32 || emit.Out("Mean") || emit.Out("Variance")) return false;
  const int64_t rows = input.numel(0, attrs.Axis(input));
  const int64_t width = input.numel() / rows;
  const auto normalize = [=](Threads& threads, const float* x, const float* scale,
                             const float* bias, float* y) {
    threads.ParallelFor(rows, width, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        cpu::LayerNorm(x + row * width, scale, bias, attrs.epsilon, y + row * width, width);
      }
    });
  };
  emit.Host<float>(normalize, input, emit.In("Scale"), emit.In("Bias"), emit.Out("Y"));
  return true;
}

// With n = (x - mean) / deviation and g = Scale × dY, along each row:
//
//   dX = (g - mean(g) - n mean(g n)) / deviation
//
// The recipe recomputes the statistics from X, so that higher-order gradients include their
// dependence on X.
void LayerNormGrad(const LayerNorm& attrs, Recipe& r) {
  const auto flatten = [](const Term& x, int64_t axis) {
    return x.Then("flatten_contiguous_range", {{"start_axis", axis}, {"stop_axis", -1}});
  };
  const auto mean = [](const Term& x) {
    return x.Then("reduce_mean", {{"dim", Dims{-1}}, {"keep_dim", true}});
  };
  const Term x = flatten(r.In("X"), attrs.begin_norm_axis);
  const Term dy = flatten(r.In("Y@GRAD"), attrs.begin_norm_axis);
  const Term centred = x - mean(x);
  const Term inverse = (mean(centred * centred) + attrs.epsilon).Then("rsqrt");
  const Term normal = centred * inverse;
  const Term g = r.In("Scale") ? dy * flatten(r.In("Scale"), 0) : dy;
  r.Output("X@GRAD", ReshapeLike((g - mean(g) - normal * mean(g * normal)) * inverse, r.In("X")));

  for (const auto& [slot, terms] : {std::pair("Scale", dy * normal), std::pair("Bias", dy)}) {
    if (!r.In(slot)) continue;
    const Term sum =
        r.Apply("elementwise_add_grad",
                {{"X", x}, {"Y", flatten(r.In(slot), 0)}, {"Out@GRAD", terms}}, {}, "Y@GRAD");
    r.Output(GradName(slot), ReshapeLike(sum, r.In(slot)));
  }
}

}  // namespace

void RegisterLayerNorm(OpRegistry& ops) {
  ops.Define<LayerNorm>("layer_norm",
                        "Normalises over the axes from begin_norm_axis on, then applies Scale and "
                        "Bias. Mean and Variance have the axes before it.")
      .Types(kFloats)
      .In("X")
      .In("Scale", kOptional)
      .In("Bias", kOptional)
      .Out("Y")
      .Out("Mean", kOptional)
      .Out("Variance", kOptional)
      .Attr("begin_norm_axis", &LayerNorm::begin_norm_axis, 1)
      .Attr("epsilon", &LayerNorm::epsilon, 1e-5f, AtLeast(0))
      .Infer(InferLayerNorm)
      .Kernel(EmitLayerNorm)
      .Fast(EmitFastLayerNorm)
      .Grad({.of = {"X", "Scale", "Bias"},
             .reads = {"X", "Scale"},
             .shapes = {"Bias", "Mean", "Variance"}})
      .Recipe(LayerNormGrad);
}

}  // namespace skiff::ops
