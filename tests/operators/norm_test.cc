#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

struct Statistics {
  Doubles mean, variance;
};

// Of the elements that `group(position)` puts together, by E[x²] - E[x]².
template <typename Group>
Statistics StatisticsOf(const Doubles& x, int64_t groups, Group group) {
  Statistics result{Doubles(groups), Doubles(groups)};
  const double share = static_cast<double>(groups) / static_cast<double>(x.size());
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    result.mean[group(i)] += share * x[i];
    result.variance[group(i)] += share * x[i] * x[i];
  }
  for (int64_t g = 0; g < groups; ++g) result.variance[g] -= result.mean[g] * result.mean[g];
  return result;
}

// `attrs` must ask for the stored statistics unless `training` is set.
void ExpectBatchNorm(const LoDTensor& x, Attrs attrs, bool nhwc = false, bool training = false) {
  const int axis = nhwc ? x.rank() - 1 : 1;
  const int64_t channels = x.dims()[axis];
  const int64_t inner = Product({x.dims().begin() + axis + 1, x.dims().end()});
  const auto channel = [&](int64_t i) { return i / inner % channels; };
  const LoDTensor scale = RandomTensor(x.dtype(), {channels}, 1);
  const LoDTensor bias = RandomTensor(x.dtype(), {channels}, 2);
  const LoDTensor mean = RandomTensor(x.dtype(), {channels}, 3);
  const LoDTensor variance = RandomTensor(x.dtype(), {channels}, 4, 0.1, 2);

  Doubles y = Elements(x);
  const Statistics used = training ? StatisticsOf(y, channels, channel)
                                   : Statistics{Elements(mean), Elements(variance)};
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    const int64_t c = channel(i);
    y[i] = (y[i] - used.mean[c]) * std::pow(used.variance[c] + 1e-3f, -0.5) * At(scale, {c}) +
           At(bias, {c});
  }
  attrs.insert(attrs.end(), {{"epsilon", 1e-3f}, {"data_layout", nhwc ? "NHWC" : "NCHW"}});
  ExpectOutput(
      {"batch_norm",
       {{"X", x}, {"Scale", scale}, {"Bias", bias}, {"Mean", mean}, {"Variance", variance}},
       attrs,
       {{"Y", Tensor(x.dims(), y, x.dtype()).WithLoD(x.lod())}}});
}

TEST(BatchNorm, UsesTheStoredStatisticsInATest) {
  for (const int64_t channels : {1, 3, 13, 40, 70}) {
    ExpectBatchNorm(RandomTensor(kF32, {2, channels, 3, 5}), {{"is_test", true}});
  }
  ExpectBatchNorm(RandomTensor(kF32, {3, 4, 2, 2}).WithLengths({1, 2}), {{"is_test", 1}});
  ExpectBatchNorm(RandomTensor(kF64, {2, 3, 4, 5}), {{"use_global_stats", true}});
  ExpectBatchNorm(RandomTensor(kF32, {2, 24, 31, 33}), {{"is_test", true}});
  ExpectBatchNorm(Zeros({0, 3, 2, 2}), {{"is_test", true}});
}

TEST(BatchNorm, TakesAnyRankInBothLayouts) {
  for (const Dims& dims : {Dims{5, 3}, Dims{2, 3, 4}, Dims{2, 3, 4, 5}, Dims{2, 3, 2, 2, 4}}) {
    for (const bool nhwc : {false, true}) {
      ExpectBatchNorm(RandomTensor(kF32, dims), {{"is_test", true}}, nhwc);
      ExpectBatchNorm(RandomTensor(kF32, dims), {}, nhwc, /*training=*/true);
    }
  }
}

TEST(BatchNorm, TrainableStatisticsOverrideIsTest) {
  ExpectBatchNorm(RandomTensor(kF64, {2, 3, 4, 5}),
                  {{"is_test", true}, {"trainable_statistics", true}}, false, /*training=*/true);
}

TEST(BatchNorm, NeedsNoScaleOrBias) {
  ExpectOutput(
      {"batch_norm",
       {{"X", Counting({1, 2, 1, 2})}, {"Mean", Vector({1, 2})}, {"Variance", Vector({1, 4})}},
       {{"is_test", true}, {"epsilon", 0.0f}},
       {{"Y", Tensor({1, 2, 1, 2}, {0, 1, 0.5, 1})}}});
}

Inputs WithTwoChannels(const LoDTensor& x) {
  return {{"X", x},
          {"Scale", Vector({1, 2})},
          {"Bias", Vector({0, 1})},
          {"Mean", Vector({1, 2})},
          {"Variance", Vector({3, 4})}};
}

