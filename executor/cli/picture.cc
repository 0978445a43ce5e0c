#include "picture.h"

#include <libexif/exif-data.h>
#include <stb_image.h>
#include <stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "fail.h"
#include "files.h"
#include "room.h"

namespace skiff::cli {
namespace {

// stb counts bytes in an int, and its encoder needs headroom.
constexpr int64_t kMostBytes = int64_t{1} << 29;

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

// How a camera says that its picture is to be shown: transposed first, then flipped.
struct Orientation {
  bool transposed, mirrored, upside_down;
};

Orientation OrientationOf(std::string_view file) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(reinterpret_cast<const uint8_t*>(file.data()),
                              static_cast<unsigned>(file.size())),
      exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  const int code = entry != nullptr && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                       ? exif_get_short(entry->data, exif_data_get_byte_order(exif.get()))
                       : 1;
  return {code >= 5 && code <= 8, code == 2 || code == 3 || code == 6 || code == 7,
          code == 3 || code == 4 || code == 7 || code == 8};
}

// `pixels` holds the channels of each pixel together.
std::string EncodePng(const std::vector<uint8_t>& pixels, int channels, int height, int width) {
  std::string png;
  const auto append = [](void* bytes, void* data, int size) {
    static_cast<std::string*>(bytes)->append(static_cast<char*>(data), static_cast<size_t>(size));
  };
  if (stbi_write_png_to_func(append, &png, width, height, channels, pixels.data(), 0) == 0) {
    Fail("out of memory for a picture of {} by {} pixels", width, height);
  }
  return png;
}

}  // namespace

bool IsPictureFile(const std::filesystem::path& file) {
  const std::string extension = ExtensionOf(file);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

LoDTensor ReadPicture(const std::filesystem::path& file, int64_t channels) {
  if (channels < 1 || channels > 4) {
    Fail("it takes {} channels on axis 1, but a picture has 1 to 4", channels);
  }
  const std::string bytes = ReadFile(file);
  if (std::ssize(bytes) > kMostBytes)
    Fail("{} has more than {} MiB, which is a fixed limit for a picture", file.string(),
         kMostBytes >> 20);
  int width = 0;
  int height = 0;
  int stored_channels = 0;
  const auto* start = reinterpret_cast<const stbi_uc*>(bytes.data());
  const auto size = static_cast<int>(bytes.size());
  if (stbi_info_from_memory(start, size, &width, &height, &stored_channels) != 0) {
    // As the decoder holds them and as floats. Its header may claim any size.
    const int64_t pixel_bytes = 2 * 4 + channels * 4;
    RequireRoomFor(fmt::format("{}: its {} by {} pixels", file.string(), width, height),
                   (Dim(width) * height * pixel_bytes).value(), size);
  }
  // stb widens 8-bit samples exactly, so one call serves both depths.
  const std::unique_ptr<uint16_t, decltype(&stbi_image_free)> pixels(
      stbi_load_16_from_memory(start, size, &width, &height, &stored_channels,
                               static_cast<int>(channels)),
      stbi_image_free);
  if (pixels == nullptr && std::string_view("outofmem") == stbi_failure_reason())
    Fail("{}: out of memory for its {} by {} pixels", file.string(), width, height);
  if (pixels == nullptr) Fail("{}: it is not a whole PNG or JPEG picture", file.string());

  const Orientation turn = OrientationOf(bytes);
  const int64_t rows = turn.transposed ? width : height;
  const int64_t columns = turn.transposed ? height : width;
  LoDTensor picture(DType::kFloat32, {1, channels, rows, columns});
  auto value = picture.data<float>().begin();
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        const int64_t y = turn.upside_down ? rows - 1 - row : row;
        const int64_t x = turn.mirrored ? columns - 1 - column : column;
        const int64_t pixel = turn.transposed ? x * width + y : y * width + x;
        *value++ = static_cast<float>(pixels.get()[pixel * channels + c]) / 65535;
      }
    }
  }
  return picture;
}

LoDTensor Resize(const LoDTensor& picture, int64_t height, int64_t width) {
  const int64_t channels = picture.dims()[1];
  const int64_t source_height = picture.dims()[2];
  const int64_t source_width = picture.dims()[3];
  RequireRoomFor("its shape", (Dim(height) * width * channels * 4).value());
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

bool IsDrawable(const LoDTensor& tensor) {
  return tensor.rank() == 4 && tensor.numel() > 0 &&
         (tensor.dims()[1] == 1 || tensor.dims()[1] == 3);
}

std::vector<std::string> EncodePngs(const LoDTensor& batch) {
  const Dims& dims = batch.dims();
  const int64_t channels = dims[1];
  const int64_t size = batch.numel() / dims[0];
  if (size > kMostBytes) Fail("{} is too large to draw", ToString(batch.meta()));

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
    pngs.push_back(EncodePng(pixels, static_cast<int>(channels), static_cast<int>(dims[2]),
                             static_cast<int>(dims[3])));
  }
  return pngs;
}

}  // namespace skiff::cli
