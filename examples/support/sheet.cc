#include "support/sheet.h"

#include <stb_image_write.h>

#include <algorithm>
#include <stdexcept>

namespace example {
namespace {

constexpr int kGap = 4;

}  // namespace

Sheet::Sheet(int rows, int columns, int tile_pixels)
    : columns_(columns),
      tile_(tile_pixels),
      width_(columns * (tile_ + kGap) + kGap),
      pixels_(static_cast<size_t>(width_) * (rows * (tile_ + kGap) + kGap), {255, 255, 255}) {}

Sheet::Colour& Sheet::Pixel(int tile, int y, int x) {
  const size_t row = tile / columns_ * (tile_ + kGap) + kGap + y;
  return pixels_.at(row * width_ + static_cast<size_t>(tile % columns_) * (tile_ + kGap) + kGap +
                    x);
}

void Sheet::Draw(int tile, const skiff::LoDTensor& images, int64_t image) {
  const skiff::Dims& dims = images.dims();
  const std::span<const float> values = images.data<float>();
  for (int y = 0; y < tile_; ++y) {
    for (int x = 0; x < tile_; ++x) {
      for (int c = 0; c < 3; ++c) {
        const int64_t row = (image * dims[1] + c % dims[1]) * dims[2] + y * dims[2] / tile_;
        const float value = values[row * dims[3] + x * dims[3] / tile_];
        Pixel(tile, y, x)[c] = skiff::Saturate<uint8_t>(value * 255 + 0.5);
      }
    }
  }
}

void Sheet::Outline(int tile, std::span<const float> box, int extent, Colour colour) {
  const auto at = [&](size_t i) {
    return std::clamp(skiff::Saturate<int>((box[i] + 0.5) * tile_ / extent), 0, tile_ - 1);
  };
  for (int y = at(1); y <= at(3); ++y) {
    for (int x = at(0); x <= at(2); ++x) {
      if (std::min({x - at(0), y - at(1), at(2) - x, at(3) - y}) < 2) Pixel(tile, y, x) = colour;
    }
  }
}

void Sheet::Save(const std::filesystem::path& file) const {
  if (file.has_parent_path()) std::filesystem::create_directories(file.parent_path());
  const int height = static_cast<int>(pixels_.size()) / width_;
  if (stbi_write_png(file.c_str(), width_, height, 3, pixels_.data(), 0) == 0) {
    throw std::runtime_error("cannot write " + file.string());
  }
}

}  // namespace example
