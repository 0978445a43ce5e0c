#include "skiff/lod.h"

#include <algorithm>
#include <utility>

#include "framework/check.h"

namespace skiff {

LoD LoD::FromOffsets(std::vector<Level> offsets) {
  for (size_t i = 0; i < offsets.size(); ++i) {
    const Level& level = offsets[i];
    Require(!level.empty() && level.front() == 0, "the offsets of LoD level {} do not start at 0",
            i);
    Require(std::ranges::is_sorted(level), "the offsets of LoD level {} decrease", i);
    if (i == 0) continue;
    Require(offsets[i - 1].back() == std::ssize(level) - 1,
            "LoD level {} covers {} sequences, but level {} has {}; were offsets given as lengths, "
            "or the reverse?",
            i - 1, offsets[i - 1].back(), i, level.size() - 1);
  }
  LoD lod;
  lod.offsets_ = std::move(offsets);
  return lod;
}

LoD LoD::FromLengths(const std::vector<Level>& lengths) {
  std::vector<Level> offsets;
  for (const Level& level : lengths) {
    Level& sums = offsets.emplace_back(1, 0);
    for (const int64_t length : level) {
      Require(length >= 0, "a LoD holds the negative length {}", length);
      sums.push_back((Dim(sums.back()) + length).value());
    }
  }
  return FromOffsets(std::move(offsets));
}

LoD LoD::Unknown(int levels) {
  constexpr int kMaxLevels = 64;
  Require(levels >= 0 && levels <= kMaxLevels, "lod_level is {}, expected 0 to {}", levels,
          kMaxLevels);
  LoD lod;
  lod.offsets_.resize(static_cast<size_t>(levels));
  return lod;
}

std::vector<LoD::Level> LoD::lengths() const {
  std::vector<Level> lengths;
  for (const Level& level : offsets_) {
    Level& differences = lengths.emplace_back();
    for (size_t i = 1; i < level.size(); ++i) differences.push_back(level[i] - level[i - 1]);
  }
  return lengths;
}

std::string ToString(const LoD& lod) {
  std::vector<std::string> levels;
  for (const LoD::Level& level : lod.lengths()) {
    levels.push_back(lod.known() ? ToString(level) : "?");
  }
  return "[" + Join(levels) + "]";
}

}  // namespace skiff
