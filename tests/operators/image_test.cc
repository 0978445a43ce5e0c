#include <functional>

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

Attrs With(Attrs attrs, const Attrs& more) {
  attrs.insert(attrs.end(), more.begin(), more.end());
  return attrs;
}

// Whether, along an axis, a pixel of the input belongs to a pixel of the output.
using Membership = std::function<bool(int axis, int64_t in, int64_t out)>;

Doubles PooledValues(const LoDTensor& x, const Dims& at, const Membership& belongs) {
  Doubles values;
  for (int64_t h = 0; h < x.dims()[2]; ++h) {
    if (!belongs(0, h, at[2])) continue;
    for (int64_t w = 0; w < x.dims()[3]; ++w) {
      if (belongs(1, w, at[3])) values.push_back(At(x, {at[0], at[1], h, w}));
    }
  }
  return values;
}

// Checks the maximum and the exclusive average, in both layouts.
void ExpectPools(const LoDTensor& x, const Attrs& attrs, const Dims& size,
                 const Membership& belongs) {
  for (const bool average : {false, true}) {
    const Dims dims = {x.dims()[0], x.dims()[1], size[0], size[1]};
    const LoDTensor out = Tabulate(x.dtype(), dims, [&](const Dims& i) {
      const Doubles values = PooledValues(x, i, belongs);
      if (!average) return std::ranges::max(values);
      return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
    });
    const Attrs all = With(attrs, {{"pooling_type", average ? "avg" : "max"}});
    ExpectOut("pool2d", {{"X", x}}, all, out.WithLoD(x.lod()));
    ExpectOut("pool2d", {{"X", ChannelsLast(x)}}, With(all, {{"data_format", "NHWC"}}),
              ChannelsLast(out));
  }
}

void ExpectWindows(const LoDTensor& x, const Dims& window, const Dims& strides,
                   const Dims& paddings, const Dims& size, bool ceil_mode = false) {
  ExpectPools(
      x,
      {{"ksize", window}, {"strides", strides}, {"paddings", paddings}, {"ceil_mode", ceil_mode}},
      size, [&](int axis, int64_t in, int64_t out) {
        const int64_t tap = in + paddings[axis * paddings.size() / 2] - out * strides[axis];
        return tap >= 0 && tap < window[axis];
      });
}

TEST(Pool2d, TakesAnyNumberOfChannels) {
  for (const int64_t channels : {1, 3, 8, 13, 24, 40, 70, 100}) {
    ExpectWindows(RandomTensor(kF32, {1, channels, 5, 4}), {3, 3}, {2, 2}, {1, 1}, {3, 2});
  }
}

TEST(Pool2d, SlidesAndPadsEachAxisOnItsOwn) {
  const LoDTensor x = RandomTensor(kF32, {2, 3, 7, 8}, 0, -2, -1).WithLengths({1, 1});
  ExpectWindows(x, {2, 3}, {2, 1}, {0, 0}, {3, 6});
  ExpectWindows(x, {3, 2}, {1, 3}, {2, 0, 0, 1}, {7, 3});
  ExpectWindows(x, {2, 3}, {2, 2}, {0, 0}, {4, 4}, /*ceil_mode=*/true);
  ExpectWindows(x.Cast(kF64), {2, 3}, {2, 1}, {1, 2}, {4, 10});
  ExpectWindows(Zeros({0, 3, 4, 4}), {2, 2}, {2, 2}, {0, 0}, {2, 2});
}

TEST(Pool2d, AdaptiveTakesEveryPixelThatABinTouches) {
  const LoDTensor x = RandomTensor(kF32, {2, 13, 5, 7});
  for (const Dims& size : {Dims{1, 1}, Dims{3, 2}, Dims{7, 1}}) {
    ExpectPools(
        x, {{"adaptive", true}, {"ksize", size}}, size, [&](int axis, int64_t in, int64_t out) {
          const int64_t length = x.dims()[2 + axis];
          return (in + 1) * size[axis] > out * length && in * size[axis] < (out + 1) * length;
        });
  }
}

