// Pooling with indices and its reverse, power-average pooling, and antialiased resizing.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

TEST(MaxPool3dWithIndex, FindsTheFirstMaximum) {
  for (const DType dtype : {kF32, kF64}) {
    const LoDTensor x = Tensor({1, 1, 2, 2, 3}, {1, 9, 2, 3, 4, 5, 6, 7, 8, 0, -1, 10}, dtype);
    ExpectOutput({"max_pool3d_with_index",
                  {{"X", x}},
                  {{"ksize", Ints{2, 1, 2}}, {"strides", Ints{1, 1, 2}}, {"ceil_mode", true}},
                  {{"Out", Tensor({1, 1, 1, 2, 2}, {9, 8, 4, 10}, dtype)},
                   {"Mask", Tensor({1, 1, 1, 2, 2}, {1, 8, 4, 11}, kI32)}}});
  }
  const auto expect = [](const Doubles& x, const Attrs& attrs, const Doubles& out,
                         const Doubles& mask) {
    const Dims dims = {1, 1, std::ssize(out), 1, 1};
    EXPECT_TRUE(CheckOutput({"max_pool3d_with_index",
                             {{"X", Tensor({1, 1, std::ssize(x), 1, 1}, x)}},
                             attrs,
                             {{"Out", Tensor(dims, out)}, {"Mask", Tensor(dims, mask, kI32)}}}));
  };
  expect({1, 3, 3}, {{"ksize", Ints{2, 1, 1}}, {"adaptive", true}}, {3, 3}, {1, 1});
  expect({kNaN, 2, 1}, {{"global_pooling", true}}, {2}, {1});
  ExpectRefused("max_pool3d_with_index", {{"X", Zeros({1, 1, 1, 1, 1})}},
                {{"ksize", Ints{3, 1, 1}}}, "too small");
}

TEST(MaxPool3dWithIndex, GivesNoGradientFromAWindowOfPadding) {
  const double lowest = std::numeric_limits<float>::lowest();
  const LoDTensor x = Tensor({1, 1, 1, 1, 1}, {5});
  const OpCase test{.type = "max_pool3d_with_index",
                    .inputs = {{"X", x}},
                    .attrs = {{"ksize", Ints{1, 1, 1}}, {"paddings", Ints{0, 0, 1}}},
                    .outputs = {{"Out", Tensor({1, 1, 1, 1, 3}, {lowest, 5, lowest})},
                                {"Mask", Tensor({1, 1, 1, 1, 3}, {-1, 0, -1}, kI32)}},
                    .gradients = {{"X", Tensor(x.dims(), {1})}},
                    .surrogate_gradient = true};  // Differences drown beside the lowest number.
  EXPECT_TRUE(CheckOutput(test));
  EXPECT_TRUE(CheckGrad(test));
}

TEST(FractionalMaxPool, SpreadsItsWindowsUnevenly) {
  // With α = 7 / 3 and u = 0.9 × 4 / 7, the windows start at ⌊(i + u) α⌋ - ⌊u α⌋ = 0, 2 and 4.
  const Doubles x = {1, 2, 7, 3, 6, 4, 5};
  ExpectOutput({"fractional_max_pool2d",
                {{"x", Row(x)}},
                {{"output_size", Ints{1, 3}}, {"random_u", 0.9f}},
                {{"out", Row({2, 7, 6})}, {"mask", Row({1, 2, 4}).Cast(kI32)}}});
  // With a kernel of 2, α = 5 / 2 and they start at 0, 2 and 5.
  ExpectOutput(
      {"fractional_max_pool3d",
       {{"x", Tensor({1, 1, 7, 1, 1}, x)}},
       {{"output_size", Ints{3, 1, 1}}, {"kernel_size", Ints{2, 1, 1}}, {"random_u", 0.1f}},
       {{"out", Tensor({1, 1, 3, 1, 1}, {2, 7, 5})}}});
  ExpectRefused("fractional_max_pool2d", {{"x", Row(x)}}, {{"output_size", Ints{1, 3}}},
                "random_u is 0", ErrorKind::kUnsupported);
  ExpectRefused("fractional_max_pool2d", {{"x", Row(x)}},
                {{"output_size", Ints{1, 8}}, {"random_u", 0.5f}}, "too small");
}

