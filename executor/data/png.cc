#include "executor/data/png.h"

#include <stb_image_write.h>

#include "framework/check.h"

namespace skiff::data {

std::string EncodePng(std::span<const uint8_t> pixels, int64_t height, int64_t width) {
  Require(std::ssize(pixels) <= kMaxPngBytes, "{} by {} pixels are too many to draw", width,
          height);
  std::string png;
  const auto append = [](void* bytes, void* data, int size) {
    static_cast<std::string*>(bytes)->append(static_cast<char*>(data), static_cast<size_t>(size));
  };
  const auto channels = static_cast<int>(std::ssize(pixels) / (height * width));
  if (stbi_write_png_to_func(append, &png, static_cast<int>(width), static_cast<int>(height),
                             channels, pixels.data(), 0) == 0)
    Fail(ErrorKind::kMemory, "out of memory for a picture of {} by {} pixels", width, height);
  return png;
}

}  // namespace skiff::data
