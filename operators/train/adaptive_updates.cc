// The optimisers that Paddle's training programs use besides SGD, momentum and Adam.

#include "operators/train/adaptive_bodies.h"
#include "operators/train/update.h"

namespace skiff::ops {
namespace {

struct Lars {
  float mu, trust, decay;
  std::optional<float> epsilon;
};

struct Lamb {
  float beta1, beta2, epsilon, decay;
  bool corrects, always_adapts;
};

// Emits `body` over the elements of Param, with these operands after Param, Grad and LearningRate.
template <typename Body, typename... Rest>
void EmitUpdate(Emitter& emit, const Body& body, const Rest&... rest) {
  emit.Map(kFloats, emit.In("Param").numel(), body, emit.In("Param"), emit.In("Grad"),
           emit.In("LearningRate"), rest...);
}

Operand SquaredNormOf(Emitter& emit, const Operand& x) {
  Operand total = emit.Scratch(x.dtype, {1});
  EmitSquares(emit, x, total, /*tuned=*/false);
  return total;
}

void InferAdagrad(const AdagradBody& /*attrs*/, InferContext& ctx) { InferUpdate(ctx, {"Moment"}); }

void EmitAdagrad(const AdagradBody& attrs, Emitter& emit) {
  EmitUpdate(emit, attrs, emit.In("Moment"), emit.Out("ParamOut"), emit.Out("MomentOut"));
}

void InferAdadelta(const AdadeltaBody& /*attrs*/, InferContext& ctx) {
  InferUpdate(ctx, {"AvgSquaredGrad", "AvgSquaredUpdate"});
}

void EmitAdadelta(const AdadeltaBody& attrs, Emitter& emit) {
  EmitUpdate(emit, attrs, emit.In("AvgSquaredGrad"), emit.In("AvgSquaredUpdate"),
             emit.Out("ParamOut"), emit.Out("AvgSquaredGradOut"), emit.Out("AvgSquaredUpdateOut"));
}

void InferAdamax(const AdamaxBody& /*attrs*/, InferContext& ctx) {
  InferUpdate(ctx, {"Moment", "InfNorm"});
  RequireNumel(ctx.In("Beta1Pow"), 1);
}

void EmitAdamax(const AdamaxBody& attrs, Emitter& emit) {
  EmitUpdate(emit, attrs, emit.In("Beta1Pow"), emit.In("Moment"), emit.In("InfNorm"),
             emit.Out("ParamOut"), emit.Out("MomentOut"), emit.Out("InfNormOut"));
}

void InferRmsProp(const RmsPropBody& attrs, InferContext& ctx) {
  InferUpdate(ctx, {"MeanSquare", "Moment"});
  if (!attrs.centered) return;
  Require(static_cast<bool>(ctx.In("MeanGrad")), "it is centered, but input MeanGrad is missing");
  InferState(ctx, "MeanGrad", "MeanGradOut");
}

void EmitRmsProp(const RmsPropBody& attrs, Emitter& emit) {
  EmitUpdate(emit, attrs, emit.In("MeanSquare"), emit.In("Moment"), emit.In("MeanGrad"),
             emit.Out("ParamOut"), emit.Out("MeanSquareOut"), emit.Out("MomentOut"),
             emit.Out("MeanGradOut"));
}

void InferFtrl(const FtrlBody& /*attrs*/, InferContext& ctx) {
  InferUpdate(ctx, {});
  InferState(ctx, "SquaredAccumulator", "SquaredAccumOut");
  InferState(ctx, "LinearAccumulator", "LinearAccumOut");
}

void EmitFtrl(const FtrlBody& attrs, Emitter& emit) {
  EmitUpdate(emit, attrs, emit.In("SquaredAccumulator"), emit.In("LinearAccumulator"),
             emit.Out("ParamOut"), emit.Out("SquaredAccumOut"), emit.Out("LinearAccumOut"));
}

void InferLars(const Lars& /*attrs*/, InferContext& ctx) { InferUpdate(ctx, {"Velocity"}); }

// The release that added epsilon also stopped adapting the rate of a weight that does not decay.
void EmitLars(const Lars& attrs, Emitter& emit) {
  const LarsBody body{attrs.mu, attrs.trust, attrs.decay, attrs.epsilon.value_or(0),
                      /*adapts=*/!attrs.epsilon || attrs.decay > 0};
  const Operand param_norm = SquaredNormOf(emit, emit.In("Param"));
  const Operand grad_norm = SquaredNormOf(emit, emit.In("Grad"));
  EmitUpdate(emit, body, emit.In("Velocity"), param_norm, grad_norm, emit.Out("ParamOut"),
             emit.Out("VelocityOut"));
}

void InferLamb(const Lamb& /*attrs*/, InferContext& ctx) {
  InferUpdate(ctx, {"Moment1", "Moment2"});
  for (const std::string slot : {"Beta1Pow", "Beta2Pow"}) {
    RequireNumel(ctx.In(slot), 1);
    ctx.Output(slot + "Out", ctx.In(slot));
  }
}

void EmitLamb(const Lamb& attrs, Emitter& emit) {
  const Operand& param = emit.In("Param");
  const Operand direction = emit.Scratch(param.dtype, param.sizes());
  const LambDirectionBody body{attrs.beta1, attrs.beta2, attrs.epsilon, attrs.decay,
                               attrs.corrects};
  emit.Map(kFloats, param.numel(), body, param, emit.In("Grad"), emit.In("Moment1"),
           emit.In("Moment2"), emit.In("Beta1Pow"), emit.In("Beta2Pow"), direction,
           emit.Out("Moment1Out"), emit.Out("Moment2Out"));
  const Operand param_norm = SquaredNormOf(emit, param);
  const Operand direction_norm = SquaredNormOf(emit, direction);
  emit.Map(kFloats, param.numel(), LambStepBody{/*adapts=*/attrs.always_adapts || attrs.decay > 0},
           param, direction, emit.In("LearningRate"), param_norm, direction_norm,
           emit.Out("ParamOut"));
  for (const auto& [slot, beta] : {std::pair("Beta1Pow", attrs.beta1), {"Beta2Pow", attrs.beta2}}) {
    if (const Operand& out = emit.Out(std::string(slot) + "Out"))
      emit.Map(kFloats, 1, NextPowerBody{beta}, emit.In(slot), out);
  }
}

OpDefiner<AdagradBody> DefineAdagrad(OpRegistry& ops, const char* type, const char* summary) {
  return DefineUpdate<AdagradBody>(ops, type, summary)
      .In("Moment")
      .Out("MomentOut")
      .Attr("epsilon", &AdagradBody::epsilon, 1e-6f, AtLeast(0))
      .Infer(InferAdagrad)
      .Kernel(EmitAdagrad);
}

void RegisterElementwiseUpdates(OpRegistry& ops) {
  DefineAdagrad(
      ops, "adagrad",
      "Moment gains Grad², and Param falls by LearningRate × Grad / (√Moment + epsilon).");
  DefineAdagrad(ops, "decayed_adagrad", "adagrad, where Moment is a moving average of Grad².")
      .Attr("decay", &AdagradBody::decay, 0.95f, Between(0, 1));

  DefineUpdate<AdadeltaBody>(ops, "adadelta",
                             "A step of Adadelta, times LearningRate. Without that, as in Paddle "
                             "1, the step already uses AvgSquaredUpdateOut.",
                             kOptional)
      .In("AvgSquaredGrad")
      .In("AvgSquaredUpdate")
      .Out("AvgSquaredGradOut")
      .Out("AvgSquaredUpdateOut")
      .Attr("rho", &AdadeltaBody::rho, 0.95f, Between(0, 1))
      .Attr("epsilon", &AdadeltaBody::epsilon, 1e-6f, AtLeast(0))
      .Infer(InferAdadelta)
      .Kernel(EmitAdadelta);

  DefineUpdate<AdamaxBody>(ops, "adamax",
                           "A step of Adamax. InfNorm becomes max(|Grad|, beta2 × InfNorm + "
                           "epsilon). Another operator updates Beta1Pow.")
      .In("Moment")
      .In("InfNorm")
      .In("Beta1Pow")
      .Out("MomentOut")
      .Out("InfNormOut")
      .Attr("beta1", &AdamaxBody::beta1, 0.9f, Between(0, 1))
      .Attr("beta2", &AdamaxBody::beta2, 0.999f, Between(0, 1))
      .Attr("epsilon", &AdamaxBody::epsilon, 1e-8f, AtLeast(0))
      .Infer(InferAdamax)
      .Kernel(EmitAdamax);

  DefineUpdate<RmsPropBody>(ops, "rmsprop",
                            "A step of RMSProp with momentum, with epsilon under the root. If "
                            "centered, MeanGrad² is subtracted from MeanSquare there.")
      .In("MeanSquare")
      .In("Moment")
      .In("MeanGrad", kOptional)
      .Out("MeanSquareOut")
      .Out("MomentOut")
      .Out("MeanGradOut", kOptional)
      .Attr("decay", &RmsPropBody::decay, 0.9f, Between(0, 1))
      .Attr("momentum", &RmsPropBody::momentum, 0, AtLeast(0))
      .Attr("epsilon", &RmsPropBody::epsilon, 1e-10f, AtLeast(0))
      .Attr("centered", &RmsPropBody::centered, false)
      .Writes([](const RmsPropBody& attrs, std::string_view slot) {
        return attrs.centered || slot != "MeanGradOut";
      })
      .Infer(InferRmsProp)
      .Kernel(EmitRmsProp);

  DefineUpdate<FtrlBody>(ops, "ftrl", "A step of FTRL-Proximal.")
      .In("SquaredAccumulator")
      .In("LinearAccumulator")
      .Out("SquaredAccumOut")
      .Out("LinearAccumOut")
      .Attr("l1", &FtrlBody::l1, 0, AtLeast(0))
      .Attr("l2", &FtrlBody::l2, 0, AtLeast(0))
      .Attr("lr_power", &FtrlBody::power, -0.5f)
      .Infer(InferFtrl)
      .Kernel(EmitFtrl);
}

void RegisterLayerwiseUpdates(OpRegistry& ops) {
  DefineUpdate<Lars>(ops, "lars_momentum",
                     "momentum at a rate that is scaled by lars_coeff × |Param| / (|Grad| + "
                     "lars_weight_decay × |Param| + epsilon). If epsilon is given, a weight that "
                     "does not decay keeps the plain rate.")
      .In("Velocity")
      .Out("VelocityOut")
      .Attr("mu", &Lars::mu, kRequired, AtLeast(0))
      .Attr("lars_coeff", &Lars::trust, 0.001f)
      .Attr("lars_weight_decay", &Lars::decay, 0.0005f, AtLeast(0))
      .Attr("epsilon", &Lars::epsilon)
      .Neutral("rescale_grad", 1.0f)
      .Infer(InferLars)
      .Kernel(EmitLars);

  DefineUpdate<Lamb>(
      ops, "lamb",
      "A step of LAMB. With always_adapt false, a weight that does not decay takes "
      "Adam's step. correct_bias is skiff's, and is false in training programs from Paddle 1.")
      .In("Moment1")
      .In("Moment2")
      .In("Beta1Pow")
      .In("Beta2Pow")
      .Out("Moment1Out")
      .Out("Moment2Out")
      .Out("Beta1PowOut", kOptional)
      .Out("Beta2PowOut", kOptional)
      .Attr("beta1", &Lamb::beta1, 0.9f, Between(0, 1))
      .Attr("beta2", &Lamb::beta2, 0.999f, Between(0, 1))
      .Attr("epsilon", &Lamb::epsilon, 1e-6f, AtLeast(0))
      .Attr("weight_decay", &Lamb::decay, 0.01f, AtLeast(0))
      .Attr("always_adapt", &Lamb::always_adapts, true)
      .Attr("correct_bias", &Lamb::corrects, true)
      .Infer(InferLamb)
      .Kernel(EmitLamb);
}

}  // namespace

void RegisterAdaptiveUpdates(OpRegistry& ops) {
  RegisterElementwiseUpdates(ops);
  RegisterLayerwiseUpdates(ops);
}

}  // namespace skiff::ops
