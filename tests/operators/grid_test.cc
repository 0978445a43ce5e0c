#include "tests/op_test/library_trial.h"
#include "tests/operators/cases.h"
#include "tests/operators/sketch.h"

namespace skiff::op_test {
namespace {

// The centres of `length` equal cells of [-1, 1], or else points from end to end.
double Spaced(int64_t i, int64_t length, bool aligned) {
  const auto at = static_cast<double>(i);
  if (!aligned) return std::lerp(-1.0, 1.0, (at + 0.5) / static_cast<double>(length));
  return i == 0 ? -1 : std::lerp(-1.0, 1.0, at / static_cast<double>(length - 1));
}

// `size` is [H, W] or [D, H, W].
LoDTensor AffineGrid(const LoDTensor& theta, const Dims& size, bool aligned) {
  const int64_t axes = std::ssize(size);
  Dims dims = size;
  dims.insert(dims.begin(), theta.dims()[0]);
  dims.push_back(axes);
  const LoDTensor grid = Tabulate(theta.dtype(), dims, [&](const Dims& i) {
    double sum = At(theta, {i[0], i.back(), axes});
    for (int64_t k = 0; k < axes; ++k) {
      sum += At(theta, {i[0], i.back(), k}) * Spaced(i[axes - k], dims[axes - k], aligned);
    }
    return sum;
  });
  return grid.WithLoD(theta.lod());
}

void ExpectAffineGrid(const LoDTensor& theta, const Dims& size) {
  Dims shape = size;
  shape.insert(shape.begin(), {9, 9});  // N and C play no part.
  for (const bool aligned : {true, false}) {
    ExpectOutput({"affine_grid",
                  {{"Theta", theta}},
                  {{"output_shape", shape}, {"align_corners", aligned}},
                  {{"Output", AffineGrid(theta, size, aligned)}}});
  }
}

TEST(AffineGrid, MapsPlanesAndVolumes) {
  for (const DType dtype : {kF32, kF64}) {
    ExpectAffineGrid(RandomTensor(dtype, {3, 2, 3}).WithLengths({1, 2}), {5, 7});
    ExpectAffineGrid(RandomTensor(dtype, {2, 3, 4}), {2, 3, 4});
  }
  ExpectAffineGrid(RandomTensor(kF32, {2, 2, 3}), {3, 41});
  ExpectAffineGrid(RandomTensor(kF64, {2, 2, 3}), {70, 3});
  ExpectAffineGrid(Zeros({0, 2, 3}), {2, 2});
}

TEST(AffineGrid, PutsAnAlignedAxisOfOnePointAtMinusOne) {
  ExpectOutput({"affine_grid",
                {{"Theta", Tensor({1, 2, 3}, {1, 0, 0, 0, 1, 0})}},
                {{"output_shape", Ints{1, 1, 1, 3}}},
                {{"Output", Tensor({1, 1, 3, 2}, {-1, -1, 0, -1, 1, -1})}}});
  ExpectAffineGrid(RandomTensor(kF32, {2, 2, 3}), {4, 1});
  ExpectAffineGrid(RandomTensor(kF32, {2, 3, 4}), {1, 1, 1});
}

TEST(AffineGrid, PrefersItsShapeTensor) {
  const LoDTensor theta = RandomTensor(kF32, {2, 2, 3});
  ExpectOutput({"affine_grid",
                {{"Theta", theta}, {"OutputShape", Vector({2, 1, 3, 4}, kI32)}},
                {{"output_shape", Ints{2, 1, 9, 9}}},
                {{"Output", AffineGrid(theta, {3, 4}, true)}}});
}

TEST(AffineGrid, RefusesASizeThatDoesNotFitTheta) {
  const Inputs theta = {{"Theta", Zeros({1, 2, 3})}};
  ExpectRefused("affine_grid", theta, {}, "expected [N, C, H, W]");
  ExpectRefused("affine_grid", theta, {{"output_shape", Ints{1, 1, 2, 2, 2}}}, "[N, 3, 4]");
  ExpectRefused("affine_grid", theta, {{"output_shape", Ints{1, 1, 0, 2}}}, "at least 1");
  const Attrs plane = {{"output_shape", Ints{1, 1, 2, 2}}};
  ExpectRefused("affine_grid", {{"Theta", Zeros({1, 3, 4})}}, plane, "[N, 2, 3]");
  ExpectRefused("affine_grid", {{"Theta", Zeros({2, 3})}}, plane, "rank");
  ExpectRefused("affine_grid", {{"Theta", Zeros({1, 2, 3}, kI32)}}, plane, "int32",
                ErrorKind::kType);
}

TEST(AffineGrid, RefusesACotangentOfAnotherSize) {
  EXPECT_TRUE(CheckRefused({"affine_grid_grad",
                            {{"Output@GRAD", Zeros({1, 2, 3, 2})}},
                            {{"output_shape", Ints{1, 1, 2, 2}}},
                            {{"Theta@GRAD", {}}}},
                           ErrorKind::kValue, "expected [?, 2, 2, 2]"));
}

void ExpectPlanarGrid(const LoDTensor& theta, int height, int width) {
  const LoDTensor grid = AffineGrid(theta, {height, width}, true);
  const LoDTensor planes =
      Tabulate(theta.dtype(), {theta.dims()[0], 2, height, width},
               [&](const Dims& i) { return At(grid, {i[0], i[2], i[3], i[1]}); });
  for (const bool use_cudnn : {false, true}) {
    ExpectOut("spatial_transformer_grid", {{"Theta", theta}},
              {{"output_shape", Ints{height, width}}, {"use_cudnn", use_cudnn}},
              planes.WithLoD(theta.lod()));
  }
}

TEST(SpatialTransformerGrid, IsAnAlignedAffineGridInPlanes) {
  for (const DType dtype : {kF32, kF64}) ExpectPlanarGrid(RandomTensor(dtype, {3, 2, 3}), 5, 6);
  const LoDTensor theta = RandomTensor(kF32, {3, 2, 3}).WithLengths({2, 1});
  ExpectPlanarGrid(theta, 1, 6);
  ExpectPlanarGrid(theta, 5, 1);
  ExpectPlanarGrid(theta, 70, 83);
  ExpectPlanarGrid(Zeros({0, 2, 3}), 2, 2);
}

TEST(SpatialTransformerGrid, GoesToCudnnOnlyIfAsked) {
  for (const bool use_cudnn : {false, true}) {
    const Network grid = [&](const std::vector<Variable>& in) {
      return in[0].builder().Append({"spatial_transformer_grid",
                                     {{"Theta", {in[0]}}},
                                     {},
                                     {{"output_shape", Ints{5, 6}}, {"use_cudnn", use_cudnn}}})[0];
    };
    EXPECT_EQ(RunWithLibraries({{"theta", RandomTensor(kF32, {3, 2, 3})}}, grid).calls,
              use_cudnn ? 1 : 0);
  }
}

TEST(SpatialTransformerGrid, RefusesOtherShapes) {
  const std::string type = "spatial_transformer_grid";
  const Inputs theta = {{"Theta", Zeros({1, 2, 3})}};
  ExpectRefused(type, {{"Theta", Zeros({1, 3, 3})}}, {{"output_shape", Ints{2, 2}}}, "[N, 2, 3]");
  ExpectRefused(type, theta, {{"output_shape", Ints{2, 2, 2}}}, "expected 2 values");
  ExpectRefused(type, theta, {{"output_shape", Ints{2, 0}}}, "output_shape");
  ExpectRefused(type, theta, {}, "output_shape", ErrorKind::kNotFound);
}

struct Sampling {
  std::string mode = "bilinear";
  std::string padding = "zeros";
  bool aligned = true;

