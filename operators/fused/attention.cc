// attention: the two products and the softmax of multi-head attention, with the transpositions that
// split and merge the heads. attention_kernel.cc has the kernel.

#include "operators/fused/attention.h"

#include <algorithm>

#include "operators/common/definition.h"
#include "operators/common/strided_copy.h"
#include "operators/elementwise/binary.h"
#include "operators/fused/family.h"

namespace skiff::ops {
namespace {

Shape Transposed(const Shape& shape, const Dims& order) {
  Require(std::ranges::is_permutation(order, Dims{0, 1, 2, 3}),
          "an order is {}, expected a permutation of 4 axes", order);
  return Reorder(shape, order);
}

Shape ProductShape(const Shape& left, const Shape& right, std::string_view name) {
  std::optional<Shape> shape = Broadcast({left[0], left[1]}, {right[0], right[1]});
  if (!shape || !left[3].MayBe(right[2]))
    Fail(ErrorKind::kValue, "{} cannot be multiplied by {}, whose shape is {}", left, name, right);
  shape->insert(shape->end(), {left[2], right[3]});
  return *shape;
}

Shape ScoresShape(const Attention& attrs, const OpContext& ctx) {
  Shape scores = ProductShape(Transposed(ctx.In("Q").shape, attrs.q_order),
                              Transposed(ctx.In("K").shape, attrs.k_order), "K");
  const Operand& mask = ctx.In("Mask");
  if (!mask) return scores;
  const std::optional<Shape> sum = Broadcast(scores, mask.shape);
  if (!sum) {
    Fail(ErrorKind::kValue, "{} has the shape {}, which cannot be added to {}", mask, mask.shape,
         scores);
  }
  return *sum;
}

void InferAttention(const Attention& attrs, InferContext& ctx) {
  const Shape result =
      ProductShape(ScoresShape(attrs, ctx), Transposed(ctx.In("V").shape, attrs.v_order), "V");
  ctx.Output("Out", {ctx.In("Q").dtype, Transposed(result, attrs.out_order)});
}

void AttentionRecipe(const Attention& attrs, Recipe& r) {
  const auto transposed = [](const Term& x, const Dims& order) {
    return x.Then("transpose2", {{"axis", order}});
  };
  const auto times = [&](const Term& x, const Term& y) {
    return r.Apply("matmul_v2", {{"X", x}, {"Y", y}});
  };
  const Term scores = times(transposed(r.In("Q"), attrs.q_order) * attrs.scale,
                            transposed(r.In("K"), attrs.k_order));
  const Term weights = (scores + r.In("Mask")).Then("softmax");
  r.Output("Out",
           transposed(times(weights, transposed(r.In("V"), attrs.v_order)), attrs.out_order));
}

Dim CountAttentionFlops(const Attention& attrs, const InferContext& ctx, const TensorMeta& out) {
  const Shape scores = ScoresShape(attrs, ctx);
  const Dim depth = Transposed(ctx.In("Q").shape, attrs.q_order)[3];
  return (Numel(scores) * depth + Numel(out.shape) * scores[3]) * 2;
}

}  // namespace

void RegisterAttention(OpRegistry& ops) {
  const Attention plain;
  ops.Define<Attention>("attention",
                        "softmax(scale × Q K + Mask) V. Q, K and V are first transposed by their "
                        "orders, and the result by out_order.")
      .Types(kFloats)
      .In("Q", {.rank = 4})
      .In("K", {.rank = 4})
      .In("V", {.rank = 4})
      .In("Mask", {.rank = 4, .optional = true})
      .Out("Out")
      .Attr("scale", &Attention::scale, 1)
      .Attr("q_order", &Attention::q_order, plain.q_order)
      .Attr("k_order", &Attention::k_order, plain.k_order)
      .Attr("v_order", &Attention::v_order, plain.v_order)
      .Attr("out_order", &Attention::out_order, plain.out_order)
      .Infer(InferAttention)
      .Fused(AttentionRecipe)
      .Methods("K", {AttentionMethod(PanelType::kFloat32), AttentionMethod(PanelType::kInt16)})
      .Flops(CountAttentionFlops);
}

}  // namespace skiff::ops
