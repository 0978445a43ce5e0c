#include "skiff/executor.h"
#include "skiff/layers.h"
#include "tests/op_test/library_trial.h"
#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

struct Convolution {
  Dims input;  // as NCHW, whatever the layout
  Dims filter;
  Dims strides = {1, 1};
  Dims paddings = {0, 0, 0, 0};  // top, bottom, left, right
  Dims dilations = {1, 1};
  int groups = 1;
  Dims output_padding = {0, 0};
  bool bias = false;
  bool nhwc = false;
  DType dtype = kF32;
  const char* algorithm = "EXPLICIT";  // With any other, `paddings` is what it must work out.
  const char* method = "";
};

// A convolution gathers from a fine image into a coarse one, and its transpose scatters back. This
// calls `link(fine, coarse)` with the offsets, in their planes, of the pixels that one tap joins.
template <typename Link>
void ForEachLink(const Convolution& c, const Dims& fine, const Dims& coarse, int64_t tap,
                 Link link) {
  const int64_t top = tap / c.filter[3] * c.dilations[0] - c.paddings[0];
  const int64_t left = tap % c.filter[3] * c.dilations[1] - c.paddings[2];
  const int64_t down = c.strides[0];
  const int64_t across = c.strides[1];
  const int64_t fine_width = fine[3];
  const int64_t coarse_width = coarse[3];
  for (int64_t i = 0, y = top; i < coarse[2] && y < fine[2]; ++i, y += down) {
    for (int64_t j = 0, x = left; j < coarse_width && x < fine_width; ++j, x += across) {
      if (y >= 0 && x >= 0) link(y * fine_width + x, i * coarse_width + j);
    }
  }
}

Dims OutputDims(const Convolution& c, bool transposed) {
  Dims dims = {c.input[0], transposed ? c.filter[1] * c.groups : c.filter[0]};
  for (const int i : {0, 1}) {
    const int64_t loss =
        (c.filter[2 + i] - 1) * c.dilations[i] - c.paddings[2 * i] - c.paddings[2 * i + 1];
    const int64_t last = c.input[2 + i] - 1;
    dims.push_back(transposed ? last * c.strides[i] + loss + 1 + c.output_padding[i]
                              : (last - loss) / c.strides[i] + 1);
  }
  return dims;
}

// Adds up one shifted plane for each weight.
LoDTensor Convolve(const Convolution& c, bool transposed, const Doubles& x, const Doubles& filter,
                   const Doubles& bias) {
  const Dims dims = OutputDims(c, transposed);
  const int64_t taps = c.filter[2] * c.filter[3];
  const int64_t in_plane = c.input[2] * c.input[3];
  const int64_t out_plane = dims[2] * dims[3];
  Doubles out(Product(dims));
  for (int64_t i = 0; c.bias && i < std::ssize(out); ++i) out[i] = bias[i / out_plane % dims[1]];
  for (int64_t n = 0; n < dims[0]; ++n) {
    for (int64_t i = 0; i < std::ssize(filter); ++i) {
      const int64_t coarse = i / taps / c.filter[1];
      const int64_t fine = coarse / (c.filter[0] / c.groups) * c.filter[1] + i / taps % c.filter[1];
      const double* from = &x[(n * c.input[1] + (transposed ? coarse : fine)) * in_plane];
      double* to = &out[(n * dims[1] + (transposed ? fine : coarse)) * out_plane];
      const double weight = filter[i];
      if (transposed) {
        ForEachLink(c, dims, c.input, i % taps,
                    [&](int64_t a, int64_t b) { to[a] += weight * from[b]; });
      } else {
        ForEachLink(c, c.input, dims, i % taps,
                    [&](int64_t a, int64_t b) { to[b] += weight * from[a]; });
      }
    }
  }
  return Tensor(dims, out, c.dtype);
}

