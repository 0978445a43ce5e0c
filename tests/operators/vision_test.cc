// Layers of vision models, beside the convolutions, poolings and norms that have files of their
// own.

#include <functional>

#include "tests/operators/cases.h"
#include "tests/operators/differentiated.h"

namespace skiff::op_test {
namespace {

const AttrDesc kNhwc = {"data_format", "NHWC"};

TEST(Prelu, HasASlopeForAllOrEachChannelOrEachElement) {
  for (const Dims& dims : {Dims{2, 19, 3, 2}, Dims{0, 2, 1, 1}}) {
    const LoDTensor x = RandomTensor(kF32, dims).WithLengths({dims[0]});
    for (const auto& [mode, shape] :
         {std::pair("all", Dims{1, 1, 1, 1}), std::pair("channel", Dims{1, dims[1], 1, 1}),
          std::pair("element", Dims{1, dims[1], dims[2], dims[3]})}) {
      const LoDTensor alpha = RandomTensor(kF32, shape, 1, -2, 2);
      const LoDTensor out = Tabulate(kF32, dims, [&](Dims i) {
        const double value = At(x, i);
        for (size_t axis = 0; axis < i.size(); ++axis) i[axis] %= alpha.dims()[axis];
        return value > 0 ? value : At(alpha, i) * value;
      });
      ExpectOut("prelu", {{"X", x}, {"Alpha", alpha}}, {{"mode", mode}}, out.WithLoD(x.lod()));
      ExpectOut("prelu", {{"X", ChannelsLast(x)}, {"Alpha", ChannelsLast(alpha)}},
                {{"mode", mode}, kNhwc}, ChannelsLast(out));
    }
  }
  const Inputs inputs = {{"X", Zeros({2, 3})}, {"Alpha", Zeros({2})}};
  ExpectRefused("prelu", inputs, {}, "expected 1");
  ExpectRefused("prelu", inputs, {{"mode", "channel"}}, "expected 3");
  ExpectRefused("prelu", inputs, {{"mode", "element"}}, "expected 3");
}

// The elements of `x` whose index satisfies a condition.
Doubles Where(const LoDTensor& x, const std::function<bool(const Dims&)>& holds) {
  Doubles values;
  Tabulate(kF64, x.dims(), [&](const Dims& i) {
    if (holds(i)) values.push_back(At(x, i));
    return 0;
  });
  return values;
}

double Mean(const Doubles& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

double Squares(const Doubles& v) { return std::inner_product(v.begin(), v.end(), v.begin(), 0.0); }

TEST(GroupNorm, NormalisesEachGroupOfEachSample) {
  const LoDTensor scale = RandomTensor(kF32, {6}, 1);
  const LoDTensor bias = RandomTensor(kF32, {6}, 2);
  const AttrDesc epsilon = {"epsilon", 0.25f};
  for (const auto& [dims, groups] :
       {std::pair(Dims{2, 6, 3, 2}, int64_t{2}), {{2, 6, 2, 2}, 6}, {{1, 6, 5}, 1}, {{3, 6}, 2}}) {
    const LoDTensor x = RandomTensor(kF32, dims);
    const int64_t members = 6 / groups;
    const auto statistic = [&](double (*of)(const Doubles&)) {
      return Tabulate(kF64, {dims[0], groups}, [&](const Dims& at) {
        return of(
            Where(x, [&](const Dims& i) { return i[0] == at[0] && i[1] / members == at[1]; }));
      });
    };
    const LoDTensor mean = statistic(Mean);
    const LoDTensor variance = statistic([](const Doubles& v) {
      return Squares(v) / static_cast<double>(v.size()) - Mean(v) * Mean(v);
    });
    const auto inverse = [&](const Dims& at) { return 1 / std::sqrt(At(variance, at) + 0.25); };
    const auto normal = [&](const Dims& i) {
      return (At(x, i) - At(mean, {i[0], i[1] / members})) * inverse({i[0], i[1] / members});
    };
    const LoDTensor y = Tabulate(kF32, dims, [&](const Dims& i) {
      return normal(i) * At(scale, {i[1]}) + At(bias, {i[1]});
    });
    const Inputs inputs = {{"X", x}, {"Scale", scale}, {"Bias", bias}};
    ExpectOutput({"group_norm",
                  inputs,
                  {epsilon, {"groups", groups}},
                  {{"Y", y}, {"Mean", mean.Cast(kF32)}, {"Variance", variance.Cast(kF32)}}});
    if (x.rank() != 4) continue;
    ExpectOutput({"group_norm",
                  {{"X", ChannelsLast(x)}},
                  {epsilon, {"groups", groups}, {"data_layout", "NHWC"}},
                  {{"Y", ChannelsLast(Tabulate(kF32, dims, normal))}}});
    if (members != 1) continue;
    ExpectOutput({"instance_norm",
                  inputs,
                  {epsilon},
                  {{"Y", y},
                   {"SavedMean", mean.Cast(kF32).Reshaped({12})},
                   {"SavedVariance", Tabulate(kF32, {2, 6}, inverse).Reshaped({12})}}});
  }
  const SlotValue x = {"X", Zeros({1, 4, 2})};
  EXPECT_TRUE(
      CheckOutput({"instance_norm", {{"X", Zeros({0, 2, 3})}}, {}, {{"Y", Zeros({0, 2, 3})}}}));
  ExpectRefused("group_norm", {x}, {{"groups", 3}}, "do not make 3 groups");
  ExpectRefused("instance_norm", {x, {"Scale", scale}}, {}, "expected 4");
}

TEST(AffineChannel, IsABatchNormWithoutStatistics) {
  const LoDTensor x = RandomTensor(kF32, {2, 3, 2, 4});
  const SlotValue scale = {"Scale", Vector({2, -1, 0.5})};
  const SlotValue bias = {"Bias", Vector({1, 2, 3})};
  const LoDTensor out = Tabulate(kF32, x.dims(), [&](const Dims& i) {
    return At(x, i) * At(scale.tensor, {i[1]}) + At(bias.tensor, {i[1]});
  });
  ExpectOut("affine_channel", {{"X", x}, scale, bias}, {}, out);
  ExpectOut("affine_channel", {{"X", ChannelsLast(x)}, scale, bias}, {{"data_layout", "NHWC"}},
            ChannelsLast(out));
  ExpectOutput({"sync_batch_norm",
                {{"X", x}, scale, bias, {"Mean", Zeros({3})}, {"Variance", Vector({1, 1, 1})}},
                {{"is_test", true}, {"epsilon", 0.0f}},
                {{"Y", out}}});
  ExpectRefused("affine_channel", {{"X", Zeros({1, 2, 1, 1})}, scale, bias}, {}, "Scale");
}

TEST(Lrn, DividesByTheSquaresOfNeighbouringChannels) {
  const LoDTensor x = RandomTensor(kF32, {2, 5, 2, 3});
  const LoDTensor base = Tabulate(kF32, x.dims(), [&](const Dims& at) {
    return 2 + 0.5 * Squares(Where(x, [&](const Dims& i) {
                 return i == Dims{at[0], i[1], at[2], at[3]} && std::abs(i[1] - at[1]) <= 1;
               }));
  });
  const LoDTensor out = Tabulate(
      kF32, x.dims(), [&](const Dims& i) { return At(x, i) / std::pow(At(base, i), 0.75); });
  const AttrDesc n = {"n", 3};
  const AttrDesc alpha = {"alpha", 0.5f};
  ExpectOutput({"lrn", {{"X", x}}, {n, alpha}, {{"Out", out}, {"MidOut", base}}});
  ExpectOut("lrn", {{"X", ChannelsLast(x)}}, {n, alpha, kNhwc}, ChannelsLast(out));
  ExpectRefused("lrn", {{"X", x}}, {{"n", 2}}, "odd");
}

TEST(MaxPoolWithIndex, SaysWhereInItsPlaneEachMaximumIs) {
  const SlotValue x = {"X", Tensor({1, 2, 2, 3}, {1, 5, 2, 4, 3, 6, 9, 8, 7, 0, 1, 2})};
  const auto expect = [&](const Attrs& attrs, const Doubles& out, const Doubles& mask) {
    const Dims dims = {1, 2, 1, std::ssize(out) / 2};
    ExpectOutput({"max_pool2d_with_index",
                  {x},
                  attrs,
                  {{"Out", Tensor(dims, out)}, {"Mask", Tensor(dims, mask, kI32)}}});
  };
  expect({{"ksize", Ints{2, 2}}}, {5, 6, 9, 8}, {1, 5, 0, 1});
  expect({{"ksize", Ints{1, 3}}, {"adaptive", true}}, {4, 5, 6, 9, 8, 7}, {3, 1, 5, 0, 1, 2});
  expect({{"global_pooling", true}}, {6, 9}, {5, 0});
}

TEST(Pool3d, PoolsBoxes) {
  const LoDTensor x = RandomTensor(kF32, {2, 2, 3, 4, 3});
  const auto pooled = [&](const Dims& size, const Dims& k, const Dims& strides, int64_t front,
                          double (*of)(const Doubles&)) {
    return Tabulate(kF32, {2, 2, size[0], size[1], size[2]}, [&](const Dims& at) {
      return of(Where(x, [&](const Dims& i) {
        bool inside = i[0] == at[0] && i[1] == at[1];
        for (size_t a = 0; a < 3; ++a) {
          const int64_t tap = i[2 + a] - at[2 + a] * strides[a] + (a == 0 ? front : 0);
          inside &= tap >= 0 && tap < k[a];
        }
        return inside;
      }));
    });
  };
  const Attrs windows = {
      {"ksize", Ints{2, 3, 2}}, {"strides", Ints{2, 1, 1}}, {"paddings", Ints{1, 0, 0}}};
  const AttrDesc average = {"pooling_type", "avg"};
  ExpectOut("pool3d", {{"X", x}}, windows,
            pooled({2, 2, 2}, {2, 3, 2}, {2, 1, 1}, 1,
                   [](const Doubles& v) { return std::ranges::max(v); }));
  ExpectOut("pool3d", {{"X", x}}, {average, {"adaptive", true}, {"ksize", Ints{1, 2, 3}}},
            pooled({1, 2, 3}, {3, 2, 1}, {3, 2, 1}, 0, Mean));
  ExpectOut("pool3d", {{"X", Counting({1, 2, 1, 2, 2})}},
            {average, {"global_pooling", true}, {"data_format", "NDHWC"}},
            Tensor({1, 1, 1, 1, 2}, {4, 5}));
  ExpectRefused("pool3d", {{"X", x}}, {{"ksize", Ints{2, 2}}}, "3 axes");
}

TEST(DeformableConv, SamplesEachTapWhereItsOffsetSays) {
  const LoDTensor x = RandomTensor(kF32, {2, 4, 4, 3});
  const LoDTensor filter = RandomTensor(kF32, {6, 2, 2, 3}, 1);
  const LoDTensor offset = RandomTensor(kF32, {2, 24, 2, 3}, 2, -2, 2);
  const LoDTensor mask = RandomTensor(kF32, {2, 12, 2, 3}, 3);
  const auto sample = [&](int64_t n, int64_t c, double row, double column) {
    double sum = 0;
    for (int h = 0; h < 4; ++h) {
      for (int w = 0; w < 3; ++w) {
        sum += At(x, {n, c, h, w}) * std::max(0.0, 1 - std::abs(row - h)) *
               std::max(0.0, 1 - std::abs(column - w));
      }
    }
    return sum;
  };
  const Attrs attrs = {{"strides", Ints{2, 1}},
                       {"paddings", Ints{1, 1}},
                       {"dilations", Ints{2, 1}},
                       {"groups", 2},
                       {"deformable_groups", 2}};
  Inputs inputs = {{"Input", x}, {"Filter", filter}, {"Offset", offset}};
  for (const bool masked : {false, true}) {
    const LoDTensor out = Tabulate(kF32, {2, 6, 2, 3}, [&](const Dims& i) {
      double sum = 0;
      for (int64_t k = 0; k < 12; ++k) {
        const Dims tap = {i[1], k / 6, k / 3 % 2, k % 3};
        const int64_t place = i[1] / 3 * 6 + k % 6;
        const auto moved = [&](int64_t from, int64_t axis) {
          return static_cast<double>(from - 1) + At(offset, {i[0], 2 * place + axis, i[2], i[3]});
        };
        sum += At(filter, tap) * (masked ? At(mask, {i[0], place, i[2], i[3]}) : 1) *
               sample(i[0], i[1] / 3 * 2 + tap[1], moved(2 * (i[2] + tap[2]), 0),
                      moved(i[3] + tap[3], 1));
      }
      return sum;
    });
    if (masked) inputs.push_back({"Mask", mask});
    ExpectFirstOrder({.type = masked ? "deformable_conv" : "deformable_conv_v1",
                      .inputs = inputs,
                      .attrs = attrs,
                      .outputs = {{"Output", out}},
                      .method = "tuned"});
  }
  ExpectFirstOrder({"deformable_conv",
                    {{"Input", Row({1, 2, 3})},
                     {"Filter", Row({1})},
                     {"Offset", Tensor({1, 2, 1, 3}, {kNaN, 1e30, 0, 0, 0, -kInfinity})}},
                    {},
                    {{"Output", Row({0, 0, 0})}}});
  inputs[2].tensor = mask;
  ExpectRefused("deformable_conv", inputs, attrs, "expected [2, 24, 2, 3]");
  ExpectRefused("deformable_conv", inputs, {}, "4 channels in 1 groups");
}

TEST(DeformableConv, HasGradientsForAnyBatchAndChannels) {
  for (const auto& [batch, dtype] : {std::pair(0, kF32), {1, kF64}, {3, kF32}}) {
    EXPECT_TRUE(CheckGrad({"deformable_conv",
                           {{"Input", RandomTensor(dtype, {batch, 22, 4, 5})},
                            {"Filter", RandomTensor(dtype, {3, 22, 3, 2}, 1)},
                            {"Offset", RandomTensor(dtype, {batch, 24, 2, 4}, 2, -2, 2)},
                            {"Mask", RandomTensor(dtype, {batch, 12, 2, 4}, 3)}},
                           {{"deformable_groups", 2}}}));
  }
}

TEST(DeformableConv, HasATunedGradientWithTheSameBitsOnAnyThreads) {
  ExpectTunedGradient({"deformable_conv",
                       {{"Input", RandomTensor(kF32, {2, 24, 18, 18})},
                        {"Filter", RandomTensor(kF32, {20, 24, 3, 3}, 1)},
                        {"Offset", RandomTensor(kF32, {2, 18, 16, 16}, 2, -3, 3)},
                        {"Mask", RandomTensor(kF32, {2, 9, 16, 16}, 3)}}});
}

// Training starts with offsets of zero. The places are (0, -1) to (0, 3), and then (-1, 1).
TEST(DeformableConv, TakesTheRightHandSlopeOnAPixelAndNoneOffTheImage) {
  const LoDTensor offset = Tensor({1, 2, 1, 6}, {0, 0, 0, 0, 0, -1, 0, 0, 0, 0, 0, -3});
  EXPECT_TRUE(CheckGrad(
      {.type = "deformable_conv_v1",
       .inputs = {{"Input", Row({1, 3, 7, 15})}, {"Filter", Row({2})}, {"Offset", offset}},
       .attrs = {{"paddings", Ints{0, 1}}},
       .gradients = {{"Input", Row({2, 2, 2, 2})},
                     {"Filter", Row({26})},
                     {"Offset", Tensor(offset.dims(), {0, -2, -6, -14, -30, 0,  //
                                                       0, 4, 8, 16, -30, 0})}}}));
}

}  // namespace
}  // namespace skiff::op_test
