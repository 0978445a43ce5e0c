// The label files of PaddleOCR, PaddleClas and PaddleSeg: a picture and its label on each line.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace skiff::train {

struct LabelRow {
  int64_t line;  // from 1
  std::string picture;
  std::string label;  // empty if the row has none
  bool has_more_cells;
};

// A tab, a space, a comma or a semicolon follows the picture's name, which may itself hold any of
// them. Blank lines and a heading are skipped, and a spreadsheet's quoting is undone. It is
// exported for its fuzzer.
[[gnu::visibility("default")]] std::vector<LabelRow> ParseLabelFile(
    std::span<const std::string> lines);

}  // namespace skiff::train
