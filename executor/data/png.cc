#include "executor/data/png.h"

#include <stb_image_write.h>
#include <zlib.h>

#include "executor/data/orientation.h"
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

std::string WithGreyPalette(std::string file) {
  const auto rewrite = [&](std::string_view type, const auto& byte_at) {
    const std::string_view chunk = ChunkOfPng(file, type);
    if (chunk.empty()) return false;
    const auto start = static_cast<size_t>(chunk.data() - file.data());
    const size_t end = start + chunk.size();
    if (end + 4 > file.size()) return false;
    for (size_t i = start; i < end; ++i) file[i] = static_cast<char>(byte_at(i - start));
    // The checksum covers the chunk's type too.
    const uLong checksum =
        crc32_z(0, reinterpret_cast<const Bytef*>(&file[start - 4]), chunk.size() + 4);
    for (size_t i = 0; i < 4; ++i) file[end + i] = static_cast<char>(checksum >> (24 - 8 * i));
    return true;
  };
  if (rewrite("PLTE", [](size_t i) { return i / 3; }))
    rewrite("tRNS", [](size_t /*i*/) { return 255; });
  return file;
}

}  // namespace skiff::data
