// The draws that are recipes around uniform_random: bernoulli, exponential, randint, randperm,
// rrelu, gumbel_softmax and class_center_sample.

#include "operators/common/terms.h"
#include "operators/random/family.h"

namespace skiff::ops {
namespace {

// Doubles in [0, 1).
Term UnitDraws(Recipe& r, const std::vector<Recipe::Argument>& shape_tensors, const Dims& shape,
               int64_t seed) {
  return r.Apply("uniform_random", shape_tensors,
                 {{"shape", shape},
                  {"min", 0.0f},
                  {"dtype", static_cast<int32_t>(DType::kFloat64)},
                  {"seed", seed}});
}

Term UnitDrawsLike(const Term& x, int64_t seed = 0) {
  Recipe& r = x.recipe();
  return UnitDraws(r, {{"ShapeTensor", r.Apply("shape", {{"Input", x}})}}, {}, seed);
}

template <typename Attrs>
bool IsAlwaysConstant(const Attrs& /*attrs*/) {
  return true;
}

void BernoulliRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term x = r.In("X");
  const Term succeeds = Combine("less_than", UnitDrawsLike(x), CastTo(x, DType::kFloat64));
  r.Output("Out", Select(succeeds, Filled(x, 1), Filled(x, 0)));
}

struct Exponential {
  float lambda;
};

void ExponentialRecipe(const Exponential& attrs, Recipe& r) {
  const Term waits = (-UnitDrawsLike(r.In("X"))).Then("log1p") * (-1 / attrs.lambda);
  r.Output("Out", CastLike(waits, r.In("X")));
}

struct RandomIntegers {
  Dims shape;
  int64_t low, high, dtype, seed;
};

void InferRandInt(const RandomIntegers& attrs, InferContext& ctx) {
  const std::optional<Shape> shape = IntsFrom(ctx, {"ShapeTensor", "ShapeTensorList"}, attrs.shape);
  if (shape) ctx.Output("Out", {static_cast<DType>(attrs.dtype), *shape});
}

void RandIntRecipe(const RandomIntegers& attrs, Recipe& r) {
  Require(attrs.low < attrs.high, "low is {}, which is not below high, {}", attrs.low, attrs.high);
  std::vector<Recipe::Argument> shape = {{"ShapeTensor", r.In("ShapeTensor")}};
  for (const Term& extent : r.InList("ShapeTensorList"))
    shape.push_back({"ShapeTensorList", extent});
  const Term unit = UnitDraws(r, shape, attrs.shape, attrs.seed);
  const Term steps =
      (unit * Filled(unit, static_cast<double>(attrs.high - attrs.low))).Then("floor");
  r.Output("Out", CastTo(steps + Filled(unit, static_cast<double>(attrs.low)),
                         static_cast<DType>(attrs.dtype)));
}

void RandPermRecipe(const RandomIntegers& attrs, Recipe& r) {
  const Term order =
      r.Apply("argsort", {{"X", UnitDraws(r, {}, {attrs.high}, attrs.seed)}}, {}, "Indices");
  r.Output("Out", CastTo(order, DTypeFrom("dtype", attrs.dtype)));
}

void DefineRandomIntegers(OpRegistry& ops) {
  constexpr auto kInt64 = static_cast<int64_t>(DType::kInt64);
  ops.Define<RandomIntegers>("randint",
                             "Uniform integers from low up to high, which is left out. A seed of 0 "
                             "draws anew in each run.")
      .In("ShapeTensor", kIntsTensor)
      .In("ShapeTensorList", kIntsList)
      .Out("Out", {.types = kIndices})
      .Attr("shape", &RandomIntegers::shape, {})
      .Attr("low", &RandomIntegers::low, 0, Between(INT32_MIN, INT32_MAX))
      .Attr("high", &RandomIntegers::high, kRequired, Between(INT32_MIN, INT32_MAX))
      .Attr("dtype", &RandomIntegers::dtype, kInt64, Between(2, 3))
      .Attr("seed", &RandomIntegers::seed, 0)
      .Random()
      .ConstantIf(IsAlwaysConstant)
      .Infer(InferRandInt)
      .Recipe(RandIntRecipe);

  ops.Define<RandomIntegers>("randperm", "The numbers from 0 to n - 1, in a random order.")
      .Out("Out")
      .Attr("n", &RandomIntegers::high, kRequired, AtLeast(0))
      .Attr("dtype", &RandomIntegers::dtype, kInt64, Between(0, 63))
      .Attr("seed", &RandomIntegers::seed, 0)
      .Random()
      .ConstantIf(IsAlwaysConstant)
      .Infer([](const RandomIntegers& attrs, InferContext& ctx) {
        ctx.Output("Out", {DTypeFrom("dtype", attrs.dtype), {attrs.high}});
      })
      .Recipe(RandPermRecipe);
}

struct RandomRelu {
  float lower, upper;
  bool is_test, fix_seed;
  int64_t seed;
};

void InferRandomRelu(const RandomRelu& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", ctx.In("X"));
  ctx.Output("Noise", ctx.In("X"));
}

void RandomReluRecipe(const RandomRelu& attrs, Recipe& r) {
  Require(attrs.lower <= attrs.upper, "lower is {}, which is above upper, {}", attrs.lower,
          attrs.upper);
  const Term x = r.In("X");
  const Term fraction = attrs.is_test
                            ? Filled(x, 0.5)
                            : CastLike(UnitDrawsLike(x, attrs.fix_seed ? attrs.seed : 0), x);
  const Term slope = Select(Combine("less_than", x, Filled(x, 0)),
                            fraction * (attrs.upper - attrs.lower) + attrs.lower, Filled(x, 1));
  r.Output("Out", x * slope);
  r.Output("Noise", slope);
}

struct GumbelSoftmax {
  float temperature;
  bool hard;
  int64_t axis;
};

void GumbelSoftmaxRecipe(const GumbelSoftmax& attrs, Recipe& r) {
  const Term x = r.In("X");
  const Term noise = -(-UnitDrawsLike(x).Then("log")).Then("log");
  const Term logits = (x + CastLike(noise, x)) * (1 / attrs.temperature);
  if (!attrs.hard) return r.Output("Out", logits.Then("softmax", {{"axis", attrs.axis}}));
  const Term best = logits.Then("arg_max", {{"axis", attrs.axis}, {"keepdims", true}});
  const Term places =
      Filled(x, 1, DType::kInt64).Then("cumsum", {{"axis", attrs.axis}, {"exclusive", true}});
  r.Output("Out", Select(Combine("equal", places, best), Filled(x, 1), Filled(x, 0)));
}

void GumbelSoftmaxGrad(const GumbelSoftmax& attrs, Recipe& r) {
  if (attrs.hard) Fail(ErrorKind::kUnsupported, "there is a gradient only if hard is false");
  const Term out = r.In("Out");
  const Term d = r.In("Out@GRAD");
  r.Output("X@GRAD", out * (d - SumAlong(out * d, attrs.axis)) * (1 / attrs.temperature));
}

struct ClassSample {
  int64_t classes, samples, seed;
  bool fix_seed;
};

void InferClassSample(const ClassSample& /*attrs*/, InferContext& ctx) {
  const Operand& label = ctx.In("Label");
  ctx.Output("RemappedLabel", {label.dtype, label.shape});
  ctx.Output("SampledLocalClassCenter", {label.dtype, {Dim()}});
}

// Sorts the classes by keys that are negative and ascending for the labels, and random otherwise.
void ClassSampleRecipe(const ClassSample& attrs, Recipe& r) {
  Require(attrs.samples <= attrs.classes, "num_samples is {}, but num_classes is {}", attrs.samples,
          attrs.classes);
  const Term label = r.In("Label");
  const Term ids = WithoutWrapping(label);
  const Term unit = UnitDraws(r, {}, {attrs.classes}, attrs.fix_seed ? attrs.seed : 0);
  const Term present =
      r.Apply("scatter",
              {{"X", Filled(unit, 0, DType::kInt64)}, {"Ids", ids}, {"Updates", Filled(ids, 1)}});
  const Term remaining = present.Then("cumsum", {{"reverse", true}});
  const Term keys = Select(CastTo(present, DType::kBool), -CastLike(remaining, unit), unit);
  const Term order = r.Apply("argsort", {{"X", keys}}, {}, "Indices");
  const Term labels = SumAlong(present, 0);
  const Term count =
      Combine("elementwise_max", labels, Filled(labels, static_cast<double>(attrs.samples)));
  const Term sampled = r.Apply("slice", {{"Input", order}, {"EndsTensor", count}},
                               {{"axes", Dims{0}}, {"starts", Dims{0}}});
  const Term places = r.Apply("gather", {{"X", labels - remaining}, {"Index", ids}});
  r.Output("RemappedLabel", CastLike(places, label));
  const Term like = ExpandLike(Filled(label.Then("reduce_max"), 0), sampled);
  r.Output("SampledLocalClassCenter", CastLike(sampled, like));
}

}  // namespace

