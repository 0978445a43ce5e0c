// From a picture file to a tensor: its format, size, orientation and channels.

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <vector>

#include "executor/data/orientation.h"
#include "executor/data/raster.h"
#include "skiff/data/picture.h"
#include "skiff/error.h"

namespace skiff::data {
namespace {

using std::string_view_literals::operator""sv;

// ImageMagick is always told the format, so a file cannot reach any of its other coders, some of
// which run programs or open files. The result is empty for any other format.
std::string_view FormatOf(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG\r\n\x1a\n")) return "PNG";
  if (bytes.starts_with("\xff\xd8\xff")) return "JPEG";
  if (bytes.starts_with("BM")) return "BMP";
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "GIF";
  for (const std::string_view start : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (bytes.starts_with(start)) return "TIFF";
  }
  if (bytes.starts_with("RIFF") && bytes.size() >= 12 && bytes.substr(8, 4) == "WEBP")
    return "WebP";
  return "";
}

// Programs write all sorts of numbers into a BMP header's file size, and ImageMagick refuses any
// but the true one. It still notices pixels that are missing.
std::string WithTrueFileSize(std::string_view bmp) {
  std::string bytes(bmp);
  for (size_t i = 0; i < 4 && 2 + i < bytes.size(); ++i)
    bytes[2 + i] = static_cast<char>(bmp.size() >> (8 * i));
  return bytes;
}

// Reads the size from the header, without decoding any pixels.
Extents DeclaredSize(std::string_view bytes, std::string_view format) {
  // For a PNG file that exceeds its limits, ImageMagick reports neither the size nor an error.
  if (format == "PNG" && bytes.size() >= 24 && bytes.substr(12, 4) == "IHDR") {
    const auto number = [&](size_t at) {
      int64_t value = 0;
      for (const unsigned char byte : bytes.substr(at, 4)) value = value << 8 | byte;
      return value;
    };
    return {number(16), number(20)};
  }
  return Raster(bytes, format, Raster::Part::kHeader).size();
}

void CheckSize(const Extents& size, const PictureOptions& options) {
  const std::string what = fmt::format("its {} by {} pixels", size.width, size.height);
  if ((Dim(size.width) * size.height).value() > options.max_pixels) {
    throw Error(ErrorKind::kMemory,
                fmt::format("{} are more than the {} that PictureOptions::max_pixels allows", what,
                            options.max_pixels));
  }
  // ImageMagick holds four samples and a palette index, of 16 bits each.
  const int64_t pixel_bytes = 10 + options.channels * 4;
  if (options.check_memory)
    options.check_memory(what, (Dim(size.width) * size.height * pixel_bytes).value());
  const Extents max = Raster::MaxSize();
  if (size.width <= max.width && size.height <= max.height) return;
  throw Error(ErrorKind::kMemory,
              fmt::format("{} are over the {} by {} that ImageMagick's policy.xml allows", what,
                          max.width, max.height));
}

// The values of the first `channels` channels.
std::array<double, 4> ValuesOf(const Rgba& pixel, int64_t channels, double background = 1) {
  const double alpha = pixel[3] / 65535.0;
  const bool keeps_alpha = channels % 2 == 0;
  const auto shown = [&](double sample) {
    return keeps_alpha ? sample / 65535 : sample / 65535 * alpha + background * (1 - alpha);
  };
  if (channels >= 3) return {shown(pixel[0]), shown(pixel[1]), shown(pixel[2]), alpha};
  // ITU-R BT.601 luma. Integer weights keep a grey pixel exact.
  return {shown((299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2]) / 1000.0), alpha};
}

Extents Upright(Extents size, Orientation orientation) {
  return orientation.transposed ? Extents{size.height, size.width} : size;
}

// Calls `store(index, pixel)` for each pixel. The index is row-major in the upright picture.
template <typename Store>
void ForEachPixel(const Raster& raster, Orientation orientation, const Store& store) {
  const Extents size = raster.size();
  const auto [columns, rows] = Upright(size, orientation);
  const int64_t right = orientation.mirrored ? -1 : 1;
  const int64_t down = orientation.upside_down ? -columns : columns;
  const int64_t origin = (right < 0 ? columns - 1 : 0) + (down < 0 ? (rows - 1) * columns : 0);
  const int64_t x_step = orientation.transposed ? down : right;
  const int64_t y_step = orientation.transposed ? right : down;
  std::vector<Rgba> line(static_cast<size_t>(size.width));
  for (int64_t y = 0; y < size.height; ++y) {
    raster.ReadRow(y, line.data());
    for (int64_t x = 0; x < size.width; ++x) store(origin + y * y_step + x * x_step, line[x]);
  }
}

LoDTensor ToPlanes(const Raster& raster, Orientation orientation, int64_t channels) {
  const Extents size = Upright(raster.size(), orientation);
  LoDTensor picture(DType::kFloat32, {1, channels, size.height, size.width});
  float* const planes = picture.data<float>().data();
  ForEachPixel(raster, orientation, [&](int64_t index, const Rgba& pixel) {
    const std::array values = ValuesOf(pixel, channels);
    for (int64_t c = 0; c < channels; ++c)
      planes[c * size.height * size.width + index] = static_cast<float>(values[c]);
  });
  return picture;
}

LoDTensor ToBytes(const Raster& raster, Orientation orientation, int64_t channels) {
  const Extents size = Upright(raster.size(), orientation);
  LoDTensor picture(DType::kUint8, {size.height, size.width, channels});
  uint8_t* const bytes = picture.data<uint8_t>().data();
  bool is_opaque = true;
  const auto fill = [&](double background) {
    ForEachPixel(
        raster, orientation,
        [&is_opaque, bytes, channels, background](int64_t index, const Rgba& pixel) {
          uint8_t* const out = bytes + index * channels;
          if (channels == 3 && pixel[3] == 65535) {  // the usual case, without floating point
            for (int c = 0; c < 3; ++c) out[c] = static_cast<uint8_t>((pixel[c] + 128U) / 257);
            return;
          }
          is_opaque = is_opaque && pixel[3] == 65535;
          const std::array values = ValuesOf(pixel, channels, background);
          for (int64_t c = 0; c < channels; ++c)
            out[c] = static_cast<uint8_t>(std::lrint(values[c] * 255));
        });
  };
  fill(1);
  // White on a transparent ground, as in a logo or a subtitle, would vanish.
  constexpr uint8_t kNearlyWhite = 200;
  if (!is_opaque && channels % 2 == 1 && std::ranges::min(picture.data<uint8_t>()) >= kNearlyWhite)
    fill(0);
  return picture;
}

LoDTensor Decode(std::string_view bytes, const PictureOptions& options,
                 LoDTensor (*convert)(const Raster&, Orientation, int64_t channels)) {
  if (options.channels < 1 || options.channels > 4) {
    throw Error(ErrorKind::kValue,
                fmt::format("{} channels are wanted on axis 1, but a picture has 1 to 4",
                            options.channels));
  }
  const std::string_view format = FormatOf(bytes);
  if (format.empty())
    throw Error(ErrorKind::kFormat, fmt::format("it is not a {} picture", kPictureFormats));
  const int64_t page = options.page.value_or(0);
  if (page < 0 || page >= CountPages(bytes)) {
    throw Error(ErrorKind::kValue,
                fmt::format("the page is {}, expected 0 to {}", page, CountPages(bytes) - 1));
  }
  if (format == "TIFF") {
    std::string upright(bytes);
    StartAtPage(upright, FindPages(bytes)[page]);
    CheckSize(DeclaredSize(upright, format), options);
    const Orientation orientation = TakeOrientation(upright);
    return convert(Raster(upright, format, Raster::Part::kPixels), orientation, options.channels);
  }
  const std::string repaired = format == "BMP" ? WithTrueFileSize(bytes) : "";
  if (!repaired.empty()) bytes = repaired;
  CheckSize(DeclaredSize(bytes, format), options);
  const Raster raster(bytes, format, Raster::Part::kPixels);
  std::string exif(raster.exif().empty() ? ChunkOfPng(bytes, "eXIf") : raster.exif());
  return convert(raster, TakeOrientation(exif), options.channels);
}

}  // namespace

bool IsPicture(std::string_view bytes) { return !FormatOf(bytes).empty(); }

int64_t CountPages(std::string_view bytes) {
  return FormatOf(bytes) == "TIFF" ? std::ssize(FindPages(bytes)) : 1;
}

LoDTensor DecodePicture(std::string_view bytes, const PictureOptions& options) {
  return Decode(bytes, options, ToPlanes);
}

LoDTensor DecodePixels(std::string_view bytes, const PictureOptions& options) {
  if (const int64_t pages = CountPages(bytes); pages > 1 && !options.page)
    throw Error(ErrorKind::kValue, fmt::format("it has {} pages; save each as a picture of its "
                                               "own, or use the command, which reads them all",
                                               pages));
  return Decode(bytes, options, ToBytes);
}

}  // namespace skiff::data
