// Interpolation, padding and unfolding. The cases of nearest_interp_v2 are in image_test.cc.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

// Moves axis 1 to the end.
LoDTensor ChannelsToEnd(const LoDTensor& x) {
  Dims dims = x.dims();
  std::rotate(dims.begin() + 1, dims.begin() + 2, dims.end());
  return Tabulate(x.dtype(), dims, [&](Dims i) {
    std::rotate(i.begin() + 1, i.end() - 1, i.end());
    return At(x, i);
  });
}

double Tent(double distance) { return std::max(0.0, 1 - distance); }

double Keys(double d) {
  if (d < 1) return 1.25 * d * d * d - 2.25 * d * d + 1;
  return d < 2 ? -0.75 * (d - 1) * (d - 2) * (d - 2) : 0;
}

enum class Alignment : uint8_t { kCorners, kCentres, kStarts };

// Convolves each spatial axis in turn, with its edges repeated.
LoDTensor Resized(LoDTensor x, const Dims& size, Alignment alignment, double (*kernel)(double)) {
  for (int axis = 2; axis < x.rank(); ++axis) {
    Dims dims = x.dims();
    const int64_t length = std::exchange(dims[axis], size[axis - 2]);
    const auto in = static_cast<double>(length);
    const auto out = static_cast<double>(dims[axis]);
    x = Tabulate(x.dtype(), dims, [&](Dims i) {
      const auto at = static_cast<double>(i[axis]);
      const double shift = alignment == Alignment::kCentres ? 0.5 : 0;
      const double source = alignment == Alignment::kCorners ? at * (in - 1) / (out - 1)
                                                             : (at + shift) * in / out - shift;
      double sum = 0;
      for (int64_t k = -2; k < length + 2; ++k) {
        i[axis] = std::clamp<int64_t>(k, 0, length - 1);
        sum += kernel(std::abs(source - static_cast<double>(k))) * At(x, i);
      }
      return sum;
    });
  }
  return x;
}

TEST(Interpolation, BlendsInEachAlignmentAndLayout) {
  struct Case {
    std::string type;
    Dims dims, size;
    Alignment alignment;
  };
  using enum Alignment;
  for (const auto& [type, dims, size, alignment] :
       std::vector<Case>{{"linear_interp", {2, 3, 4}, {7}, kCorners},
                         {"linear_interp_v2", {1, 5, 6}, {4}, kCentres},
                         {"bilinear_interp", {1, 2, 5, 3}, {2, 8}, kStarts},
                         {"bilinear_interp_v2", {2, 21, 3, 4}, {6, 9}, kCentres},
                         {"bilinear_interp_v2", {0, 2, 2, 2}, {3, 3}, kCorners},
                         {"trilinear_interp", {1, 2, 2, 3, 2}, {3, 2, 5}, kCorners},
                         {"trilinear_interp_v2", {2, 1, 3, 1, 2}, {5, 2, 3}, kCentres},
                         {"bicubic_interp", {1, 1, 4, 5}, {7, 3}, kCorners},
                         {"bicubic_interp_v2", {1, 9, 3, 2}, {5, 6}, kCentres}}) {
    const LoDTensor x = RandomTensor(kF32, dims);
    const LoDTensor out = Resized(x, size, alignment, type.starts_with("bicubic") ? Keys : Tent);
    Attrs attrs = {{"align_corners", alignment == kCorners},
                   {"align_mode", alignment == kCentres ? 0 : 1}};
    ExpectOut(type, {{"X", x}, {"OutSize", LoDTensor::From({std::ssize(size)}, size)}}, attrs, out);
    attrs.push_back({"data_layout", "NHWC"});
    for (size_t i = 0; i < size.size(); ++i) {
      attrs.push_back({std::string("out_") + "whd"[i], size[size.size() - 1 - i]});
    }
    ExpectOut(type, {{"X", ChannelsToEnd(x)}}, attrs, ChannelsToEnd(out));
  }
}

TEST(Interpolation, StepsByTheScaleOnlyInV2) {
  const Inputs x = {{"X", Counting({1, 1, 1, 3})}};
  const AttrDesc unaligned = {"align_corners", false};
  ExpectOut("bilinear_interp_v2", x, {unaligned, {"scale", Floats{1.5}}},
            Row({1, 5.0 / 3, 7.0 / 3, 3}));
  ExpectOut("bilinear_interp", x, {unaligned, {"scale", 1.5f}}, Row({1, 1.75, 2.5, 3}));
  ExpectOut("nearest_interp", x, {{"scale", 1.9f}}, Row({1, 2, 2, 3, 3}));
}

