// affine_channel and lrn. Both are written in terms of other operators, so that the passes can fold
// the first into a convolution, and the second gets the kernels of pooling.

#include "operators/norm/family.h"

namespace skiff::ops {
namespace {

struct AffineChannel {
  Layout layout;

  int32_t axis() const { return layout == Layout::kNCHW ? 1 : -1; }
};

void InferAffineChannel(const AffineChannel& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() >= 2, "{} has the shape {}, expected a batch and channels", x, x.shape);
  RequireNumel(ctx.In("Scale"), x.dim(attrs.axis()));
  RequireNumel(ctx.In("Bias"), x.dim(attrs.axis()));
  ctx.Output("Out", x);
}

void AffineChannelRecipe(const AffineChannel& attrs, Recipe& r) {
  const Term scaled = Combine("elementwise_mul", r.In("X"), r.In("Scale"), attrs.axis());
  r.Output("Out", Combine("elementwise_add", scaled, r.In("Bias"), attrs.axis()));
}

// Paddle's affine_channel_grad is not given Bias.
void InferAffineChannelGrad(const AffineChannel& /*attrs*/, InferContext& ctx) {
  ctx.Output("X@GRAD", ctx.In("X"));
  ctx.Output("Scale@GRAD", ctx.In("Scale"));
  ctx.Output("Bias@GRAD", ctx.In("Scale"));
}

void AffineChannelGrad(const AffineChannel& attrs, Recipe& r) {
  const Term d = r.Apply("assign_grad", {{"X", r.In("X")}, {"Out@GRAD", r.In("Out@GRAD")}});
  const Term scale = r.In("Scale");
  r.Output("X@GRAD", Combine("elementwise_mul", d, scale, attrs.axis()));
  for (const auto& [slot, terms] :
       {std::pair("Scale@GRAD", d * r.In("X")), std::pair("Bias@GRAD", d)}) {
    r.Output(slot, r.Apply("elementwise_add_grad", {{"X", d}, {"Y", scale}, {"Out@GRAD", terms}},
                           {{"axis", attrs.axis()}}, "Y@GRAD"));
  }
}

struct Lrn {
  int64_t n;
  float k, alpha, beta;
  Layout layout;

  // Returns alpha × the sum over a window of n channels. Pooling in the other layout treats the
  // channels as a spatial axis.
  Term SumOfNeighbours(const Term& x) const {
    Require(n % 2 == 1, "n is {}, expected an odd number", n);
    const bool first = layout == Layout::kNCHW;
    const Term mean = x.Then("pool2d", {{"pooling_type", "avg"},
                                        {"exclusive", false},
                                        {"ksize", first ? Dims{n, 1} : Dims{1, n}},
                                        {"paddings", first ? Dims{n / 2, 0} : Dims{0, n / 2}},
                                        {"data_format", first ? "NHWC" : "NCHW"}});
    return mean * (alpha * static_cast<float>(n));
  }

  Term Base(const Term& x) const { return SumOfNeighbours(x * x) + k; }
  Term Factor(const Term& base) const { return base.Then("pow", {{"factor", -beta}}); }
};

void InferLrn(const Lrn& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", ctx.In("X"));
  ctx.Output("MidOut", ctx.In("X"));
}

void LrnRecipe(const Lrn& attrs, Recipe& r) {
  const Term base = attrs.Base(r.In("X"));
  r.Output("Out", r.In("X") * attrs.Factor(base));
  r.Output("MidOut", base);
}

// The window is symmetric, so the sum over neighbours is its own adjoint.
void LrnGrad(const Lrn& attrs, Recipe& r) {
  const Term x = r.In("X");
  const Term base = attrs.Base(x);
  const Term direct = r.In("Out@GRAD") * attrs.Factor(base);
  r.Output("X@GRAD", direct - x * attrs.SumOfNeighbours(direct * x / base) * (2 * attrs.beta));
}

}  // namespace

void RegisterAcrossChannels(OpRegistry& ops) {
  ops.Define<AffineChannel>("affine_channel", "X × Scale + Bias, with one of each per channel.")
      .Types(kFloats)
      .In("X")
      .In("Scale", {.rank = 1})
      .In("Bias", {.rank = 1})
      .Out("Out")
      .Choice("data_layout", &AffineChannel::layout, kLayoutNames)
      .Infer(InferAffineChannel)
      .Recipe(AffineChannelRecipe)
      .Grad({.of = {"X", "Scale", "Bias"}, .reads = {"X", "Scale"}})
      .Infer(InferAffineChannelGrad)
      .Recipe(AffineChannelGrad);

  ops.Define<Lrn>(
         "lrn",
         "X / MidOut to the power beta, where MidOut is k + alpha × the sum of the squares "
         "in the n channels around each.")
      .Types(kFloats)
      .In("X", {.rank = 4})
      .Out("Out")
      .Out("MidOut", kOptional)
      .Attr("n", &Lrn::n, 5, AtLeast(1))
      .Attr("k", &Lrn::k, 2, AtLeast(0))
      .Attr("alpha", &Lrn::alpha, 1e-4f, AtLeast(0))
      .Attr("beta", &Lrn::beta, 0.75f, AtLeast(0))
      .Choice("data_format", &Lrn::layout, kLayoutNames)
      .Infer(InferLrn)
      .Recipe(LrnRecipe)
      .Grad({.of = {"X"}, .reads = {"X"}})
      .Recipe(LrnGrad);
}

}  // namespace skiff::ops
