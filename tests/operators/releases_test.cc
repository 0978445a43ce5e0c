// Where Paddle's releases differ, and where Paddle departs from the plain formula. Each value was
// seen in the release that the case names, or else in Paddle 2.6.2.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

constexpr int64_t kPaddle18 = 1'008'005;
constexpr int64_t kPaddle26 = 2'006'002;
constexpr int64_t kPaddle30 = 3'000'000;
constexpr int64_t kPaddle33 = 3'003'001;

void ExpectInRelease(int64_t version, const std::string& type, const Inputs& inputs,
                     const Attrs& attrs, const LoDTensor& out) {
  SCOPED_TRACE(version);
  ExpectOutput({type, inputs, attrs, {{"Out", out}}, {}, version});
}

TEST(Releases, ABackwardSliceEndsAsItsReleaseSays) {
  const auto expect = [](int64_t version, int start, int end, const Doubles& out) {
    ExpectInRelease(
        version, "strided_slice", {{"Input", Counting({4})}},
        {{"axes", Ints{0}}, {"starts", Ints{start}}, {"ends", Ints{end}}, {"strides", Ints{-1}}},
        Vector(out));
  };
  expect(kPaddle18, 2, -5, {3, 2, 1});
  expect(kPaddle26, 2, -1, {3, 2, 1});
  expect(kPaddle26, 2, -5, {3, 2});
  expect(kPaddle30, 2, -1, {});
  expect(kPaddle33, 2, -5, {3, 2, 1});
  expect(kPaddle33, -5, -9, {});
}

TEST(Releases, SoDoesABackwardAssignment) {
  const auto expect = [](int64_t version, int end, const Doubles& out) {
    ExpectInRelease(
        version, "set_value", {{"Input", Counting({4})}, {"ValueTensor", Vector({9})}},
        {{"axes", Ints{0}}, {"starts", Ints{2}}, {"ends", Ints{end}}, {"steps", Ints{-1}}},
        Vector(out));
  };
  expect(kPaddle26, -1, {9, 9, 9, 4});
  expect(kPaddle26, -5, {9, 9, 9, 4});
  expect(kPaddle33, -1, {1, 2, 3, 4});
}

TEST(Releases, Paddle1TruncatesTheRemainderOfIntegersAlone) {
  ExpectInRelease(kPaddle18, "elementwise_mod",
                  {{"X", Vector({-5.5, 5.5})}, {"Y", Vector({2, -2})}}, {}, Vector({0.5, -0.5}));
  EXPECT_TRUE(CheckOutput({"elementwise_mod",
                           {{"X", Vector({-5, 5}, kI64)}, {"Y", Vector({3, -3}, kI64)}},
                           {},
                           {{"Out", Vector({-2, 2}, kI64)}},
                           {},
                           kPaddle18}));
}

TEST(Releases, Paddle1CountsTheOverhangOfAnInclusiveAverage) {
  const auto attrs = [](const Ints& window) -> Attrs {
    return {{"pooling_type", "avg"},
            {"ksize", window},
            {"strides", window},
            {"ceil_mode", true},
            {"exclusive", false}};
  };
  const Inputs image = {{"X", Counting({1, 1, 3, 3})}};
  ExpectInRelease(kPaddle18, "pool2d", image, attrs({2, 2}),
                  Tensor({1, 1, 2, 2}, {3, 2.25, 3.75, 2.25}));
  ExpectInRelease(kPaddle26, "pool2d", image, attrs({2, 2}),
                  Tensor({1, 1, 2, 2}, {3, 4.5, 7.5, 9}));
  ExpectInRelease(kPaddle18, "pool3d", {{"X", Counting({1, 1, 3, 1, 1})}}, attrs({2, 1, 1}),
                  Tensor({1, 1, 2, 1, 1}, {1.5, 1.5}));
}

TEST(Releases, HalvesRoundToEvenAndEqualIsExactFromPaddle31) {
  const Inputs halves = {{"X", Vector({0.5, 1.5, 2.5})}};
  const Inputs close = {{"X", Vector({0})}, {"Y", Vector({1e-9})}};
  for (const bool is_31 : {false, true}) {
    const int64_t version = is_31 ? 3'001'000 : kPaddle30;
    const LoDTensor whole = is_31 ? Vector({0, 2, 2}) : Vector({1, 2, 3});
    EXPECT_TRUE(CheckOutput({"round", halves, {}, {{"Out", whole}}, {}, version}));
    ExpectInRelease(version, "equal", close, {}, Vector({is_31 ? 0.0 : 1.0}, DType::kBool));
  }
}

