// Resizing and normalising pictures, and drawing tensors.

#include "skiff/data/picture.h"

#include <algorithm>
#include <cmath>

#include "executor/data/png.h"
#include "executor/data/text.h"
#include "framework/check.h"

namespace skiff::data {
namespace {

// The two source pixels around a target pixel's centre, along one axis.
struct Taps {
  int64_t low;
  int64_t high;
  float weight;  // of `high`
};

std::vector<Taps> TapsAlong(int64_t source, int64_t target) {
  const double scale = static_cast<double>(source) / static_cast<double>(target);
  std::vector<Taps> taps;
  for (int64_t i = 0; i < target; ++i) {
    const double centre = std::max((static_cast<double>(i) + 0.5) * scale - 0.5, 0.0);
    const auto low = static_cast<int64_t>(centre);
    taps.push_back({low, std::min(low + 1, source - 1),
                    static_cast<float>(centre - static_cast<double>(low))});
  }
  return taps;
}

void RequirePicture(const LoDTensor& tensor) {
  Require(tensor.dtype() == DType::kFloat32 && tensor.rank() == 4 && tensor.dims()[0] == 1 &&
              tensor.numel() > 0,
          "the picture is {}, expected float32[1, C, H, W] with at least one pixel", tensor.meta());
}

// A single value stands for every channel.
std::vector<float> PerChannel(std::string_view option, std::vector<float> values, size_t channels) {
  if (values.size() == 1) values.resize(channels, values.front());
  Require(values.size() == channels, "{} has {}, but the picture has {}", option,
          Count(std::ssize(values), "value"), Count(static_cast<int64_t>(channels), "channel"));
  return values;
}

}  // namespace

LoDTensor Resize(const LoDTensor& picture, int64_t height, int64_t width) {
  RequirePicture(picture);
  const int64_t channels = picture.dims()[1];
  const int64_t source_height = picture.dims()[2];
  const int64_t source_width = picture.dims()[3];
  LoDTensor resized(DType::kFloat32, {1, channels, height, width});
  const std::vector<Taps> rows = TapsAlong(source_height, height);
  const std::vector<Taps> columns = TapsAlong(source_width, width);

  auto value = resized.data<float>().begin();
  for (int64_t c = 0; c < channels; ++c) {
    const float* plane = picture.data<float>().data() + c * source_height * source_width;
    for (const Taps& y : rows) {
      const float* upper = plane + y.low * source_width;
      const float* lower = plane + y.high * source_width;
      for (const Taps& x : columns) {
        *value++ = std::lerp(std::lerp(upper[x.low], upper[x.high], x.weight),
                             std::lerp(lower[x.low], lower[x.high], x.weight), y.weight);
      }
    }
  }
  return resized;
}

void Normalize(LoDTensor& picture, const NormalizeOptions& options) {
  RequirePicture(picture);
  const auto channels = static_cast<size_t>(picture.dims()[1]);
  const std::vector mean = PerChannel("NormalizeOptions::mean", options.mean, channels);
  const std::vector stddev = PerChannel("NormalizeOptions::stddev", options.stddev, channels);
  const auto zero = std::ranges::find(stddev, 0);
  Require(zero == stddev.end(), "NormalizeOptions::stddev is 0 for channel {}",
          zero - stddev.begin());

  const std::span values = picture.data<float>();
  const size_t area = values.size() / channels;
  const auto plane = [&](size_t c) { return values.subspan(c * area, area); };
  if (options.bgr && channels >= 3) std::ranges::swap_ranges(plane(0), plane(2));
  for (size_t c = 0; c < channels; ++c) {
    for (float& value : plane(c)) value = (value - mean[c]) / stddev[c];
  }
}

bool IsDrawable(const LoDTensor& tensor) {
  return tensor.rank() == 4 && tensor.numel() > 0 &&
         (tensor.dims()[1] == 1 || tensor.dims()[1] == 3);
}

std::vector<std::string> EncodePngs(const LoDTensor& batch) {
  Require(IsDrawable(batch), "{} cannot be drawn, expected [N, 1 or 3, H, W]", batch.meta());
  const Dims& dims = batch.dims();
  const int64_t channels = dims[1];
  const int64_t size = batch.numel() / dims[0];
  Require(size <= kMaxPngBytes, "{} is too large to draw", batch.meta());

  const LoDTensor values = batch.Cast(DType::kFloat64);
  double black = 0;
  double white = batch.dtype() == DType::kUint8 ? 255 : 1;
  for (const double value : values.data<double>()) {
    if (!std::isfinite(value)) continue;
    black = std::min(black, value);
    white = std::max(white, value);
  }

  std::vector<std::string> pngs;
  std::vector<uint8_t> pixels(size);
  auto value = values.data<double>().begin();
  for (int64_t item = 0; item < dims[0]; ++item) {
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t i = c; i < size; i += channels) {
        pixels[i] = Saturate<uint8_t>(std::round((*value++ - black) / (white - black) * 255));
      }
    }
    pngs.push_back(EncodePng(pixels, dims[2], dims[3]));
  }
  return pngs;
}

}  // namespace skiff::data