void ExpectConvolution(const std::string& type, const Convolution& c, double error_growth = 1) {
  SCOPED_TRACE("strides " + ToString(c.strides) + ", paddings " + ToString(c.paddings));
  const bool transposed = type == "conv2d_transpose";
  const LoDTensor x = RandomTensor(c.dtype, c.input, 1);
  const LoDTensor filter = RandomTensor(c.dtype, c.filter, 2);
  const LoDTensor bias = RandomTensor(c.dtype, {OutputDims(c, transposed)[1]}, 3);
  const LoDTensor out = Convolve(c, transposed, Elements(x), Elements(filter), Elements(bias));

  Tolerance tolerance = SumTolerance(c.dtype, c.input[1] / c.groups * c.filter[2] * c.filter[3]);
  tolerance.absolute *= error_growth;
  OpCase test{
      .type = type,
      .inputs = {{"Input", c.nhwc ? ChannelsLast(x) : x}, {"Filter", filter}},
      .attrs = {{"strides", c.strides},
                {"paddings", c.algorithm == std::string("EXPLICIT") ? c.paddings : Dims{7, 7}},
                {"padding_algorithm", c.algorithm},
                {"dilations", c.dilations},
                {"groups", c.groups},
                {"data_format", c.nhwc ? "NHWC" : "NCHW"}},
      .outputs = {{"Output", c.nhwc ? ChannelsLast(out) : out}},
      .tolerance = tolerance,
      .method = c.method};
  if (c.bias) test.inputs.push_back({"Bias", bias});
  if (transposed) test.attrs.push_back({"output_padding", c.output_padding});
  ExpectOutput(test);
}

void ExpectConv(const Convolution& c) { ExpectConvolution("conv2d", c); }
void ExpectDepthwise(const Convolution& c) { ExpectConvolution("depthwise_conv2d", c); }
void ExpectTransposed(const Convolution& c) { ExpectConvolution("conv2d_transpose", c); }

// The transforms of F(4×4, 3×3) make the rounding error about ten times that of a direct sum
// (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", on accuracy).
void ExpectWinograd(Convolution c) {
  c.method = "winograd";
  ExpectConvolution("conv2d", c, 10);
}

// The row 1, 2, ..., width under the filter (1, 10, 100), so that each digit shows one tap.
void ExpectDigits(const std::string& type, int64_t width, const Attrs& attrs, const Doubles& out) {
  ExpectOutput({type,
                {{"Input", Counting({1, 1, 1, width})}, {"Filter", Row({1, 10, 100})}},
                attrs,
                {{"Output", Row(out)}}});
}

TEST(Conv2d, DoesNotFlipItsFilter) {
  ExpectDigits("conv2d", 4, {}, {321, 432});
  ExpectDigits("conv2d", 3, {{"paddings", Ints{0, 1}}, {"data_format", "AnyLayout"}},
               {210, 321, 32});
}

TEST(Conv2d, HasAMethodForEachKindOfFilter) {
  ExpectConv({.input = {1, 15, 4, 5}, .filter = {16, 15, 3, 3}, .method = "gemm"});
  ExpectConv({.input = {1, 6, 4, 5}, .filter = {4, 3, 1, 1}, .groups = 2, .method = "gemm"});
  ExpectDepthwise(
      {.input = {1, 5, 4, 5}, .filter = {5, 1, 3, 3}, .groups = 5, .method = "depthwise"});
  ExpectTransposed({.input = {1, 5, 4, 3}, .filter = {5, 2, 2, 2}, .method = "gemm_scatter"});
}

TEST(Conv2d, TakesAnyNumberOfChannels) {
  for (const int64_t outputs : {1, 3, 8, 13, 24, 40, 70, 100}) {
    ExpectConv({.input = {1, 101 - outputs, 5, 3}, .filter = {outputs, 101 - outputs, 1, 1}});
    ExpectConv({.input = {2, 3, 7, 6},
                .filter = {outputs, 3, 3, 3},
                .strides = {2, 2},
                .paddings = {1, 1, 1, 1},
                .bias = true});
  }
}

