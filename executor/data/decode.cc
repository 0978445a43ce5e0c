// Decoding pictures, with ImageMagick.

#include <Magick++.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <utility>

#include "executor/data/orientation.h"
#include "skiff/data/picture.h"
#include "skiff/error.h"

namespace skiff::data {
namespace {

using std::string_view_literals::operator""sv;

// ImageMagick is always told the format, so a file cannot reach any of its other coders, some of
// which run programs or open files. Empty for anything but the six formats.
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

void StartImageMagick() {
  static std::once_flag once;
  std::call_once(once, [] {
    Magick::InitializeMagick(nullptr);
    Magick::ResourceLimits::thread(1);  // An OpenMP pool would compete with the model's threads.
  });
}

// A message reads "PROGRAM: CAUSE `FILE' @ SOURCE LOCATION".
std::string CauseIn(std::string_view message) {
  if (const size_t colon = message.find(": "); colon != std::string_view::npos)
    message.remove_prefix(colon + 2);
  return std::string(message.substr(0, std::min(message.find(" `"), message.find(" @ "))));
}

// Decoders fill in the pixels that a file lacks, and only warn. Other warnings are about metadata.
bool MeansLostPixels(const Magick::Exception& warning) {
  const std::string_view message = warning.what();
  const auto has = [&](std::string_view part) { return message.find(part) != message.npos; };
  return has("Premature") || (has("Corrupt JPEG data") && !has("extraneous bytes"));
}

[[noreturn]] void FailDamaged(std::string_view format, std::string_view cause) {
  throw Error(ErrorKind::kFormat,
              fmt::format("it is a {} picture, but is cut short or damaged: {}", format, cause));
}

// Calls `step`, and turns what ImageMagick reports into an `Error`, or nothing if it is harmless.
template <typename Step>
void Checked(std::string_view format, const Step& step) {
  try {
    step();
  } catch (const Magick::Exception& first) {
    for (const Magick::Exception* report = &first; report != nullptr; report = report->nested()) {
      const std::string cause = CauseIn(report->what());
      if (cause.find("exceeds") != std::string::npos ||
          cause.find("exhausted") != std::string::npos) {
        throw Error(ErrorKind::kMemory,
                    "it is larger than the limits in ImageMagick's policy.xml allow: " + cause);
      }
      if (dynamic_cast<const Magick::ErrorResourceLimit*>(report) != nullptr)
        throw Error(ErrorKind::kMemory, "out of memory for its pixels: " + cause);
      if (dynamic_cast<const Magick::ErrorMissingDelegate*>(report) != nullptr ||
          dynamic_cast<const Magick::ErrorPolicy*>(report) != nullptr) {
        throw Error(ErrorKind::kUnsupported,
                    fmt::format("this system's ImageMagick does not read {}: {}", format, cause));
      }
      if (dynamic_cast<const Magick::Error*>(report) != nullptr || MeansLostPixels(*report))
        FailDamaged(format, cause);
    }
  }
}

Magick::Image FirstFrameOf(std::string_view format) {
  Magick::Image image;
  image.fileName(fmt::format("{}:", format));
  image.subImage(0);
  image.subRange(1);
  return image;
}

// The whole picture, and the position of the stored pixels in it. Only a GIF's may be smaller.
struct Canvas {
  int64_t width, height;
  int64_t left = 0, top = 0;
};

Canvas CanvasOf(const Magick::Image& image, std::string_view format) {
  const auto width = static_cast<int64_t>(image.columns());
  const auto height = static_cast<int64_t>(image.rows());
  if (format != "GIF") return {width, height};
  const MagickCore::RectangleInfo& page = image.constImage()->page;
  return {std::max<int64_t>(static_cast<int64_t>(page.width), page.x + width),
          std::max<int64_t>(static_cast<int64_t>(page.height), page.y + height), page.x, page.y};
}

// Decodes no pixels.
Canvas DeclaredCanvas(const Magick::Blob& blob, std::string_view bytes, std::string_view format) {
  // Of a PNG file that is over its limits, ImageMagick reports neither the size nor an error.
  if (format == "PNG" && bytes.size() >= 24 && bytes.substr(12, 4) == "IHDR") {
    const auto number = [&](size_t at) {
      int64_t value = 0;
      for (const unsigned char byte : bytes.substr(at, 4)) value = value << 8 | byte;
      return value;
    };
    return {number(16), number(20)};
  }
  Magick::Image header = FirstFrameOf(format);
  Checked(format, [&] { header.ping(blob); });
  return CanvasOf(header, format);
}

void CheckSize(const Canvas& size, const PictureOptions& options) {
  const std::string what = fmt::format("its {} by {} pixels", size.width, size.height);
  // ImageMagick holds four samples and a palette index, of 16 bits each.
  const int64_t pixel_bytes = 10 + options.channels * 4;
  if (options.check_memory)
    options.check_memory(what, (Dim(size.width) * size.height * pixel_bytes).value());
  const uint64_t width = Magick::ResourceLimits::width();
  const uint64_t height = Magick::ResourceLimits::height();
  if (std::cmp_less_equal(size.width, width) && std::cmp_less_equal(size.height, height)) return;
  throw Error(ErrorKind::kMemory,
              fmt::format("{} are over the {} by {} that ImageMagick's policy.xml allows", what,
                          width, height));
}

// Models are trained on the stored values, so gamma and colour profiles are not applied.
void ConvertToRgb(Magick::Image& image) {
  constexpr std::array kAsStored = {Magick::sRGBColorspace, Magick::RGBColorspace,
                                    Magick::GRAYColorspace, MagickCore::LinearGRAYColorspace};
  if (std::ranges::count(kAsStored, image.colorSpace()) == 0)
    image.colorSpace(Magick::sRGBColorspace);
}

Orientation ExifOrientationOf(const Magick::Image& image, std::string_view bytes) {
  std::string block(ExifChunkOfPng(bytes));
  if (const Magick::Blob profile = image.profile("exif"); profile.length() > 0)
    block.assign(static_cast<const char*>(profile.data()), profile.length());
  return TakeOrientation(block);
}

using Rgba = std::array<uint16_t, 4>;

// The values of the first `channels` channels.
std::array<double, 4> ValuesOf(const Rgba& pixel, int64_t channels) {
  const double alpha = pixel[3] / 65535.0;
  const bool keeps_alpha = channels % 2 == 0;
  const auto shown = [&](double sample) {
    return keeps_alpha ? sample / 65535 : sample / 65535 * alpha + (1 - alpha);
  };
  if (channels >= 3) return {shown(pixel[0]), shown(pixel[1]), shown(pixel[2]), alpha};
  // ITU-R BT.601 luma. Whole weights keep a grey pixel exact.
  return {shown((299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2]) / 1000.0), alpha};
}

LoDTensor ToTensor(Magick::Image& image, const Canvas& canvas, Orientation turn, int64_t channels) {
  const int64_t rows = turn.transposed ? canvas.width : canvas.height;
  const int64_t columns = turn.transposed ? canvas.height : canvas.width;
  LoDTensor picture(DType::kFloat32, {1, channels, rows, columns});
  float* const planes = picture.data<float>().data();
  std::vector<Rgba> line;
  for (int64_t y = 0; y < canvas.height; ++y) {
    line.assign(static_cast<size_t>(canvas.width), Rgba{});
    if (y >= canvas.top && y - canvas.top < static_cast<int64_t>(image.rows())) {
      image.write(0, y - canvas.top, image.columns(), 1, "RGBA", Magick::ShortPixel,
                  line.data() + canvas.left);
    }
    for (int64_t x = 0; x < canvas.width; ++x) {
      int64_t row = turn.transposed ? x : y;
      int64_t column = turn.transposed ? y : x;
      if (turn.upside_down) row = rows - 1 - row;
      if (turn.mirrored) column = columns - 1 - column;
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
  StartImageMagick();

  Orientation turn;
  Magick::Blob blob;
  if (format == "TIFF") {
    std::string upright(bytes);
    turn = TakeOrientation(upright);
    blob.update(upright.data(), upright.size());
  } else {
    blob.update(bytes.data(), bytes.size());
  }

  CheckSize(DeclaredCanvas(blob, bytes, format), options);

  Magick::Image image = FirstFrameOf(format);
  Checked(format, [&] { image.read(blob); });
  if (!image.isValid()) FailDamaged(format, "it has no pixels");
  LoDTensor picture;
  Checked(format, [&] {
    image.quiet(true);  // From here on, a warning must not end the step.
    if (format != "TIFF") turn = ExifOrientationOf(image, bytes);
    ConvertToRgb(image);
    image.alphaChannel(MagickCore::SetAlphaChannel);  // opaque, unless the file has its own
    picture = ToTensor(image, CanvasOf(image, format), turn, options.channels);
  });
  return picture;
}

}  // namespace skiff::data
