// Recipes around reductions: dist, renorm and reduce_as.

#include <cmath>

#include "operators/common/terms.h"
#include "operators/elementwise/broadcast.h"
#include "operators/reduce/family.h"
#include "operators/reduce/reduce.h"

namespace skiff::ops {
namespace {

struct Distance {
  float order;
};

void InferDistance(const Distance& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", {BroadcastMeta(ctx.In("X"), ctx.In("Y"), -1).dtype, ctx.ScalarShape()});
}

void DistanceRecipe(const Distance& attrs, Recipe& r) {
  r.Output("Out", Flattened(r.In("X") - r.In("Y")).Then("p_norm", {{"porder", attrs.order}}));
}

struct Renorm {
  float order, max_norm;
  int64_t axis;
};

// A term whose extents are 1, except that along `axis` it has the extent of `x`.
Term OnlyAxis(const Term& x, int64_t axis) {
  Recipe& r = x.recipe();
  const Term shape = r.Apply("shape", {{"Input", x}});
  const Term place = r.Apply("fill_constant", {},
                             {{"shape", Dims{1}},
                              {"dtype", static_cast<int32_t>(DType::kInt64)},
                              {"value", static_cast<double>(axis)}});
  const Term extent = r.Apply("gather", {{"X", shape}, {"Index", place}});
  const Term extents =
      r.Apply("scatter", {{"X", Filled(shape, 1)}, {"Ids", place}, {"Updates", extent}});
  return r.Apply("expand_v2", {{"X", Filled(SumOfAll(x), 0)}, {"Shape", extents}});
}

// Only the sums that are too great are raised to a power, so a slice of zeros has a gradient.
void RenormRecipe(const Renorm& attrs, Recipe& r) {
  const Term x = r.In("X");
  if (std::isinf(attrs.order)) Fail(ErrorKind::kUnsupported, "attribute p is infinite");
  if (attrs.max_norm == 0) return r.Output("Out", x * 0);
  // The powers are taken in float64 and in units of max_norm, to keep their sum from overflowing.
  const Term wide = CastTo(x, DType::kFloat64);
  const Term sizes = wide.Then("abs") / Filled(wide, attrs.max_norm);
  const Term sums =
      SumLike(sizes.Then("pow", {{"factor", attrs.order}}), OnlyAxis(wide, attrs.axis));
  const Term ones = Filled(sums, 1);
  const Term excess = Select(Combine("greater_than", sums, ones), sums, ones);
  const Term ratios = Combine("elementwise_pow", excess, ones / Filled(sums, attrs.order));
  r.Output("Out", CastLike(wide / ratios, x));
}

// A sum over an added axis of one element gives the type that reduce_sum would.
Term InTypeOfSum(const Term& x) {
  return x.Then("unsqueeze2", {{"axes", Dims{0}}}).Then("reduce_sum", {{"dim", Dims{0}}});
}

void ReduceAsRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  r.Output("out", SumLike(InTypeOfSum(r.In("x")), InTypeOfSum(r.In("target"))));
}

}  // namespace

void RegisterDistances(OpRegistry& ops) {
  ops.Define<Distance>("dist", "The p_norm of all of X - Y, broadcast.")
      .Types(kFloats)
      .In("X")
      .In("Y")
      .Out("Out")
      .Attr("p", &Distance::order, 2)
      .Infer(InferDistance)
      .Recipe(DistanceRecipe);

  ops.Define<Renorm>("renorm",
                     "X, with each slice along axis scaled down until its p-norm is at most "
                     "max_norm.")
      .Types(kFloats)
      .In("X")
      .Out("Out")
      .Attr("p", &Renorm::order, kRequired, Above(0))
      .Attr("axis", &Renorm::axis, kRequired)
      .Attr("max_norm", &Renorm::max_norm, kRequired, AtLeast(0))
      .Infer(InferLikeX)
      .Recipe(RenormRecipe);

  ops.Define("reduce_as",
             "The reduce_sum of x over the axes along which target would be broadcast.")
      .In("x")
      .In("target", {.use = Use::kShape})
      .Out("out", {.types = kAllTypes})
      .Infer([](const NoAttrs&, InferContext& ctx) {
        ctx.Output("out", {SumType(ctx.In("x").dtype, ctx), ctx.In("target").shape});
      })
      .Recipe(ReduceAsRecipe);
}

}  // namespace skiff::ops