// Both a single run and a list of runs are longer than a piece of a panel.
TEST(Conv2d, TakesADeepWindowInPieces) {
  ExpectConv({.input = {1, 2101, 1, 11}, .filter = {17, 2101, 1, 1}, .bias = true});
  ExpectConv({.input = {1, 240, 3, 5}, .filter = {17, 240, 3, 3}, .strides = {1, 2}, .bias = true});
}

TEST(Conv2d, TunedKernelsTakeDenormalsAsZeroOnX86) {
#ifndef __SSE__
  GTEST_SKIP();
#endif
  Program main;
  Program startup;
  Builder net(main, startup);
  const Variable y = net.Append(
      {"conv2d",
       {{"Input", {net.Data("x", {1, 1, 1, 1})}}, {"Filter", {net.Data("w", {1, 1, 1, 1})}}}})[0];
  const auto run = [&](const Options& options) {
    const Feeds feeds = {{"x", Row({1e30})}, {"w", Row({1e-40})}};
    return Elements(Executor(CPUPlace{}, options).Run(main, feeds, {y})[0])[0];
  };
  EXPECT_EQ(run({}), 0);
  EXPECT_NEAR(run(Options::Reference()), 1e-10, 1e-14);  // so the mode was put back
}

TEST(Conv2d, TakesPixelCountsAroundATileAndABlock) {
  for (const int64_t width : {1, 5, 7, 9, 47, 48, 49, 97}) {
    ExpectConv({.input = {1, 3, 1, width}, .filter = {24, 3, 1, 3}, .paddings = {0, 0, 1, 1}});
  }
}

TEST(Conv2d, StridesDilatesAndPadsEachSideOnItsOwn) {
  ExpectConv({{2, 5, 9, 11}, {13, 5, 3, 2}, {2, 1}, {0, 2, 1, 0}});
  ExpectConv({{1, 5, 9, 11}, {13, 5, 2, 3}, {1, 3}, {3, 0, 0, 4}, {3, 2}});
  ExpectConv({{1, 16, 6, 6}, {16, 16, 3, 3}, {1, 1}, {15, 15, 15, 15}, {5, 5}});
  ExpectConv({{1, 8, 8, 8}, {8, 8, 1, 1}, {3, 2}});
  ExpectConv({{1, 3, 12, 12}, {8, 3, 7, 7}, {2, 2}, {3, 3, 3, 3}});
}

TEST(Conv2d, KeepsGroupsApart) {
  ExpectConv({.input = {2, 6, 5, 5}, .filter = {26, 3, 3, 3}, .groups = 2, .bias = true});
  ExpectConv({.input = {1, 128, 4, 4}, .filter = {128, 4, 3, 3}, .groups = 32});
  ExpectConv({.input = {1, 92, 4, 4}, .filter = {69, 4, 3, 3}, .groups = 23, .bias = true});
  ExpectConv({.input = {1, 4, 5, 5}, .filter = {12, 1, 3, 3}, .groups = 4});
  ExpectConv({.input = {1, 12, 5, 5}, .filter = {4, 3, 1, 1}, .groups = 4});
}

TEST(Conv2d, SamePutsTheOddPaddingLastAndValidPadsNothing) {
  ExpectConv({.input = {1, 3, 8, 7},
              .filter = {8, 3, 3, 4},
              .strides = {2, 2},
              .paddings = {0, 1, 1, 2},
              .algorithm = "SAME"});
  ExpectConv(
      {.input = {1, 3, 8, 8}, .filter = {8, 3, 1, 1}, .strides = {4, 4}, .algorithm = "SAME"});
  ExpectConv({.input = {1, 3, 8, 7}, .filter = {8, 3, 3, 3}, .algorithm = "VALID"});
}

TEST(Conv2d, SameCancelsDilationAsInPaddle) {
  ExpectDigits("conv2d", 5, {{"dilations", Ints{1, 2}}, {"padding_algorithm", "SAME"}},
               {210, 321, 432, 543, 54});
}