TEST(Releases, TiesShareTheirGradientFromPaddle31) {
  for (const bool is_31 : {false, true}) {
    const auto expect = [&](const char* type, const Inputs& inputs, const Attrs& attrs,
                            const LoDTensor& out, const Inputs& gradients) {
      ExpectOutput(
          {type, inputs, attrs, {{"Out", out}}, {}, is_31 ? 3'001'000 : kPaddle30, gradients});
    };
    const double each = is_31 ? 0.5 : 1;
    expect("reduce_max", {{"X", Vector({1, 1, 0})}}, {}, Tensor({}, {1}),
           {{"X", Vector({each, each, 0})}});
    expect("elementwise_min", {{"X", Vector({1, 0, 3})}, {"Y", Vector({1, 2, 2})}}, {},
           Vector({1, 0, 2}), {{"X", Vector({1 - each, 1, 0})}, {"Y", Vector({each, 0, 1})}});
    const double at_bound = is_31 ? 1 : 0;
    expect("clip", {{"X", Vector({-1, 0, 0.5, 1})}}, {{"min", 0.0f}, {"max", 1.0f}},
           Vector({0, 0, 0.5, 1}), {{"X", Vector({0, at_bound, 1, at_bound})}});
  }
}

TEST(Releases, Paddle1CallsTheAxisOfFlipAndRollDims) {
  const Inputs x = {{"X", Counting({2, 2})}};
  ExpectInRelease(kPaddle18, "flip", x, {{"dims", Ints{0}}}, Tensor({2, 2}, {3, 4, 1, 2}));
  ExpectInRelease(kPaddle18, "roll", x, {{"dims", Ints{1}}, {"shifts", Ints{1}}},
                  Tensor({2, 2}, {2, 1, 4, 3}));
}

TEST(Releases, ShapesOfRankZero) {
  ExpectInRelease(kPaddle18, "arg_max", {{"X", Vector({1, 3, 2})}}, {{"axis", 0}},
                  Tensor({}, {1}, kI64));
  ExpectInRelease(kPaddle26, "flatten2", {{"X", Tensor({}, {7})}}, {{"axis", 0}}, Vector({7}));
}

TEST(Releases, Paddle1TakesLeakyReluToBeTheGreaterOfXAndAlphaX) {
  const Inputs x = {{"X", Vector({-1, 2})}};
  ExpectInRelease(kPaddle18, "leaky_relu", x, {{"alpha", 3.0f}}, Vector({-1, 6}));
  ExpectInRelease(kPaddle26, "leaky_relu", x, {{"alpha", 3.0f}}, Vector({-3, 2}));
}

TEST(Releases, EarlyMishTakesAShortCutBelowItsThreshold) {
  const auto expect = [](int64_t version, float threshold, double softplus) {
    EXPECT_TRUE(CheckOutput({"mish",
                             {{"X", Vector({-2})}},
                             {{"threshold", threshold}},
                             {{"Out", Vector({-2 * std::tanh(softplus)})}},
                             {},
                             version}));
  };
  expect(kPaddle18, 1, std::exp(-2));
  expect(kPaddle18, -3, std::log1p(std::exp(-2)));
  expect(kPaddle26, 1, std::log1p(std::exp(-2)));
}

TEST(Releases, InterpolationChangesInPaddle3) {
  const Attrs centred = {{"align_corners", false}, {"align_mode", 0}};
  const Inputs volume = {{"X", Tensor({1, 1, 1, 1, 3}, {0, 1, 2})}};
  const Attrs to_one = {centred[0], centred[1], {"scale", Floats{1, 1, 0.6f}}};
  ExpectInRelease(3'002'000, "trilinear_interp_v2", volume, to_one, Zeros({1, 1, 1, 1, 1}));
  ExpectInRelease(kPaddle33, "trilinear_interp_v2", volume, to_one,
                  Tensor({1, 1, 1, 1, 1}, {1.0 / 3}));

  const Inputs image = {{"X", Row({0, 1, 2})}};
  const Attrs wider = {centred[0], centred[1], {"scale", 1.5f}};
  ExpectInRelease(kPaddle26, "bilinear_interp", image, wider, Row({0, 0.625, 1.375, 2}));
  ExpectInRelease(kPaddle30, "bilinear_interp", image, wider, Row({0, 0.5, 7.0 / 6, 11.0 / 6}));
}

TEST(AsPaddle, TheSignOfNaNIsNaN) {
  EXPECT_TRUE(
      CheckOutput({"sign", {{"X", Vector({kNaN, -2, 0})}}, {}, {{"Out", Vector({kNaN, -1, 0})}}}));
}

TEST(Releases, Paddle3AddsAttributes) {
  ExpectInRelease(kPaddle33, "thresholded_relu", {{"X", Vector({0.5, 2})}}, {{"value", -5.0f}},
                  Vector({-5, 2}));
  ExpectOutput({"max_pool2d_with_index",
                {{"X", Counting({1, 1, 3, 3})}},
                {{"ksize", Ints{2, 2}}, {"strides", Ints{2, 2}}, {"ceil_mode", true}},
                {{"Out", Tensor({1, 1, 2, 2}, {5, 6, 8, 9})},
                 {"Mask", Tensor({1, 1, 2, 2}, {4, 5, 7, 8}, kI32)}}});
}

