// The activations with no form in `Activation`, such as leaky_relu, gelu, mish and softplus.

#include <numbers>

#include "operators/elementwise/family.h"
#include "operators/elementwise/math.h"

namespace skiff::ops {
namespace {

using enum Function;
using S = const Slope&;

// The gradient of a function whose slope is 1 where `test` is above zero, and `below` elsewhere.
Term KinkedGrad(S s, const Term& test, const Term& below) {
  const Term above = s.Where(test);
  return above + (s.d - above) * below;
}

// min(x, 0), whose exponential cannot overflow.
Term NegativePart(const Term& x) { return -(-x).Then("relu"); }

Term LeakyReluGrad(S s) {
  const Term above = s.Where(s.v);
  if (IsEarlyLeakyRelu(s.a, s.d.recipe().paddle_version())) return above * s.a + (s.d - above);
  return above + (s.d - above) * s.a;
}

Term EluGrad(S s) { return KinkedGrad(s, s.v, NegativePart(s.v).Then("exp") * s.a); }

Term CeluGrad(S s) {
  return KinkedGrad(s, s.v, (NegativePart(s.v) / FullLike(s.v, s.a)).Then("exp"));
}

Term SeluGrad(S s) { return KinkedGrad(s, s.v, s.v / FullLike(s.v, s.a) + s.b) * s.a; }

// gelu is x Φ(x), where Φ is the normal distribution or its approximation.
Term GeluGrad(S s) {
  const auto scale = static_cast<float>(kGeluScale);
  const auto cubic = static_cast<float>(kGeluCubic);
  const Term square = s.v * s.v;
  if (s.approximate) {
    const Term t = (s.v * (square * cubic + 1) * scale).Then("tanh");
    return s.d * (t + 1 + s.v * (1 - t * t) * (square * (3 * cubic) + 1) * scale) * 0.5f;
  }
  const Term erf = (s.v * (std::numbers::sqrt2_v<float> / 2)).Then("erf");
  return s.d * (erf + 1 + s.v * (square * -0.5f).Then("exp") * scale) * 0.5f;
}

Term MishGrad(S s) {
  const Term soft = s.v.Then("softplus", {{"threshold", s.a > 0 ? s.a : Activation::kInfinity}});
  const Term t = soft.Then("tanh");
  return s.d * (t - s.v * (1 - t * t) * (-soft).Then("expm1"));
}

Term SoftplusGrad(S s) { return KinkedGrad(s, s.v * s.a + -s.b, (s.v * s.a).Then("sigmoid")); }

// As in Paddle, the gradient becomes zero where Out reaches the threshold, slightly before X does.
Term SoftReluGrad(S s) { return s.Where(s.a - s.v) * -(-s.v).Then("expm1"); }

Term SoftsignGrad(S s) { return s.d / (s.v.Then("abs") + 1).Then("square"); }

Term LogSigmoidGrad(S s) { return s.d * (-s.v).Then("sigmoid"); }

Term TanhShrinkGrad(S s) { return s.d * s.v.Then("tanh").Then("square"); }

Term ShrinkGrad(S s) { return s.Where(s.v.Then("abs") + -s.a); }

Term ThresholdedGrad(S s) { return s.Where(s.v + -s.a); }

Term ScaledTanhGrad(S s) { return s.d * (1 - (s.v * s.a).Then("tanh").Then("square")) * s.a * s.b; }

}  // namespace

void RegisterNonlinearities(OpRegistry& ops) {
  // clang-format off
  DefineMath(ops, {
      {"leaky_relu", kLeakyRelu, "X, or alpha × X where X is negative.",
       "X", LeakyReluGrad, {"alpha", 0.02f}},
      {"elu", kElu, "X, or alpha × (exp(X) - 1) where X is negative.",
       "X", EluGrad, {"alpha", 1}},
      {"celu", kCelu, "X, or alpha × (exp(X / alpha) - 1) where X is negative.",
       "X", CeluGrad, {"alpha", 1}},
      {"selu", kSelu, "scale × elu(X).",
       "Out", SeluGrad, {"scale", 1.05070099f}, {"alpha", 1.67326324f}},
      {"gelu", kGelu, "X × (1 + erf(X / √2)) / 2, or its approximation by tanh.",
       "X", GeluGrad},
      {"mish", kMish, "X × tanh(softplus(X)). A threshold above 0 is that of softplus; before "
       "Paddle 2.3, softplus is also exp(X) below -threshold.",
       "X", MishGrad, {"threshold", 20}},
      {"softplus", kSoftplus, "log(1 + exp(beta × X)) / beta, or X where beta × X > threshold.",
       "X", SoftplusGrad, {"beta", 1}, {"threshold", 20}},
      {"soft_relu", kSoftRelu, "log(1 + exp(X)), of X clamped to ±threshold.",
       "Out", SoftReluGrad, {"threshold", 40}},
      {"softsign", kSoftsign, "X / (1 + |X|).",
       "X", SoftsignGrad},
      {"logsigmoid", kLogSigmoid, "log(sigmoid(X)).",
       "X", LogSigmoidGrad},
      {"tanh_shrink", kTanhShrink, "X - tanh(X).",
       "X", TanhShrinkGrad},
      {"hard_shrink", kHardShrink, "X where |X| > threshold, and 0 elsewhere.",
       "X", ShrinkGrad, {"threshold", 0.5f}},
      {"softshrink", kSoftShrink, "X, moved towards 0 by up to lambda.",
       "X", ShrinkGrad, {"lambda", 0.5f}},
      {"thresholded_relu", kThresholdedRelu, "X where X > threshold, and value elsewhere.",
       "X", ThresholdedGrad, {"threshold", 1}, {"value", 0}},
      {"stanh", kScaledTanh, "scale_b × tanh(scale_a × X).",
       "X", ScaledTanhGrad, {"scale_a", 0.67f}, {"scale_b", 1.7159f}}});
  // clang-format on
}

}  // namespace skiff::ops