TEST(Conv2d, AWindowMayOverhangByLessThanAStrideAsInPaddle) {
  ExpectDigits("conv2d", 2, {{"strides", Ints{1, 2}}}, {21});
  ExpectConv({.input = {2, 3, 2, 2}, .filter = {8, 3, 3, 3}, .strides = {2, 2}});
  ExpectDepthwise(
      {.input = {2, 24, 2, 2}, .filter = {24, 1, 3, 3}, .strides = {2, 2}, .groups = 24});
}

TEST(Conv2d, TakesChannelsLastAndFloat64) {
  for (const DType dtype : {kF32, kF64}) {
    ExpectConv({.input = {2, 6, 5, 7},
                .filter = {14, 3, 3, 2},
                .paddings = {1, 0, 0, 2},
                .groups = 2,
                .bias = true,
                .nhwc = true,
                .dtype = dtype});
  }
  ExpectConv({.input = {1, 16, 5, 5}, .filter = {16, 16, 3, 3}, .dtype = kF64});
}

TEST(Conv2d, WinogradTakesPartialTilesAndAnyPadding) {
  for (const int64_t size : {1, 3, 4, 5, 9}) {
    ExpectWinograd({{1, 16, size, 10 - size}, {24, 16, 3, 3}, {1, 1}, {1, 1, 1, 1}});
  }
  ExpectWinograd({.input = {2, 17, 7, 6}, .filter = {70, 17, 3, 3}, .bias = true});
  ExpectWinograd({.input = {1, 100, 4, 5}, .filter = {19, 100, 3, 3}, .nhwc = true});
  ExpectWinograd({.input = {1, 56, 22, 19}, .filter = {56, 56, 3, 3}});  // in larger blocks
  ExpectWinograd({{1, 40, 3, 4}, {16, 40, 3, 3}, {1, 1}, {7, 0, 2, 8}});
}

TEST(Conv2d, WinogradTakesDilatedAndLargeFilters) {
  ExpectWinograd({{1, 16, 17, 23}, {16, 16, 3, 3}, {1, 1}, {2, 2, 3, 3}, {2, 3}});
  ExpectWinograd({{1, 16, 8, 12}, {17, 16, 5, 5}, {1, 1}, {2, 2, 2, 2}});
  ExpectWinograd({{1, 16, 8, 8}, {16, 16, 9, 8}, {1, 1}, {4, 4, 4, 3}});
}

// With so many pixels, the gradient of the filter takes Winograd too, here in two rounds.
TEST(Conv2d, WinogradTakesALargeBatch) {
  ExpectWinograd({{13, 17, 9, 10}, {19, 17, 3, 3}, {1, 1}, {1, 1, 2, 0}});
}

// Such an image is not padded. Only the windows on its edges are copied.
TEST(Conv2d, ReadsALargeImageWhereItIs) {
  ExpectConv({{2, 2, 150, 149}, {3, 2, 3, 3}, {1, 1}, {1, 1, 1, 1}});
  ExpectConv({{1, 4, 700, 19}, {2, 2, 2, 2}, {2, 1}, {5, 0, 0, 1}, {2, 1}, 2});
}

TEST(Conv2d, SplitsLargeImagesAmongThreads) {
  ExpectConv({{2, 8, 30, 31}, {40, 8, 3, 3}, {2, 1}, {1, 1, 1, 1}});
  ExpectWinograd({{3, 16, 17, 22}, {24, 16, 3, 3}, {1, 1}, {1, 1, 1, 1}});
  ExpectDepthwise({{2, 40, 25, 27}, {40, 1, 3, 3}, {1, 1}, {1, 1, 1, 1}, {1, 1}, 40});
  ExpectTransposed({.input = {2, 24, 13, 17}, .filter = {24, 24, 2, 2}, .strides = {2, 2}});
  ExpectTransposed({.input = {2, 13, 13, 17}, .filter = {13, 13, 3, 3}, .strides = {2, 2}});
}

TEST(Conv2d, TakesAnEmptyBatch) {
  ExpectConv({.input = {0, 3, 5, 5}, .filter = {8, 3, 3, 3}});
  ExpectTransposed({.input = {0, 3, 5, 5}, .filter = {3, 8, 3, 3}});
}

