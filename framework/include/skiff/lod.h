#pragma once

#include <cstdint>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace skiff {

// "Levels of detail": how the rows of a tensor group into sequences, and those into longer ones.
//
// Each level is a list of offsets that starts at 0 and never falls. The last level counts rows, and
// every other counts the sequences of the level after it. At build time only the number of levels
// is known.
class LoD {
 public:
  using Level = std::vector<int64_t>;

  LoD() = default;
  // Both throw unless the levels fit together as described above.
  static LoD FromOffsets(std::vector<Level> offsets);
  static LoD FromLengths(const std::vector<Level>& lengths);
  static LoD Unknown(int levels);

  bool empty() const { return offsets_.empty(); }
  int levels() const { return static_cast<int>(offsets_.size()); }
  // Whether there are levels and their offsets are known.
  bool known() const { return !empty() && !offsets_.front().empty(); }

  const std::vector<Level>& offsets() const { return offsets_; }
  std::vector<Level> lengths() const;
  // The number of rows covered. Requires `known()`.
  int64_t rows() const { return offsets_.back().back(); }

  friend bool operator==(const LoD&, const LoD&) = default;

 private:
  std::vector<Level> offsets_;
};

// The lengths, as in "[[2, 1], [3, 0, 4]]".
std::string ToString(const LoD& lod);

}  // namespace skiff
#pragma GCC visibility pop