TEST(BatchNorm, GivesPaddlesOutputsInTraining) {
  OpCase test{
      "batch_norm",
      WithTwoChannels(Tensor({3, 2}, {1, 2, 3, 6, 8, 1})),
      {{"epsilon", 1e-3f}, {"momentum", 0.75f}},
      {{"Y", Tensor({3, 2}, {-1.0189905, 0.0742791, -0.3396635, 3.7771628, 1.358654, -0.8514419})},
       {"MeanOut", Vector({1.75, 2.25})},
       {"VarianceOut", Vector({4.416667, 4.1666665})},
       {"SavedMean", Vector({4, 3})},
       {"SavedVariance", Vector({0.3396635, 0.4628605})}}};
  ExpectOutput(test);

  test.attrs.back().value = 0.1f;
  test.inputs.push_back({"MomentumTensor", Vector({0.75})});
  ExpectOutput(test);
}

TEST(BatchNorm, PassesASingleSampleThroughInTrainingAsPaddleDoes) {
  const LoDTensor x = Tensor({1, 2}, {5, 7});
  ExpectOutput({"batch_norm", WithTwoChannels(x), {}, {{"Y", x}}});
  ExpectOutput({"batch_norm",
                WithTwoChannels(x),
                {},
                {{"Y", x},
                 {"MeanOut", Vector({1, 2})},
                 {"VarianceOut", Vector({3, 4})},
                 {"SavedMean", Zeros({2})},
                 {"SavedVariance", Zeros({2})}}});
}

TEST(BatchNorm, RefusesWhatDoesNotFit) {
  ExpectRefused("batch_norm", WithTwoChannels(Zeros({2, 3})), {}, "has 3 channels");
  ExpectRefused("batch_norm", WithTwoChannels(Zeros({2})), {}, "a batch and channels");
  ExpectRefused("batch_norm", WithTwoChannels(Zeros({2, 2})), {{"epsilon", -1.0f}}, "epsilon");
  ExpectRefused("batch_norm", WithTwoChannels(Zeros({2, 2}, kF64)), {}, "float64",
                ErrorKind::kType);
  ExpectRefused("batch_norm", {{"X", Zeros({2, 2})}}, {}, "Mean", ErrorKind::kNotFound);
}

void ExpectLayerNorm(const LoDTensor& x, int axis, bool scaled = true, bool shifted = true) {
  const int64_t rows = Product({x.dims().begin(), x.dims().begin() + axis});
  const int64_t width = Product({x.dims().begin() + axis, x.dims().end()});
  const LoDTensor scale = RandomTensor(x.dtype(), {width}, 1);
  const LoDTensor bias = RandomTensor(x.dtype(), {width}, 2);
  Doubles y = Elements(x);
  const Statistics row = StatisticsOf(y, rows, [&](int64_t i) { return i / width; });
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    y[i] = (y[i] - row.mean[i / width]) * std::pow(row.variance[i / width] + 1e-3f, -0.5);
    if (scaled) y[i] *= At(scale, {i % width});
    if (shifted) y[i] += At(bias, {i % width});
  }
  OpCase test{"layer_norm",
              {{"X", x}},
              {{"begin_norm_axis", axis}, {"epsilon", 1e-3f}},
              {{"Y", Tensor(x.dims(), y, x.dtype()).WithLoD(x.lod())}}};
  if (scaled) test.inputs.push_back({"Scale", scale});
  if (shifted) test.inputs.push_back({"Bias", bias});
  ExpectOutput(test);
}

TEST(LayerNorm, TakesRowsOfAnyWidth) {
  for (const int64_t width : {1, 3, 8, 13, 24, 40, 70, 100}) {
    ExpectLayerNorm(RandomTensor(kF32, {3, width}), 1);
  }
  ExpectLayerNorm(RandomTensor(kF32, {300, 120}), 1);
  ExpectLayerNorm(Zeros({0, 4}), 1);
  ExpectLayerNorm(Zeros({2, 0}), 1);
}

TEST(LayerNorm, JoinsTheTrailingAxesAndNeedsNoScaleOrBias) {
  for (const DType dtype : {kF32, kF64}) {
    const LoDTensor x = RandomTensor(dtype, {2, 3, 4, 5}).WithLengths({1, 1});
    ExpectLayerNorm(x, 1, true, false);
    ExpectLayerNorm(x, 2, false, true);
    ExpectLayerNorm(x, 3, false, false);
  }
}

TEST(LayerNorm, KeepsASmallSpreadAroundALargeMean) {
  ExpectOutput({"layer_norm",
                {{"X", Tensor({1, 4}, {9999, 10001, 9999, 10001})}},
                {},
                {{"Y", Tensor({1, 4}, {-0.999995, 0.999995, -0.999995, 0.999995})}}});
}

