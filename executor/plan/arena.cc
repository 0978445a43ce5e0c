#include "executor/plan/arena.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "skiff/shape.h"

namespace skiff {
namespace {

constexpr int64_t kAlignment = 64;

// Hands out ranges of an address space that grows as needed.
class Gaps {
 public:
  int64_t Take(int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) return std::exchange(top_, (Dim(top_) + bytes).value());
    const auto [size, offset] = *fit;
    Remove(by_offset_.find(offset));
    if (size > bytes) Insert(offset + bytes, size - bytes);
    return offset;
  }

  void Release(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (const auto after = by_offset_.find(end); after != by_offset_.end()) {
      end += after->second;
      Remove(after);
    }
    if (const auto next = by_offset_.lower_bound(offset); next != by_offset_.begin()) {
      const auto before = std::prev(next);
      if (before->first + before->second == offset) {
        offset = before->first;
        Remove(before);
      }
    }
    if (end == top_) {
      top_ = offset;
    } else {
      Insert(offset, end - offset);
    }
  }

  int64_t top() const { return top_; }

 private:
  void Insert(int64_t offset, int64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }

  void Remove(std::map<int64_t, int64_t>::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    by_offset_.erase(gap);
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t top_ = 0;  // Everything from here on is free.
};

int64_t Aligned(int64_t bytes) {
  return ((Dim(std::max<int64_t>(bytes, 1)) + (kAlignment - 1)) / kAlignment * kAlignment).value();
}

}  // namespace

ArenaLayout LayOutArena(std::span<const Lifetime> buffers) {
  ArenaLayout layout;
  Gaps gaps;
  std::multimap<size_t, size_t> alive;  // from `last` to the buffer
  for (const Lifetime& buffer : buffers) {
    while (!alive.empty() && alive.begin()->first < buffer.first) {
      const size_t dead = alive.extract(alive.begin()).mapped();
      gaps.Release(layout.offsets[dead], Aligned(buffers[dead].bytes));
    }
    alive.emplace(buffer.last, layout.offsets.size());
    layout.offsets.push_back(gaps.Take(Aligned(buffer.bytes)));
    layout.bytes = std::max(layout.bytes, gaps.top());
  }
  return layout;
}

}  // namespace skiff
