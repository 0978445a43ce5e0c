// What a model found in a picture. Coordinates are the picture's own pixels, from the top left
// corner of the upright picture. Text is UTF-8.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "skiff/tensor.h"

#pragma GCC visibility push(default)
namespace skiff::tasks {

struct Point {
  float x = 0;
  float y = 0;
};

// Four corners, clockwise.
using Quad = std::array<Point, 4>;

// The left, top, right and bottom of the upright rectangle around it.
std::array<float, 4> Bounds(const Quad& corners);

struct Class {
  int64_t id = 0;
  std::string label;  // the id in digits, if the model has no label for it
  float score = 0;
};

struct Box {
  int64_t id = 0;
  std::string label;
  float score = 0;
  Quad corners;  // of an upright rectangle, unless the model finds rotated ones
};

struct Mask {
  LoDTensor ids;  // int32 [height, width]: the class of each pixel
  // The classes that occur, largest first. The score is the share of the pixels.
  std::vector<Class> classes;
};

struct Text {
  std::string text;
  float score = 0;  // the mean probability of its characters
};

struct Line {
  std::string text;
  float score = 0;
  Quad box;         // from the top left corner of the text as it is read
  int64_t row = 0;  // Lines that stand side by side, such as the cells of a table, share a row.
};

// Classes and boxes come best first, and lines in reading order.
using Result = std::variant<std::vector<Class>, std::vector<Box>, Mask, Text, std::vector<Line>>;

// The rows of a page, each with a line break, and with a tab between the lines of a row.
std::string PageText(const std::vector<Line>& lines);

}  // namespace skiff::tasks
#pragma GCC visibility pop
