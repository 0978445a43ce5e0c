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

}  // namespace
}  // namespace skiff::op_test