TEST(Conv2d, KeepsTheLoD) {
  const LoDTensor x = Counting({3, 1, 1, 2}).WithLengths({1, 2});
  for (const char* type : {"conv2d", "conv2d_transpose"}) {
    ExpectOutput({type, {{"Input", x}, {"Filter", Row({1})}}, {}, {{"Output", x}}});
  }
}

TEST(Conv2d, RefusesWhatDoesNotFit) {
  const LoDTensor x = Zeros({1, 4, 5, 5});
  const LoDTensor filter = Zeros({6, 4, 3, 3});
  const Inputs inputs = {{"Input", x}, {"Filter", filter}};
  ExpectRefused("conv2d", inputs, {{"groups", 2}}, "with 4 channels");
  ExpectRefused("conv2d", inputs, {{"groups", 4}}, "groups = 4 does not divide");
  ExpectRefused("conv2d", inputs, {{"groups", 0}}, "groups");
  ExpectRefused("conv2d", inputs, {{"strides", Ints{0, 1}}}, "strides");
  ExpectRefused("conv2d", inputs, {{"strides", Ints{1}}}, "expected 2 values");
  ExpectRefused("conv2d", inputs, {{"dilations", Ints{1, 1, 1}}}, "expected 2 values");
  ExpectRefused("conv2d", inputs, {{"dilations", Ints{3, 1}}}, "too small");
  ExpectRefused("conv2d", inputs, {{"paddings", Ints{1, 1, 1}}}, "2 or 4 values");
  ExpectRefused("conv2d", inputs, {{"paddings", Ints{-1, 0}}}, "paddings");
  ExpectRefused("conv2d", inputs, {{"padding_algorithm", "FULL"}}, "FULL");
  ExpectRefused("conv2d", inputs, {{"data_format", "CHWN"}}, "CHWN");
  ExpectRefused("conv2d", {{"Input", x}, {"Filter", filter}, {"Bias", Zeros({5})}}, {},
                "expected 6");
  ExpectRefused("conv2d", {{"Input", x}, {"Filter", Zeros({6, 4, 0, 3})}}, {}, "empty");
  ExpectRefused("conv2d", {{"Input", Zeros({4, 5, 5})}, {"Filter", filter}}, {}, "rank");
  ExpectRefused("conv2d", {{"Input", x}}, {}, "Filter", ErrorKind::kNotFound);
  ExpectRefused("conv2d", {{"Input", x}, {"Filter", filter.Cast(kF64)}}, {}, "float64",
                ErrorKind::kType);
}

TEST(DepthwiseConv2d, TakesTheUsualWindowsOnAnyWidth) {
  const Dims channel_counts = {1, 3, 8, 13, 24, 40, 70, 100};
  size_t turn = 0;
  for (const int64_t size : {3, 5}) {
    for (const Dims& strides : {Dims{1, 1}, Dims{2, 2}, Dims{2, 1}}) {
      for (const int64_t width : {1, 6, 7, 8, 9, 14, 17, 27, 37}) {
        const int64_t channels = channel_counts[turn++ % channel_counts.size()];
        ExpectDepthwise({.input = {1, channels, 4, width},
                         .filter = {channels, 1, size, size},
                         .strides = strides,
                         .paddings = Dims(4, size / 2),
                         .groups = static_cast<int>(channels),
                         .bias = turn % 3 == 0});
      }
    }
  }
}

TEST(DepthwiseConv2d, TakesAnyPaddingOnEitherSideOfAStrip) {
  for (const int64_t size : {3, 5}) {
    for (const Dims& paddings : {Dims{0, 1, 0, 1}, Dims{3, 0, 1, 2}, Dims{0, 6, size - 1, 0}}) {
      for (const int64_t stride : {1, 2})
        ExpectDepthwise(
            {{2, 24, 5, 18}, {24, 1, size, size}, {stride, stride}, paddings, {1, 1}, 24});
    }
  }
}

