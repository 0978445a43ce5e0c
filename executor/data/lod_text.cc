#include "executor/data/lod_text.h"

#include <vector>

#include "executor/data/text.h"
#include "framework/check.h"

namespace skiff {

LoD ParseLengths(std::string_view text) {
  std::vector<LoD::Level> levels;
  for (const std::string_view level : Split(text, '/')) {
    levels.emplace_back();
    for (const std::string_view part : Split(level, ',')) {
      const std::optional length = ParseNumber<int64_t>(part);
      if (!length) Fail("lod is \"{:.100}\", expected lengths as in 1,2,3", text);
      levels.back().push_back(*length);
    }
  }
  if (levels.empty()) levels.emplace_back();
  return LoD::FromLengths(levels);
}

std::string FormatLengths(const LoD& lod) {
  std::vector<std::string> levels;
  for (const LoD::Level& level : lod.lengths()) {
    std::string& text = levels.emplace_back();
    for (const int64_t length : level) text += (text.empty() ? "" : ",") + std::to_string(length);
  }
  return Join(levels, "/");
}

}  // namespace skiff