TEST(Unpool, PutsEachElementAtItsIndex) {
  const Inputs images = {{"X", Counting({1, 2, 1, 2})},
                         {"Indices", Tensor({1, 2, 1, 2}, {0, 5, 3, 1}, kI32)}};
  ExpectOut("unpool", images, {{"ksize", Ints{2, 2}}, {"unpooling_type", "max"}},
            Tensor({1, 2, 2, 3}, {1, 0, 0, 0, 0, 2, 0, 4, 0, 3, 0, 0}));
  ExpectOut("unpool3d",
            {{"X", Counting({1, 1, 2, 1, 1})}, {"Indices", Tensor({1, 1, 2, 1, 1}, {2, 1}, kI64)}},
            {{"output_size", Ints{2, 1, 2}}}, Tensor({1, 1, 2, 1, 2}, {0, 2, 1, 0}));
  ExpectRefused("unpool", images, {{"output_size", Ints{2, 2}}}, "outside the extents [4]");
  ExpectRefused("unpool", images, {{"output_size", Ints{2}}}, "expected 2 values");
}

TEST(LpPool, TakesTheNormOfWhatAWindowCovers) {
  const LoDTensor x = Row({3, 4, 5, 12, 2});
  const auto attrs = [](float p) {
    return Attrs{{"kernel_size", Ints{1, 2}},
                 {"strides", Ints{1, 2}},
                 {"ceil_mode", true},
                 {"norm_type", p}};
  };
  ExpectOutput({"lp_pool2d", {{"x", x}}, attrs(2), {{"out", Row({5, 13, 2})}}});
  ExpectOutput({"lp_pool2d", {{"x", x}}, attrs(INFINITY), {{"out", Row({4, 12, 2})}}});
  ExpectRefused("lp_pool2d", {{"x", x}}, attrs(0), "norm_type is 0");
  // Its table of every window's taps would take a gigabyte.
  ExpectRefused("sum_pool2d", {{"X", Zeros({1, 1, 1, 16000})}}, {{"ksize", Ints{1, 8000}}},
                "memory limit", ErrorKind::kMemory);
  ExpectOut("sum_pool2d", {{"X", Counting({1, 2, 2, 2})}},
            {{"ksize", Ints{2, 2}}, {"paddings", Ints{0, 0, 1, 0}}},
            Tensor({1, 2, 1, 2}, {1 + 3, 10, 5 + 7, 26}));
}

TEST(InterpAntialias, WidensItsFilterToShrink) {
  const auto attrs = [](const char* method, int32_t width) {
    return Attrs{
        {"interp_method", method}, {"out_h", 1}, {"out_w", width}, {"align_corners", false}};
  };
  const Inputs x = {{"X", Row({1, 2, 4, 8})}};
  // At half the size, the pixels are 1/4, 1/4, 3/4 and 5/4 of a stretched step from a centre.
  ExpectOut("interp_antialias", x, attrs("bilinear", 2),
            Row({(3 * 1 + 3 * 2 + 4) / 7.0, (2 + 3 * 4 + 3 * 8) / 7.0}));
  // There, Keys' kernel with a = -0.5 is 111, 111, 29 and -9 128ths.
  ExpectOut("interp_antialias", x, attrs("bicubic", 2),
            Row({(111 * 3 + 29 * 4 - 9 * 8) / 242.0, (111 * 12 + 29 * 2 - 9) / 242.0}));
  ExpectOut("interp_antialias", {{"X", Row({4, 8})}}, attrs("bilinear", 4), Row({4, 5, 7, 8}));
}

}  // namespace
}  // namespace skiff::op_test
