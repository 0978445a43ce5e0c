// Powers, logarithms, angles and rounding, and the declaration of any `Math`.

#include "operators/elementwise/math.h"

#include <numbers>

#include "operators/elementwise/activation.h"
#include "operators/elementwise/cast.h"
#include "operators/elementwise/family.h"
#include "operators/elementwise/math_simd.h"

namespace skiff::ops {
namespace {

using enum Function;
using S = const Slope&;

struct MathOp : Math {
  MathRow row;
  int64_t decimals = 0;  // of round
};

bool HasFactorTensor(const MathOp& attrs, const OpContext& ctx) {
  return attrs.function == kPow && ctx.In("FactorTensor");
}

// Returns the variant of the function in the Paddle release that wrote the program.
Math InRelease(Math math, const OpContext& ctx) {
  if (math.function == kRound && ctx.paddle_version() >= 3'001'000) math.function = kRoundToEven;
  if (math.function == kMish && ctx.IsBefore(2'003'000)) math.function = kEarlyMish;
  if (math.function == kLeakyRelu && IsEarlyLeakyRelu(math.a, ctx.paddle_version()))
    math.function = kEarlyLeakyRelu;
  return math;
}

// A slope above 1 is left out, because its meaning depends on the release.
std::optional<Activation> ActivationOf(const Math& math) {
  if (math.function == kGelu)
    return {{math.approximate ? Activation::Form::kApproximateGelu : Activation::Form::kGelu}};
  if (math.function == kLeakyRelu && math.a <= 1) return {{Activation::Form::kLeakyRelu, math.a}};
  return std::nullopt;
}

void InferMath(const MathOp& attrs, InferContext& ctx) {
  TensorMeta meta = ctx.In("X");
  if (attrs.function > kTrunc && !IsFloat(meta.dtype)) meta.dtype = DType::kFloat32;
  if (attrs.function == kPow) RequireNumel(ctx.In("FactorTensor"), 1);
  ctx.Output("Out", meta);
}

// Scales by a power of ten that is at least 1, since only such a power is exact.
void EmitRoundToDecimals(const MathOp& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  const DType wide = out.dtype == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const double power = std::pow(10.0, static_cast<double>(std::abs(attrs.decimals)));
  const Operand factor = emit.Constant(LoDTensor::From<double>({1}, {power}).Cast(wide));
  const auto scale = [&](const Operand& x, bool up, const Operand& result) {
    const BinaryBody body{up ? BinaryOp::kMultiply : BinaryOp::kDivide,
                          BroadcastWalk(Dims{x.numel()}, Dims{1})};
    emit.Map(kAllTypes, x.numel(), body, x, factor, result);
  };
  const Operand units = emit.Scratch(wide, out.sizes());
  const Operand rounded = emit.Scratch(wide, out.sizes());
  scale(Converted(emit, emit.In("X"), wide), attrs.decimals > 0, units);
  emit.Map(kNumbers, out.numel(), UnaryBody<Math>{InRelease(attrs, emit)}, units, rounded);
  scale(rounded, attrs.decimals < 0, wide == out.dtype ? out : units);
  if (wide != out.dtype) EmitConversion(emit, units, out);
}

void EmitMath(const MathOp& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  if (attrs.decimals != 0 && IsFloat(out.dtype)) return EmitRoundToDecimals(attrs, emit);
  const Operand x = Converted(emit, emit.In("X"), out.dtype);
  if (HasFactorTensor(attrs, emit)) {
    const BinaryBody body{BinaryOp::kPower, BroadcastWalk(Dims{x.numel()}, Dims{1})};
    emit.Map(kAllTypes, x.numel(), body, x, Converted(emit, emit.In("FactorTensor"), x.dtype), out);
    return;
  }
  if (emit.In("X").dtype == out.dtype) emit.AllowOverwrite(out, x);
  emit.Map(kNumbers, x.numel(), UnaryBody<Math>{InRelease(attrs, emit)}, x, out);
}

bool TryFastMath(const MathOp& attrs, Emitter& emit) {
  if (const std::optional<Activation> activation = ActivationOf(attrs))
    return TryTunedActivation(*activation, emit);
  const Operand& x = emit.In("X");
  const Math math = InRelease(attrs, emit);
  if (attrs.decimals != 0) return false;
  if (x.dtype != DType::kFloat32 || HasFactorTensor(attrs, emit) || !cpu::IsTuned(math))
    return false;
  const auto apply = [math, count = x.numel()](Threads& threads, const float* in, float* out) {
    threads.ParallelFor(count, 2, [&](int64_t begin, int64_t end, int) {
      cpu::Evaluate(math, in + begin, out + begin, end - begin);
    });
  };
  emit.AllowOverwrite(emit.Out("Out"), x);
  emit.Host<float>(apply, x, emit.Out("Out"));
  return true;
}

void MathGrad(const MathOp& attrs, Recipe& r) {
  const Term d = r.In("Out@GRAD");
  r.Output("X@GRAD", attrs.row.gradient == nullptr
                         ? FullLike(d, 0)
                         : attrs.row.gradient(
                               {d, r.In(attrs.row.reads), attrs.a, attrs.b, attrs.approximate}));
}

Term PowGrad(S s) {
  Recipe& r = s.d.recipe();
  if (const Term factor = r.In("FactorTensor")) {
    const Term power = r.Apply("pow", {{"X", s.v}, {"FactorTensor", factor + -1}});
    return r.Apply("scale", {{"X", s.d * power}, {"ScaleTensor", factor}});
  }
  return s.a == 0 ? FullLike(s.d, 0) : s.d * s.v.Then("pow", {{"factor", s.a - 1}}) * s.a;
}

void DefinePowers(OpRegistry& ops) {
  using std::numbers::log10e_v;
  using std::numbers::log2e_v;
  DefineMath(
      ops,
      {{"square", kSquare, "X².", "X", [](S s) { return s.d * (s.v * 2); }},
       {"sqrt", kSqrt, "√X.", "Out", [](S s) { return s.d / (s.v * 2); }},
       {"rsqrt", kRsqrt, "1 / √X.", "Out", [](S s) { return s.d * (s.v * s.v * s.v * -0.5f); }},
       {"reciprocal", kReciprocal, "1 / X.", "Out", [](S s) { return -s.d * s.v * s.v; }},
       {"pow",
        kPow,
        "X to the power factor. FactorTensor replaces factor.",
        "X",
        PowGrad,
        {"factor", 1}},
       {"exp", kExp, "e to the power X.", "Out", [](S s) { return s.d * s.v; }},
       {"expm1", kExpm1, "exp(X) - 1.", "Out", [](S s) { return s.d * (s.v + 1); }},
       {"log", kLog, "The natural logarithm of X.", "X", [](S s) { return s.d / s.v; }},
       {"log2", kLog2, "The logarithm to base 2.", "X",
        [](S s) { return s.d / s.v * log2e_v<float>; }},
       {"log10", kLog10, "The logarithm to base 10.", "X",
        [](S s) { return s.d / s.v * log10e_v<float>; }},
       {"log1p", kLog1p, "log(1 + X).", "X", [](S s) { return s.d / (s.v + 1); }}});
}

// d / √x.
Term OverRoot(S s, const Term& x) { return s.d * x.Then("rsqrt"); }

void DefineAngles(OpRegistry& ops) {
  DefineMath(
      ops,
      {{"sin", kSin, "The sine of X.", "X", [](S s) { return s.d * s.v.Then("cos"); }},
       {"cos", kCos, "The cosine of X.", "X", [](S s) { return -s.d * s.v.Then("sin"); }},
       {"tan", kTan, "The tangent of X.", "X",
        [](S s) { return s.d / s.v.Then("cos").Then("square"); }},
       {"asin", kAsin, "The inverse of sin.", "X", [](S s) { return OverRoot(s, 1 - s.v * s.v); }},
       {"acos", kAcos, "The inverse of cos.", "X", [](S s) { return -OverRoot(s, 1 - s.v * s.v); }},
       {"atan", kAtan, "The inverse of tan.", "X", [](S s) { return s.d / (s.v * s.v + 1); }},
       {"sinh", kSinh, "The hyperbolic sine of X.", "X",
        [](S s) { return s.d * s.v.Then("cosh"); }},
       {"cosh", kCosh, "The hyperbolic cosine of X.", "X",
        [](S s) { return s.d * s.v.Then("sinh"); }},
       {"tanh", kTanh, "The hyperbolic tangent of X.", "Out",
        [](S s) { return s.d * (1 - s.v * s.v); }},
       {"asinh", kAsinh, "The inverse of sinh.", "X",
        [](S s) { return OverRoot(s, s.v * s.v + 1); }},
       {"acosh", kAcosh, "The inverse of cosh.", "X",
        [](S s) { return OverRoot(s, s.v * s.v + -1); }},
       {"atanh", kAtanh, "The inverse of tanh.", "X", [](S s) { return s.d / (1 - s.v * s.v); }}});
}

Term ErfGrad(S s) {
  return s.d * (-(s.v * s.v)).Then("exp") * (2 * std::numbers::inv_sqrtpi_v<float>);
}

}  // namespace

std::optional<Activation> MathAsActivation(const std::any& attrs) {
  const auto* math = std::any_cast<MathOp>(&attrs);
  return math != nullptr ? ActivationOf(*math) : std::nullopt;
}

void DefineMath(OpRegistry& ops, std::initializer_list<MathRow> rows) {
  for (const MathRow& row : rows) {
    auto op = ops.Define<MathOp>(row.type, row.summary, {{row.function}, row});
    op.Types(row.function <= kLog1p ? DTypeSet(kNumbers) : kFloatsAndHalf)
        .In("X")
        .Out("Out")
        .Infer(InferMath)
        .Kernel(EmitMath)
        .Fast(TryFastMath)
        .ChannelsLast(AnyLayout);
    if (row.a.name != nullptr) op.Attr<float>(row.a.name, &Math::a, row.a.fallback);
    if (row.b.name != nullptr) op.Attr<float>(row.b.name, &Math::b, row.b.fallback);
    if (row.function == kGelu) op.Attr<bool>("approximate", &Math::approximate, false);
    if (row.function == kRound) op.Attr("decimals", &MathOp::decimals, 0, Between(-308, 308));
    if (row.function == kPow) op.In("FactorTensor", {.types = kNumbers, .optional = true});
    op.Grad({.of = {"X"}, .reads = {row.reads != nullptr ? row.reads : "", "FactorTensor"}})
        .Recipe(MathGrad);
  }
}

void RegisterMath(OpRegistry& ops) {
  DefinePowers(ops);
  DefineAngles(ops);
  DefineMath(
      ops,
      {{"erf", kErf, "The error function of X.", "X", ErfGrad},
       {"abs", kAbs, "|X|.", "X", [](S s) { return s.d * s.v.Then("sign"); }},
       {"sign", kSign, "1 where X is positive, -1 where it is negative, and else 0 or NaN."},
       {"floor", kFloor, "X, rounded down."},
       {"ceil", kCeil, "X, rounded up."},
       {"round", kRound,
        "The nearest number with that many decimals; an integer stays as it is. A half rounds away "
        "from zero; from Paddle 3.1 on, to even."},
       {"trunc", kTrunc, "X, rounded towards zero."}});
}

}  // namespace skiff::ops