TEST(AsPaddle, ASoftmaxTakesNoLogitToLieMoreThan64Below) {
  const double least = std::exp(-64.0);
  constexpr Tolerance kRelative{1e-5, 0};
  for (const Dims& dims : {Dims{1, 4}, Dims{4, 1}}) {
    const Inputs x = {{"X", Tensor(dims, {5, -80, -115, -kInfinity})}};
    const Attrs axis = {{"axis", dims[0] == 1 ? 1 : 0}};
    EXPECT_TRUE(CheckOutput(
        {"softmax", x, axis, {{"Out", Tensor(dims, {1, least, least, least})}}, kRelative}));
    EXPECT_TRUE(CheckOutput({"log_softmax", x, axis, {{"Out", Tensor(dims, {0, -64, -64, -64})}}}));
  }
  EXPECT_TRUE(
      CheckOutput({"softmax_with_cross_entropy",
                   {{"Logits", Tensor({1, 3}, {0, -120, 3})}, {"Label", Tensor({1, 1}, {1}, kI64)}},
                   {},
                   {{"Loss", Tensor({1, 1}, {64.048584})}}}));
}

// Paddle keeps a NaN only if it is the last of its window.
TEST(AsPaddle, MaxPoolingKeepsNaNUnlessItGivesIndices) {
  const LoDTensor x = Row({1, kNaN, kNaN, 1, kNaN, kNaN, 2, 3});
  const Attrs attrs = {{"ksize", Ints{1, 2}}, {"strides", Ints{1, 2}}};
  const LoDTensor pooled = Row({kNaN, kNaN, kNaN, 3});
  EXPECT_TRUE(CheckOutput({"pool2d", {{"X", x}}, attrs, {{"Out", pooled}}}));
  const Attrs last = {attrs[0], attrs[1], {"data_format", "NHWC"}};
  EXPECT_TRUE(
      CheckOutput({"pool2d", {{"X", ChannelsLast(x)}}, last, {{"Out", ChannelsLast(pooled)}}}));
  EXPECT_TRUE(CheckOutput({"pool2d_grad",
                           {{"X", ChannelsLast(x)}, {"Out@GRAD", Counting({1, 1, 4, 1})}},
                           last,
                           {{"X@GRAD", ChannelsLast(Row({0, 0, 0, 0, 0, 0, 0, 4}))}}}));
  EXPECT_TRUE(CheckOutput({"max_pool2d_with_index",
                           {{"X", x}},
                           attrs,
                           {{"Out", Row({1, 1, std::numeric_limits<float>::lowest(), 3})},
                            {"Mask", Tensor({1, 1, 1, 4}, {0, 3, -1, 7}, kI32)}}}));
}

TEST(AsPaddle, AnOverwrittenValueOfPutAlongAxisHasNoGradient) {
  ExpectOutput({.type = "put_along_axis",
                .inputs = {{"Input", Counting({3})},
                           {"Index", Vector({1, -2, 0}, kI64)},
                           {"Value", Vector({4, 5, 6})}},
                .attrs = {{"Axis", 0}},
                .outputs = {{"Result", Vector({6, 5, 3})}},
                .gradients = {{"Input", Vector({0, 0, 3})}, {"Value", Vector({0, 2, 1})}},
                .cotangent = Counting({3})});
}

TEST(AsPaddle, FakeQuantisationMultipliesTheScaleFirst) {
  // Numbers around each half between two levels, where the order of the products decides.
  constexpr float kScale = 2.7f;
  const float factor = 127 * (1 / kScale);
  Floats x;
  for (int level = 0; level < 127; ++level) {
    const float half = (static_cast<float>(level) + 0.5f) / factor;
    x.insert(x.end(), {std::nextafter(half, 0.0f), half, -std::nextafter(half, kScale)});
  }
  for (const int round_type : {0, 1}) {
    Doubles out;
    for (const float item : x) {
      const float steps = factor * item;
      out.push_back(double{round_type == 0 ? std::rint(steps) : std::round(steps)} * kScale / 127);
    }
    EXPECT_TRUE(
        CheckOutput({"fake_quantize_dequantize_moving_average_abs_max",
                     {{"X", LoDTensor::From({std::ssize(x)}, x)}, {"InScale", Vector({kScale})}},
                     {{"is_test", true}, {"round_type", round_type}},
                     {{"Out", Vector(out)}}}));
  }
}

TEST(AsPaddle, TheWholePartOfALabelIsComparedWithIgnoreIndex) {
  ExpectOut("sigmoid_cross_entropy_with_logits",
            {{"X", Vector({1, 1})}, {"Label", Vector({0.5, 1})}}, {{"ignore_index", 0}},
            Vector({0, 0.31326166}));
}

}  // namespace
}  // namespace skiff::op_test
