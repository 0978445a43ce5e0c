// relu, relu6, brelu, sigmoid, hard_sigmoid, swish, silu, hard_swish and clip.

#include "operators/elementwise/activation.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "operators/common/axes.h"
#include "operators/cpu/elementwise.h"
#include "operators/elementwise/cast.h"
#include "operators/elementwise/family.h"
#include "operators/elementwise/gpu_bodies.h"
#include "operators/elementwise/math.h"
#include "operators/elementwise/unary.h"

namespace skiff::ops {
namespace {

using Form = Activation::Form;

Activation Tuned(Relu /*f*/) { return {.form = Form::kRelu, .low = 0}; }
Activation Tuned(Relu6 f) { return {.form = Form::kClamp, .low = 0, .high = f.threshold}; }
Activation Tuned(Sigmoid /*f*/) { return {.form = Form::kLogistic}; }
Activation Tuned(HardSigmoid f) { return {Form::kClamp, f.slope, f.offset, 0, 1}; }
Activation Tuned(Swish f) { return {.form = Form::kLogisticGate, .slope = f.beta}; }

Activation Tuned(HardSwish f) {
  return {Form::kClampGate, 1 / f.scale, f.offset / f.scale, 0, f.threshold / f.scale};
}

Activation Tuned(Clip f) { return {.form = Form::kClamp, .low = f.min, .high = f.max}; }

Activation Tuned(Scale f) {
  return {Form::kClamp, f.scale, f.bias_after_scale ? f.bias : f.bias * f.scale};
}

template <typename... Functions>
std::optional<Activation> TunedIfOneOf(const std::any& attrs) {
  std::optional<Activation> result;
  const auto consider = [&](const auto* function) {
    if (function != nullptr) result = Tuned(*function);
  };
  (consider(std::any_cast<Functions>(&attrs)), ...);
  return result;
}

bool EmitFastActivation(const Activation& activation, Emitter& emit) {
  const Operand& x = emit.In("X");
  if (x.dtype != DType::kFloat32) return false;
  const auto apply = [activation, count = x.numel()](Threads& threads, const float* in,
                                                     float* out) {
    threads.ParallelFor(count, 1, [&](int64_t begin, int64_t end, int) {
      cpu::Activate(activation, in + begin, out + begin, end - begin);
    });
  };
  emit.AllowOverwrite(emit.Out("Out"), x);
  emit.Host<float>(apply, x, emit.Out("Out"));
  return true;
}

bool TryGpuActivation(const Activation& activation, Emitter& emit) {
  const Operand& x = emit.In("X");
  if (!DTypeSet(kFloatAndHalf).contains(x.dtype) || !IsNarrow(x.numel())) return false;
  emit.AllowOverwrite(emit.Out("Out"), x);
  emit.Map(kFloatAndHalf, DivideUp(x.numel(), PackOf(x.dtype)),
           ActivatePacksBody{activation, static_cast<int>(x.numel())}, x, emit.Out("Out"));
  return true;
}

template <typename Function>
OpDefiner<Function> DefineActivation(OpRegistry& ops, std::string type, std::string summary) {
  return DefineUnary<Function>(ops, std::move(type), std::move(summary))
      .Fast([](const Function& f, Emitter& emit) { return EmitFastActivation(Tuned(f), emit); })
      .Gpu([](const Function& f, Emitter& emit) { return TryGpuActivation(Tuned(f), emit); });
}

// The gradients of the functions with kinks. Each reads X or Out, as Paddle's does, and is zero at
// a kink that has a flat side, except at the upper one of hard_swish.
template <typename Function>
constexpr const char* kSlopeSlot =
    std::is_same_v<Function, HardSwish> || std::is_same_v<Function, Clip> ? "X" : "Out";

PiecewiseSlope SlopeOf(Relu /*f*/) { return {.low = 0, .high = 0, .above = 1}; }
PiecewiseSlope SlopeOf(Relu6 f) { return {0, f.threshold}; }
PiecewiseSlope SlopeOf(HardSigmoid f) { return {0, 1, f.slope}; }
PiecewiseSlope SlopeOf(Clip f) { return {f.min, f.max}; }

PiecewiseSlope SlopeOf(HardSwish f) {
  const double offset = f.offset;
  return {-offset, f.threshold - offset, offset / f.scale, 2.0 / f.scale,
          double{f.threshold} / f.scale};
}

void EmitSlope(const PiecewiseSlope& slope, const Operand& at, bool tuned, Emitter& emit) {
  const Operand& cotangent = emit.In("Out@GRAD");
  const Operand& gradient = emit.Out("X@GRAD");
  const int64_t count = at.numel();
  const bool on_device = emit.target().device != nullptr;
  emit.AllowOverwrite(gradient, cotangent);
  emit.AllowOverwrite(gradient, at);
  if (!tuned || at.dtype != DType::kFloat32 || (on_device && !IsNarrow(count))) {
    emit.Map(kFloatsAndHalf, count, PiecewiseGradBody{slope}, at, cotangent, gradient);
    return;
  }
  if (on_device) {
    const SlopePacksBody body{{slope}, static_cast<int>(count)};
    emit.Map(Types<float>{}, DivideUp(count, kPack), body, at, cotangent, gradient);
    return;
  }
  const auto apply = [slope, count](Threads& threads, const float* v, const float* d, float* out) {
    threads.ParallelFor(count, 1, [&](int64_t begin, int64_t end, int) {
      cpu::ApplySlope(slope, v + begin, d + begin, out + begin, end - begin);
    });
  };
  emit.Host<float>(apply, at, cotangent, gradient);
}

template <bool kTuned, typename Function>
void EmitPiecewiseGrad(const Function& f, Emitter& emit) {
  EmitSlope(SlopeOf(f), emit.In(kSlopeSlot<Function>), kTuned, emit);
}

template <typename Function>
void PiecewiseBackward(const Function& f, Recipe& r) {
  const Term direction = r.In("X@GRAD@GRAD");
  r.Output("Out@GRAD@GRAD", r.Reapply(r.op().type, {{"Out@GRAD", direction}}));
  Term curved;
  if constexpr (std::is_same_v<Function, HardSwish>) {
    curved =
        r.Apply("relu6_grad",
                {{"Out", r.In("X") + f.offset}, {"Out@GRAD", direction * r.In("Out@GRAD") * 2}},
                {{"threshold", f.threshold}}) /
        FullLike(direction, f.scale);
  }
  r.Output(GradName(kSlopeSlot<Function>), curved);
}

template <typename Function>
OpDefiner<Function> DefinePiecewiseGrad(OpDefiner<Function> op) {
  return op.Grad({.of = {"X"}, .reads = {kSlopeSlot<Function>, "Min", "Max"}})
      .Infer([](const Function&, InferContext& ctx) {
        OutputLikeCotangent(ctx, kSlopeSlot<Function>);
      })
      .Kernel(EmitPiecewiseGrad<false>)
      .Fast(Always<EmitPiecewiseGrad<true, Function>>)
      .Gpu(Always<EmitPiecewiseGrad<true, Function>>)
      .Backward(PiecewiseBackward);
}

void SigmoidGrad(const Sigmoid& /*attrs*/, Recipe& r) {
  r.Output("X@GRAD", r.In("Out@GRAD") * (r.In("Out") * (1 - r.In("Out"))));
}

void SwishGrad(const Swish& attrs, Recipe& r) {
  const Term z = r.In("X") * attrs.beta;
  const Term gate = z.Then("sigmoid");
  r.Output("X@GRAD", r.In("Out@GRAD") * (gate * (z * (1 - gate) + 1)));
}

bool HasBoundTensors(const OpContext& ctx) { return ctx.In("Min") || ctx.In("Max"); }

// From Paddle 3.1 on, an element that equals a bound of clip has a gradient.
bool PassesAtBounds(const OpContext& ctx) { return ctx.paddle_version() >= 3'001'000; }

bool TryTunedClipGrad(const Clip& attrs, Emitter& emit) {
  if (HasBoundTensors(emit) || emit.In("X").dtype != DType::kFloat32) return false;
  const Clip widened{std::nextafter(attrs.min, -Activation::kInfinity),
                     std::nextafter(attrs.max, Activation::kInfinity)};
  EmitPiecewiseGrad<true>(PassesAtBounds(emit) ? widened : attrs, emit);
  return true;
}

void InferClip(const Clip& attrs, InferContext& ctx) {
  RequireNumel(ctx.In("Min"), 1);
  RequireNumel(ctx.In("Max"), 1);
  Require(attrs.min <= attrs.max || HasBoundTensors(ctx), "min is {}, expected at most max = {}",
          attrs.min, attrs.max);
  ctx.Output("Out", ctx.In("X"));
}

void EmitClipped(const Clip& attrs, Emitter& emit, const Operand& cotangent, const Operand& out) {
  const Operand& x = emit.In("X");
  const Operand min = Converted(emit, emit.In("Min"), x.dtype);
  const Operand max = Converted(emit, emit.In("Max"), x.dtype);
  emit.Map(kNumbers, x.numel(), ClipByTensorsBody{attrs, PassesAtBounds(emit)}, x, min, max,
           cotangent, out);
}

void DefineClip(OpRegistry& ops) {
  constexpr SlotOptions kBound{.types = kNumbers, .optional = true};
  const auto tuned = [](const Clip& attrs, Emitter& emit) {
    return !HasBoundTensors(emit) && TryTunedActivation(Tuned(attrs), emit);
  };
  DefinePiecewiseGrad(
      DefineUnary<Clip>(ops, "clip", "X clamped to [min, max]. Tensors replace the attributes.")
          .Types(kNumbers)
          .In("Min", kBound)
          .In("Max", kBound)
          .Attr("min", &Clip::min, kRequired)
          .Attr("max", &Clip::max, kRequired)
          .Infer(InferClip)
          .Kernel([](const Clip& f, Emitter& emit) { EmitClipped(f, emit, {}, emit.Out("Out")); })
          .Fast(tuned)
          .Gpu(tuned))
      .Kernel([](const Clip& f, Emitter& emit) {
        EmitClipped(f, emit, emit.In("Out@GRAD"), emit.Out("X@GRAD"));
      })
      .Fast(TryTunedClipGrad)
      .Gpu(TryTunedClipGrad);
}

}  // namespace

bool TryTunedActivation(const Activation& activation, Emitter& emit) {
  return (emit.target().device != nullptr ? TryGpuActivation : EmitFastActivation)(activation,
                                                                                   emit);
}

std::optional<Activation> AsActivation(const std::any& attrs) {
  if (const std::optional<Activation> activation = MathAsActivation(attrs)) return activation;
  return TunedIfOneOf<Relu, Relu6, Sigmoid, HardSigmoid, Swish, HardSwish, Clip, Scale>(attrs);
}

std::optional<Activation> ThenAffine(Activation activation, float scale, float shift) {
  // A scale of zero would turn an open bound into NaN.
  if (!activation.IsClamped() || !std::isnormal(scale) || !std::isfinite(shift))
    return std::nullopt;
  // An affine map folds into a clamp by mapping its bounds. For a gate, the shift stays outside.
  const bool gate = activation.form == Form::kClampGate;
  const float inner_shift = gate ? 0 : shift;
  const float low = activation.low * scale + inner_shift;
  const float high = activation.high * scale + inner_shift;
  return Activation{.form = gate ? Form::kClampGate : Form::kClamp,
                    .slope = activation.slope * scale,
                    .offset = activation.offset * scale + inner_shift,
                    .low = std::min(low, high),
                    .high = std::max(low, high),
                    .shift = gate ? activation.shift * scale + shift : 0};
}

void RegisterActivations(OpRegistry& ops) {
  DefinePiecewiseGrad(DefineActivation<Relu>(ops, "relu", "max(X, 0)."));
  DefinePiecewiseGrad(DefineActivation<Relu6>(ops, "relu6", "X clamped to [0, threshold].")
                          .Attr("threshold", &Relu6::threshold, 6, AtLeast(0)));
  DefineActivation<Sigmoid>(ops, "sigmoid", "1 / (1 + exp(-X)).")
      .Grad({.of = {"X"}, .reads = {"Out"}})
      .Recipe(SigmoidGrad);
  DefinePiecewiseGrad(
      DefineActivation<HardSigmoid>(ops, "hard_sigmoid", "slope × X + offset, clamped to [0, 1].")
          .Attr("slope", &HardSigmoid::slope, 0.2f)
          .Attr("offset", &HardSigmoid::offset, 0.5f));
  DefineActivation<Swish>(ops, "swish", "X × sigmoid(beta × X).")
      .Attr("beta", &Swish::beta, 1)
      .Grad({.of = {"X"}, .reads = {"X"}})
      .Recipe(SwishGrad);
  DefineActivation<Swish>(ops, "silu", "X × sigmoid(X).")
      .Grad({.of = {"X"}, .reads = {"X"}})
      .Recipe(SwishGrad);
  DefinePiecewiseGrad(
      DefineActivation<HardSwish>(ops, "hard_swish", "X × clamp(X + offset, 0, threshold) / scale.")
          .Attr("threshold", &HardSwish::threshold, 6, AtLeast(0))
          .Attr("scale", &HardSwish::scale, 6, Above(0))
          .Attr("offset", &HardSwish::offset, 3));
  DefinePiecewiseGrad(DefineActivation<Clip>(ops, "brelu", "X clamped to [t_min, t_max].")
                          .Attr("t_min", &Clip::min, 0)
                          .Attr("t_max", &Clip::max, 24));
  DefineClip(ops);
}

}  // namespace skiff::ops