TEST(DepthwiseConv2d, TakesTallImagesInGroupsOfRows) {
  ExpectDepthwise({{2, 72, 35, 14}, {72, 1, 3, 3}, {1, 1}, {1, 1, 1, 1}, {1, 1}, 72});
}

TEST(DepthwiseConv2d, TakesOtherWindows) {
  const Dims input = {2, 24, 7, 19};
  ExpectDepthwise({input, {24, 1, 7, 7}, {1, 1}, {3, 3, 3, 3}, {1, 1}, 24});
  ExpectDepthwise({input, {24, 1, 1, 3}, {1, 2}, {0, 0, 0, 0}, {1, 1}, 24});
  ExpectDepthwise({input, {24, 1, 5, 3}, {1, 1}, {0, 1, 2, 0}, {1, 1}, 24});
  ExpectDepthwise({input, {24, 1, 2, 4}, {3, 3}, {1, 1, 1, 1}, {1, 1}, 24});
  ExpectDepthwise({input, {24, 1, 3, 3}, {1, 1}, {2, 2, 2, 2}, {2, 2}, 24});
  ExpectDepthwise({input, {24, 1, 3, 3}, {1, 1}, {2, 2, 1, 1}, {2, 1}, 24});
  ExpectDepthwise({input, {24, 1, 3, 3}, {1, 1}, {4, 5, 12, 13}, {1, 1}, 24});
  ExpectDepthwise({.input = input, .filter = {24, 1, 3, 3}, .groups = 24, .nhwc = true});
}

TEST(Conv2dTranspose, PlacesWindowsThatTile) {
  for (const int64_t outputs : {1, 3, 13, 40}) {
    ExpectTransposed({.input = {2, 8, 3, 5},
                      .filter = {8, outputs, 2, 2},
                      .strides = {2, 2},
                      .bias = outputs != 3});
  }
  ExpectTransposed({.input = {1, 3, 2, 49}, .filter = {3, 8, 3, 2}, .strides = {3, 2}});
  ExpectTransposed({.input = {1, 70, 2, 3}, .filter = {70, 24, 1, 1}, .nhwc = true});
}

TEST(Conv2dTranspose, AddsWindowsThatOverlapAndLeavesGapsAtTheBias) {
  ExpectTransposed({{2, 8, 4, 5}, {8, 13, 4, 4}, {2, 2}, {1, 1, 1, 1}});
  ExpectTransposed({{1, 3, 4, 5}, {3, 24, 3, 2}, {2, 1}, {0, 2, 1, 0}, {2, 3}});
  ExpectTransposed({{1, 3, 4, 5}, {3, 8, 2, 2}, {2, 2}, {0, 1, 0, 0}});
  ExpectTransposed({.input = {1, 3, 3, 3},
                    .filter = {3, 8, 2, 2},
                    .strides = {3, 4},
                    .output_padding = {2, 1},
                    .bias = true});
}

TEST(Conv2dTranspose, TakesGroupsChannelsLastAndFloat64) {
  ExpectTransposed({.input = {2, 6, 3, 4}, .filter = {6, 5, 3, 3}, .groups = 2, .bias = true});
  ExpectTransposed({.input = {1, 8, 3, 4}, .filter = {8, 1, 4, 4}, .strides = {2, 2}, .groups = 8});
  ExpectTransposed({.input = {2, 3, 3, 4}, .filter = {3, 5, 3, 3}, .nhwc = true});
  ExpectTransposed({.input = {2, 3, 3, 4}, .filter = {3, 5, 3, 3}, .dtype = kF64});
}

// Paddle works the padding out from the input's size, as if for a convolution.
TEST(Conv2dTranspose, PadsForSameAsPaddleDoes) {
  const auto same = [](int stride, int dilation = 1) -> Attrs {
    return {{"padding_algorithm", "SAME"},
            {"strides", Ints{1, stride}},
            {"dilations", Ints{1, dilation}}};
  };
  ExpectDigits("conv2d_transpose", 3, same(1), {12, 123, 230});
  ExpectDigits("conv2d_transpose", 3, same(1, 2), {12, 123, 230});
  ExpectDigits("conv2d_transpose", 3, same(2), {10, 102, 20, 203, 30});
  ExpectDigits("conv2d_transpose", 4, same(2), {1, 10, 102, 20, 203, 30, 304, 40});
  ExpectDigits("conv2d_transpose", 4, same(3), {10, 100, 2, 20, 200, 3, 30, 300, 4, 40});
}

