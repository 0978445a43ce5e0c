// Models of pictures that need no weights, and pictures of one colour.

#pragma once

#include <array>
#include <functional>

#include "tests/cli/cli_test.h"
#include "tests/cli/png.h"

namespace skiff::cli {

using Colour = std::array<uint8_t, 3>;

inline std::string Painted(uint32_t width, uint32_t height,
                           const std::function<Colour(uint32_t x, uint32_t y)>& colour) {
  std::string rows;
  for (uint32_t y = 0; y < height; ++y) {
    rows += '\0';
    for (uint32_t x = 0; x < width; ++x) std::ranges::copy(colour(x, y), std::back_inserter(rows));
  }
  return Png(width, height, 8, 2, rows);
}

inline std::string Swatch(uint8_t red, uint8_t green, uint8_t blue, uint32_t side = 4) {
  return Painted(side, side,
                 [&](uint32_t /*x*/, uint32_t /*y*/) { return Colour{red, green, blue}; });
}

// The score of each class is the mean of a channel.
inline std::string ColourClassifier() {
  return Var("x", "-1, 3, -1, -1") +
         Unary("reduce_mean", "x", "y", R"(attrs { name: "dim" type: INTS ints: [2, 3] })");
}

inline constexpr const char* kColourConfig = R"(
PreProcess: {transform_ops: [NormalizeImage: {scale: 0.01, mean: 0, std: 1}]}
PostProcess: {Topk: {topk: 2, label_list: [red, "<green>", 蓝]}}
)";

}  // namespace skiff::cli
