// The optimisers that have tuned kernels, and the counter of steps.

#include "operators/common/axes.h"
#include "operators/train/bodies.h"
#include "operators/train/optimizer_simd.h"
#include "operators/train/update.h"

namespace skiff::ops {
namespace {

struct Momentum {
  float mu, rescale, coefficient;
  bool nesterov, l2_decay;

  MomentumBody Body() const { return {mu, rescale, l2_decay ? coefficient : 0, nesterov}; }
};

struct Adam {
  float beta1, beta2, epsilon;
  bool shared_powers;
  float rate_ratio = 1, coefficient = 0;  // of adamw
  bool with_decay = false;
};

// Emits `kernel(begin, end, pointers...)` over the elements of `param`, unless it is not float32.
template <typename Kernel, typename... Rest>
bool EmitTuned(Emitter& emit, Kernel kernel, const Operand& param, const Rest&... rest) {
  if (param.dtype != DType::kFloat32) return false;
  // Threads get whole blocks, so that two never write to one cache line.
  constexpr int64_t kBlock = 1024;
  const auto step = [kernel, count = param.numel()](Threads& threads, auto*... pointers) {
    threads.ParallelFor(DivideUp(count, kBlock), kBlock, [&](int64_t first, int64_t last, int) {
      kernel(first * kBlock, std::min(count, last * kBlock), pointers...);
    });
  };
  emit.Host<float>(step, param, rest...);
  return true;
}

void InferSgd(const NoAttrs& /*attrs*/, InferContext& ctx) { InferUpdate(ctx, {}); }

void EmitSgd(const NoAttrs& /*attrs*/, Emitter& emit) {
  emit.Map(kFloats, emit.In("Param").numel(), SgdBody{}, emit.In("Param"), emit.In("Grad"),
           emit.In("LearningRate"), emit.Out("ParamOut"));
}

bool EmitFastSgd(const NoAttrs& /*attrs*/, Emitter& emit) {
  return EmitTuned(emit, cpu::Sgd, emit.In("Param"), emit.In("Grad"), emit.In("LearningRate"),
                   emit.Out("ParamOut"));
}

void InferMomentum(const Momentum& /*attrs*/, InferContext& ctx) { InferUpdate(ctx, {"Velocity"}); }

void EmitMomentum(const Momentum& attrs, Emitter& emit) {
  emit.Map(kFloats, emit.In("Param").numel(), attrs.Body(), emit.In("Param"), emit.In("Grad"),
           emit.In("LearningRate"), emit.In("Velocity"), emit.Out("ParamOut"),
           emit.Out("VelocityOut"));
}

bool EmitFastMomentum(const Momentum& attrs, Emitter& emit) {
  return EmitTuned(emit, std::bind_front(cpu::Momentum, attrs.Body()), emit.In("Param"),
                   emit.In("Grad"), emit.In("LearningRate"), emit.In("Velocity"),
                   emit.Out("ParamOut"), emit.Out("VelocityOut"));
}

void InferAdam(const Adam& /*attrs*/, InferContext& ctx) {
  InferUpdate(ctx, {"Moment1", "Moment2"});
  for (const char* slot : {"Beta1Pow", "Beta2Pow", "Beta1Tensor", "Beta2Tensor", "EpsilonTensor"}) {
    RequireNumel(ctx.In(slot), 1);
  }
  ctx.Output("Beta1PowOut", ctx.In("Beta1Pow"));
  ctx.Output("Beta2PowOut", ctx.In("Beta2Pow"));
}

bool AdamWrites(const Adam& attrs, std::string_view slot) {
  return !(attrs.shared_powers && slot.starts_with("Beta"));
}

Operand EmitAdamTerms(const Adam& attrs, Emitter& emit) {
  Operand terms = emit.Scratch(emit.In("Param").dtype, {kAdamTerms});
  const AdamTermsBody body{attrs.beta1, attrs.beta2, attrs.epsilon, attrs.rate_ratio,
                           attrs.with_decay ? attrs.coefficient : 0};
  emit.Map(kFloats, 1, body, emit.In("LearningRate"), emit.In("Beta1Pow"), emit.In("Beta2Pow"),
           emit.In("Beta1Tensor"), emit.In("Beta2Tensor"), emit.In("EpsilonTensor"), terms,
           emit.Out("Beta1PowOut"), emit.Out("Beta2PowOut"));
  return terms;
}

void EmitAdam(const Adam& attrs, Emitter& emit) {
  emit.Map(kFloats, emit.In("Param").numel(), AdamBody{}, emit.In("Param"), emit.In("Grad"),
           EmitAdamTerms(attrs, emit), emit.In("Moment1"), emit.In("Moment2"), emit.Out("ParamOut"),
           emit.Out("Moment1Out"), emit.Out("Moment2Out"));
}

bool EmitFastAdam(const Adam& attrs, Emitter& emit) {
  return emit.In("Param").dtype == DType::kFloat32 &&
         EmitTuned(emit, cpu::Adam, emit.In("Param"), emit.In("Grad"), EmitAdamTerms(attrs, emit),
                   emit.In("Moment1"), emit.In("Moment2"), emit.Out("ParamOut"),
                   emit.Out("Moment1Out"), emit.Out("Moment2Out"));
}

void InferIncrement(const IncrementBody& /*attrs*/, InferContext& ctx) {
  RequireNumel(ctx.In("X"), 1);
  ctx.Output("Out", ctx.In("X"));
}

void EmitIncrement(const IncrementBody& attrs, Emitter& emit) {
  emit.Map(kNumbers, 1, attrs, emit.In("X"), emit.Out("Out"));
}

OpDefiner<Adam> DefineAdam(OpRegistry& ops, const char* type, const char* summary) {
  return DefineUpdate<Adam>(ops, type, summary)
      .In("Moment1")
      .In("Moment2")
      .In("Beta1Pow")
      .In("Beta2Pow")
      .In("Beta1Tensor", kOptional)
      .In("Beta2Tensor", kOptional)
      .In("EpsilonTensor", kOptional)
      .Out("Moment1Out")
      .Out("Moment2Out")
      .Out("Beta1PowOut", kOptional)
      .Out("Beta2PowOut", kOptional)
      .Attr("beta1", &Adam::beta1, 0.9f, Between(0, 1))
      .Attr("beta2", &Adam::beta2, 0.999f, Between(0, 1))
      .Attr("epsilon", &Adam::epsilon, 1e-8f, AtLeast(0))
      .Attr("use_global_beta_pow", &Adam::shared_powers, false)
      .Neutral("amsgrad", false)
      .Neutral("lazy_mode", false)  // If true, it would skip the rows that a sparse gradient lacks.
      .Ignore("min_row_size_to_use_multithread")
      .Writes(AdamWrites)
      .Infer(InferAdam)
      .Kernel(EmitAdam)
      .Fast(EmitFastAdam);
}

}  // namespace

void RegisterUpdates(OpRegistry& ops) {
  DefineUpdate<NoAttrs>(ops, "sgd", "Param - LearningRate × Grad.")
      .Infer(InferSgd)
      .Kernel(EmitSgd)
      .Fast(EmitFastSgd);

  DefineUpdate<Momentum>(ops, "momentum",
                         "With g = rescale_grad × Grad, plus regularization_coeff × Param for "
                         "l2_decay, the velocity becomes v = mu × Velocity + g. Param falls by "
                         "LearningRate times v, or with use_nesterov times g + mu × v.")
      .In("Velocity")
      .Out("VelocityOut")
      .Attr("mu", &Momentum::mu, kRequired, AtLeast(0))
      .Attr("use_nesterov", &Momentum::nesterov, false)
      .Choice("regularization_method", &Momentum::l2_decay, {{"", false}, {"l2_decay", true}})
      .Attr("regularization_coeff", &Momentum::coefficient, 0)
      .Attr("rescale_grad", &Momentum::rescale, 1)
      .Infer(InferMomentum)
      .Kernel(EmitMomentum)
      .Fast(EmitFastMomentum);

  DefineAdam(ops, "adam",
             "A step of Adam. Beta1Pow and Beta2Pow start as the betas, and are multiplied by them "
             "unless use_global_beta_pow is set. Tensors replace the betas and epsilon.");

  DefineAdam(ops, "adamw",
             "adam at the rate LearningRate × lr_ratio. With with_decay, Param first shrinks by "
             "that rate times coeff.")
      .Attr("lr_ratio", &Adam::rate_ratio, 1)
      .Attr("coeff", &Adam::coefficient, 0.01f)
      .Attr("with_decay", &Adam::with_decay, false);

  ops.Define<IncrementBody>("increment", "X + step, for an X of one element.")
      .Types(kNumbers)
      .In("X")
      .Out("Out")
      .Attr("step", &IncrementBody::step, 1)
      .Infer(InferIncrement)
      .Kernel(EmitIncrement);
}

}  // namespace skiff::ops
