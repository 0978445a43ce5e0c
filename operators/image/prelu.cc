#include "operators/cpu/prelu.h"

#include "operators/elementwise/unary.h"
#include "operators/image/bodies.h"
#include "operators/image/family.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

// Whether there is one slope overall, one per channel, or one per element.
enum class Mode : uint8_t { kAll, kChannel, kElement };

struct Prelu {
  Mode mode;
  Layout layout;

  int ChannelAxis(const Operand& x) const { return layout == Layout::kNCHW ? 1 : x.rank() - 1; }
};

void InferPrelu(const Prelu& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& alpha = ctx.In("Alpha");
  if (attrs.mode == Mode::kAll) {
    RequireNumel(alpha, 1);
  } else if (attrs.mode == Mode::kChannel) {
    Require(x.rank() >= 2, "{} has the shape {}, expected a batch and channels", x, x.shape);
    RequireNumel(alpha, x.dim(attrs.ChannelAxis(x)));
  } else {
    Require(x.rank() >= 1, "{} has the shape {}, expected at least a batch axis", x, x.shape);
    // Early releases had slopes for each sample of the batch too.
    if (!MayBeEqual(alpha.shape, x.shape))
      RequireNumel(alpha, Numel(std::span(x.shape).subspan(1)));
  }
  ctx.Output("Out", x);
}

AroundAxis PrepareSlopes(const Prelu& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  emit.AllowOverwrite(emit.Out("Out"), x);
  const int64_t count = emit.In("Alpha").numel();
  if (count == 1) return {1, 1, x.numel()};
  if (attrs.mode == Mode::kChannel) return Around(x, attrs.ChannelAxis(x));
  return {x.numel() / count, count, 1};
}

void EmitPrelu(const Prelu& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  emit.Map(kFloats, x.numel(), PreluBody{PrepareSlopes(attrs, emit)}, x, emit.In("Alpha"),
           emit.Out("Out"));
}

bool TryFastPrelu(const Prelu& attrs, Emitter& emit) {
  if (emit.In("X").dtype != DType::kFloat32) return false;
  const AroundAxis s = PrepareSlopes(attrs, emit);
  const auto apply = [s](Threads& threads, const float* x, const float* alpha, float* out) {
    if (s.inner == 1) {
      threads.ParallelFor(s.outer, DivideUp(s.size, 2), [&](int64_t begin, int64_t end, int) {
        cpu::Prelu(x + begin * s.size, {alpha}, out + begin * s.size, end - begin, s.size);
      });
      return;
    }
    threads.ParallelFor(s.outer * s.size * s.inner, 1, [&](int64_t i, int64_t end, int) {
      while (i < end) {
        const int64_t run = std::min(end - i, s.inner - i % s.inner);
        cpu::Prelu(x + i, {.data = alpha + i / s.inner % s.size, .uniform = true}, out + i, 1, run);
        i += run;
      }
    });
  };
  emit.Host<float>(apply, emit.In("X"), emit.In("Alpha"), emit.Out("Out"));
  return true;
}

bool PreluChannelsLast(Prelu& attrs) {
  return attrs.mode == Mode::kAll || (attrs.mode == Mode::kChannel && SwitchLayout(attrs));
}

void PreluGrad(const Prelu& attrs, Recipe& r) {
  const Term x = r.In("X");
  const Term d = r.In("Out@GRAD");
  const Term above = WherePositive(r, x, d);
  const Term below = d - above;
  r.Output("X@GRAD", above - below * r.Reapply("prelu", {{"X", FullLike(x, -1)}}));

  Term terms = below * x;
  if (attrs.mode == Mode::kAll) terms = terms.Then("reduce_sum", {{"reduce_all", true}});
  if (attrs.mode == Mode::kElement) terms = terms.Then("reduce_sum", {{"dim", Dims{0}}});
  if (attrs.mode == Mode::kChannel) {
    const Term vector = r.In("Alpha").Then("reshape2", {{"shape", Dims{-1}}});
    terms = r.Apply("elementwise_add_grad", {{"X", x}, {"Y", vector}, {"Out@GRAD", terms}},
                    {{"axis", attrs.layout == Layout::kNCHW ? 1 : -1}}, "Y@GRAD");
  }
  r.Output("Alpha@GRAD", ReshapeLike(terms, r.In("Alpha")));
}

}  // namespace

void RegisterPrelu(OpRegistry& ops) {
  using enum Layout;
  ops.Define<Prelu>("prelu",
                    "X where it is positive, and Alpha × X elsewhere. Alpha has one slope for all, "
                    "for each channel, or for each element of a sample.")
      .Types(kFloats)
      .In("X")
      .In("Alpha")
      .Out("Out")
      .Choice("mode", &Prelu::mode,
              {{"all", Mode::kAll}, {"channel", Mode::kChannel}, {"element", Mode::kElement}})
      .Choice("data_format", &Prelu::layout, {{"NCHW", kNCHW}, {"NHWC", kNHWC}})
      .Infer(InferPrelu)
      .Kernel(EmitPrelu)
      .Fast(TryFastPrelu)
      .ChannelsLast(PreluChannelsLast)
      .Grad({.of = {"X", "Alpha"}, .reads = {"X", "Alpha"}})
      .Recipe(PreluGrad);
}

}  // namespace skiff::ops