TEST(Conv2dTranspose, SettlesItsSizeAsPaddleDoes) {
  const AttrDesc strides = {"strides", Ints{1, 2}};
  const AttrDesc one_more = {"output_padding", Ints{0, 1}};
  ExpectDigits("conv2d_transpose", 3, {strides, {"output_size", Ints{1, 8}}},
               {1, 10, 102, 20, 203, 30, 300, 0});
  ExpectDigits("conv2d_transpose", 3,
               {strides, {"output_size", Ints{1, 6}}, {"padding_algorithm", "SAME"}},
               {10, 102, 20, 203, 30, 300});
  ExpectDigits("conv2d_transpose", 3, {strides, one_more, {"paddings", Ints{0, 1}}},
               {10, 102, 20, 203, 30, 300});
  ExpectDigits("conv2d_transpose", 3, {strides, one_more, {"output_size", Ints{1, 7}}},
               {1, 10, 102, 20, 203, 30, 300});
  ExpectDigits("conv2d_transpose", 3, {strides, {"paddings", Ints{0, 0, 2, 1}}},
               {102, 20, 203, 30});
}

TEST(Conv2dTranspose, RefusesASizeThatNoConvolutionShrinksToItsInput) {
  const Inputs inputs = {{"Input", Row({1, 2, 3})}, {"Filter", Row({1, 2, 3})}};
  const AttrDesc strides = {"strides", Ints{1, 2}};
  ExpectRefused("conv2d_transpose", inputs, {strides, {"output_size", Ints{1, 9}}}, "7 to 8");
  ExpectRefused("conv2d_transpose", inputs, {strides, {"output_size", Ints{1, 6}}}, "7 to 8");
  ExpectRefused("conv2d_transpose", inputs, {{"output_size", Ints{5}}}, "expected 2 values");
  ExpectRefused("conv2d_transpose", inputs, {strides, {"output_padding", Ints{0, 2}}},
                "less than the stride");
  ExpectRefused("conv2d_transpose", inputs, {{"paddings", Ints{0, 3}}}, "too small");
}

TEST(DepthwiseConvTranspose, SpreadsEachChannelByItsOwnFilter) {
  ExpectOutput({"depthwise_conv2d_transpose",
                {{"Input", Tensor({1, 2, 1, 2}, {1, 2, 3, 4})},
                 {"Filter", Tensor({2, 1, 1, 2}, {1, 10, -1, 0})}},
                {{"groups", 2}},
                {{"Output", Tensor({1, 2, 1, 3}, {1, 12, 20, -3, -4, 0})}}});
}

// No padding, not even a lopsided one, gives a convolution this many pixels for so few windows.
TEST(Conv2dTranspose, TakesOutputPaddingBeyondTheStride) {
  ExpectTransposed({.input = {1, 2, 3, 3},
                    .filter = {2, 3, 2, 2},
                    .dilations = {3, 3},
                    .output_padding = {2, 1}});
}

Network Convolving(const std::string& type, const Attrs& attrs = {}) {
  return [=](const std::vector<Variable>& in) {
    OpDesc op{.type = type, .inputs = {{"Input", {in[0]}}, {"Filter", {in[1]}}}, .attrs = attrs};
    if (in.size() > 2) op.inputs.push_back({"Bias", {in[2]}});
    return in[0].builder().Append(op)[0];
  };
}

// With fewer channels, skiff's own kernel would take it.
Feeds ImageAndFilter(DType dtype = kF32) {
  return {{"a", RandomTensor(dtype, {2, 7, 7, 7}, 1)}, {"b", RandomTensor(dtype, {7, 7, 2, 2}, 2)}};
}