  Attrs attrs() const {
    return {{"mode", mode}, {"padding_mode", padding}, {"align_corners", aligned}};
  }

  // The share of each pixel of an axis in the sample at `g`. The mirrors stand at g = ±1.
  Doubles Weights(double g, int64_t length) const {
    while (padding == "reflection" && std::abs(g) > 1) g = std::copysign(2, g) - g;
    const auto last = static_cast<double>(length - 1);
    const double margin = aligned ? 0 : 0.5;
    double pixel = std::lerp(-margin, last + margin, (g + 1) / 2);
    if (padding != "zeros") pixel = std::clamp(pixel, 0.0, last);
    if (mode == "nearest") pixel = std::round(pixel);
    Doubles weights(length);
    for (int i = 0; i < length; ++i) weights[i] = std::max(0.0, 1 - std::abs(pixel - i));
    return weights;
  }
};

// A weighted sum over the whole map, with no neighbours to find.
LoDTensor Sampled(const LoDTensor& x, const LoDTensor& grid, const Sampling& how) {
  const int64_t axes = x.rank() - 2;
  const int64_t channels = x.dims()[1];
  Dims dims(grid.dims().begin(), grid.dims().end() - 1);
  const int64_t points = Product({dims.begin() + 1, dims.end()});
  dims.insert(dims.begin() + 1, channels);
  const Doubles map = Elements(x);
  const Doubles coordinates = Elements(grid);
  Doubles out(Product(dims));
  for (int64_t point = 0; point < dims[0] * points; ++point) {
    Doubles weights = {1};
    for (int64_t axis = 0; axis < axes; ++axis) {
      Doubles outer;
      for (const double a :
           how.Weights(coordinates[point * axes + axis], x.dims()[axes + 1 - axis])) {
        for (const double b : weights) outer.push_back(a * b);
      }
      weights = outer;
    }
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t plane = point / points * channels + c;
      out[plane * points + point % points] = std::inner_product(
          weights.begin(), weights.end(), map.begin() + plane * std::ssize(weights), 0.0);
    }
  }
  return Tensor(dims, out, x.dtype()).WithLoD(x.lod());
}

void ExpectSamples(const LoDTensor& x, const LoDTensor& grid, const Sampling& how) {
  SCOPED_TRACE(how.mode + ", " + how.padding + (how.aligned ? ", aligned" : ""));
  ExpectOutput({"grid_sampler",
                {{"X", x}, {"Grid", grid}},
                how.attrs(),
                {{"Output", Sampled(x, grid, how)}}});
}

void ExpectSamplesEveryWay(const Dims& image, const Dims& points, DType dtype = kF32) {
  const LoDTensor x = RandomTensor(dtype, image, 1);
  for (const char* mode : {"bilinear", "nearest"}) {
    for (const std::string padding : {"zeros", "border", "reflection"}) {
      const double reach = padding == "reflection" ? 5.5 : 1.5;
      const LoDTensor grid = RandomTensor(dtype, points, 2, -reach, reach);
      for (const bool aligned : {true, false}) ExpectSamples(x, grid, {mode, padding, aligned});
    }
  }
}

TEST(GridSampler, SamplesPlanes) {
  ExpectSamplesEveryWay({2, 3, 4, 5}, {2, 5, 7, 2});
  ExpectSamplesEveryWay({1, 2, 4, 5}, {1, 3, 7, 2}, kF64);
}

TEST(GridSampler, SamplesVolumes) { ExpectSamplesEveryWay({2, 2, 3, 4, 5}, {2, 4, 3, 5, 3}); }

TEST(GridSampler, SamplesAnAxisOfOnePixel) { ExpectSamplesEveryWay({1, 2, 1, 3}, {1, 3, 6, 2}); }

TEST(GridSampler, SamplesTheLeastImageAndOneOfSeveralBlocks) {
  ExpectSamplesEveryWay({1, 5, 2, 2}, {1, 3, 6, 2});
  ExpectSamples(RandomTensor(kF32, {2, 2, 11, 13}), RandomTensor(kF32, {2, 3, 43, 2}, 1), {});
}

TEST(GridSampler, SplitsManyPointsAmongThreadsAndKeepsTheLoD) {
  ExpectSamples(RandomTensor(kF32, {3, 13, 3, 4}).WithLengths({1, 2}),
                RandomTensor(kF32, {3, 17, 19, 2}, 1, -1.2, 1.2), {});
}

// On a GPU, a pixel looks for its points in blocks of up to 64 × 64.
TEST(GridSampler, SamplesAlongALongSmoothGrid) {
  for (const Dims& size : {Dims{67, 5}, Dims{5, 67}}) {
    ExpectSamples(RandomTensor(kF64, {2, 5, 6, 7}),
                  AffineGrid(RandomTensor(kF64, {2, 2, 3}, 1), size, true), {});
  }
}

TEST(GridSampler, TakesEmptyTensors) {
  ExpectSamples(Zeros({0, 2, 3, 3}), Zeros({0, 2, 2, 2}), {});
  ExpectSamples(Zeros({1, 2, 3, 3}), Zeros({1, 0, 2, 2}), {});
  for (const char* padding : {"zeros", "border", "reflection"}) {
    ExpectOutput({"grid_sampler",
                  {{"X", Zeros({1, 2, 0, 3})}, {"Grid", Zeros({1, 1, 2, 2})}},
                  {{"padding_mode", padding}},
                  {{"Output", Zeros({1, 2, 1, 2})}}});
  }
}

// Samples the row (1, 2, 3, 4, 5), whose pixel is 2 (g + 1), as an image and as a volume.
void ExpectRowSamples(const Attrs& attrs, const Doubles& xs, const Doubles& out) {
  for (const int axes : {2, 3}) {
    Dims image(axes + 2, 1);
    Dims samples = image;
    Dims points = image;
    image.back() = 5;
    samples.back() = points[axes] = std::ssize(xs);
    points.back() = axes;
    const LoDTensor grid =
        Tabulate(kF32, points, [&](const Dims& i) { return i.back() == 0 ? xs[i[axes]] : 0; });
    ExpectOutput({"grid_sampler",
                  {{"X", Counting(image)}, {"Grid", grid}},
                  attrs,
                  {{"Output", Tensor(samples, out)}}});
  }
}

TEST(GridSampler, IsBilinearAlignedAndZeroOutsideByDefault) {
  ExpectRowSamples({}, {-1.25, -1, 0.25, 1, 1.25}, {0.5, 1, 3.5, 5, 2.5});
}

TEST(GridSampler, RoundsTiesAwayFromZeroBeforeTestingBounds) {
  ExpectRowSamples({{"mode", "nearest"}}, {-1.25, -1.2, -0.75, -0.25, 0.25, 1.2, 1.25},
                   {0, 1, 2, 3, 4, 5, 0});
}

TEST(GridSampler, SurvivesPointsFarAway) {
  const Doubles far = {-kInfinity, -1e30, 1e30, kInfinity};
  ExpectRowSamples({}, far, {0, 0, 0, 0});
  ExpectRowSamples({}, {kNaN}, {0});
  ExpectRowSamples({{"padding_mode", "border"}}, far, {1, 1, 5, 5});
}

// The row (1, 2, 4, 8, 16), whose pixel is 2 (g + 1). So a slope by g is twice that by the pixel.
void ExpectRowGradients(const std::string& padding, const Doubles& xs, const Doubles& d_row,
                        const Doubles& d_xs) {
  const LoDTensor row = Row({1, 2, 4, 8, 16});
  const auto points = [](const Doubles& values) {
    return Tabulate(kF32, {1, 1, std::ssize(values), 2},
                    [&](const Dims& i) { return i[3] == 0 ? values[i[2]] : 0; });
  };
  const Sampling how{.padding = padding};
  ExpectOutput({.type = "grid_sampler",
                .inputs = {{"X", row}, {"Grid", points(xs)}},
                .attrs = how.attrs(),
                .outputs = {{"Output", Sampled(row, points(xs), how)}},
                .gradients = {{"X", Row(d_row)}, {"Grid", points(d_xs)}}});
}

TEST(GridSampler, TakesTheSlopeAboveAWholePixel) {
  ExpectRowGradients("zeros", {-1.5, -1, 0, 1, 1.5}, {1, 0, 1, 0, 1}, {2, 2, 8, -32, 0});
  ExpectRowGradients("border", {-1.5, -1, 0, 1, 1.5}, {2, 0, 1, 0, 2}, {0, 2, 8, 0, 0});
  ExpectRowGradients("reflection", {-2, 0, 2, 4}, {0, 0, 4, 0, 0}, {-8, 8, -8, 8});
}

// The image h × w is its own interpolation, with h = y + 1 and w = x + 1.
TEST(GridSampler, GivesDerivativesAlongDirections) {
  const LoDTensor x =
      Tabulate(kF32, {1, 1, 3, 3}, [](const Dims& i) { return static_cast<double>(i[2] * i[3]); });
  const auto point = [](double across, double down) {
    return Tensor({1, 1, 1, 2}, {across, down});
  };
  Inputs inputs = {{"X", x}, {"Grid", point(0.25, -0.5)}, {"Output@GRAD", Row({2})}};
  const auto expect = [&](double tangent, const LoDTensor& d_grid) {
    ExpectOutput({"grid_sampler_derivative",
                  inputs,
                  {},
                  {{"Tangent", Row({tangent})}, {"Grid@GRAD", d_grid}}});
  };
  inputs.push_back({"Directions", point(3, 5)});
  expect(3 * 0.5 + 5 * 1.25, point(2 * 5, 2 * 3));
  inputs.push_back({"Directions", point(7, 11)});
  expect(3 * 11 + 5 * 7, point(0, 0));
  inputs.push_back({"Directions", Zeros({1, 1, 2, 2})});
  EXPECT_TRUE(CheckRefused({"grid_sampler_derivative", inputs, {}, {{"Tangent", {}}}},
                           ErrorKind::kValue, "expected [1, 1, 1, 2]"));
}

TEST(GridSampler, HasGradientsOfAnyOrder) {
  const OpCase volume = {"grid_sampler",
                         {{"X", RandomTensor(kF64, {1, 1, 2, 2, 2})},
                          {"Grid", RandomTensor(kF64, {1, 1, 1, 2, 3}, 1)}}};
  for (const int order : {3, 4}) EXPECT_TRUE(CheckGradOfOrder(volume, order));
}

TEST(GridSampler, HasTheSameGradientsOnAnyThreads) {
  const auto expect = [](const Dims& image, const Dims& points, bool tuned) {
    ExpectReproducible(
        "grid_sampler",
        {{"X", RandomTensor(kF32, image)}, {"Grid", RandomTensor(kF32, points, 1, -1.2, 1.2)}}, {},
        {"X", "Grid"}, tuned);
  };
  expect({3, 21, 4, 5}, {3, 41, 47, 2}, /*tuned=*/true);
  expect({13'000, 1, 2, 2}, {13'000, 1, 3, 2}, /*tuned=*/false);
}

TEST(GridSampler, RefusesWhatDoesNotFit) {
  const SlotValue x = {"X", Zeros({2, 1, 3, 3})};
  const SlotValue grid = {"Grid", Zeros({2, 2, 2, 2})};
  ExpectRefused("grid_sampler", {x, grid}, {{"mode", "bicubic"}}, "bicubic");
  ExpectRefused("grid_sampler", {x, grid}, {{"padding_mode", "wrap"}}, "wrap");
  ExpectRefused("grid_sampler", {x, {"Grid", Zeros({1, 2, 2, 2})}}, {}, "batch of 1");
  ExpectRefused("grid_sampler", {x, {"Grid", Zeros({2, 2, 2, 3})}}, {}, "2 coordinates");
  ExpectRefused("grid_sampler", {x, {"Grid", Zeros({2, 2, 2, 2, 2})}}, {}, "expected rank 4");
  ExpectRefused("grid_sampler", {{"X", Zeros({2, 3, 3})}, grid}, {}, "rank 4 or 5");
  ExpectRefused("grid_sampler", {x, {"Grid", grid.tensor.Cast(kF64)}}, {}, "float64",
                ErrorKind::kType);
}

}  // namespace
}  // namespace skiff::op_test