TEST(Pool2d, GlobalIgnoresTheWindow) {
  for (const Dims& dims : {Dims{2, 24, 1, 9}, Dims{2, 3, 9, 1}, Dims{2, 40, 37, 35}}) {
    ExpectPools(RandomTensor(kF32, dims),
                {{"global_pooling", true}, {"ksize", Ints{-1, -1}}, {"paddings", Ints{1, 1}}},
                {1, 1}, [](int /*axis*/, int64_t /*in*/, int64_t /*out*/) { return true; });
  }
}

// The derivative along DDX is its mean over a window, or its element where X has the maximum.
TEST(Pool2d, HasADerivativeAlongADirection) {
  const Inputs inputs = {{"X", Row({1, 5, 7, 2})}, {"DDX", Row({10, 20, 30, 50})}};
  for (const auto& [type, out] : {std::pair("max", Row({20, 30})), {"avg", Row({15, 40})}}) {
    ExpectOutput({"pool2d_grad_grad",
                  inputs,
                  {{"pooling_type", type}, {"ksize", Ints{1, 2}}, {"strides", Ints{1, 2}}},
                  {{"DDOut", out}}});
  }
}

// Pools the row 1, 2, ..., width.
void ExpectRowPool(int64_t width, int window, int stride, const Attrs& attrs, const Doubles& out) {
  ExpectOut("pool2d", {{"X", Counting({1, 1, 1, width})}},
            With(attrs, {{"ksize", Ints{1, window}}, {"strides", Ints{1, stride}}}), Row(out));
}

Attrs InclusiveAverage(const Attrs& attrs) {
  return With(attrs, {{"pooling_type", "avg"}, {"exclusive", false}});
}

TEST(Pool2d, CountsPaddingAsPaddleDoes) {
  ExpectRowPool(4, 3, 1, InclusiveAverage({{"paddings", Ints{0, 0, 0, 2}}}), {2, 3, 3.5, 4});
  ExpectRowPool(4, 3, 1, InclusiveAverage({{"paddings", Ints{0, 0, 2, 0}}}), {1.0 / 3, 1, 2, 3});
  ExpectRowPool(4, 2, 1, InclusiveAverage({{"padding_algorithm", "SAME"}}), {1.5, 2.5, 3.5, 4});
  ExpectRowPool(4, 4, 1, InclusiveAverage({{"padding_algorithm", "SAME"}}),
                {1.5, 2.5, 2.25, 7.0 / 3});
  ExpectRowPool(5, 3, 1, InclusiveAverage({{"adaptive", true}, {"paddings", Ints{1, 1}}}),
                {1.5, 3, 4.5});
}

TEST(Pool2d, RoundsUpAsPaddleDoes) {
  const AttrDesc ceil = {"ceil_mode", true};
  const AttrDesc padded = {"paddings", Ints{0, 1}};
  const double lowest = std::numeric_limits<float>::lowest();
  ExpectRowPool(5, 2, 2, InclusiveAverage({ceil}), {1.5, 3.5, 5});
  ExpectRowPool(5, 2, 2, InclusiveAverage({ceil, padded, {"padding_algorithm", "VALID"}}),
                {1.5, 3.5, 5});
  ExpectRowPool(6, 3, 2, InclusiveAverage({ceil, padded}), {1, 3, 5, 3});
  ExpectRowPool(5, 3, 3, InclusiveAverage({ceil, padded}), {1, 4, 0});
  ExpectRowPool(5, 2, 2, {ceil, padded}, {1, 3, 5, lowest});
  ExpectRowPool(5, 1, 3, {ceil, {"padding_algorithm", "SAME"}}, {1, 4, lowest});
}

TEST(Pool2d, AveragesAnEmptyWindowToZeroWherePaddleGivesNaN) {
  ExpectRowPool(5, 2, 2, {{"pooling_type", "avg"}, {"ceil_mode", true}, {"paddings", Ints{0, 1}}},
                {1, 2.5, 4.5, 0});
}

TEST(Pool2d, AWindowMayOverhangByLessThanAStrideAsInPaddle) {
  const Inputs x = {{"X", Counting({1, 1, 2, 2})}};
  const AttrDesc strides = {"strides", Ints{2, 2}};
  ExpectOut("pool2d", x, InclusiveAverage({strides, {"ksize", Ints{3, 3}}}), Row({2.5}));
  ExpectOut("pool2d", x, InclusiveAverage({strides, {"ksize", Ints{4, 4}}, {"ceil_mode", true}}),
            Row({2.5}));
  ExpectRefused("pool2d", x, {{"ksize", Ints{3, 3}}}, "too small");
}

