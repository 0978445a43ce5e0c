// Optimisers. An optimiser appends the operators that update a program's parameters, and adds the
// operators that initialise its own state to the startup program.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "skiff/backward.h"
#include "skiff/builder.h"

#pragma GCC visibility push(default)
namespace skiff {

// A number, or a schedule that the program computes.
class LearningRate {
 public:
  // Appends the operators that compute the rate. Both the rate and `step`, the number of updates
  // made so far, are float32[1].
  using Schedule = std::function<Variable(const Variable& step)>;

  LearningRate(float rate);  // NOLINT(google-explicit-constructor): most rates are plain numbers.
  explicit LearningRate(Schedule schedule);

  Variable At(const Variable& step) const { return schedule_(step); }

 private:
  Schedule schedule_;
};

// `rates[i]` until the step reaches `boundaries[i]`, and the last rate from the last boundary on.
LearningRate PiecewiseDecay(const std::vector<int64_t>& boundaries,
                            const std::vector<float>& rates);
// rate × factor^(step / steps).
LearningRate ExponentialDecay(float rate, int64_t steps, float factor);
// Follows half a cosine wave from `rate` down to `final_rate`, and stays there after `steps`.
LearningRate CosineDecay(float rate, int64_t steps, float final_rate = 0);
// `rate`, times (step + 1) / steps while that is below 1.
LearningRate LinearWarmup(const LearningRate& rate, int64_t steps);

// A value of 0 disables a setting. The settings apply in this order.
struct Regularization {
  float clip_value = 0;        // bounds each element of a gradient
  float clip_norm = 0;         // bounds the L2 norm of each gradient
  float clip_global_norm = 0;  // bounds the L2 norm of all of them together
  // Adds this multiple of a parameter to its gradient. AdamW instead subtracts it from the
  // parameter, times the learning rate.
  float weight_decay = 0;
};

// The result of `Sgd`, `Momentum`, `Adam` and `AdamW`. It holds only settings, so it can be used
// for several programs.
class Optimizer {
 public:
  // Appends the step of one parameter, given the learning rate and the weight decay.
  using Update = std::function<void(const ParameterGradient&, const Variable& rate, float decay)>;

  Optimizer(LearningRate rate, const Regularization& regularization, Update update);

  // Calls `AppendBackward` and then `Apply`. Returns the unclipped gradients, which may be none.
  std::vector<ParameterGradient> Minimize(const Variable& loss) const;
  // Appends the updates for gradients that you computed or changed yourself.
  void Apply(std::vector<ParameterGradient> gradients) const;

 private:
  LearningRate rate_;
  Regularization regularization_;
  Update update_;
};

struct MomentumOptions {
  float momentum = 0.9f;
  bool nesterov = false;
};

struct AdamOptions {
  float beta1 = 0.9f;
  float beta2 = 0.999f;
  float epsilon = 1e-8f;
};

Optimizer Sgd(LearningRate rate, const Regularization& regularization = {});
Optimizer Momentum(LearningRate rate, const Regularization& regularization = {},
                   MomentumOptions options = {});
Optimizer Adam(LearningRate rate, const Regularization& regularization = {},
               AdamOptions options = {});
Optimizer AdamW(LearningRate rate, const Regularization& regularization = {.weight_decay = 0.01f},
                AdamOptions options = {});

// Keeps a later `Minimize` from changing the weights whose whole name matches `pattern`, in which
// *, ? and [...] work as in a shell. A batch norm whose running statistics match normalises with
// them from now on, and no longer updates them. Returns the names, and throws if there are none.
//
// It may be called while a builder holds the program.
std::vector<std::string> Freeze(Program& program, const std::string& pattern);

// Clears `stop_gradient` on the weights that match, such as those that a model's author froze, and
// returns their names. Batch norms keep their mode.
std::vector<std::string> Unfreeze(Program& program, const std::string& pattern);

}  // namespace skiff
#pragma GCC visibility pop
