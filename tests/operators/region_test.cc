#include <array>
#include <functional>

#include "tests/operators/cases.h"
#include "tests/operators/sketch.h"

namespace skiff::op_test {
namespace {

// One side of one bin: the box's corners before scaling, which bin of how many, and the map's size.
struct BinSide {
  double near, far;
  double index, bins;
  int extent;
};

struct Pooling {
  LoDTensor x;
  LoDTensor boxes;  // with a LoD
  float scale = 1;
  int height = 2;
  int width = 2;

  Inputs inputs() const { return {{"X", x}, {"ROIs", boxes}}; }

  Attrs attrs(Attrs more = {}) const {
    more.insert(more.end(),
                {{"spatial_scale", scale}, {"pooled_height", height}, {"pooled_width", width}});
    return more;
  }

  int64_t ImageOf(int64_t box) const {
    const LoD::Level& starts = boxes.lod().offsets().back();
    return std::ranges::upper_bound(starts, box) - starts.begin() - 1;
  }

  // Of the output element `at`, along axis 2 or 3.
  BinSide Side(const Dims& at, int axis) const {
    return {At(boxes, {at[0], 3 - axis}), At(boxes, {at[0], 5 - axis}),
            static_cast<double>(at[axis]), static_cast<double>(axis == 2 ? height : width),
            static_cast<int>(x.dims()[axis])};
  }