// Global pooling sets ksize to the input's size, which adaptive pooling takes for the output's.
TEST(Pool2d, GlobalAndAdaptiveTogetherChangeNothingAsInPaddle) {
  const LoDTensor x = Counting({1, 1, 2, 4});
  ExpectOut("pool2d", {{"X", x}},
            InclusiveAverage({{"global_pooling", true}, {"adaptive", true}, {"ksize", Ints{2, 2}}}),
            x);
}

TEST(Pool2d, RefusesBadWindows) {
  const Inputs x = {{"X", Zeros({1, 1, 4, 4})}};
  const AttrDesc window = {"ksize", Ints{2, 2}};
  ExpectRefused("pool2d", x, {}, "ksize");
  ExpectRefused("pool2d", x, {{"ksize", Ints{0, 2}}}, "at least 1");
  ExpectRefused("pool2d", x, {window, {"strides", Ints{0, 1}}}, "strides");
  ExpectRefused("pool2d", x, {window, {"paddings", Ints{1}}}, "2 or 4 values");
  ExpectRefused("pool2d", x, {window, {"pooling_type", "median"}}, "median");
  ExpectRefused("pool2d", {{"X", Zeros({1, 1, 0, 4})}}, {window}, "no pixel");
  ExpectRefused("pool2d", {{"X", Zeros({1, 4, 4})}}, {window}, "rank");
  ExpectRefused("pool2d", {{"X", Zeros({1, 1, 4, 4}, kI32)}}, {window}, "int32", ErrorKind::kType);
}

void ExpectUpsampled(const LoDTensor& x, int down, int across) {
  const Dims& d = x.dims();
  const LoDTensor out =
      Tabulate(x.dtype(), {d[0], d[1], d[2] * down, d[3] * across},
               [&](const Dims& i) { return At(x, {i[0], i[1], i[2] / down, i[3] / across}); });
  const Attrs attrs = {{"scale", Floats{static_cast<float>(down), static_cast<float>(across)}},
                       {"align_corners", false}};
  ExpectOut("nearest_interp_v2", {{"X", x}}, attrs, out.WithLoD(x.lod()), kExact);
  ExpectOut("nearest_interp_v2", {{"X", ChannelsLast(x)}}, With(attrs, {{"data_layout", "NHWC"}}),
            ChannelsLast(out), kExact);
}

TEST(NearestInterp, RepeatsPixelsForWholeScales) {
  for (const int64_t channels : {1, 3, 8, 13, 40}) {
    ExpectUpsampled(Counting({2, channels, 3, 5}), 2, 4);
  }
  for (const DType dtype : {kF16, kF64, kI32, kI64, DType::kUint8}) {
    ExpectUpsampled(Counting({3, 2, 2, 3}, dtype).WithLengths({2, 1}), 1, 2);
  }
  ExpectUpsampled(Counting({1, 24, 21, 23}), 2, 2);
  ExpectUpsampled(Zeros({0, 2, 2, 2}), 2, 2);
}

// Resizes the row 1, 2, ..., width.
void ExpectResizedRow(int64_t width, Inputs inputs, const Attrs& attrs, const Doubles& out,
                      bool aligned = false) {
  inputs.insert(inputs.begin(), {"X", Counting({1, 1, 1, width})});
  ExpectOut("nearest_interp_v2", inputs, With(attrs, {{"align_corners", aligned}}), Row(out));
}

TEST(NearestInterp, PicksPaddlesPixelsForFractionalScales) {
  ExpectResizedRow(5, {}, {{"scale", Floats{1, 1.5}}}, {1, 1, 2, 3, 3, 4, 5});
  ExpectResizedRow(5, {}, {{"scale", Floats{1, 0.7f}}}, {1, 2, 3});
  ExpectResizedRow(5, {}, {{"scale", Floats{1, 1.1f}}}, {1, 2, 3, 4, 5});
  ExpectResizedRow(5, {}, {{"out_h", 1}, {"out_w", 7}}, {1, 1, 2, 3, 3, 4, 5});
  ExpectOut("nearest_interp_v2", {{"X", Counting({1, 1, 1, 5})}},
            {{"scale", Floats{2, 1.19f}}, {"align_corners", false}},
            Tensor({1, 1, 2, 5}, {1, 1, 2, 3, 4, 1, 1, 2, 3, 4}));
}

