// From a picture file to a tensor: its format, size, orientation and channels.

#include <fmt/core.h>

#include <array>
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
std::array<double, 4> ValuesOf(const Rgba& pixel, int64_t channels) {
  const double alpha = pixel[3] / 65535.0;
  const bool keeps_alpha = channels % 2 == 0;
  const auto shown = [&](double sample) {
    return keeps_alpha ? sample / 65535 : sample / 65535 * alpha + (1 - alpha);
  };
  if (channels >= 3) return {shown(pixel[0]), shown(pixel[1]), shown(pixel[2]), alpha};
  // ITU-R BT.601 luma. Integer weights keep a grey pixel exact.
  return {shown((299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2]) / 1000.0), alpha};
}

LoDTensor ToTensor(const Raster& raster, Orientation orientation, int64_t channels) {
  const Extents size = raster.size();
  const int64_t rows = orientation.transposed ? size.width : size.height;
  const int64_t columns = orientation.transposed ? size.height : size.width;
  LoDTensor picture(DType::kFloat32, {1, channels, rows, columns});
  float* const planes = picture.data<float>().data();
  std::vector<Rgba> line(static_cast<size_t>(size.width));
  for (int64_t y = 0; y < size.height; ++y) {
    raster.ReadRow(y, line.data());
    for (int64_t x = 0; x < size.width; ++x) {
      int64_t row = orientation.transposed ? x : y;
      int64_t column = orientation.transposed ? y : x;
      if (orientation.upside_down) row = rows - 1 - row;
      if (orientation.mirrored) column = columns - 1 - column;
      const std::array values = ValuesOf(line[x], channels);
      for (int64_t c = 0; c < channels; ++c)
        planes[(c * rows + row) * columns + column] = static_cast<float>(values[c]);
    }
  }
  return picture;
}

}  // namespace

bool IsPicture(std::string_view bytes) { return !FormatOf(bytes).empty(); }

LoDTensor DecodePicture(std::string_view bytes, const PictureOptions& options) {
  if (options.channels < 1 || options.channels > 4) {
    throw Error(ErrorKind::kValue,
                fmt::format("{} channels are wanted on axis 1, but a picture has 1 to 4",
                            options.channels));
  }
  const std::string_view format = FormatOf(bytes);
  if (format.empty())
    throw Error(ErrorKind::kFormat, fmt::format("it is not a {} picture", kPictureFormats));
  const std::string repaired = format == "BMP" ? WithTrueFileSize(bytes) : "";
  if (!repaired.empty()) bytes = repaired;
  CheckSize(DeclaredSize(bytes, format), options);
  if (format == "TIFF") {
    std::string upright(bytes);
    const Orientation orientation = TakeOrientation(upright);
    return ToTensor(Raster(upright, format, Raster::Part::kPixels), orientation, options.channels);
  }
  const Raster raster(bytes, format, Raster::Part::kPixels);
  std::string exif(raster.exif().empty() ? ExifChunkOfPng(bytes) : raster.exif());
  return ToTensor(raster, TakeOrientation(exif), options.channels);
}

}  // namespace skiff::data
