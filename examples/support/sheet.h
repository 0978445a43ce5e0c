#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "skiff/tensor.h"

namespace example {

// A picture made of square tiles, which are numbered row by row.
class Sheet {
 public:
  using Colour = std::array<uint8_t, 3>;

  Sheet(int rows, int columns, int tile_pixels);

  // Stretches one of `images`, [N, 1 or 3, H, W] from 0 to 1, over a tile.
  void Draw(int tile, const skiff::LoDTensor& images, int64_t image);
  // `box` is x1, y1, x2, y2 in the pixels of an image that is `extent` wide.
  void Outline(int tile, std::span<const float> box, int extent, Colour colour);

  void Save(const std::filesystem::path& file) const;

 private:
  Colour& Pixel(int tile, int y, int x);

  int columns_, tile_, width_;
  std::vector<Colour> pixels_;
};

}  // namespace example