TEST(NearestInterp, PicksPaddlesPixelsWhenAligned) {
  ExpectResizedRow(5, {}, {{"scale", Floats{1, 1.5}}}, {1, 2, 2, 3, 4, 4, 5}, true);
  ExpectResizedRow(5, {}, {{"scale", Floats{1, 0.3f}}}, {1}, true);
  ExpectResizedRow(3, {}, {{"out_h", 1}, {"out_w", 5}}, {1, 2, 2, 3, 3}, true);
}

// OutSize sets only the size: a scale beside it still sets the step.
TEST(NearestInterp, RanksItsSourcesOfSizeAsPaddleDoes) {
  const AttrDesc twice = {"scale", Floats{1, 2}};
  const SlotValue six = {"OutSize", Vector({1, 6}, kI32)};
  ExpectResizedRow(4, {}, {twice, {"out_h", 1}, {"out_w", 3}}, {1, 1, 2, 2, 3, 3, 4, 4});
  ExpectResizedRow(4, {{"Scale", Vector({1.5})}}, {twice}, {1, 1, 2, 3, 3, 4});
  ExpectResizedRow(4, {{"Scale", Vector({1, 1.5})}}, {}, {1, 1, 2, 3, 3, 4});
  ExpectResizedRow(4, {six}, {twice}, {1, 1, 2, 2, 3, 3});
  ExpectResizedRow(4, {{"OutSize", Vector({1, 4}, kI32)}}, {twice}, {1, 2, 3, 4});
  ExpectResizedRow(4, {six, {"SizeTensor", Vector({1}, kI32)}, {"SizeTensor", Vector({3}, kI32)}},
                   {twice}, {1, 2, 3});
}

TEST(NearestInterp, ResizesVolumesAsPaddleDoes) {
  const Attrs size = {{"out_d", 3}, {"out_h", 1}, {"out_w", 2}};
  ExpectOut("nearest_interp_v2", {{"X", Counting({1, 1, 2, 2, 2})}},
            {{"scale", Floats{1.5, 0.5, 2}}, {"align_corners", false}},
            Tensor({1, 1, 3, 1, 4}, {1, 1, 2, 2, 1, 1, 2, 2, 5, 5, 6, 6}));
  ExpectOut("nearest_interp_v2", {{"X", Counting({1, 1, 2, 1, 3})}}, size,
            Tensor({1, 1, 3, 1, 2}, {1, 3, 4, 6, 4, 6}));
  ExpectOut("nearest_interp_v2", {{"X", Counting({1, 2, 1, 3, 1})}},
            With(size, {{"align_corners", false}, {"data_layout", "NHWC"}}),
            Tensor({1, 3, 1, 2, 1}, {1, 2, 1, 2, 4, 5}));
}

TEST(NearestInterp, RefusesBadSizes) {
  const std::string type = "nearest_interp_v2";
  const SlotValue x = {"X", Zeros({1, 1, 2, 2})};
  ExpectRefused(type, {x}, {}, "at least 1");
  ExpectRefused(type, {x}, {{"scale", Floats{0.1f, 1}}}, "at least 1");
  ExpectRefused(type, {x}, {{"scale", Floats{-1, 1}}}, "above 0");
  ExpectRefused(type, {x}, {{"scale", Floats{1, 1, 1}}}, "3 scales");
  ExpectRefused(type, {x}, {{"interp_method", "bilinear"}}, "bilinear");
  ExpectRefused(type, {x, {"Scale", Zeros({0})}}, {}, "empty");
  ExpectRefused(type, {x, {"OutSize", Vector({2, 2, 2}, kI32)}}, {}, "2 spatial axes");
  ExpectRefused(type, {x, {"OutSize", Vector({2, 2})}}, {}, "float32", ErrorKind::kType);
  ExpectRefused(type, {{"X", Zeros({1, 2, 2})}}, {}, "rank 4 or 5");
}

}  // namespace
}  // namespace skiff::op_test