TEST(Interpolation, TakesTheFirstPixelForASizeOfOneAsPaddleDoes) {
  ExpectOut("bilinear_interp_v2", {{"X", Counting({1, 1, 3, 3})}},
            {{"out_h", 1}, {"out_w", 1}, {"align_corners", false}, {"align_mode", 0}}, Row({1}));
}

TEST(Interpolation, RefusesBadSizes) {
  ExpectRefused("bilinear_interp", {{"X", Zeros({1, 1, 2, 2})}}, {{"scale", -1.0f}}, "at least 1");
  ExpectRefused("trilinear_interp_v2", {{"X", Zeros({1, 1, 2, 2})}}, {}, "rank 5");
  ExpectRefused("bicubic_interp_v2", {{"X", Zeros({1, 1, 2, 2}, kI32)}}, {}, "int32",
                ErrorKind::kType);
}

// The element of `x` at sources[axis][i] along each axis, or 0.5 where one of those is -1.
LoDTensor Picked(const LoDTensor& x, const std::vector<Dims>& sources) {
  Dims dims;
  for (const Dims& along : sources) dims.push_back(std::ssize(along));
  return Tabulate(x.dtype(), dims, [&](Dims i) {
    for (size_t axis = 0; axis < i.size(); ++axis) i[axis] = sources[axis][i[axis]];
    return std::ranges::count(i, -1) > 0 ? 0.5 : At(x, i);
  });
}

TEST(Pad, SurroundsAnyAxes) {
  const AttrDesc half = {"pad_value", 0.5f};
  const LoDTensor x = Counting({2, 1, 2, 9}).WithLengths({1, 1});
  const Dims nine = {0, 1, 2, 3, 4, 5, 6, 7, 8};
  ExpectOut("pad", {{"X", x}}, {half, {"paddings", Ints{1, 0, 0, 0, 0, 2, 0, 0}}},
            Picked(x, {{-1, 0, 1}, {0}, {0, 1, -1, -1}, nine}));
  ExpectOut("pad", {{"X", x}}, {half, {"paddings", Ints{0, 0, 1, 0, 0, 0, 1, 0}}},
            Picked(x, {{0, 1}, {-1, 0}, {0, 1}, {-1, 0, 1, 2, 3, 4, 5, 6, 7, 8}}).WithLoD(x.lod()));
  ExpectOut("pad", {{"X", x}}, {{"paddings", Ints(8)}}, x);
  ExpectOut("pad", {{"X", Zeros({0})}}, {half, {"paddings", Ints{1, 1}}}, Vector({0.5, 0.5}));
  ExpectOut("pad", {{"X", Vector({1}, kI64)}}, {{"pad_value", 7.0f}, {"paddings", Ints{1, 0}}},
            Vector({7, 1}, kI64));
}

TEST(Pad, FillsBordersInEachMode) {
  struct Case {
    std::string mode;
    Dims planes, rows, columns;
  };
  const LoDTensor volume = Counting({1, 2, 2, 2, 3});
  const LoDTensor image = Counting({1, 2, 2, 3});
  for (const auto& [mode, planes, rows, columns] :
       std::vector<Case>{{"constant", {0, 1, -1}, {-1, 0, 1}, {-1, -1, 0, 1, 2, -1}},
                         {"reflect", {0, 1, 0}, {1, 0, 1}, {2, 1, 0, 1, 2, 1}},
                         {"replicate", {0, 1, 1}, {0, 0, 1}, {0, 0, 0, 1, 2, 2}},
                         {"circular", {0, 1, 0}, {1, 0, 1}, {1, 2, 0, 1, 2, 0}}}) {
    LoDTensor out = Picked(volume, {{0}, {0, 1}, planes, rows, columns});
    Attrs attrs = {{"mode", mode}, {"value", 0.5f}, {"paddings", Ints{2, 1, 1, 0, 0, 1}}};
    ExpectOut("pad3d", {{"X", volume}}, attrs, out);
    attrs.back() = {"data_format", "NDHWC"};
    ExpectOut("pad3d",
              {{"X", ChannelsToEnd(volume)}, {"Paddings", Vector({2, 1, 1, 0, 0, 1}, kI32)}}, attrs,
              ChannelsToEnd(out));
    if (mode == "circular") continue;

    out = Picked(image, {{0}, {0, 1}, rows, columns});
    attrs = {{"mode", mode == "replicate" ? "edge" : mode}, {"pad_value", 0.5f}};
    ExpectOut("pad2d", {{"X", image}, {"Paddings", Vector({1, 0, 2, 1}, kI32)}}, attrs, out);
    attrs.insert(attrs.end(), {{"paddings", Ints{1, 0, 2, 1}}, {"data_format", "NHWC"}});
    ExpectOut("pad2d", {{"X", ChannelsLast(image)}}, attrs, ChannelsLast(out));
  }
}