void RegisterDrawsFromUniform(OpRegistry& ops) {
  ops.Define("bernoulli", "1 with the probability X, and otherwise 0.")
      .Types(kFloatsAndHalf)
      .In("X")
      .Out("Out")
      .Random()
      .ConstantIf(IsAlwaysConstant)
      .Infer(InferLikeX)
      .Recipe(BernoulliRecipe);

  ops.Define<Exponential>("exponential", "Draws like X, with the mean 1 / lambda.")
      .Types(kFloats)
      .In("X")
      .Out("Out")
      .Attr("lambda", &Exponential::lambda, 1, Above(0))
      .Random()
      .ConstantIf(IsAlwaysConstant)
      .Infer(InferLikeX)
      .Recipe(ExponentialRecipe);

  DefineRandomIntegers(ops);

  ops.Define<RandomRelu>("rrelu",
                         "X × Noise, which is 1 unless X is negative. There it is uniform between "
                         "lower and upper, or with is_test their mean.")
      .Types(kFloatsAndHalf)
      .In("X")
      .Out("Out")
      .Out("Noise", {.optional = true, .state = true})
      .Attr("lower", &RandomRelu::lower, 1.0f / 8, Between(0, 1))
      .Attr("upper", &RandomRelu::upper, 1.0f / 3, Between(0, 1))
      .Attr("is_test", &RandomRelu::is_test, false)
      .Attr("fix_seed", &RandomRelu::fix_seed, false)
      .Attr("seed", &RandomRelu::seed, 0)
      .Random()
      .Infer(InferRandomRelu)
      .Recipe(RandomReluRecipe)
      .Grad({.of = {"X"}, .reads = {"Noise"}})
      .Recipe([](const RandomRelu&, Recipe& r) {
        r.Output("X@GRAD", r.In("Out@GRAD") * r.In("Noise"));
      });

  ops.Define<GumbelSoftmax>("gumbel_softmax",
                            "The softmax along axis of (X + Gumbel noise) / temperature. With "
                            "hard, 1 at its maximum and 0 elsewhere.")
      .Types(kFloats)
      .In("X")
      .Out("Out")
      .Attr("temperature", &GumbelSoftmax::temperature, 1, Above(0))
      .Attr("hard", &GumbelSoftmax::hard, false)
      .Attr("axis", &GumbelSoftmax::axis, -1)
      .Random()
      .Infer(InferLikeX)
      .Recipe(GumbelSoftmaxRecipe)
      .Grad({.of = {"X"}, .reads = {"Out"}})
      .Recipe(GumbelSoftmaxGrad);

  ops.Define<ClassSample>("class_center_sample",
                          "The classes in Label, ascending, and then random others until there are "
                          "num_samples. RemappedLabel has the place of each label among them.")
      .Types(kIndices)
      .In("Label", {.rank = 1})
      .Out("RemappedLabel")
      .Out("SampledLocalClassCenter")
      .Attr("num_classes", &ClassSample::classes, kRequired, AtLeast(1))
      .Attr("num_samples", &ClassSample::samples, kRequired, AtLeast(1))
      .Attr("fix_seed", &ClassSample::fix_seed, false)
      .Attr("seed", &ClassSample::seed, 0)
      .Neutral("nranks", 1)
      .Neutral("rank", 0)
      .Ignore("ring_id")
      .Random()
      .ConstantIf(IsAlwaysConstant)
      .Infer(InferClassSample)
      .Recipe(ClassSampleRecipe);
}

}  // namespace skiff::ops
