#include "skiff/tasks/results.h"

#include <algorithm>

namespace skiff::tasks {

std::array<float, 4> Bounds(const Quad& corners) {
  const auto [left, right] = std::ranges::minmax(corners, {}, &Point::x);
  const auto [top, bottom] = std::ranges::minmax(corners, {}, &Point::y);
  return {left.x, top.y, right.x, bottom.y};
}

std::string PageText(const std::vector<Line>& lines) {
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) {
    const bool row_goes_on = i + 1 < lines.size() && lines[i + 1].row == lines[i].row;
    text += lines[i].text + (row_goes_on ? '\t' : '\n');
  }
  return text;
}

}  // namespace skiff::tasks
