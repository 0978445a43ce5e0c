// One huge, infinite or NaN pixel must reach only the outputs whose windows hold it. The inputs are
// ones, so that each expected value is a count.

#include <cmath>
#include <limits>

#include "skiff/op_test.h"
#include "skiff/skiff.h"

namespace skiff {
namespace {

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr std::array kOutliers = {1e4f, -1e6f, 1e9f, 1e30f, kInf, -kInf, NAN};

LoDTensor Filled(const Dims& dims, float value) {
  return LoDTensor::From(dims, std::vector(static_cast<size_t>(Numel(dims)), value));
}

class Outliers : public testing::Test {
 protected:
  // Also checks that the number of threads changes no bit.
  LoDTensor Run(const OpDesc& op, const Feeds& feeds) const {
    ProgramDesc desc;
    for (const auto& [name, tensor] : feeds)
      desc.blocks[0].vars.push_back({.name = name, .dims = tensor.dims()});
    for (const std::string& name : weights.Names())
      desc.blocks[0].vars.push_back(
          {.name = name, .dims = weights.Get(name).dims(), .persistable = true});
    desc.blocks[0].ops = {op};
    const auto run = [&](const Options& options) {
      return Model(Program(desc), weights, {.fetches = {"out"}, .execution = options})
          .Run(feeds)[0];
    };
    LoDTensor out = run({.threads = 1, .check_memory = true});
    EXPECT_TRUE(std::ranges::equal(out.bytes(), run({}).bytes()));
    return out;
  }

