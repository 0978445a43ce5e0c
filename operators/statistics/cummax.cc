// cummax and cummin.

#include "operators/reduce/along.h"
#include "operators/statistics/family.h"
#include "operators/statistics/keys.h"

namespace skiff::ops {
namespace {

void InferRunningExtreme(const Along& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("x");
  attrs.Axis(x);
  ctx.Output("out", {x.dtype, x.shape});
  ctx.Output("indices", {static_cast<DType>(attrs.dtype), x.shape});
}

void ComputeRunningExtreme(const Along& attrs, ComputeContext& ctx) {
  const Operand& x = ctx.In("x");
  const AroundAxis lines = attrs.Lines(x);
  std::vector<Key> keys = KeysOf(x);
  Dims indices(keys.size());
  for (int64_t i = 0; i < std::ssize(keys); ++i) {
    indices[i] = i / lines.inner % lines.size;
    if (indices[i] == 0 || std::isnan(keys[i])) continue;
    const int64_t previous = i - lines.inner;
    if (attrs.largest ? keys[i] >= keys[previous] : keys[i] <= keys[previous]) continue;
    keys[i] = keys[previous];
    indices[i] = indices[previous];
  }
  ctx.Output("out", FromKeys(x.dtype, x.sizes(), keys));
  ctx.Output("indices", LoDTensor::From(x.sizes(), indices).Cast(static_cast<DType>(attrs.dtype)));
}

void RunningExtremeGrad(const Along& attrs, Recipe& r) {
  r.Output(
      "x@GRAD",
      r.Apply("take_along_axis_grad",
              {{"Input", r.In("x")}, {"Index", r.In("indices")}, {"Result@GRAD", r.In("out@GRAD")}},
              {{"Axis", attrs.axis}}));
}

void DefineRunningExtreme(OpRegistry& ops, const char* type, const char* summary, bool largest) {
  ops.Define<Along>(type, summary, {.largest = largest})
      .Types(kNumbers)
      .In("x")
      .Out("out")
      .Out("indices", {.types = kIndices})
      .Attr("axis", &Along::axis, -1)
      .Attr("dtype", &Along::dtype, static_cast<int64_t>(DType::kInt64), Between(2, 3))
      .Infer(InferRunningExtreme)
      .Compute(ComputeRunningExtreme)
      .Grad({.of = {"x"}, .reads = {"indices"}, .shapes = {"x"}})
      .Recipe(RunningExtremeGrad);
}

}  // namespace

void RegisterRunningExtremes(OpRegistry& ops) {
  DefineRunningExtreme(ops, "cummax",
                       "The running maxima along axis, and their indices. The last of equals "
                       "wins, and a NaN beats every number.",
                       /*largest=*/true);
  DefineRunningExtreme(ops, "cummin", "As cummax, but the minima.", /*largest=*/false);
}

}  // namespace skiff::ops