constexpr Options kKeepLayout{.passes = {.channels_last = false}};

TEST(ConvLibrary, ComputesEachProductInOneCall) {
  for (const DType dtype : {kF32, kF64}) {
    for (const char* type : {"conv2d", "depthwise_conv2d", "conv2d_transpose"}) {
      for (const char* layout : {"NCHW", "NHWC"}) {
        const Network network =
            Convolving(type, {{"data_format", layout}, {"paddings", Ints{1, 0, 0, 1}}});
        EXPECT_EQ(RunWithLibraries(ImageAndFilter(dtype), network).calls, 1);
        EXPECT_EQ(RunWithLibraries(ImageAndFilter(dtype), network, /*backward=*/true).calls, 2);
      }
    }
  }
}

TEST(ConvLibrary, CopiesOnlyForLopsidedPadding) {
  const auto launches = [](const Ints& paddings) {
    return RunWithLibraries(ImageAndFilter(), Convolving("conv2d", {{"paddings", paddings}}), false,
                            kKeepLayout)
        .launches;
  };
  EXPECT_EQ(launches({1, 1, 2, 2}), 0);
  EXPECT_EQ(launches({1, 1, 2, 1}), 1);
}

TEST(ConvLibrary, AppliesWhatItCanOfAnEpilogueAndLeavesOneLaunchAtMost) {
  Feeds feeds = ImageAndFilter();
  feeds["c"] = RandomTensor(kF32, {7}, 3);
  feeds["d"] = RandomTensor(kF32, {2, 7, 6, 6}, 4);
  const Network sum = [](const std::vector<Variable>& in) {
    return layers::Add(Convolving("conv2d")(in), in[3]);
  };
  const Network block = [&](const std::vector<Variable>& in) { return layers::Relu(sum(in)); };
  const LibraryUse use = RunWithLibraries(feeds, sum, false, kKeepLayout);
  EXPECT_EQ(use.launches, 0);
  EXPECT_EQ(use.launches_without_epilogues, 1);
  EXPECT_EQ(RunWithLibraries(feeds, block, false, kKeepLayout).launches, 1);

  feeds["d"] = RandomTensor(kF32, {2, 7, 1, 1}, 4);
  EXPECT_EQ(RunWithLibraries(feeds, block).calls, 1);
}

TEST(ConvLibrary, TakesAViewThatStartsAtAnyElement) {
  const Network of_second_image = [](const std::vector<Variable>& in) {
    const OpDesc slice{.type = "slice",
                       .inputs = {{"Input", {in[0]}}},
                       .attrs = {{"axes", Ints{0}}, {"starts", Ints{1}}, {"ends", Ints{2}}}};
    return Convolving("conv2d")({in[0].builder().Append(slice)[0], in[1]});
  };
  EXPECT_EQ(RunWithLibraries(ImageAndFilter(), of_second_image).calls, 1);
}

TEST(ConvLibrary, DeclinesExtentsBeyondInt) {
  constexpr int kFar = std::numeric_limits<int>::max();
  const Network network =
      Convolving("conv2d", {{"paddings", Ints{kFar, 0}}, {"strides", Ints{kFar, 1}}});
  EXPECT_EQ(RunWithLibraries(ImageAndFilter(), network).calls, 0);
}

TEST(ConvLibrary, FollowsTheOptionsAndNotTheHint) {
  const Feeds feeds = ImageAndFilter();
  const Network network = Convolving("conv2d", {{"use_cudnn", false}});
  const LibraryUse use = RunWithLibraries(feeds, network);
  EXPECT_EQ(use.calls, 1);
  EXPECT_EQ(use.tf32_calls, 0);
  EXPECT_EQ(RunWithLibraries(feeds, network, false, {.allow_tf32 = true}).tf32_calls, 1);
  EXPECT_EQ(RunWithLibraries(feeds, network, false, Options::Reference()).calls, 0);
}

TEST(ConvLibrary, CudnnHasEveryFunction) { ExpectComplete(RealCudnn()); }

}  // namespace
}  // namespace skiff::op_test
