// The operators of models that were saved after Paddle's own passes.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

TEST(Optimized, FullyConnected) {
  const LoDTensor x = Tensor({1, 2, 2}, {1, 2, 3, -4});
  const LoDTensor bias = Tensor({1, 2}, {10, 1});
  ExpectOut("fc", {{"Input", x}, {"W", Counting({2, 2})}, {"Bias", bias}},
            {{"in_num_col_dims", 2}, {"activation_type", "relu"}, {"fused_output_scale", 2.0f}},
            Tensor({1, 2, 2}, {34, 22, 2, 0}));
  ExpectOut("fc", {{"Input", x}, {"W", Counting({8, 5})}}, {{"padding_weights", true}},
            Tensor({1, 1}, {1 + 2 * 6 + 3 * 11 - 4 * 16}));
  const Inputs layers = {{"X", Tensor({1, 2}, {1, 2})},
                         {"W", Counting({2, 2})},
                         {"W", Counting({2, 1})},
                         {"Bias", Vector({-8, 1})},
                         {"Bias", Vector({3})}};
  ExpectOutput({"fusion_repeated_fc_relu",
                layers,
                {},
                {{"Out", Tensor({1, 1}, {25})}, {"ReluOut", Tensor({1, 2}, {0, 11})}}});
  ExpectRefused("fusion_repeated_fc_relu", {layers.begin(), layers.end() - 1}, {}, "Bias has 1");
}

TEST(Optimized, MatMul) {
  // X becomes [[1, 3], [2, 4]], and the product is transposed again.
  ExpectOut(
      "fused_matmul",
      {{"X", Counting({4})}, {"Y", Tensor({1, 2}, {1, -2})}, {"ResidualData", Vector({3, 1})}},
      {{"fused_reshape_X", Ints{2, 2}},
       {"fused_transpose_X", Ints{1, 0}},
       {"trans_y", true},
       {"matmul_alpha", 0.5f},
       {"fused_transpose_Out", Ints{1, 0}},
       {"fuse_activation", "abs"}},
      Tensor({1, 2}, {0.5, 2}));
}

TEST(Optimized, Convolutions) {
  const Inputs in = {{"Input", Row({1, -3})},
                     {"Filter", Row({2})},
                     {"Bias", Vector({1})},
                     {"ResidualData", Row({1, 1})}};
  ExpectOutput({"fused_conv2d",
                in,
                {{"fuse_residual_connection", true}, {"fuse_activation", "relu"}},
                {{"Output", Row({4, 0})}}});
  ExpectOutput({"conv2d_transpose_bias",
                {in.begin(), in.end() - 1},
                {{"strides", Ints{1, 2}}},
                {{"Output", Row({3, 1, -5})}}});
}

TEST(Optimized, Elementwise) {
  const Inputs in = {{"X", Vector({6, -8})}, {"Y", Vector({2})}};
  const Attrs post = {{"fuse_activation", "abs"}, {"fused_unsqueeze2_axes", Ints{0}}};
  ExpectOut("fused_elementwise_add", in, post, Tensor({1, 2}, {8, 6}));
  ExpectOut("fused_elementwise_sub", in, post, Tensor({1, 2}, {4, 10}));
  ExpectOut("fused_elementwise_mul", in, post, Tensor({1, 2}, {12, 16}));
  ExpectOut("fused_elementwise_div", in, post, Tensor({1, 2}, {3, 4}));
  // tanh(ln 2) is 3 / 5.
  ExpectOut("fused_softplus", {{"X", Vector({0})}}, {{"fuse_activation", "tanh"}}, Vector({0.6}));
  ExpectOut(
      "fused_transpose", {{"X", Counting({2, 1, 2})}},
      {{"fused_squeeze2_axes", Ints{1}}, {"axis", Ints{1, 0}}, {"fused_reshape2_shape", Ints{4}}},
      Vector({1, 3, 2, 4}));
}

}  // namespace
}  // namespace skiff::op_test
