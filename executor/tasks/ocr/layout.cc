#include "executor/tasks/ocr/layout.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace skiff::tasks {
namespace {

cv::Point2d LongEdge(const Corners& line) {
  const cv::Point2d first = line[1] - line[0];
  const cv::Point2d second = line[2] - line[1];
  return cv::norm(first) >= cv::norm(second) ? first : second;
}

struct Interval {
  double size() const { return end - begin; }
  double middle() const { return (begin + end) / 2; }

  double begin, end;
};

// A line as if the page were upright and level.
struct Cell {
  size_t index;
  Interval x, y;
};

using Row = std::vector<Cell>;

Cell Levelled(size_t index, const Corners& line, cv::Point2d right, cv::Point2d down) {
  // The sides of the rectangle itself stand for its size, since a slight tilt would swell its
  // bounds.
  const Corners c = Facing(line, {down.y, -down.x});
  const cv::Point2d center = (c[0] + c[2]) / 2;
  const auto around = [](double middle, double size) {
    return Interval{middle - size / 2, middle + size / 2};
  };
  return {index, around(center.dot(right), cv::norm(c[1] - c[0])),
          around(center.dot(down), cv::norm(c[2] - c[1]))};
}

// Each cell is compared with its nearest neighbour in the row, so a row may bend a little.
bool Continues(const Row& row, const Cell& cell) {
  const auto gap = [&](const Cell& other) {
    return std::max(other.x.begin - cell.x.end, cell.x.begin - other.x.end);
  };
  const Cell& nearest = *std::ranges::min_element(row, {}, gap);
  return gap(nearest) > -std::min(nearest.x.size(), cell.x.size()) / 2 &&
         std::abs(nearest.y.middle() - cell.y.middle()) <
             std::min(nearest.y.size(), cell.y.size()) / 2;
}

std::vector<Row> GroupIntoRows(std::vector<Cell> cells) {
  std::ranges::stable_sort(cells, {}, [](const Cell& cell) { return cell.y.middle(); });
  std::vector<Row> rows;
  for (const Cell& cell : cells) {
    if (rows.empty() || !Continues(rows.back(), cell)) rows.emplace_back();
    rows.back().push_back(cell);
  }
  for (Row& row : rows) std::ranges::stable_sort(row, {}, [](const Cell& c) { return c.x.begin; });
  return rows;
}

// The stretches of x that the columns and the row cover together, in order.
std::vector<Interval> WithRow(std::vector<Interval> columns, const Row& row) {
  for (const Cell& cell : row) columns.push_back(cell.x);
  std::ranges::sort(columns, {}, &Interval::begin);
  std::vector<Interval> merged;
  for (const Interval& next : columns) {
    if (merged.empty() || next.begin > merged.back().end) merged.push_back(next);
    merged.back().end = std::max(merged.back().end, next.end);
  }
  return merged;
}

std::vector<Cell> CellsIn(Interval column, std::span<const Row> rows) {
  std::vector<Cell> cells;
  for (const Row& row : rows) {
    std::ranges::copy_if(row, std::back_inserter(cells), [&](const Cell& cell) {
      return cell.x.begin >= column.begin && cell.x.end <= column.end;
    });
  }
  return cells;
}

// Most lines of prose are long, and fill their column, and they are either many or close together.
// The cells of a table are short, ragged or spaced out.
bool IsProse(Interval column, std::span<const Row> rows) {
  const std::vector<Cell> cells = CellsIn(column, rows);
  const int64_t full = std::ranges::count_if(cells, [&](const Cell& cell) {
    return cell.x.size() >= 8 * cell.y.size() && cell.x.size() >= 0.7 * column.size();
  });
  int64_t close = 0;
  for (size_t i = 1; i < cells.size(); ++i)
    close += cells[i].y.begin - cells[i - 1].y.end < 0.2 * cells[i].y.size() ? 1 : 0;
  return full >= 3 && 5 * full >= 3 * std::ssize(cells) &&
         (full >= 8 || 2 * close >= std::ssize(cells));
}

// Takes the rows in runs that have a gutter in common.
std::vector<Row> SplitColumns(std::span<const Row> rows) {
  std::vector<Row> ordered;
  while (!rows.empty()) {
    std::vector<Interval> columns = WithRow({}, rows.front());
    size_t count = 1;
    for (; count < rows.size(); ++count) {
      std::vector<Interval> wider = WithRow(columns, rows[count]);
      if (wider.size() < std::max<size_t>(columns.size(), 2)) break;
      columns = std::move(wider);
    }
    const std::span run = rows.first(count);
    if (std::ranges::all_of(columns, [&](Interval column) { return IsProse(column, run); })) {
      for (const Interval column : columns)
        std::ranges::move(GroupIntoRows(CellsIn(column, run)), std::back_inserter(ordered));
    } else {
      ordered.insert(ordered.end(), run.begin(), run.end());
    }
    rows = rows.subspan(count);
  }
  return ordered;
}

}  // namespace

double Length(const Corners& line) { return cv::norm(LongEdge(line)); }

double Thickness(const Corners& line) {
  return std::min(cv::norm(line[1] - line[0]), cv::norm(line[2] - line[1]));
}

cv::Point2d MainAxis(std::span<const Corners> lines) {
  // Doubling an angle makes opposite directions agree, and perpendicular ones cancel. A square box
  // says nothing, and the longest boxes have the most exact angles.
  cv::Point2d sum;
  for (const Corners& line : lines) {
    const cv::Point2d edge = LongEdge(line);
    const double angle = 2 * std::atan2(edge.y, edge.x);
    const double weight = std::max(Length(line) - 2 * Thickness(line), 0.0);
    sum += weight * cv::Point2d(std::cos(angle), std::sin(angle));
  }
  double angle = std::atan2(sum.y, sum.x) / 2;
  if (angle < -std::numbers::pi / 4) angle += std::numbers::pi;
  return {std::cos(angle), std::sin(angle)};
}

Corners Turned(const Corners& line, int quarters) {
  Corners turned;
  std::ranges::rotate_copy(line, line.begin() + (quarters & 3), turned.begin());
  return turned;
}

Corners Facing(const Corners& line, cv::Point2d direction) {
  return std::ranges::max({line, Turned(line, 1), Turned(line, 2), Turned(line, 3)}, {},
                          [&](const Corners& c) {
                            const cv::Point2d edge = c[1] - c[0];
                            return edge.dot(direction) / cv::norm(edge);
                          });
}

std::vector<std::vector<size_t>> ReadingOrder(std::span<const Corners> lines, cv::Point2d direction,
                                              bool right_to_left) {
  const cv::Point2d down(-direction.y, direction.x);
  std::vector<Cell> cells;
  cells.reserve(lines.size());
  for (size_t i = 0; i < lines.size(); ++i)
    cells.push_back(Levelled(i, lines[i], right_to_left ? -direction : direction, down));
  std::vector<std::vector<size_t>> order;
  for (const Row& row : SplitColumns(GroupIntoRows(std::move(cells)))) {
    std::vector<size_t>& indices = order.emplace_back();
    for (const Cell& cell : row) indices.push_back(cell.index);
  }
  return order;
}

}  // namespace skiff::tasks
