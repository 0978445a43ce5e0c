#include "operators/fused/quantized.h"

#include "framework/schema.h"

namespace skiff::ops {
namespace {

cpu::Levels LevelsOf(const RoundToLevels& attrs) {
  const Quantizer quantizer{.qmax = attrs.qmax, .round_type = attrs.round_type};
  const auto highest = static_cast<float>(quantizer.highest());
  return {highest * (1 / attrs.scale), static_cast<float>(quantizer.lowest()), highest,
          quantizer.ties_to_even()};
}

void RoundToLevelsRecipe(const RoundToLevels& attrs, Recipe& r) {
  const Term scale = r.Apply("fill_constant", {}, {{"shape", Dims{1}}, {"value", attrs.scale}});
  const Term levels =
      r.Apply("quantize_linear", {{"X", r.In("X")}, {"Scale", scale}},
              {{"qmax", attrs.qmax}, {"quant_axis", -1}, {"round_type", attrs.round_type}});
  r.Output("Out", levels.Then("scale", {{"scale", attrs.step}}));
}

bool EmitRoundToLevels(const RoundToLevels& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  if (x.dtype != DType::kFloat32) return false;
  const auto round = [levels = LevelsOf(attrs), step = attrs.step, count = x.numel()](
                         Threads& threads, const float* from, float* to) {
    constexpr int64_t kChunk = 1024;
    threads.ParallelFor(DivideUp(count, kChunk), kChunk / 4, [&](int64_t begin, int64_t end, int) {
      const Interval part = Interval{begin * kChunk, end * kChunk}.Clip(count);
      cpu::RoundToLevels(levels, step, from + part.begin, to + part.begin, part.size());
    });
  };
  emit.AllowOverwrite(emit.Out("Out"), x);
  emit.Host<float>(round, x, emit.Out("Out"));
  return true;
}

Term Rounded(const RoundToLevels& attrs, const Term& x) {
  return x.Then("round_to_levels", EncodeAttrs(LoweredOps().Get("round_to_levels"), attrs));
}

TensorMeta ProductOf(const QuantizedConv& attrs, const OpContext& ctx) {
  return ConvResult(attrs.fused.conv, ctx.In("Input"), ctx.In("Filter"), ctx.In("Bias"));
}

void QuantizedConvRecipe(const QuantizedConv& attrs, Recipe& r) {
  r.Output("Out", ApplyFusedConv(attrs.fused, Rounded(attrs.input, r.In("Input")), r.In("Filter"),
                                 r.In("Bias"), r.In("ResidualData")));
}

bool SuitsInt8(const QuantizedConv& attrs, const TensorMeta& filter) {
  const Conv& conv = attrs.fused.conv;
  return filter.dtype == DType::kFloat32 && filter.rank() == 4 && conv.groups == 1 &&
         conv.layout == Layout::kNHWC;
}

bool EmitQuantizedConv(const QuantizedConv& attrs, Emitter& emit) {
  const Operand& input = emit.In("Input");
  const Operand& filter = emit.In("Filter");
  const auto kernel = [&](const Operand& out, const Epilogue& epilogue) {
    EmitInt8Conv(emit, LevelsOf(attrs.input), GeometryOf(attrs.fused.conv, input, filter, out),
                 {input, filter, out, epilogue});
    return true;
  };
  return filter.packed && EmitWithEpilogue(attrs.fused, emit, ProductOf(attrs, emit).shape,
                                           /*adds_residual=*/true, kernel);
}

void QuantizedLinearRecipe(const QuantizedLinear& attrs, Recipe& r) {
  r.Output("Out", r.Apply("linear",
                          {{"X", Rounded(attrs.input, r.In("X"))},
                           {"Y", r.In("Y")},
                           {"Bias", r.In("Bias")},
                           {"ResidualData", r.In("ResidualData")}},
                          EncodeAttrs(LoweredOps().Get("linear"), attrs.fused)));
}

bool SuitsInt8(const QuantizedLinear& attrs, const TensorMeta& y) {
  return y.dtype == DType::kFloat32 && y.rank() == 2 && !attrs.fused.matmul.transpose_x;
}

bool EmitQuantizedLinear(const QuantizedLinear& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& y = emit.In("Y");
  const auto kernel = [&](const Operand& out, const Epilogue& epilogue) {
    const int64_t depth = y.size(attrs.fused.matmul.transpose_y ? 1 : 0);
    const auto as_image = [&](int64_t columns) {
      return Image{1, columns, 1, x.numel() / depth, Layout::kNHWC};
    };
    constexpr Window kPoint{.size = 1, .stride = 1, .dilation = 1, .pad = 0};
    EmitInt8Conv(emit, LevelsOf(attrs.input),
                 {as_image(depth), as_image(y.numel() / depth), kPoint, kPoint, 1},
                 {x, y, out, epilogue});
    return true;
  };
  return y.packed && EmitWithEpilogue(attrs.fused, emit, MatMulShape(attrs.fused.matmul, emit),
                                      /*adds_residual=*/true, kernel);
}

// It applies only once its weight is packed, which that must have been quantised for.
template <typename Attrs>
TunedMethod<Attrs> Int8Method(const char* weight_slot, bool (*emit)(const Attrs&, Emitter&),
                              std::optional<LoDTensor> (*pack)(const Attrs&, const LoDTensor&)) {
  const auto suits = [](const Attrs& attrs, const TensorMeta& weight) {
    return attrs.input.qmax <= 127 && SuitsInt8(attrs, weight);
  };
  return {"int8", Backend::kCpu, suits, emit, {{weight_slot, "int8_panels", pack}}};
}

// Declares what follows the two factors, which have been declared.
template <typename Attrs>
OpDefiner<Attrs> LikeFused(OpDefiner<Attrs> op, const OpRegistry& ops, const char* fused) {
  return op.Types(kFloats)
      .In("Bias", {.rank = 1, .optional = true})
      .In("ResidualData", kOptional)
      .Out("Out")
      .AttrsOf(ops.Get(fused), &Attrs::fused)
      .AttrsOf(ops.Get("round_to_levels"), &Attrs::input, "input_");
}

void DefineQuantizedConv(OpRegistry& ops) {
  const auto pack = [](const QuantizedConv& attrs, const LoDTensor& filter) {
    return PackInt8(ViewOfFilter(filter), attrs.input.step);
  };
  LikeFused(ops.Define<QuantizedConv>("quantized_conv", "fused_conv of round_to_levels of Input.")
                .In("Input", {.rank = 4})
                .In("Filter", {.rank = 4}),
            ops, "fused_conv")
      .Infer([](const QuantizedConv& attrs, InferContext& ctx) {
        ctx.Output("Out", EpilogueResult(attrs.fused, ctx, ProductOf(attrs, ctx)));
      })
      .Fused(QuantizedConvRecipe)
      .Methods("Filter", {Int8Method<QuantizedConv>("Filter", EmitQuantizedConv, pack)})
      .Flops([](const QuantizedConv& attrs, const InferContext& ctx, const TensorMeta& out) {
        return ConvFlops(attrs.fused.conv, ctx.In("Input"), ctx.In("Filter"), out);
      });
}

void DefineQuantizedLinear(OpRegistry& ops) {
  const auto pack = [](const QuantizedLinear& attrs, const LoDTensor& y) {
    return PackInt8(ViewOfMatrix(attrs.fused.matmul, y),
                    attrs.input.step * attrs.fused.matmul.alpha);
  };
  LikeFused(ops.Define<QuantizedLinear>("quantized_linear", "linear of round_to_levels of X.")
                .In("X")
                .In("Y", {.rank = 2}),
            ops, "linear")
      .Infer([](const QuantizedLinear& attrs, InferContext& ctx) { InferLinear(attrs.fused, ctx); })
      .Fused(QuantizedLinearRecipe)
      .Methods("Y", {Int8Method<QuantizedLinear>("Y", EmitQuantizedLinear, pack)})
      .Flops([](const QuantizedLinear& attrs, const InferContext& ctx, const TensorMeta& out) {
        return MatMulFlops(attrs.fused.matmul, ctx, out);
      });
}

}  // namespace

WeightView ViewOfFilter(const LoDTensor& filter) {
  const Dims& dims = filter.dims();
  const int64_t taps = dims[2] * dims[3];
  return {filter.data<float>().data(), dims[0], dims[1], taps, dims[1] * taps, taps};
}

WeightView ViewOfMatrix(const MatMul& attrs, const LoDTensor& y) {
  const Dims& dims = y.dims();
  if (attrs.transpose_y) return {y.data<float>().data(), dims[0], dims[1], 1, dims[1], 1};
  return {y.data<float>().data(), dims[1], dims[0], 1, 1, dims[1]};
}

void RegisterQuantized(OpRegistry& ops) {
  ops.Define<RoundToLevels>("round_to_levels", "step × quantize_linear of X, by one scale.")
      .Types(kFloats)
      .In("X")
      .Out("Out")
      .Attr("scale", &RoundToLevels::scale, 1, Between(2 * kMinScale, 1 / kMinScale))
      .Attr("qmax", &RoundToLevels::qmax, 127, Between(1, INT16_MAX))
      .Attr("round_type", &RoundToLevels::round_type, 0, Between(0, 1))
      .Attr("step", &RoundToLevels::step, 1)
      .Infer(InferLikeX)
      .Fused(RoundToLevelsRecipe)
      .Fast(EmitRoundToLevels)
      .ChannelsLast(AnyLayout);
  DefineQuantizedConv(ops);
  DefineQuantizedLinear(ops);
}

}  // namespace skiff::ops
