// The older quantisers, which PaddleSlim's training and calibration leave in a model. Each name
// says where the scale comes from. Those that also dequantise pass gradients straight through.

#include "operators/elementwise/calibration.h"
#include "operators/elementwise/family.h"

namespace skiff::ops {
namespace {

struct FakeQuantize {
  enum class Scale : uint8_t { kAbsMax, kMovingAverage, kRange };
  enum class Result : uint8_t { kLevels, kDequantized, kUnchanged };

  Scale scale;
  Result result;
  int64_t quant_axis = -1;
  int64_t bit_length = 8, round_type = 1, window_size = 1;
  float moving_rate = 0.9f;
  bool is_test = false;

  bool FindsScale() const { return scale == Scale::kAbsMax || !is_test; }
};

Term FindScale(const FakeQuantize& attrs, Recipe& r) {
  Term largest = AbsMax(r.In("X"), attrs.quant_axis);
  const bool only_observes = attrs.result == FakeQuantize::Result::kUnchanged && !r.In("InAccum");
  if (attrs.scale == FakeQuantize::Scale::kMovingAverage && !only_observes)
    return UpdateMovingAverage(largest, attrs.moving_rate);
  if (attrs.scale == FakeQuantize::Scale::kRange) {
    // The earlier steps of a longer window are in the output OutScales, which a recipe cannot read.
    if (attrs.window_size != 1) {
      Fail(ErrorKind::kUnsupported, "window_size is {}, but only 1 is supported unless is_test",
           attrs.window_size);
    }
    r.Output("OutScales", largest.Then("assign"));
  }
  return largest;
}

void FakeQuantizeRecipe(const FakeQuantize& attrs, Recipe& r) {
  const Term scale = attrs.FindsScale() ? FindScale(attrs, r) : r.In("InScale");
  if (attrs.FindsScale()) r.Output("OutScale", scale);
  const auto apply = [&](const char* type, const Term& x) {
    return r.Apply(type, {{"X", x}, {"Scale", scale}},
                   {{"bit_length", attrs.bit_length},
                    {"quant_axis", attrs.quant_axis},
                    {"round_type", attrs.round_type}});
  };
  if (attrs.result == FakeQuantize::Result::kUnchanged)
    return r.Output("Out", r.In("X").Then("assign"));
  const Term levels = apply("quantize_linear", r.In("X"));
  r.Output("Out", attrs.result == FakeQuantize::Result::kLevels
                      ? levels
                      : apply("dequantize_linear", levels));
}

void PassStraightThrough(const FakeQuantize& /*attrs*/, Recipe& r) {
  r.Output("X@GRAD", r.In("Out@GRAD"));
  for (const char* statistic : {"InScale@GRAD", "InAccum@GRAD", "InState@GRAD"})
    r.Output(statistic, {});
}

void DefineFakeQuantizer(OpRegistry& ops, const char* type, const char* summary,
                         const FakeQuantize& kind) {
  constexpr SlotOptions kState{.optional = true, .state = true};
  const bool is_observer = kind.result == FakeQuantize::Result::kUnchanged;
  auto op = ops.Define(type, summary, kind).Types(kFloats).In("X");
  op.Out("Out", {.optional = is_observer}).Out("OutScale", kState);
  if (!is_observer) {
    op.Attr("bit_length", &FakeQuantize::bit_length, 8, Between(2, 16))
        .Attr("round_type", &FakeQuantize::round_type, 1, Between(0, 1));
  }
  if (kind.quant_axis == 0) op.Attr("quant_axis", &FakeQuantize::quant_axis, 0, Between(0, 1));
  if (kind.scale != FakeQuantize::Scale::kAbsMax) {
    op.In("InScale", {.optional = is_observer, .state = true})
        .Attr("is_test", &FakeQuantize::is_test, false);
  }
  if (kind.scale == FakeQuantize::Scale::kMovingAverage) {
    op.In("InAccum", kState).In("InState", kState).Out("OutAccum", kState).Out("OutState", kState);
    op.Attr("moving_rate", &FakeQuantize::moving_rate, 0.9f);
  } else if (kind.scale == FakeQuantize::Scale::kRange) {
    op.In("Iter", {.optional = true, .use = Use::kNone}).Out("OutScales", kState);
    op.Attr("window_size", &FakeQuantize::window_size, 10000, AtLeast(1));
  }
  op.Writes([](const FakeQuantize& attrs, std::string_view slot) {
    return slot == "Out" || attrs.FindsScale();
  });
  op.Recipe(FakeQuantizeRecipe);
  if (kind.result != FakeQuantize::Result::kLevels) op.Backward(PassStraightThrough);
}

struct FakeDequantize {
  float max_range;
  Dims quant_bits;
  int64_t quant_axis, x_num_col_dims;
};

// One scale belongs to a weight. Two follow a product: its weight's, and then its input's.
void DequantizeByChannel(const FakeDequantize& attrs, Recipe& r) {
  const std::vector<Term> scales = r.InList("Scales");
  Require(scales.size() <= 2 && scales.size() <= attrs.quant_bits.size(),
          "input Scales has {} variables and quant_bits is {}, expected one or two of each",
          scales.size(), attrs.quant_bits);
  const auto step = [&](size_t i) {
    return scales[i] /
           FullLike(scales[i], static_cast<float>((1 << (attrs.quant_bits[i] - 1)) - 1));
  };
  const bool follows_product = scales.size() == 2;
  const int64_t axis =
      follows_product ? std::max<int64_t>(attrs.x_num_col_dims, 1) : attrs.quant_axis;
  r.Output("Out", Combine("elementwise_mul", r.In("X"),
                          follows_product ? step(0) * step(1) : step(0), static_cast<int>(axis)));
}

Term StepOf(const FakeDequantize& attrs, Recipe& r) {
  return r.In("Scale") / FullLike(r.In("Scale"), attrs.max_range);
}

void RegisterDequantizers(OpRegistry& ops) {
  ops.Define<FakeDequantize>("fake_dequantize_max_abs", "X × Scale / max_range.")
      .Types(kFloats)
      .In("X")
      .In("Scale")
      .Out("Out")
      .Attr("max_range", &FakeDequantize::max_range, kRequired)
      .Recipe([](const FakeDequantize& attrs, Recipe& r) {
        r.Output("Out", r.In("X") * StepOf(attrs, r));
      });
  ops.Define<FakeDequantize>("dequantize_abs_max", "X × Scale / max_range, for integers.")
      .Types(Types<float>{})
      .In("X", {.types = Types<int32_t>{}})
      .In("Scale")
      .Out("Out")
      .Attr("max_range", &FakeDequantize::max_range, kRequired)
      .Recipe([](const FakeDequantize& attrs, Recipe& r) {
        r.Output("Out",
                 r.Apply("dequantize_linear", {{"X", r.In("X")}, {"Scale", StepOf(attrs, r)}},
                         {{"qmax", 1}, {"quant_axis", -1}}));
      });
  ops.Define<FakeDequantize>(
         "fake_channel_wise_dequantize_max_abs",
         "X times each of Scales over its highest level. The first has an element for each slice "
         "along quant_axis or, if there is a second, along x_num_col_dims.")
      .Types(kFloats)
      .In("X")
      .In("Scales", {.list = true})
      .Out("Out")
      .Attr("quant_bits", &FakeDequantize::quant_bits, Dims{8}, Between(2, 16))
      .Attr("quant_axis", &FakeDequantize::quant_axis, 0, Between(0, 1))
      .Attr("x_num_col_dims", &FakeDequantize::x_num_col_dims, 1, Between(0, kMaxRank))
      .Recipe(DequantizeByChannel);
}

}  // namespace

void RegisterFakeQuantizers(OpRegistry& ops) {
  using enum FakeQuantize::Scale;
  using enum FakeQuantize::Result;
  DefineFakeQuantizer(ops, "fake_quantize_abs_max",
                      "quantize_linear of X, with its largest magnitude as the scale.",
                      {kAbsMax, kLevels});
  DefineFakeQuantizer(ops, "fake_channel_wise_quantize_abs_max",
                      "As fake_quantize_abs_max, for each slice along quant_axis.",
                      {kAbsMax, kLevels, 0});
  DefineFakeQuantizer(ops, "fake_quantize_moving_average_abs_max",
                      "quantize_linear of X by InScale if is_test, and otherwise by the moving "
                      "average of its largest magnitude.",
                      {kMovingAverage, kLevels});
  DefineFakeQuantizer(ops, "fake_quantize_range_abs_max",
                      "quantize_linear of X by InScale if is_test, and otherwise by its largest "
                      "magnitude, for which window_size must be 1.",
                      {kRange, kLevels});
  DefineFakeQuantizer(ops, "fake_quantize_dequantize_abs_max",
                      "fake_quantize_abs_max, dequantised again.", {kAbsMax, kDequantized});
  DefineFakeQuantizer(ops, "fake_channel_wise_quantize_dequantize_abs_max",
                      "fake_channel_wise_quantize_abs_max, dequantised again.",
                      {kAbsMax, kDequantized, 0});
  DefineFakeQuantizer(ops, "fake_quantize_dequantize_moving_average_abs_max",
                      "fake_quantize_moving_average_abs_max, dequantised again.",
                      {kMovingAverage, kDequantized});
  DefineFakeQuantizer(ops, "moving_average_abs_max_scale",
                      "X itself. Unless is_test, it records the moving average of the largest "
                      "magnitude.",
                      {kMovingAverage, kUnchanged});
  RegisterDequantizers(ops);
}

}  // namespace skiff::ops
