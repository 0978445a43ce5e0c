// erfinv, the gamma and Bessel functions, and copysign and nextafter.

#include <numbers>

#include "operators/common/terms.h"
#include "operators/elementwise/broadcast.h"
#include "operators/elementwise/cast.h"
#include "operators/special/bodies.h"
#include "operators/special/family.h"

namespace skiff::ops {
namespace {

// 171! overflows a double.
constexpr int kMaxPolygammaOrder = 170;

struct SpecialOp {
  Special function;
  int64_t order;
  Term (*slope)(const SpecialOp&, const Term& x);
  // Paddle's later operators name their slots in lower case.
  const char* input = "x";
  const char* output = "out";
};

void InferSpecial(const SpecialOp& attrs, InferContext& ctx) {
  TensorMeta meta = ctx.In(attrs.input);
  if (!IsFloat(meta.dtype)) meta.dtype = DType::kFloat32;
  ctx.Output(attrs.output, meta);
}

void EmitSpecial(const SpecialOp& attrs, Emitter& emit) {
  const Operand& out = emit.Out(attrs.output);
  emit.Map(kFloats, out.numel(), SpecialBody{attrs.function, static_cast<int>(attrs.order)}, out,
           Converted(emit, emit.In(attrs.input), out.dtype));
}

void SpecialGrad(const SpecialOp& attrs, Recipe& r) {
  r.Output(GradName(attrs.input),
           r.In(GradName(attrs.output)) * attrs.slope(attrs, r.In(attrs.input)));
}

Term Call(const char* type, const Term& x, std::vector<AttrDesc> attrs = {}) {
  return x.recipe().Apply(type, {{"x", x}}, std::move(attrs));
}

Term InverseErfSlope(const SpecialOp& /*attrs*/, const Term& x) {
  return x.Then("erfinv").Then("square").Then("exp") / Filled(x, 2 * std::numbers::inv_sqrtpi);
}

Term GammaSlope(const SpecialOp& attrs, const Term& x) {
  return Call("polygamma", x, {{"n", attrs.function == Special::kLogGamma ? 0 : attrs.order + 1}});
}

// I₀′ = I₁, and I₁′ = I₀ - I₁ / x, which tends to 1/2 at zero.
Term BesselSlope(const SpecialOp& attrs, const Term& x) {
  const bool is_scaled = attrs.function == Special::kScaledBessel;
  const Term i0 = Call(is_scaled ? "i0e" : "i0", x);
  const Term i1 = Call(is_scaled ? "i1e" : "i1", x);
  Term slope = i1;
  if (attrs.order == 1) {
    const Term is_zero = x.Then("logical_not");
    slope = i0 - Select(is_zero, Filled(x, 0.5), i1 / Select(is_zero, Filled(x, 1), x));
  }
  return is_scaled ? slope - x.Then("sign") * (attrs.order == 0 ? i0 : i1) : slope;
}

void DefineSpecial(OpRegistry& ops, const char* type, const char* summary, const SpecialOp& fixed) {
  auto op = ops.Define<SpecialOp>(type, summary, fixed);
  if (std::string_view(type) == "polygamma")
    op.Attr("n", &SpecialOp::order, kRequired, Between(0, kMaxPolygammaOrder));
  op.Types(Types<float, double, int32_t, int64_t>{})
      .In(fixed.input)
      .Out(fixed.output, {.types = kFloats})
      .Infer(InferSpecial)
      .Kernel(EmitSpecial)
      .Grad({.of = {fixed.input}, .reads = {fixed.input}})
      .Recipe(SpecialGrad);
}

struct SpecialPairOp {
  SpecialPair function;
};

void InferSpecialPair(const SpecialPairOp& /*attrs*/, InferContext& ctx) {
  ctx.Output("out", BroadcastMeta(ctx.In("x"), ctx.In("y"), -1));
}

void EmitSpecialPair(const SpecialPairOp& attrs, Emitter& emit) {
  const Operand& x = emit.In("x");
  const Operand& y = emit.In("y");
  const Operand& out = emit.Out("out");
  const Operand result = IsFloat(out.dtype) ? out : emit.Scratch(DType::kFloat64, out.sizes());
  emit.Map(kFloats, out.numel(), SpecialPairBody{attrs.function, WalkOverBoth(x, y, -1)}, result,
           Converted(emit, x, result.dtype), Converted(emit, y, result.dtype));
  if (result.dtype != out.dtype) EmitConversion(emit, result, out);
}

void CopySignGrad(const SpecialPairOp& /*attrs*/, Recipe& r) {
  const Term x = r.In("x");
  r.Output("x@GRAD", SumLike(r.In("out@GRAD") * r.In("out").Then("sign"), x) * x.Then("sign"));
  r.Output("y@GRAD", FullLike(r.In("y"), 0));
}

// The slope is minus the density of the gamma distribution. As in Paddle, x has no gradient.
void UpperGammaGrad(const SpecialPairOp& /*attrs*/, Recipe& r) {
  const Term x = r.In("x");
  const Term y = r.In("y");
  const Term density = ((x + -1) * y.Then("log") - y - x.Then("lgamma")).Then("exp");
  r.Output("y@GRAD", SumLike(-r.In("out@GRAD") * density, y));
}

OpDefiner<SpecialPairOp> DefineSpecialPair(OpRegistry& ops, const char* type, const char* summary,
                                           SpecialPair function) {
  return ops.Define<SpecialPairOp>(type, summary, {function})
      .Types(kFloats)
      .In("x")
      .In("y")
      .Out("out")
      .Infer(InferSpecialPair)
      .Kernel(EmitSpecialPair);
}

}  // namespace

void RegisterSpecialFamily(OpRegistry& ops) {
  using enum Special;
  DefineSpecial(ops, "erfinv", "The inverse of erf.",
                {kInverseErf, 0, InverseErfSlope, "X", "Out"});
  DefineSpecial(ops, "lgamma", "log |Γ(X)|.", {kLogGamma, 0, GammaSlope, "X", "Out"});
  DefineSpecial(ops, "gammaln", "The same as lgamma.", {kLogGamma, 0, GammaSlope});
  DefineSpecial(ops, "digamma", "The derivative of lgamma.",
                {kPolygamma, 0, GammaSlope, "X", "Out"});
  DefineSpecial(ops, "polygamma", "Derivative n of digamma.", {kPolygamma, 0, GammaSlope});
  DefineSpecial(ops, "i0", "The modified Bessel function I₀.", {kBessel, 0, BesselSlope});
  DefineSpecial(ops, "i1", "The modified Bessel function I₁.", {kBessel, 1, BesselSlope});
  DefineSpecial(ops, "i0e", "exp(-|x|) × i0(x).", {kScaledBessel, 0, BesselSlope});
  DefineSpecial(ops, "i1e", "exp(-|x|) × i1(x).", {kScaledBessel, 1, BesselSlope});

  DefineSpecialPair(ops, "copysign", "|x| with the sign of y, broadcast.", SpecialPair::kCopySign)
      .Types(Types<float, double, int32_t, int64_t>{})
      .Grad({.of = {"x", "y"}, .reads = {"x", "out"}, .shapes = {"y"}})
      .Recipe(CopySignGrad);
  DefineSpecialPair(ops, "nextafter", "The float that follows x in the direction of y, broadcast.",
                    SpecialPair::kNextAfter);
  DefineSpecialPair(ops, "gammaincc",
                    "The regularised upper incomplete gamma function Q(x, y), broadcast.",
                    SpecialPair::kUpperGamma)
      .Grad({.of = {"y"}, .reads = {"x", "y"}})
      .Recipe(UpperGammaGrad);
}

}  // namespace skiff::ops