  Scope weights;
};

// The image ends within a tile both ways, and has enough pixels for the gradients to use Winograd.
constexpr int64_t kChannels = 19, kHeight = 22, kWidth = 27;
const Dims kImage = {1, kChannels, kHeight, kWidth};
const Dims kFilter = {kChannels, kChannels, 3, 3};
const std::vector<AttrDesc> kPadded = {{"paddings", std::vector{1, 1}}};

// Every place in a tile, and those in the partial tiles of the corner.
std::vector<std::pair<int64_t, int64_t>> Places() {
  std::vector<std::pair<int64_t, int64_t>> places = {{0, 0}, {21, 26}, {20, 24}, {21, 5}, {6, 26}};
  for (int64_t i = 0; i < 16; ++i) places.emplace_back(8 + i / 4, 4 + i % 4);
  return places;
}

int64_t TapsOnImage(int64_t at, int64_t extent) { return at == 0 || at == extent - 1 ? 2 : 3; }

testing::AssertionResult IsClose(float got, double expected) {
  if (std::isnan(expected)
          ? std::isnan(got)
          : got == expected || std::abs(got - expected) <= 1e-4 * std::abs(expected))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << got << " in place of " << expected;
}

TEST_F(Outliers, StayInTheirWindowsInAConvolutionAndItsInputGradient) {
  weights.Set("w", Filled(kFilter, 1));
  const OpDesc forward{
      "conv2d", {{"Input", {"x"}}, {"Filter", {"w"}}}, {{"Output", {"out"}}}, kPadded};
  const OpDesc backward{"conv2d_grad",
                        {{"Input", {"x"}}, {"Filter", {"w"}}, {"Output@GRAD", {"x"}}},
                        {{"Input@GRAD", {"out"}}},
                        kPadded};
  for (size_t trial = 0; const auto& [row, column] : Places()) {
    for (const float background : {1.0f, 0.0f}) {
      const float outlier = kOutliers[trial++ % kOutliers.size()];
      LoDTensor x = Filled(kImage, background);
      x.data<float>()[(17 * kHeight + row) * kWidth + column] = outlier;
      for (const OpDesc& op : {forward, backward}) {
        const LoDTensor out = Run(op, {{"x", x}});
        for (int64_t i = 0; i < out.numel(); ++i) {
          const int64_t y = i / kWidth % kHeight;
          const int64_t z = i % kWidth;
          double sum =
              static_cast<double>(kChannels * TapsOnImage(y, kHeight) * TapsOnImage(z, kWidth)) *
              background;
          if (std::abs(y - row) <= 1 && std::abs(z - column) <= 1) sum += outlier - background;
          ASSERT_TRUE(IsClose(out.data<float>()[i], sum)) << op.type << ' ' << outlier << ' ' << i;
        }
      }
    }
  }
}

// The first row of windows ends just above the huge rows.
TEST_F(Outliers, StayInTheirWindowsUnderAFilterOfAnySize) {
  const OpDesc op{"conv2d", {{"Input", {"x"}}, {"Filter", {"w"}}}, {{"Output", {"out"}}}};
  for (int64_t height = 2; height <= 11; ++height) {
    for (const int64_t width : {3, 5, 9}) {
      weights.Set("w", Filled({kChannels, kChannels, height, width}, 1));
      LoDTensor x = Filled(kImage, 1);
      std::fill_n(&x.data<float>()[height * kWidth], (kHeight - height) * kWidth, 1.2345e8f);
      EXPECT_TRUE(IsClose(Run(op, {{"x", x}}).data<float>()[1],
                          static_cast<double>(kChannels * height * width)))
          << height << " × " << width;
    }
  }
}

// The guard's idea of an ordinary pixel must follow neither a large region nor the data's scale.
TEST_F(Outliers, StayInTheirWindowsAtAnyScaleAndInAnyNumber) {
  weights.Set("w", Filled(kFilter, 1));
  const OpDesc op{"conv2d", {{"Input", {"x"}}, {"Filter", {"w"}}}, {{"Output", {"out"}}}, kPadded};
  for (const float scale : {1e-8f, 1.0f, 1e5f}) {
    for (const int64_t huge_rows : {1, 17}) {
      LoDTensor x = Filled(kImage, scale);
      const float huge = huge_rows == 1 ? 1.2345e6f * scale : 1.2345e12f;
      std::fill_n(x.data<float>().begin(), huge_rows * kWidth, huge);
      const LoDTensor out = Run(op, {{"x", x}});
      for (int64_t z = 1; z < kWidth - 1; ++z) {
        ASSERT_TRUE(
            IsClose(out.data<float>()[(huge_rows + 1) * kWidth + z], 9.0 * kChannels * scale))
            << scale << ' ' << huge_rows;
      }
    }
  }
}

// The other operand is zero around the outlier, as under a mask, so that it adds nothing.
TEST_F(Outliers, ThatAreMaskedLeaveAFilterGradientAlone) {
  weights.Set("w", Filled(kFilter, 1));
  const OpDesc op{"conv2d_grad",
                  {{"Input", {"x"}}, {"Filter", {"w"}}, {"Output@GRAD", {"dy"}}},
                  {{"Filter@GRAD", {"out"}}},
                  kPadded};
  for (const auto& [row, column] : Places()) {
    for (const bool in_cotangent : {false, true}) {
      LoDTensor spiked = Filled(kImage, 1);
      LoDTensor masked = Filled(kImage, 1);
      spiked.data<float>()[row * kWidth + column] = 1.2345e9f;
      for (int64_t i = 0; i < kHeight * kWidth; ++i) {
        if (std::abs(i / kWidth - row) <= 1 && std::abs(i % kWidth - column) <= 1)
          masked.data<float>()[i] = 0;
      }
      const LoDTensor& x = in_cotangent ? masked : spiked;
      const LoDTensor& dy = in_cotangent ? spiked : masked;
      const LoDTensor out = Run(op, {{"x", x}, {"dy", dy}});
      for (int64_t tap = 0; tap < 9; ++tap) {  // of the first output and input
        double sum = 0;
        for (int64_t i = 0; i < kHeight * kWidth; ++i) {
          const int64_t y = i / kWidth + tap / 3 - 1;
          const int64_t z = i % kWidth + tap % 3 - 1;
          if (y >= 0 && y < kHeight && z >= 0 && z < kWidth)
            sum += double{x.data<float>()[y * kWidth + z]} * dy.data<float>()[i];
        }
        ASSERT_TRUE(IsClose(out.data<float>()[tap], sum)) << row << ' ' << column << ' ' << tap;
      }
    }
  }
}

// The bin's two samples each way are at 3.25 and 9.75, and pixel (6, 6) lies between them.
TEST_F(Outliers, BetweenTheSamplesOfRoiAlignAreNotRead) {
  const LoDTensor boxes = LoDTensor::From<float>({1, 4}, {0, 0, 13, 13}).WithLengths({1});
  const std::vector<AttrDesc> attrs = {
      {"pooled_height", 1}, {"pooled_width", 1}, {"sampling_ratio", 2}};
  LoDTensor x = Filled({1, 1, 14, 14}, 1);
  for (const int pixel : {6 * 14 + 6, 3 * 14 + 6, 6 * 14 + 3}) x.data<float>()[pixel] = NAN;
  const LoDTensor out =
      Run({"roi_align", {{"X", {"x"}}, {"ROIs", {"boxes"}}}, {{"Out", {"out"}}}, attrs},
          {{"x", x}, {"boxes", boxes}});
  EXPECT_FLOAT_EQ(out.data<float>()[0], 1);

  const LoDTensor d_x = Run({"roi_align_grad",
                             {{"X", {"x"}}, {"ROIs", {"boxes"}}, {"Out@GRAD", {"dy"}}},
                             {{"X@GRAD", {"out"}}},
                             attrs},
                            {{"x", x}, {"boxes", boxes}, {"dy", Filled({1, 1, 1, 1}, kInf)}});
  EXPECT_EQ(std::ranges::count(d_x.data<float>(), kInf), 16);
  EXPECT_EQ(std::ranges::count(d_x.data<float>(), 0.0f), 14 * 14 - 16);
}

TEST_F(Outliers, InOneRowOfThetaLeaveTheOtherCoordinateAlone) {
  const LoDTensor grid = Run({"affine_grid",
                              {{"Theta", {"theta"}}},
                              {{"Output", {"out"}}},
                              {{"output_shape", std::vector{1, 1, 2, 2}}}},
                             {{"theta", LoDTensor::From<float>({1, 2, 3}, {2, 0, 1, NAN, 1, 0})}});
  for (size_t point = 0; point < 4; ++point) {
    EXPECT_EQ(grid.data<float>()[2 * point], point % 2 == 0 ? -1 : 3);
    EXPECT_TRUE(std::isnan(grid.data<float>()[2 * point + 1]));
  }
}

TEST_F(Outliers, AtAPointOffTheImageGiveTheSamplerNoGradient) {
  const LoDTensor d_x = Run({"grid_sampler_grad",
                             {{"X", {"x"}}, {"Grid", {"grid"}}, {"Output@GRAD", {"dy"}}},
                             {{"X@GRAD", {"out"}}}},
                            {{"x", Filled({1, 2, 4, 4}, 1)},
                             {"grid", Filled({1, 1, 1, 2}, 5)},
                             {"dy", Filled({1, 2, 1, 1}, kInf)}});
  EXPECT_EQ(std::ranges::count(d_x.data<float>(), 0.0f), 32);
}

}  // namespace
}  // namespace skiff
