// Label files. Each row must come from a line of its own.

#include <stdexcept>

#include "executor/data/text.h"
#include "executor/tune/label_file.h"
#include "tests/fuzz/exercise.h"

void skiff::fuzz::Fuzz(std::string_view bytes) {
  const std::vector<std::string_view> parts = Split(bytes, '\n');
  const std::vector<std::string> lines(parts.begin(), parts.end());
  int64_t last = 0;
  for (const train::LabelRow& row : train::ParseLabelFile(lines)) {
    if (row.line <= last || row.picture.size() + row.label.size() > lines.at(row.line - 1).size())
      throw std::logic_error("a row is not that of its line");
    last = row.line;
  }
}
