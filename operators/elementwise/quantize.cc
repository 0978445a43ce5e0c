// The fake quantisation operators that quantisation-aware training leaves in a model. They round
// floats to the levels of an integer of bit_length bits. Gradients pass straight through, as in
// Paddle.

#include "operators/elementwise/family.h"

namespace skiff::ops {
namespace {

struct FakeQuantize {
  int64_t bit_length = 8, quant_axis = 0, round_type = 1;
  bool is_test = true;

  // `scale` is the magnitude of the highest level, and is broadcast starting at `axis`. The
  // multiplications are in Paddle's order, because that decides how a number near a half rounds.
  Term Rounded(const Term& x, const Term& scale, int axis) const {
    const auto levels = static_cast<float>((1 << (bit_length - 1)) - 1);
    // The clip keeps a channel of zeros at zero.
    const Term inverse = scale.Then("clip", {{"min", 1e-30f}, {"max", 3e38f}}).Then("reciprocal");
    const Term steps = Combine("elementwise_mul", x, inverse * levels, axis);
    const Term clipped =
        steps.Then("clip", {{"min", round_type == 0 ? -levels - 1 : -levels}, {"max", levels}});
    return Combine("elementwise_mul", Whole(clipped), scale * (1 / levels), axis);
  }

  // Rounds to an integer. It avoids `round`, whose treatment of halves depends on the program's
  // version. Adding 0.5 would introduce a rounding error, whereas each of these steps is exact.
  Term Whole(const Term& x) const {
    const Term size = x.Then("abs");
    const Term below = size.Then("floor");
    const Term halves = (size - below) * 2;
    Term up = halves.Then("floor");
    if (round_type == 0) {
      const Term past_half = (halves + -1).Then("relu").Then("ceil");
      const Term is_odd = below - (below * 0.5f).Then("floor") * 2;
      up = past_half + (up - past_half) * is_odd;
    }
    return (below + up) * x.Then("sign");
  }
};

void QuantizeByScale(const FakeQuantize& attrs, Recipe& r) {
  if (!attrs.is_test)
    Fail(ErrorKind::kUnsupported,
         "updating the statistics is not supported, so is_test must be true");
  r.Output("Out", attrs.Rounded(r.In("X"), r.In("InScale"), -1));
}

void QuantizeByLargest(const FakeQuantize& attrs, Recipe& r) {
  const Term largest = r.In("X").Then("abs").Then("reduce_max", {{"reduce_all", true}});
  r.Output("Out", attrs.Rounded(r.In("X"), largest, -1));
}

void QuantizeByChannel(const FakeQuantize& attrs, Recipe& r) {
  Term largest = r.In("X").Then("abs");
  if (attrs.quant_axis == 1) largest = largest.Then("reduce_max", {{"dim", Dims{0}}});
  largest =
      largest.Then("reshape2", {{"shape", Dims{0, -1}}}).Then("reduce_max", {{"dim", Dims{1}}});
  r.Output("Out", attrs.Rounded(r.In("X"), largest, static_cast<int>(attrs.quant_axis)));
}

// The outputs besides Out are statistics, which inference neither reads nor changes.
OpDefiner<FakeQuantize> DefineQuantizer(OpRegistry& ops, const char* type, const char* summary) {
  constexpr SlotOptions kUnused{.optional = true, .use = Use::kNone};
  return ops.Define<FakeQuantize>(type, summary)
      .Types(kFloats)
      .In("X")
      .In("InAccum", kUnused)
      .In("InState", kUnused)
      .Out("Out")
      .Out("OutScale", kUnused)
      .Out("OutAccum", kUnused)
      .Out("OutState", kUnused)
      .Attr("bit_length", &FakeQuantize::bit_length, 8, Between(2, 16))
      .Attr("round_type", &FakeQuantize::round_type, 1, Between(0, 1))
      .Ignore("moving_rate")
      .Writes([](const FakeQuantize& /*attrs*/, std::string_view slot) { return slot == "Out"; })
      .Infer(InferLikeX)
      .Backward([](const FakeQuantize& /*attrs*/, Recipe& r) {
        r.Output("X@GRAD", r.In("Out@GRAD"));
        r.Output("InScale@GRAD", {});
      });
}

}  // namespace

void RegisterQuantizers(OpRegistry& ops) {
  DefineQuantizer(ops, "fake_quantize_dequantize_moving_average_abs_max",
                  "X at the nearest of the levels that span ±InScale. A half goes to the even "
                  "level if round_type is 0, and otherwise away from zero.")
      .In("InScale")
      .Attr("is_test", &FakeQuantize::is_test, false)
      .Recipe(QuantizeByScale);
  DefineQuantizer(ops, "fake_quantize_dequantize_abs_max",
                  "X at the nearest of the levels that span its largest magnitude.")
      .Recipe(QuantizeByLargest);
  DefineQuantizer(ops, "fake_channel_wise_quantize_dequantize_abs_max",
                  "As fake_quantize_dequantize_abs_max, for each slice along quant_axis.")
      .Attr("quant_axis", &FakeQuantize::quant_axis, 0, Between(0, 1))
      .Recipe(QuantizeByChannel);
  DefineQuantizer(ops, "moving_average_abs_max_scale", "X itself.")
      .Recipe([](const FakeQuantize& /*attrs*/, Recipe& r) {
        r.Output("Out", r.In("X").Then("assign"));
      });
}

}  // namespace skiff::ops