TEST(LayerNorm, GivesPaddlesMeanAndVariance) {
  ExpectOutput({"layer_norm",
                {{"X", Tensor({2, 2, 2}, {1, 4, 9, 16, 25, 36, 49, 64})}},
                {{"begin_norm_axis", 2}},
                {{"Y", Tensor({2, 2, 2}, {-0.9999978, 0.9999978, -0.9999996, 0.9999996, -0.9999998,
                                          0.9999998, -0.9999999, 0.9999999})},
                 {"Mean", Tensor({2, 2}, {2.5, 12.5, 30.5, 56.5})},
                 {"Variance", Tensor({2, 2}, {2.25, 12.25, 30.25, 56.25})}}});
}

TEST(LayerNorm, RefusesWhatDoesNotFit) {
  const SlotValue x = {"X", Zeros({2, 3})};
  ExpectRefused("layer_norm", {x}, {{"begin_norm_axis", 2}}, "out of range");
  ExpectRefused("layer_norm", {x, {"Scale", Zeros({2})}}, {}, "expected 3");
  ExpectRefused("layer_norm", {x, {"Bias", Zeros({4})}}, {}, "expected 3");
}

// softmax(x)ᵢ = 1 / Σⱼ exp(xⱼ - xᵢ), which needs no maximum.
void ExpectSoftmax(const LoDTensor& x, int axis) {
  const int along = axis < 0 ? axis + x.rank() : axis;
  const LoDTensor out = Tabulate(x.dtype(), x.dims(), [&](const Dims& i) {
    const double own = At(x, i);
    double sum = 0;
    Dims j = i;
    for (j[along] = 0; j[along] < x.dims()[along]; ++j[along]) sum += std::exp(At(x, j) - own);
    return 1 / sum;
  });
  ExpectOut("softmax", {{"X", x}}, {{"axis", axis}}, out.WithLoD(x.lod()));
}

TEST(Softmax, TakesLinesOfAnyLength) {
  for (const int64_t length : {0, 1, 3, 8, 13, 24, 40, 70, 100}) {
    ExpectSoftmax(RandomTensor(kF32, {3, length}, 0, -5, 5), -1);
  }
  ExpectSoftmax(RandomTensor(kF32, {1000, 13}), -1);
  ExpectOut("softmax", {{"X", Tensor({}, {7})}}, {}, Tensor({}, {1}));
}

TEST(Softmax, WorksAlongOneAxisWithoutFlattening) {
  for (const DType dtype : {kF32, kF64}) {
    for (const int axis : {0, 1, -2, 3}) {
      ExpectSoftmax(RandomTensor(dtype, {2, 3, 4, 5}).WithLengths({2}), axis);
    }
  }
}

TEST(Softmax, JoinsThePartsOfLongLines) {
  ExpectSoftmax(RandomTensor(kF64, {1, 1030}, 0, -5, 5), 1);
  ExpectSoftmax(RandomTensor(kF32, {2, 35, 3}, 0, -5, 5), 1);
  Doubles masked(40, -kInfinity);
  Doubles shares(40, 0);
  masked[37] = 2;
  shares[37] = 1;
  ExpectOut("softmax", {{"X", Vector(masked)}}, {}, Vector(shares));
}

TEST(Softmax, NeitherOverflowsNorUnderflows) {
  ExpectSoftmax(RandomTensor(kF32, {2, 13}, 0, 1000, 1005), 1);
  ExpectSoftmax(RandomTensor(kF32, {2, 13}, 0, -1005, -1000), 1);
  const LoDTensor halves = Vector({0.5, 0, 0, 0.5});
  ExpectOut("softmax", {{"X", Vector({0, -1e4, -kInfinity, 0})}}, {}, halves);
  // Differences cannot check the gradient here: their step of 1e20 would magnify its exp(-64).
  EXPECT_TRUE(
      CheckOutput({"softmax", {{"X", Vector({0, -1e30, -kInfinity, 0})}}, {}, {{"Out", halves}}}));
}

TEST(Softmax, SpreadsANaNOverItsLine) {
  ExpectOut("softmax", {{"X", Tensor({2, 2}, {kNaN, 1, 1, 1})}}, {},
            Tensor({2, 2}, {kNaN, kNaN, 0.5, 0.5}));
}

TEST(Softmax, RefusesAnAxisOutOfRange) {
  ExpectRefused("softmax", {{"X", Zeros({2, 3})}}, {{"axis", 2}}, "out of range");
  ExpectRefused("softmax", {{"X", Zeros({2, 3})}}, {{"axis", -3}}, "out of range");
}

}  // namespace
}  // namespace skiff::op_test
