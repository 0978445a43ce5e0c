#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace skiff::data {

// stb counts bytes in an int, and its encoder needs headroom.
inline constexpr int64_t kMaxPngBytes = int64_t{1} << 29;

// `pixels` holds the one to four channels of each pixel together.
std::string EncodePng(std::span<const uint8_t> pixels, int64_t height, int64_t width);

// Makes each colour of a PNG file's palette the grey level of its index, and opaque. Any other file
// stays as it is.
std::string WithGreyPalette(std::string file);

}  // namespace skiff::data
