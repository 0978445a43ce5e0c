#include "skiff/optimizer.h"

#include <cmath>
#include <utility>

#include "framework/check.h"
#include "operators/layers/append.h"
#include "skiff/layers.h"

namespace skiff {
namespace {

using layers::Attrs;
using layers::TypeOf;

Variable As(DType dtype, const Variable& x) {
  return TypeOf(x) == dtype ? x : layers::Cast(x, dtype);
}

// Reads a new counter of updates, then advances it.
Variable CountStep(Builder& builder) {
  const Variable counter = builder.Parameter(builder.NewName("step_counter"), {1},
                                             {.dtype = DType::kInt64, .stop_gradient = true});
  Variable step = layers::Cast(counter, DType::kFloat32);
  layers::Append(builder, "increment", {{"X", counter}}, {}, {{"Out", {counter}}});
  return step;
}

void ClipByGlobalNorm(float limit, std::vector<ParameterGradient>& gradients) {
  std::vector<Variable> squares;
  squares.reserve(gradients.size());
  for (const ParameterGradient& each : gradients) {
    squares.push_back(As(DType::kFloat32, layers::Unary("squared_l2_norm", each.gradient)));
  }
  const Variable norm = layers::Sqrt(layers::Sum(squares));
  const Variable bound = layers::FillConstant(norm.builder(), {1}, limit);
  const Variable factor = bound / layers::Maximum(norm, bound);
  for (auto& [parameter, gradient] : gradients) gradient = gradient * As(TypeOf(gradient), factor);
}

void Clip(const Regularization& limits, std::vector<ParameterGradient>& gradients) {
  for (auto& [parameter, gradient] : gradients) {
    if (limits.clip_value > 0) {
      gradient = layers::Clip(gradient, -limits.clip_value, limits.clip_value);
    }
    if (limits.clip_norm > 0) {
      gradient = layers::Unary("clip_by_norm", gradient, {{"max_norm", limits.clip_norm}});
    }
  }
  if (limits.clip_global_norm > 0) ClipByGlobalNorm(limits.clip_global_norm, gradients);
}

ParameterGradient Decayed(const ParameterGradient& pair, float decay) {
  return {pair.parameter, decay == 0 ? pair.gradient : pair.gradient + decay * pair.parameter};
}

// A variable that an update keeps for each parameter, and reads and writes through a pair of slots.
struct State {
  std::string slot;
  const char* suffix;  // of its name, as in Paddle
  float start = 0;
  bool scalar = false;
};

void AppendUpdate(const char* type, const ParameterGradient& pair, const Variable& rate,
                  Attrs attrs, const std::vector<State>& states = {}) {
  const auto& [parameter, gradient] = pair;
  Builder& builder = parameter.builder();
  const TensorMeta meta = parameter.meta().value_or(TensorMeta{});
  OpDesc op{
      type,
      {{"Param", {parameter}}, {"Grad", {gradient}}, {"LearningRate", {As(meta.dtype, rate)}}},
      {{"ParamOut", {parameter}}},
      std::move(attrs)};
  for (const State& state : states) {
    const Variable variable =
        builder.Parameter(builder.NewName(parameter.name() + state.suffix),
                          state.scalar ? Dims{1} : ToDims(meta.shape),
                          {meta.dtype, ConstantInit(state.start), /*stop_gradient=*/true});
    op.inputs.push_back({state.slot, {variable}});
    op.outputs.push_back({state.slot + "Out", {variable}});
  }
  builder.Append(std::move(op));
}

void RequireFraction(const char* name, float value) {
  Require(value >= 0 && value < 1, "{} is {}, expected at least 0 and below 1", name, value);
}

void RequireValid(const AdamOptions& options) {
  RequireFraction("beta1", options.beta1);
  RequireFraction("beta2", options.beta2);
  Require(options.epsilon > 0, "epsilon is {}, expected more than 0", options.epsilon);
}

void AppendAdam(const char* type, const ParameterGradient& pair, const Variable& rate,
                const AdamOptions& options, Attrs attrs = {}) {
  attrs.insert(attrs.end(),
               {{"beta1", options.beta1}, {"beta2", options.beta2}, {"epsilon", options.epsilon}});
  AppendUpdate(type, pair, rate, std::move(attrs),
               {{"Moment1", "_moment1"},
                {"Moment2", "_moment2"},
                {"Beta1Pow", "_beta1_pow_acc", options.beta1, /*scalar=*/true},
                {"Beta2Pow", "_beta2_pow_acc", options.beta2, /*scalar=*/true}});
}

}  // namespace

Optimizer::Optimizer(LearningRate rate, const Regularization& regularization, Update update)
    : rate_(std::move(rate)), regularization_(regularization), update_(std::move(update)) {
  for (const auto& [name, value] : {std::pair("clip_value", regularization.clip_value),
                                    std::pair("clip_norm", regularization.clip_norm),
                                    std::pair("clip_global_norm", regularization.clip_global_norm),
                                    std::pair("weight_decay", regularization.weight_decay)}) {
    Require(value >= 0 && std::isfinite(value), "{} is {}, expected at least 0", name, value);
  }
}

std::vector<ParameterGradient> Optimizer::Minimize(const Variable& loss) const {
  std::vector<ParameterGradient> gradients = AppendBackward(loss);
  Apply(gradients);
  return gradients;
}

void Optimizer::Apply(std::vector<ParameterGradient> gradients) const {
  if (gradients.empty()) return;
  const Variable rate = rate_.At(CountStep(gradients.front().parameter.builder()));
  Clip(regularization_, gradients);
  for (const ParameterGradient& pair : gradients) update_(pair, rate, regularization_.weight_decay);
}

Optimizer Sgd(LearningRate rate, const Regularization& regularization) {
  const auto update = [](const ParameterGradient& pair, const Variable& now, float decay) {
    AppendUpdate("sgd", Decayed(pair, decay), now, {});
  };
  return {std::move(rate), regularization, update};
}

Optimizer Momentum(LearningRate rate, const Regularization& regularization,
                   MomentumOptions options) {
  RequireFraction("momentum", options.momentum);
  const auto update = [options](const ParameterGradient& pair, const Variable& now, float decay) {
    AppendUpdate("momentum", pair, now,
                 {{"mu", options.momentum},
                  {"use_nesterov", options.nesterov},
                  {"regularization_method", decay == 0 ? "" : "l2_decay"},
                  {"regularization_coeff", decay}},
                 {{"Velocity", "_velocity"}});
  };
  return {std::move(rate), regularization, update};
}

Optimizer Adam(LearningRate rate, const Regularization& regularization, AdamOptions options) {
  RequireValid(options);
  const auto update = [options](const ParameterGradient& pair, const Variable& now, float decay) {
    AppendAdam("adam", Decayed(pair, decay), now, options);
  };
  return {std::move(rate), regularization, update};
}

Optimizer AdamW(LearningRate rate, const Regularization& regularization, AdamOptions options) {
  RequireValid(options);
  const auto update = [options](const ParameterGradient& pair, const Variable& now, float decay) {
    AppendAdam("adamw", pair, now, options, {{"with_decay", true}, {"coeff", decay}});
  };
  return {std::move(rate), regularization, update};
}

}  // namespace skiff