  Dims OutputDims(int64_t channels) const { return {boxes.dims()[0], channels, height, width}; }
};

// A rule for the mean of a function over one side of a bin: Σ weight × f(position).
struct Node {
  double position, weight;
};
using Rule = std::function<std::vector<Node>(const BinSide&)>;

// Bilinear, and zero beyond the map.
double Interpolated(const double* plane, int64_t height, int64_t width, double y, double x) {
  const auto pixel = [&](int64_t h, int64_t w) {
    return h >= 0 && h < height && w >= 0 && w < width ? plane[h * width + w] : 0;
  };
  const int64_t h = std::llround(std::floor(y));
  const int64_t w = std::llround(std::floor(x));
  const auto row = [&](int64_t at) {
    return std::lerp(pixel(at, w), pixel(at, w + 1), x - std::floor(x));
  };
  return std::lerp(row(h), row(h + 1), y - std::floor(y));
}

LoDTensor Integrated(const Pooling& p, const Rule& rule) {
  const Dims& d = p.x.dims();
  const Doubles map = Elements(p.x);
  return Tabulate(p.x.dtype(), p.OutputDims(d[1]), [&](const Dims& at) {
    const double* plane = map.data() + (p.ImageOf(at[0]) * d[1] + at[1]) * d[2] * d[3];
    const std::vector<Node> columns = rule(p.Side(at, 3));
    double sum = 0;
    for (const Node& y : rule(p.Side(at, 2))) {
      for (const Node& x : columns) {
        sum += y.weight * x.weight * Interpolated(plane, d[2], d[3], y.position, x.position);
      }
    }
    return sum;
  });
}

// The interpolated map is linear between whole numbers, so the midpoint rule is exact in each cell.
void ExpectPrecise(const Pooling& p, const Attrs& more = {}) {
  const Rule midpoints = [&](const BinSide& side) {
    const double begin = p.scale * std::lerp(side.near, side.far, side.index / side.bins);
    const double end = p.scale * std::lerp(side.near, side.far, (side.index + 1) / side.bins);
    std::vector<Node> nodes;
    for (int cell = -1; cell < side.extent; ++cell) {
      const double from = std::max<double>(begin, cell);
      const double to = std::min<double>(end, cell + 1);
      if (from < to) nodes.push_back({(from + to) / 2, (to - from) / (end - begin)});
    }
    return nodes;
  };
  ExpectOut("prroi_pool", p.inputs(), p.attrs(more), Integrated(p, midpoints));
}

void ExpectAligned(const Pooling& p, int ratio, bool aligned) {
  SCOPED_TRACE("sampling_ratio " + std::to_string(ratio) + (aligned ? ", aligned" : ""));
  const Rule samples = [&](const BinSide& side) {
    const double start = side.near * p.scale - (aligned ? 0.5 : 0);
    const double length = std::max((side.far - side.near) * p.scale, aligned ? -kInfinity : 1);
    const double count = ratio > 0 ? ratio : std::ceil(length / side.bins);
    std::vector<Node> nodes;
    for (int i = 0; i < count; ++i) {
      const double at = start + (side.index + (i + 0.5) / count) * length / side.bins;
      if (at < -1 || at > side.extent) continue;
      nodes.push_back({std::clamp(at, 0.0, side.extent - 1.0), 1 / count});
    }
    return nodes;
  };
  ExpectOut("roi_align", p.inputs(), p.attrs({{"sampling_ratio", ratio}, {"aligned", aligned}}),
            Integrated(p, samples));
}

// The offsets h W + w of the pixels in a bin, in row-major order.
Dims PixelsOf(const Pooling& p, const Dims& at,
              const std::function<bool(const BinSide&, double)>& holds) {
  const BinSide rows = p.Side(at, 2);
  const BinSide columns = p.Side(at, 3);
  Dims pixels;
  for (int i = 0; i < rows.extent * columns.extent; ++i) {
    const auto [h, w] = std::array{i / columns.extent, i % columns.extent};
    if (holds(rows, h) && holds(columns, w)) pixels.push_back(i);
  }
  return pixels;
}

// Whether [pixel, pixel + 1) overlaps the bin, in a form with no division to round.
bool Overlaps(const BinSide& side, double start, double length, double pixel) {
  return (pixel + 1 - start) * side.bins > side.index * length &&
         (pixel - start) * side.bins < (side.index + 1) * length;
}

double PixelValue(const Pooling& p, int64_t box, int64_t channel, int64_t pixel) {
  return At(p.x, {p.ImageOf(box), channel, pixel / p.x.dims()[3], pixel % p.x.dims()[3]});
}

void ExpectMaxima(const Pooling& p) {
  const auto holds = [&](const BinSide& side, double pixel) {
    const double start = std::round(side.near * p.scale);
    return Overlaps(side, start, std::max(std::round(side.far * p.scale) - start + 1, 1.0), pixel);
  };
  const LoDTensor argmax = Tabulate(kI64, p.OutputDims(p.x.dims()[1]), [&](const Dims& at) {
    const Dims pixels = PixelsOf(p, at, holds);
    const auto value = [&](int64_t pixel) { return PixelValue(p, at[0], at[1], pixel); };
    return pixels.empty() ? -1 : static_cast<double>(*std::ranges::max_element(pixels, {}, value));
  });
  const LoDTensor out = Tabulate(p.x.dtype(), argmax.dims(), [&](const Dims& at) {
    const int64_t pixel = std::llround(At(argmax, at));
    return pixel < 0 ? 0 : PixelValue(p, at[0], at[1], pixel);
  });
  ExpectOutput({"roi_pool", p.inputs(), p.attrs(), {{"Out", out}, {"Argmax", argmax}}, kExact});
}

void ExpectPositionSensitive(const Pooling& p) {
  const int64_t channels = p.x.dims()[1] / p.height / p.width;
  const auto holds = [&](const BinSide& side, double pixel) {
    const double start = std::round(side.near) * p.scale;
    return Overlaps(side, start, std::max((std::round(side.far) + 1) * p.scale - start, 0.1),
                    pixel);
  };
  const LoDTensor out = Tabulate(p.x.dtype(), p.OutputDims(channels), [&](const Dims& at) {
    const Dims pixels = PixelsOf(p, at, holds);
    const int64_t channel = (at[1] * p.height + at[2]) * p.width + at[3];
    double mean = 0;
    for (const int64_t pixel : pixels) {
      mean += PixelValue(p, at[0], channel, pixel) / static_cast<double>(pixels.size());
    }
    return mean;
  });
  ExpectOut("psroi_pool", p.inputs(), p.attrs({{"output_channels", channels}}), out);
}

// The channels must be a multiple of the bins.
void ExpectAllFour(const Pooling& p) {
  ExpectPrecise(p);
  ExpectAligned(p, -1, false);
  ExpectAligned(p, 2, true);
  ExpectMaxima(p);
  ExpectPositionSensitive(p);
}

// Boxes that start in the first half of a square of `size`, and end in its second.
LoDTensor RandomBoxes(DType dtype, const Dims& per_image, double size) {
  const Dims dims = {std::reduce(per_image.begin(), per_image.end()), 4};
  const LoDTensor corners = RandomTensor(kF64, dims, 7, 0, size / 2);
  const auto corner = [&](const Dims& i) { return At(corners, i) + (i[1] < 2 ? 0 : size / 2); };
  return Tabulate(dtype, dims, corner).WithLengths(per_image);
}

LoDTensor Boxes(const std::vector<Doubles>& rows, DType dtype = kF32) {
  const auto corner = [&](const Dims& i) { return rows[i[0]][i[1]]; };
  return Tabulate(dtype, {std::ssize(rows), 4}, corner).WithLengths({std::ssize(rows)});
}

// For a map 6 high and 8 wide.
LoDTensor AwkwardBoxes(DType dtype) {
  return Boxes({{0, 0, 7, 5},             // whole pixels
                {-2.5, -1.5, 2.5, 3.5},   // corners that tie when rounded
                {5.25, 3.25, 11, 9},      // over the far edges
                {-9, -9, 20, 20},         // around the map
                {-9, -9, -4, -4},         // before it
                {30, 1, 40, 4},           // beyond it
                {2.25, 2.25, 2.5, 2.75},  // within a pixel
                {3, 3, 3, 3},             // a point
                {1, 4, 6, 4},             // a line
                {6, 1, 2, 4},             // reversed along x
                {6, 5, 1, 1}},            // reversed along both axes
               dtype);
}

TEST(RegionPooling, PoolsOneTwoAndThreeBoxesPerImage) {
  for (const DType dtype : {kF32, kF64}) {
    ExpectAllFour({RandomTensor(dtype, {3, 12, 6, 4}), RandomBoxes(dtype, {1, 2, 3}, 20), 0.25});
  }
}

TEST(RegionPooling, TakesDegenerateAndOffMapBoxes) {
  for (const DType dtype : {kF32, kF64}) {
    ExpectAllFour({RandomTensor(dtype, {1, 8, 6, 8}), AwkwardBoxes(dtype), 1, 2, 4});
    ExpectAllFour({RandomTensor(dtype, {1, 4, 1, 3}), AwkwardBoxes(dtype), 0.5});
  }
}

TEST(RegionPooling, TakesImagesWithoutBoxesAndMapsWithoutPixels) {
  const LoDTensor x = RandomTensor(kF32, {4, 4, 5, 5});
  ExpectAllFour({x, RandomBoxes(kF32, {0, 2, 0, 1}, 5)});
  ExpectAllFour({x, RandomBoxes(kF32, {0, 0, 0, 0}, 5)});
  ExpectAllFour({Zeros({1, 4, 0, 5}), RandomBoxes(kF32, {2}, 5)});
}

TEST(RegionPooling, ReadsTheLastLevelOfTheLoD) {
  const LoD nested = LoD::FromLengths({{2}, {1, 2}});
  ExpectAllFour({RandomTensor(kF32, {2, 4, 5, 5}), RandomBoxes(kF32, {1, 2}, 5).WithLoD(nested)});
}

TEST(RegionPooling, TakesAnyNumberOfChannels) {
  for (const int64_t channels : {1, 3, 13, 40, 70, 100}) {
    const Pooling p{RandomTensor(kF32, {1, channels, 5, 6}), RandomBoxes(kF32, {2}, 6), 1, 1, 3};
    ExpectPrecise(p, {{"output_channels", channels}});
    ExpectAligned(p, 2, false);
  }
}

TEST(RegionPooling, TakesMoreBinsThanPixelsAndMorePixelsThanSamples) {
  for (const int64_t size : {3, 23}) {
    const Pooling p{RandomTensor(kF64, {2, 8, size, size}),
                    RandomBoxes(kF64, {2, 1}, static_cast<double>(size)), 1, 5, 2};
    ExpectPrecise(p);
    ExpectAligned(p, 1, true);
  }
}

TEST(RegionPooling, SplitsManyBoxesAmongThreads) {
  const Pooling p{RandomTensor(kF32, {2, 13, 9, 9}), RandomBoxes(kF32, {17, 13}, 9), 1, 7, 7};
  ExpectPrecise(p);
  ExpectAligned(p, 1, true);
}

TEST(RegionPooling, TakesNoLongerForAnEnormousBox) {
  for (const double size : {1e9, 1e30}) {
    // With three bins, no edge is near the map, where rounding would decide on which side it is.
    const Pooling p{RandomTensor(kF32, {1, 9, 5, 5}), Boxes({{-size, -size, size, size}}), 1, 3, 3};
    ExpectPrecise(p);
    ExpectAligned(p, 2, false);
    ExpectPositionSensitive(p);
    // Some 25 of at least 10¹⁸ samples are on the map.
    ExpectOut("roi_align", p.inputs(), p.attrs(), Zeros({1, 9, 3, 3}));
  }
}

TEST(RoiAlign, TakesEverySamplingRatio) {
  const Pooling p{RandomTensor(kF32, {1, 3, 6, 8}), AwkwardBoxes(kF32), 1, 2, 2};
  for (const int ratio : {-1, 0, 1, 4}) {
    for (const bool aligned : {false, true}) ExpectAligned(p, ratio, aligned);
  }
}

TEST(RoiAlign, CountsSamplesUpToAPixelOffTheMap) {
  const LoDTensor boxes = Boxes({{-2.5, 0, 5.5, 1}});  // samples at x = -2, -1, ..., 5
  ExpectOut("roi_align", {{"X", Row({1, 2, 3, 4})}, {"ROIs", boxes}}, {{"pooled_width", 8}},
            Row({0, 1, 1, 2, 3, 4, 4, 0}));
}

TEST(RoiPool, TakesTheFirstOfEqualMaxima) {
  ExpectMaxima({Zeros({1, 1, 6, 8}), AwkwardBoxes(kF32), 1, 3, 3});
}

TEST(RoiPool, FindsMaximaThatAreNegative) {
  ExpectMaxima({Row({-kInfinity, -kInfinity, -3, -2}), Boxes({{0, 0, 3, 0}}), 1, 1, 2});
}

// In float32, 7 × (57 / 7) is just above 57, and the last bin would reach the 58th row.
TEST(RoiPool, CutsBinsInIntegers) {
  ExpectOut("roi_pool", {{"X", Counting({1, 1, 60, 1})}, {"ROIs", Boxes({{0, 0, 0, 56}})}},
            {{"pooled_height", 7}}, Tensor({1, 1, 7, 1}, {9, 17, 25, 33, 41, 49, 57}));
}

TEST(RoiPool, PutsTheMapInTheRightBinOfAnEnormousBox) {
  const LoDTensor x = RandomTensor(kF32, {1, 2, 5, 5});
  ExpectMaxima({x, Boxes({{-1e9, -1e9, 1e9, 1e9}, {1e30, 0, 2e30, 4}}), 1, 3, 3});
  ExpectMaxima({x, Boxes({{-1e10, -1e12, 1e12, 1e10}, {-1e30, -1e29, 1e29, 1e30}}), 1, 3, 3});
}

// A bin over [1, 3] of the row (1, 2, 4, 8, 16) has the mean 4.5. An edge changes it by the
// difference between the row there and the mean, over the length. Across the row, the map is one
// tent, whose mean over [0, 1] is a half.
TEST(PrRoiPool, HasExactGradientsOnWholePixels) {
  ExpectOutput({.type = "prroi_pool",
                .inputs = {{"X", Row({1, 2, 4, 8, 16})}, {"ROIs", Boxes({{1, 0, 3, 1}})}},
                .outputs = {{"Out", Row({2.25})}},
                .gradients = {{"X", Row({0, 0.125, 0.25, 0.125, 0})},
                              {"ROIs", Boxes({{0.625, -2.25, 0.875, -2.25}})}}});
}

TEST(PrRoiPool, HasNoGradientForABoxWithoutArea) {
  const LoDTensor boxes = Boxes({{1, 1, 1, 2}, {1, 2, 2, 2}, {2, 2, 1, 1}});
  ExpectOutput(
      {.type = "prroi_pool",
       .inputs = {{"X", RandomTensor(kF32, {1, 1, 4, 4})}, {"ROIs", boxes}},
       .outputs = {{"Out", Zeros({3, 1, 1, 1})}},
       .gradients = {{"X", Zeros({1, 1, 4, 4})}, {"ROIs", Zeros({3, 4}).WithLengths({3})}}});
}

// The map h × w is its own interpolation, and its mean over a box is the product at the centre.
TEST(PrRoiPool, GivesDerivativesAlongDirections) {
  const LoDTensor x =
      Tabulate(kF32, {1, 1, 6, 6}, [](const Dims& i) { return static_cast<double>(i[2] * i[3]); });
  Inputs inputs = {{"X", x}, {"ROIs", Boxes({{0.5, 1.5, 3.5, 4.5}})}, {"Out@GRAD", Row({2})}};
  const auto case_of = [&](double tangent, const Doubles& d_box) -> OpCase {
    return {"prroi_pool_derivative",
            inputs,
            {},
            {{"Tangent", Row({tangent})}, {"ROIs@GRAD", Boxes({d_box})}}};
  };
  // The boxes have derivatives up to order 3. Each direction takes one, and so does ROIs@GRAD.
  inputs.push_back({"Directions", Tensor({1, 4}, {2, 4, 8, 10})});  // moves the centre by (5, 7)
  OpCase test = case_of(5 * 3 + 7 * 2, {7, 5, 7, 5});
  EXPECT_TRUE(CheckOutput(test));
  EXPECT_TRUE(CheckGrad(test));
  test.outputs.pop_back();
  EXPECT_TRUE(CheckDoubleGrad(test));
  inputs.push_back({"Directions", Tensor({1, 4}, {0, 6, 2, 0})});  // by (1, 3)
  test = case_of(5 * 3 + 7 * 1, {0, 0, 0, 0});
  EXPECT_TRUE(CheckOutput(test));
  test.outputs.pop_back();
  EXPECT_TRUE(CheckGrad(test));
  inputs.insert(inputs.end(), 2, SlotValue(inputs.back()));
  EXPECT_TRUE(CheckRefused({"prroi_pool_derivative", inputs, {}, {{"Tangent", {}}}},
                           ErrorKind::kUnsupported, "order 4"));
}

// The message with which the gradient of `y` for `x` is refused; empty if it is not.
std::string RefusalOf(const Variable& y, const Variable& x) {
  try {
    Gradients({y}, {x});
    return "";
  } catch (const Error& error) {
    return error.kind() == ErrorKind::kUnsupported ? error.what() : "another kind of error";
  }
}

TEST(PrRoiPool, HasThreeOrdersForItsBoxesAndRefusesTheFourth) {
  const Pooling p{RandomTensor(kF64, {1, 2, 3, 4}), RandomBoxes(kF64, {2}, 8), 0.5};
  EXPECT_TRUE(CheckGradOfOrder({"prroi_pool", p.inputs(), p.attrs()}, 3));

  Sketch sketch;
  Variable y = sketch.Apply("prroi_pool", p.inputs(), p.attrs()).front();
  for (int order = 1; order <= 3; ++order) y = Gradients({y}, {sketch.Var("ROIs")}).front();
  EXPECT_NE(RefusalOf(y, sketch.Var("ROIs")).find("no gradient for input ROIs"), std::string::npos);

  // The third derivative is linear in X, so it is X · its gradient for X.
  const std::vector<LoDTensor> got = sketch.Run({y, Gradients({y}, {sketch.Var("X")}).front()});
  const Doubles third = Elements(got[0]);
  const Doubles x = Elements(p.x);
  EXPECT_NEAR(std::inner_product(x.begin(), x.end(), Elements(got[1]).begin(), 0.0),
              std::reduce(third.begin(), third.end()), 1e-12);
}

TEST(RoiPool, HasGradientsOfAnyOrder) {
  const Pooling p{RandomTensor(kF64, {1, 2, 3, 4}), RandomBoxes(kF64, {2}, 4)};
  EXPECT_TRUE(CheckGradOfOrder({"roi_pool", p.inputs(), p.attrs()}, 3));
}

TEST(RoiPool, RefusesAnArgmaxOffTheMap) {
  for (const double argmax : {-2, 4}) {
    EXPECT_TRUE(CheckRefused({"roi_pool_grad",
                              {{"X", Zeros({1, 1, 2, 2})},
                               {"ROIs", Boxes({{0, 0, 1, 1}})},
                               {"Argmax", Tensor({1, 1, 1, 1}, {argmax}, kI64)},
                               {"Out@GRAD", Row({1})}},
                              {},
                              {{"X@GRAD", {}}}},
                             ErrorKind::kValue, "outside [0, 4)"));
  }
}

TEST(RegionPooling, HasTheSameGradientsOnAnyThreads) {
  const Pooling crowded{RandomTensor(kF32, {2, 72, 6, 6}), RandomBoxes(kF32, {137, 123}, 6), 1, 3,
                        3};
  ExpectReproducible("prroi_pool", crowded.inputs(), crowded.attrs(), {"X", "ROIs"},
                     /*tuned=*/true);
  ExpectReproducible("roi_align", crowded.inputs(), crowded.attrs(), {"X"}, /*tuned=*/true);

  const Pooling deep{RandomTensor(kF32, {2, 6500, 2, 2}), RandomBoxes(kF32, {3, 1}, 2), 1, 1, 1};
  for (const std::string type : {"prroi_pool", "roi_align", "roi_pool", "psroi_pool"}) {
    const Attrs attrs = type == "psroi_pool" ? Attrs{{"output_channels", 6500}} : Attrs{};
    ExpectReproducible(type, deep.inputs(), attrs, {"X"}, /*tuned=*/false);
  }
}

struct RegionOperator {
  const char* type;
  const char* counts;
};

constexpr std::array<RegionOperator, 4> kRegionOperators = {{{"prroi_pool", "BatchRoINums"},
                                                             {"roi_align", "RoisNum"},
                                                             {"roi_pool", "RoisNum"},
                                                             {"psroi_pool", "RoisNum"}}};

Attrs ForOneChannel(const std::string& type) {
  return type == "psroi_pool" ? Attrs{{"output_channels", 1}} : Attrs{};
}

// Each image is flat and each box lies well inside, so all four give the image's number.
TEST(RegionPooling, PrefersCountsToTheLoD) {
  const LoDTensor x =
      Tabulate(kF32, {3, 1, 4, 4}, [](const Dims& i) { return static_cast<double>(i[0] + 1); });
  const LoDTensor boxes = Boxes({{1, 1, 2, 2}, {1, 1, 2, 2}, {1, 1, 2, 2}});
  for (const auto& [type, counts] : kRegionOperators) {
    const Attrs attrs = ForOneChannel(type);
    const LoDTensor out = Tensor({3, 1, 1, 1}, {1, 3, 3});
    ExpectOut(type, {{"X", x}, {"ROIs", boxes.WithLoD({})}, {counts, Vector({1, 0, 2}, kI32)}},
              attrs, out);
    ExpectOut(type,
              {{"X", x}, {"ROIs", boxes.WithLengths({3, 0, 0})}, {counts, Vector({1, 0, 2}, kI64)}},
              attrs, out);
  }
}

TEST(RegionPooling, OnlyPrRoiPoolHasAGradientForItsBoxes) {
  for (const RegionOperator& op : kRegionOperators) {
    const std::string type = op.type;
    Sketch sketch;
    const Inputs inputs = {{"X", Zeros({1, 1, 4, 4})}, {"ROIs", Boxes({{0, 0, 1, 1}})}};
    const Variable y = sketch.Apply(type, inputs, ForOneChannel(type)).front();
    EXPECT_EQ(
        RefusalOf(y, sketch.Var("ROIs")),
        type == "prroi_pool" ? "" : type + " (op 0): it has no gradient for input ROIs \"ROIs\"");
  }
}

TEST(RegionPooling, RefusesBoxesThatDoNotFitTheImages) {
  const SlotValue x = {"X", Zeros({2, 1, 4, 4})};
  const SlotValue boxes = {"ROIs", Zeros({3, 4})};
  for (const auto& [type, counts] : kRegionOperators) {
    SCOPED_TRACE(type);
    const Attrs attrs = ForOneChannel(type);
    const SlotValue fitting = {counts, Vector({1, 2}, kI32)};
    ExpectRefused(type, {x, boxes}, attrs, "no LoD");
    ExpectRefused(type, {x, {"ROIs", boxes.tensor.WithLengths({3})}}, attrs, "for 1 images");
    ExpectRefused(type, {x, boxes, {counts, Vector({1, 1, 1}, kI32)}}, attrs, "for 3 images");
    ExpectRefused(type, {x, boxes, {counts, Vector({4, -1}, kI32)}}, attrs, "negative count");
    ExpectRefused(type, {x, boxes, {counts, Vector({2, 2}, kI32)}}, attrs, "adds up to 4");
    ExpectRefused(type, {x, boxes, {counts, Vector({1, 2})}}, attrs, "float32", ErrorKind::kType);
    ExpectRefused(type, {x, {"ROIs", Zeros({3, 5})}, fitting}, attrs, "(x1, y1, x2, y2)");
    ExpectRefused(type, {x, {"ROIs", Zeros({3, 4}, kF64)}, fitting}, attrs, "float64",
                  ErrorKind::kType);
    for (const double corner : {kNaN, kInfinity}) {
      ExpectRefused(type, {{"X", Zeros({1, 1, 4, 4})}, {"ROIs", Boxes({{0, 0, corner, 1}})}}, attrs,
                    "not finite");
    }
  }
}

TEST(RegionPooling, RefusesBadAttributes) {
  const Inputs inputs = {{"X", Zeros({1, 4, 4, 4})}, {"ROIs", Boxes({{0, 0, 1, 1}})}};
  for (const RegionOperator& op : kRegionOperators) {
    ExpectRefused(op.type, inputs, {{"spatial_scale", 0.0f}}, "spatial_scale");
    ExpectRefused(op.type, inputs, {{"pooled_height", 0}}, "pooled_height");
    ExpectRefused(op.type, inputs, {{"pooled_width", -1}}, "pooled_width");
    ExpectRefused(op.type, inputs, {{"spatial_scale", 1}}, "spatial_scale", ErrorKind::kType);
    ExpectRefused(op.type, inputs, {{"pooled_height", 2.0f}}, "pooled_height", ErrorKind::kType);
    ExpectRefused(op.type, inputs, {{"pooled_width", 2.0f}}, "pooled_width", ErrorKind::kType);
  }
  ExpectRefused("prroi_pool", inputs, {{"output_channels", 2}}, "4 channels");
  ExpectRefused("psroi_pool", inputs, {{"output_channels", 2}}, "4 channels");
  ExpectRefused("psroi_pool", inputs, {}, "output_channels must be given");
}

TEST(RoiAlign, RefusesASamplingRatioThatWouldNeverFinish) {
  ExpectRefused("roi_align", {{"X", Zeros({1, 1, 4, 4})}, {"ROIs", Zeros({1, 4}).WithLengths({1})}},
                {{"sampling_ratio", INT32_MAX}}, "at most 1024");
}

}  // namespace
}  // namespace skiff::op_test