TEST(Pad, RefusesBadPaddings) {
  const Inputs x = {{"X", Zeros({1, 1, 2, 0})}};
  ExpectRefused("pad", x, {{"paddings", Ints{1, 1}}}, "expected 8 values");
  ExpectRefused("pad2d", x, {{"paddings", Ints{0, -9, 0, 0}}}, "negative");
  ExpectRefused("pad2d", x, {{"paddings", Ints{2, 0, 0, 0}}, {"mode", "reflect"}}, "too small");
  ExpectRefused("pad2d", x, {{"paddings", Ints{0, 0, 0, 1}}, {"mode", "edge"}}, "too small");
}

TEST(Unfold, WritesOutEachWindow) {
  const LoDTensor x = Counting({2, 2, 3, 4});
  const auto tap = [&](int64_t n, int64_t k, int64_t window, int64_t dilation) {
    const int64_t h = window / 2 - 1 + k / 2 % 2 * dilation;
    const int64_t w = window % 2 * 3 + k % 2;
    return h >= 0 && w < 4 ? At(x, {n, k / 4, h, w}) : 0;
  };
  const AttrDesc strides = {"strides", Ints{1, 3}};
  const AttrDesc paddings = {"paddings", Ints{1, 0, 0, 1}};
  ExpectOutput({"unfold",
                {{"X", x}},
                {{"kernel_sizes", Ints{2, 2}}, strides, paddings, {"dilations", Ints{2, 1}}},
                {{"Y", Tabulate(kF32, {2, 8, 4},
                                [&](const Dims& i) { return tap(i[0], i[1], i[2], 2); })}}});

  // With Y, the first image keeps one row of its windows.
  const Attrs attrs = {{"kernels", Ints{2, 2}}, strides, paddings, {"out_stride", Ints{2, 1}}};
  for (const int64_t first : {6, 2}) {
    Inputs inputs = {{"X", x}};
    if (first == 2) inputs.push_back({"Y", Tensor({2, 2}, {2, 4, 5, 4})});
    const LoDTensor out = Tabulate(kF32, {first + 6, 8}, [&](const Dims& i) {
      return i[0] < first ? tap(0, i[1], i[0], 1) : tap(1, i[1], i[0] - first, 1);
    });
    ExpectOut("im2sequence", inputs, attrs, out.WithLengths({first, 6}));
  }
  ExpectRefused("unfold", {{"X", x}}, {{"kernel_sizes", Ints{4, 4}}}, "too small");
  ExpectRefused("im2sequence", {{"X", x}}, {{"kernels", Ints{1}}}, "2 values");
  ExpectRefused("im2sequence", {{"X", x}, {"Y", Tensor({2, 2}, {2, 4, -5, 4})}}, attrs, "negative");
}

TEST(ChannelShuffle, TakesFromEachGroupInTurn) {
  const LoDTensor x = Counting({2, 6, 1, 2});
  const LoDTensor out = Picked(x, {{0, 1}, {0, 3, 1, 4, 2, 5}, {0}, {0, 1}});
  ExpectOut("shuffle_channel", {{"X", x}}, {{"group", 2}}, out);
  ExpectOut("channel_shuffle", {{"X", ChannelsLast(x)}}, {{"groups", 2}, {"data_format", "NHWC"}},
            ChannelsLast(out));
  ExpectRefused("channel_shuffle", {{"X", x}}, {{"groups", 4}}, "do not make 4 groups");
}

}  // namespace
}  // namespace skiff::op_test
