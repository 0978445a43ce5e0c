// Reads and writes the blocks of an array that a tensor of indices selects.

#pragma once

#include <array>
#include <type_traits>

#include "operators/common/arithmetic.h"
#include "operators/common/walk.h"
#include "operators/elementwise/bodies.h"

namespace skiff::ops {

// The `depth` axes of the array that are indexed. A negative index counts from the end.
struct IndexedAxes {
  int depth = 1;
  std::array<int64_t, kMaxRank> sizes{}, strides{};
};

struct IsOnAxisBody : IndexedAxes {
  template <typename Index>
  SKIFF_HOST_DEVICE bool operator()(int64_t i, const Index* indices) const {
    return indices[i] >= -sizes[i % depth] && indices[i] < sizes[i % depth];
  }
};

// Finds where one block starts in the array.
struct LocateBody : IndexedAxes {
  Walk walk;  // over the array's other axes, and the indices

  template <typename Index>
  SKIFF_HOST_DEVICE void operator()(int64_t block, const Index* indices, int64_t* starts) const {
    const Walk::Offsets at = walk.At(block);
    int64_t start = at.first;
    for (int k = 0; k < depth; ++k) {
      const int64_t index = indices[at.second + k];
      start += (index < 0 ? index + sizes[k] : index) * strides[k];
    }
    starts[block] = start;
  }
};

struct TakeBlocksBody {
  int64_t run;  // the elements of a block

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const T* x, const int64_t* starts) const {
    out[i] = x[starts[i / run] + i % run];
  }
};

// How a scattered value is combined with the array's element.
enum class Merge : uint8_t { kAssign, kAdd, kMultiply, kMaximum, kMinimum, kMean };

// Two blocks can have the same destination only if they lie along the axis of `lines`. A work item
// is one column of the blocks along that axis, which it visits in order, so the result does not
// depend on the threads.
struct PutBlocksBody {
  AroundAxis lines;
  int64_t run;
  Merge merge;
  bool include_self;  // If false, the first value written to an element replaces it.

  // `counts` is scratch memory with the array's shape. It is needed only for a mean or if
  // `include_self` is false, and may otherwise be null.
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* array, const T* values, const int64_t* starts,
                                    int64_t* counts) const {
    using Number = std::conditional_t<std::is_same_v<T, bool>, uint8_t, Arithmetic<T>>;
    const int64_t line = i / run;
    const int64_t first = line / lines.inner * lines.size * lines.inner + line % lines.inner;
    const int64_t end = first + lines.size * lines.inner;
    for (int64_t block = first; counts != nullptr && block < end; block += lines.inner)
      counts[starts[block] + i % run] = 0;
    for (int64_t block = first; block < end; block += lines.inner) {
      const int64_t at = starts[block] + i % run;
      const T value = values[block * run + i % run];
      const bool is_first = counts != nullptr && counts[at]++ == 0;
      const bool replaces = merge == Merge::kAssign || (is_first && !include_self);
      array[at] = replaces ? value : static_cast<T>(Apply<Number>(Operation(), array[at], value));
    }
    if (merge != Merge::kMean) return;
    for (int64_t block = first; block < end; block += lines.inner) {
      const int64_t at = starts[block] + i % run;
      if (counts[at] == 0) continue;
      const auto count = static_cast<double>(counts[at] + (include_self ? 1 : 0));
      array[at] = Saturate<T>(static_cast<double>(array[at]) / count);
      counts[at] = 0;
    }
  }

  SKIFF_HOST_DEVICE BinaryOp Operation() const {
    switch (merge) {
      case Merge::kMultiply: return BinaryOp::kMultiply;
      case Merge::kMaximum: return BinaryOp::kMaximum;
      case Merge::kMinimum: return BinaryOp::kMinimum;
      default: return BinaryOp::kAdd;
    }
  }
};

struct OneHotBody {
  int64_t depth;

  template <typename T, typename Index>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const Index* indices) const {
    out[i] = static_cast<T>(indices[i / depth] == i % depth ? 1 : 0);
  }
};

}  // namespace skiff::ops
