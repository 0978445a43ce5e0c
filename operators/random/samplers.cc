// The draws that need a loop: standard_gamma, poisson, binomial and multinomial.

#include "operators/elementwise/bodies.h"
#include "operators/elementwise/cast.h"
#include "operators/random/bodies.h"
#include "operators/random/family.h"

namespace skiff::ops {
namespace {

void EmitSamples(Emitter& emit, Distribution distribution, const Operand& parameters,
                 const Operand& probabilities, const Operand& out) {
  constexpr DType kWide = DType::kFloat64;
  const Operand samples = out.dtype == kWide ? out : emit.Scratch(kWide, out.sizes());
  emit.Map(kSampled, out.numel(), SampleBody{distribution}, samples,
           Converted(emit, parameters, kWide), Converted(emit, probabilities, kWide),
           emit.RandomKey());
  if (out.dtype != kWide) EmitConversion(emit, samples, out);
}

struct Multinomial {
  int64_t draws;
  bool replacement;
};

void InferMultinomial(const Multinomial& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() == 1 || x.rank() == 2, "{} has the shape {}, expected rank 1 or 2", x, x.shape);
  const int64_t needed = attrs.replacement ? 1 : attrs.draws;
  Require(x.dim(-1).MayBeAtLeast(needed), "{} has {} categories, expected at least {}", x,
          x.dim(-1), needed);
  Shape shape = x.shape;
  shape.back() = attrs.draws;
  ctx.Output("Out", {DType::kInt64, shape});
}

void EmitMultinomial(const Multinomial& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const int64_t rows = x.numel(0, x.rank() - 1);
  const Operand is_valid = emit.Scratch(DType::kInt32, {rows});
  emit.Map(kSampled, rows, MultinomialBody{x.size(-1), attrs.draws, attrs.replacement},
           emit.Scratch(DType::kFloat64, x.sizes()), Converted(emit, x, DType::kFloat64),
           emit.RandomKey(), emit.Out("Out").As<int64_t>(), is_valid.As<int32_t>());
  emit.Check(
      kIndices, rows, IsNonzeroBody{}, is_valid,
      Format("{} has a negative or non-finite weight, or too few positive ones, in the row", x));
}

}  // namespace

void RegisterSamplers(OpRegistry& ops) {
  ops.Define("standard_gamma", "Draws from gamma distributions with the shapes x and the scale 1.")
      .Types(kFloatsAndHalf)
      .In("x")
      .Out("out")
      .Random()
      .Infer([](const NoAttrs&, InferContext& ctx) { ctx.Output("out", ctx.In("x")); })
      .Kernel([](const NoAttrs&, Emitter& emit) {
        EmitSamples(emit, Distribution::kGamma, emit.In("x"), {}, emit.Out("out"));
      });

  ops.Define("poisson", "Draws from Poisson distributions with the means X.")
      .Types(kFloatsAndHalf)
      .In("X")
      .Out("Out")
      .Random()
      .Infer(InferLikeX)
      .Kernel([](const NoAttrs&, Emitter& emit) {
        EmitSamples(emit, Distribution::kPoisson, emit.In("X"), {}, emit.Out("Out"));
      })
      .ConstantIf([](const NoAttrs&) { return true; });

  ops.Define("binomial", "The number of successes in count trials, each with the probability prob.")
      .In("count", {.types = kNumbers})
      .In("prob", {.types = kFloatsAndHalf})
      .Out("out", {.types = Types<int64_t>{}})
      .Random()
      .Infer([](const NoAttrs&, InferContext& ctx) {
        RequireSameShape(ctx.In("count"), ctx.In("prob"));
        ctx.Output("out", {DType::kInt64, ctx.In("count").shape});
      })
      .Kernel([](const NoAttrs&, Emitter& emit) {
        EmitSamples(emit, Distribution::kBinomial, emit.In("count"), emit.In("prob"),
                    emit.Out("out"));
      });

  ops.Define<Multinomial>("multinomial",
                          "For each row of weights, num_samples indices, drawn in proportion.")
      .Types(kFloatsAndHalf)
      .In("X")
      .Out("Out", {.types = Types<int64_t>{}})
      .Attr("num_samples", &Multinomial::draws, 1, AtLeast(1))
      .OrVariable()
      .Attr("replacement", &Multinomial::replacement, false)
      .Random()
      .Infer(InferMultinomial)
      .Kernel(EmitMultinomial);
}

}  // namespace skiff::ops
