#include "python/src/builder.h"
#include "skiff/optimizer.h"

namespace skiff::python {
namespace {

using RateLike = std::variant<float, LearningRate>;
using Pairs = std::vector<std::pair<HeldVariable, HeldVariable>>;

LearningRate ToRate(const RateLike& rate) {
  const auto* number = std::get_if<float>(&rate);
  return number != nullptr ? *number : std::get<LearningRate>(rate);
}

Pairs ToPairs(const std::vector<ParameterGradient>& gradients) {
  Pairs pairs;
  for (const auto& [parameter, gradient] : gradients) pairs.emplace_back(parameter, gradient);
  return pairs;
}

void ApplyGradients(const Optimizer& optimizer, const Pairs& pairs) {
  std::vector<ParameterGradient> gradients;
  for (const auto& [parameter, gradient] : pairs) {
    RequireFrom(pairs[0].first.builder(), parameter);
    RequireFrom(parameter.builder(), gradient);
    gradients.push_back({parameter, gradient});
  }
  optimizer.Apply(gradients);
}

void BindSchedules(nb::module_& m) {
  const nb::class_<LearningRate> schedule(m, "Schedule",
                                          "A learning rate that depends on the step.");
  m.def("piecewise_decay", PiecewiseDecay, "boundaries"_a, "rates"_a,
        "`rates[i]` until the step reaches `boundaries[i]`, and the last rate from then on.");
  m.def("exponential_decay", ExponentialDecay, "rate"_a, "steps"_a, "factor"_a,
        "rate * factor ** (step / steps).");
  m.def("cosine_decay", CosineDecay, "rate"_a, "steps"_a, "final_rate"_a = 0.0,
        "Follows half a cosine wave from `rate` down to `final_rate`, and stays there.");
  m.def(
      "linear_warmup",
      [](const RateLike& rate, int64_t steps) { return LinearWarmup(ToRate(rate), steps); },
      "rate"_a, "steps"_a, "`rate`, times (step + 1) / steps while that is below 1.");
}

// Binds `make(rate, regularization, options)`, where `own` describes the fields of the options.
template <typename Options, typename... Fields, typename... Own>
void BindOptimizer(nb::module_& m, const char* name, const char* doc, float weight_decay,
                   Optimizer (*make)(LearningRate, const Regularization&, Options),
                   const Own&... own) {
  const auto bound = [make](const RateLike& rate, Fields... fields, float decay, float clip_value,
                            float clip_norm, float clip_global_norm) {
    return make(ToRate(rate), {clip_value, clip_norm, clip_global_norm, decay}, {fields...});
  };
  m.def(name, bound, "rate"_a, nb::kw_only(), own..., "weight_decay"_a = weight_decay,
        "clip_value"_a = 0.0, "clip_norm"_a = 0.0, "clip_global_norm"_a = 0.0, doc);
}

struct SgdOptions {};

Optimizer PlainSgd(LearningRate rate, const Regularization& regularization, SgdOptions /*none*/) {
  return Sgd(std::move(rate), regularization);
}

}  // namespace

void BindOptimizers(nb::module_& m) {
  BindSchedules(m);
  nb::class_<Optimizer>(m, "Optimizer",
                        "The settings of an optimiser. It can serve several programs.")
      .def(
          "minimize",
          [](const Optimizer& self, const HeldVariable& loss) {
            return ToPairs(self.Minimize(loss));
          },
          "loss"_a,
          "Appends the gradients and the updates. Returns each parameter with its gradient.")
      .def("apply", ApplyGradients, "gradients"_a,
           "Appends the updates for pairs of a parameter and its gradient.");
  m.def(
      "append_backward", [](const HeldVariable& loss) { return ToPairs(AppendBackward(loss)); },
      "loss"_a,
      "Appends the gradients of the sum of `loss`. Returns each parameter with its gradient.");

  BindOptimizer<SgdOptions>(m, "sgd", "Plain gradient descent.", 0, PlainSgd);
  BindOptimizer<MomentumOptions, float, bool>(m, "momentum", "Gradient descent with momentum.", 0,
                                              Momentum, "momentum"_a = 0.9, "nesterov"_a = false);
  const auto bind_adam = [&](const char* name, const char* doc, float weight_decay, auto* make) {
    BindOptimizer<AdamOptions, float, float, float>(
        m, name, doc, weight_decay, make, "beta1"_a = 0.9, "beta2"_a = 0.999, "epsilon"_a = 1e-8);
  };
  bind_adam("adam", "Adam. Its weight decay is added to the gradient.", 0, Adam);
  bind_adam("adamw", "Adam, with a weight decay that is taken from the weights themselves.", 0.01f,
            AdamW);
}

}  // namespace skiff::python
