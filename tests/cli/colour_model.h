// Models of pictures that need no weights, and pictures of one colour.

#pragma once

#include "tests/cli/cli_test.h"
#include "tests/cli/png.h"

namespace skiff::cli {

inline std::string Swatch(uint8_t red, uint8_t green, uint8_t blue, uint32_t side = 4) {
  std::string rows;
  for (uint32_t y = 0; y < side; ++y) {
    rows += '\0';
    for (uint32_t x = 0; x < side; ++x)
      rows += {static_cast<char>(red), static_cast<char>(green), static_cast<char>(blue)};
  }
  return Png(side, side, 8, 2, rows);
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
