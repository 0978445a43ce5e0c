#include "framework/schema.h"
#include "operators/conv/conv.h"
#include "operators/optimized/post_ops.h"

namespace skiff::ops {
namespace {

struct FullyConnected : PostOps {
  int64_t row_axes = 1;
  bool has_relu = false, is_padded = false;
};

Term Dense(const Term& x, const Term& weight, const Term& bias, int64_t row_axes) {
  const Term product =
      x.recipe().Apply("mul", {{"X", x}, {"Y", weight}}, {{"x_num_col_dims", row_axes}});
  return bias ? product + ReshapedTo({-1}, bias) : product;
}

void FullyConnectedRecipe(const FullyConnected& attrs, Recipe& r) {
  Term weight = r.In("W");
  if (attrs
          .is_padded) {  // Paddle adds four rows and columns, to spread them over the cache's sets.
    weight = r.Apply("slice", {{"Input", weight}},
                     {{"axes", Dims{0, 1}}, {"starts", Dims{0, 0}}, {"ends", Dims{-4, -4}}});
  }
  const Term y = Dense(r.In("Input"), weight, r.In("Bias"), attrs.row_axes);
  r.Output("Out", ApplyPostOps(attrs, attrs.has_relu ? y.Then("relu") : y));
}

void RepeatedDenseRecipe(const NoAttrs& /*attrs*/, Recipe& r) {
  const std::vector<Term> weights = r.InList("W");
  const std::vector<Term> biases = r.InList("Bias");
  Require(weights.size() == biases.size(), "input W has {} variables, but input Bias has {}",
          weights.size(), biases.size());
  Term x = r.In("X");
  for (size_t i = 0; i < weights.size(); ++i) {
    x = Dense(x, weights[i], biases[i], 1).Then("relu");
    r.Output(i + 1 < weights.size() ? "ReluOut" : "Out", x);
  }
}

struct MatMulWithPostOps : PostOps {
  bool trans_x = false, trans_y = false;
  float alpha = 1;
  Dims x_shape{}, x_order{}, y_shape{}, y_order{}, out_shape{}, out_order{};
};

void MatMulWithPostOpsRecipe(const MatMulWithPostOps& attrs, Recipe& r) {
  const Term x = TransposedBy(attrs.x_order, ReshapedTo(attrs.x_shape, r.In("X")));
  const Term y = TransposedBy(attrs.y_order, ReshapedTo(attrs.y_shape, r.In("Y")));
  Term product = r.Apply("matmul_v2", {{"X", x}, {"Y", y}},
                         {{"trans_x", attrs.trans_x}, {"trans_y", attrs.trans_y}});
  if (attrs.alpha != 1) product = product * attrs.alpha;
  product = ReshapedTo(attrs.out_shape, TransposedBy(attrs.out_order, product));
  r.Output("Out", ApplyPostOps(attrs, product + r.In("ResidualData")));
}

struct ConvWithPostOps : PostOps {
  std::string plain{};
  Conv conv{};
  bool adds_residual = false;
};

void ConvWithPostOpsRecipe(const ConvWithPostOps& attrs, Recipe& r) {
  Require(!attrs.adds_residual || r.In("ResidualData"),
          "fuse_residual_connection is true, but input ResidualData is missing");
  const Term product = r.Apply(
      attrs.plain, {{"Input", r.In("Input")}, {"Filter", r.In("Filter")}, {"Bias", r.In("Bias")}},
      EncodeAttrs(BuiltinOps().Get(attrs.plain), attrs.conv));
  r.Output("Output",
           ApplyPostOps(attrs, attrs.adds_residual ? product + r.In("ResidualData") : product));
}

void DefineConvWithPostOps(OpRegistry& ops, const char* type, const std::string& plain) {
  WithPostOps(ops.Define<ConvWithPostOps>(type, plain + " with its Bias, and then the fusions.",
                                          {{}, plain}))
      .In("Input", {.rank = 4})
      .In("Filter", {.rank = 4})
      .In("Bias", kOptional)
      .In("ResidualData", kOptional)
      .Out("Output")
      .AttrsOf(ops.Get(plain), &ConvWithPostOps::conv)
      .Attr("fuse_residual_connection", &ConvWithPostOps::adds_residual, false)
      .Neutral("fuse_brelu", false)
      .Neutral("fuse_relu", false)
      .Neutral("fuse_relu_before_depthwise_conv", false)
      .Recipe(ConvWithPostOpsRecipe);
}

}  // namespace

void RegisterOptimizedProducts(OpRegistry& ops) {
  WithPostOps(ops.Define<FullyConnected>(
                  "fc",
                  "Input W + Bias, where the first in_num_col_dims axes of Input are its rows, "
                  "and then the activation and the fusions."))
      .In("Input")
      .In("W", {.rank = 2})
      .In("Bias", kOptional)
      .Out("Out")
      .Attr("in_num_col_dims", &FullyConnected::row_axes, 1, AtLeast(1))
      .Choice("activation_type", &FullyConnected::has_relu, {{"", false}, {"relu", true}})
      .Attr("padding_weights", &FullyConnected::is_padded, false)
      .Recipe(FullyConnectedRecipe);
  ops.Define("fusion_repeated_fc_relu",
             "relu(X W + Bias) for each W in turn. ReluOut has the results before the last.")
      .Types(kFloats)
      .In("X")
      .In("W", {.rank = 2, .list = true})
      .In("Bias", {.list = true})
      .Out("Out")
      .Out("ReluOut", {.optional = true, .list = true})
      .Recipe(RepeatedDenseRecipe);
  // A pass has copied transpose_X, transpose_Y and alpha of matmul into the attributes here.
  WithPostOps(
      ops.Define<MatMulWithPostOps>(
          "fused_matmul",
          "matmul_alpha × matmul_v2 + ResidualData, and then the fusions. X and Y are first "
          "reshaped and then transposed, and the product the other way round."))
      .In("X")
      .In("Y")
      .In("ResidualData", kOptional)
      .Out("Out")
      .Attr("trans_x", &MatMulWithPostOps::trans_x, false)
      .Attr("trans_y", &MatMulWithPostOps::trans_y, false)
      .Attr("matmul_alpha", &MatMulWithPostOps::alpha, 1)
      .Attr("fused_reshape_X", &MatMulWithPostOps::x_shape, {})
      .Attr("fused_transpose_X", &MatMulWithPostOps::x_order, {})
      .Attr("fused_reshape_Y", &MatMulWithPostOps::y_shape, {})
      .Attr("fused_transpose_Y", &MatMulWithPostOps::y_order, {})
      .Attr("fused_reshape_Out", &MatMulWithPostOps::out_shape, {})
      .Attr("fused_transpose_Out", &MatMulWithPostOps::out_order, {})
      .Ignore("alpha")
      .Ignore("transpose_X")
      .Ignore("transpose_Y")
      .Ignore("Scale_in_eltwise")
      .Neutral("head_number", 1)
      .Recipe(MatMulWithPostOpsRecipe);
  DefineConvWithPostOps(ops, "fused_conv2d", "conv2d");
  DefineConvWithPostOps(ops, "conv2d_transpose_bias", "conv2d_transpose");
}

}  // namespace skiff::ops
