// The geometry of a page: which way its text runs, and the order of its lines.

#pragma once

#include <span>
#include <vector>

#include "executor/tasks/opencv.h"

namespace skiff::tasks {

// The longer and the shorter side of a rectangle.
double Length(const Corners& line);
double Thickness(const Corners& line);

// The unit vector along which most text lies. It points right, or down if it is nearer to vertical.
cv::Point2d MainAxis(std::span<const Corners> lines);

// The same rectangle, starting `quarters` corners further clockwise.
Corners Turned(const Corners& line, int quarters);

// Turns the rectangle so that its first edge points as nearly as possible in `direction`.
Corners Facing(const Corners& line, cv::Point2d direction);

// Returns rows of indices into `lines`, for text that runs in `direction`. Columns of prose come
// one after the other, and anything else, such as a table, row by row.
std::vector<std::vector<size_t>> ReadingOrder(std::span<const Corners> lines, cv::Point2d direction,
                                              bool right_to_left);

}  // namespace skiff::tasks
