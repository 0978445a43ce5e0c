// quantize_linear and dequantize_linear, in terms of which the older operators are written too.

#include "operators/elementwise/quantize.h"

#include "framework/attr_or.h"
#include "operators/elementwise/calibration.h"
#include "operators/elementwise/cast.h"
#include "operators/elementwise/family.h"

namespace skiff::ops {
namespace {

void CheckScales(const Quantizer& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  if (attrs.highest() == 448 || attrs.highest() == 57344)
    Fail(ErrorKind::kUnsupported, "attribute qmax is {}, which means float8", attrs.highest());
  Require(attrs.highest() >= 1 && attrs.highest() < (1 << 15),
          "attribute qmax is {}, expected from 1 to 32767", attrs.highest());
  const bool is_single = attrs.quant_axis < 0;
  RequireNumel(ctx.In("Scale"),
               is_single ? 1 : x.dim(NormalizeAxis("quant_axis", attrs.quant_axis, x.rank())));
}

ScaleIndex ScaleIndexOf(const Quantizer& attrs, const Operand& x) {
  if (attrs.quant_axis < 0) return {1, 1};
  const auto axis = static_cast<int>(attrs.quant_axis);
  return {x.numel(axis + 1, x.rank()), x.size(axis)};
}

void InferQuantize(const Quantize& attrs, InferContext& ctx) {
  CheckScales(attrs, ctx);
  ctx.Output("Y", ctx.In("X"));
}

void EmitQuantize(const Quantize& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const QuantizeBody body{ScaleIndexOf(attrs, x), static_cast<float>(attrs.lowest()),
                          static_cast<float>(attrs.highest()), attrs.ties_to_even()};
  emit.Map(kFloats, x.numel(), body, x, Converted(emit, emit.In("Scale"), x.dtype), emit.Out("Y"));
}

void InferDequantize(const Dequantize& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  CheckScales(attrs, ctx);
  ctx.Output("Y", {ctx.In("Scale").dtype, x.shape, x.lod});
}

void EmitDequantize(const Dequantize& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& y = emit.Out("Y");
  const DequantizeBody body{ScaleIndexOf(attrs, x), static_cast<float>(attrs.highest())};
  emit.Map(kFloats, x.numel(), body, Converted(emit, x, y.dtype), emit.In("Scale"), y);
}

// Every weight of a quantised model passes through here as it loads. This saves two divisions of
// integers for each.
bool EmitFastDequantize(const Dequantize& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  if (emit.Out("Y").dtype != DType::kFloat32) return false;
  const auto dequantize = [index = ScaleIndexOf(attrs, x), count = x.numel(),
                           highest = static_cast<float>(attrs.highest())](
                              Threads& /*threads*/, const float* from, const float* scales,
                              float* to) {
    const int64_t run = index.channels == 1 ? count : index.run;
    for (int64_t i = 0; i < count;) {
      for (const float scale : std::span(scales, static_cast<size_t>(index.channels))) {
        for (const int64_t end = i + run; i < end; ++i) to[i] = from[i] * scale / highest;
      }
    }
  };
  emit.Host<float>(dequantize, Converted(emit, x, DType::kFloat32), emit.In("Scale"),
                   emit.Out("Y"));
  return true;
}

// In training, it first finds the scale. Paddle's rate there is fixed, whatever moving_rate says.
void UnfuseQuantize(const Quantize& attrs, Recipe& r) {
  Term scale = r.In("Scale");
  if (!attrs.is_test) {
    scale = AbsMax(r.In("X"), attrs.quant_axis);
    if (attrs.quant_axis < 0) scale = UpdateMovingAverage(scale, 0.9f);
  }
  r.Output("OutScale", scale.Then("assign"));
  if (AttrOr<bool>(r.op(), "only_observer")) return r.Output("Y", r.In("X").Then("assign"));
  std::vector<AttrDesc> in_test = r.op().attrs;
  std::erase_if(in_test, [](const AttrDesc& attr) { return attr.name == "is_test"; });
  r.Output("Y", r.Apply("quantize_linear", {{"X", r.In("X")}, {"Scale", scale}}, in_test));
}

template <typename Attrs>
OpDefiner<Attrs> DefineLinearQuantizer(OpRegistry& ops, const char* type, const char* summary,
                                       DTypeSet x_types) {
  constexpr SlotOptions kState{.types = kFloats, .optional = true, .state = true};
  return ops.Define<Attrs>(type, summary)
      .Types(kFloats)
      .In("X", {.types = x_types})
      .In("Scale", {.types = kFloats, .state = true})
      .In("ZeroPoint", {.optional = true, .use = Use::kNone})
      .In("InAccum", kState)
      .In("InState", kState)
      .Out("Y")
      .Out("OutScale", kState)
      .Out("OutAccum", kState)
      .Out("OutState", kState)
      .template Attr<int64_t>("bit_length", &Attrs::bit_length, 8, Between(2, 16))
      .template Attr<int64_t>("qmax", &Attrs::qmax)
      .template Attr<int64_t>("quant_axis", &Attrs::quant_axis, 0)
      .template Attr<int64_t>("round_type", &Attrs::round_type, 0, Between(0, 1))
      .Ignore("moving_rate")
      .Ignore("qmin")
      .Neutral("only_observer", false)
      .ChannelsLast([](Attrs& attrs) { return attrs.quant_axis < 0; });
}

}  // namespace

void RegisterQuantizers(OpRegistry& ops) {
  DefineLinearQuantizer<Quantize>(
      ops, "quantize_linear",
      "X × qmax / Scale, rounded and clamped to ±qmax, which by default bit_length gives. Scale "
      "has "
      "an element for each slice along quant_axis, or one if that is negative. With a round_type "
      "of "
      "0, a half goes to even and -qmax - 1 is a level too; with 1, it goes away from zero.",
      {})
      .Attr("is_test", &Quantize::is_test, true)
      .Writes([](const Quantize& attrs, std::string_view slot) {
        return slot == "Y" || (!attrs.is_test && (slot == "OutScale" || attrs.quant_axis < 0));
      })
      .Neutral("is_test", true)
      .Unfuse(UnfuseQuantize)
      .Infer(InferQuantize)
      .Kernel(EmitQuantize);
  DefineLinearQuantizer<Dequantize>(ops, "dequantize_linear",
                                    "X × Scale / qmax, in the type of Scale.",
                                    Types<float, double, int32_t>{})
      .Writes([](const Dequantize& /*attrs*/, std::string_view slot) { return slot == "Y"; })
      .Unfuse(
          [](const Dequantize& /*attrs*/, Recipe& r) { r.Output("Y", r.In("X").Then("assign")); })
      .Infer(InferDequantize)
      .Kernel(EmitDequantize)
      .Fast(EmitFastDequantize);
}

}  // namespace skiff::ops
