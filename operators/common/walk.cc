#include "operators/common/walk.h"

#include <algorithm>

#include "framework/check.h"

namespace skiff::ops {

Walk Walk::Over(std::span<const Axis> axes) {
  Walk walk;
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    Axis* outer = walk.rank == 0 ? nullptr : &walk.axes[walk.rank - 1];
    if (outer != nullptr && outer->first == axis.first * axis.size &&
        outer->second == axis.second * axis.size) {
      *outer = {outer->size * axis.size, axis.first, axis.second};
    } else {
      Require(walk.rank < kMaxRank, "there are more than {} axes", kMaxRank);
      walk.axes[walk.rank++] = axis;
    }
  }
  return walk;
}

int64_t Walk::count() const {
  int64_t count = 1;
  for (int i = 0; i < rank; ++i) count *= axes[i].size;
  return count;
}

Walk::Axis Walk::Remove(int axis) {
  const Axis removed = axes[axis];
  std::shift_left(axes.begin() + axis, axes.end(), 1);
  --rank;
  return removed;
}

std::vector<int64_t> RowMajorStrides(std::span<const int64_t> dims) {
  std::vector<int64_t> strides(dims.size(), 1);
  for (size_t i = dims.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * dims[i - 1];
  return strides;
}

Walk BroadcastWalk(std::span<const int64_t> first, std::span<const int64_t> second) {
  const std::vector<int64_t> first_strides = RowMajorStrides(first);
  const std::vector<int64_t> second_strides = RowMajorStrides(second);
  std::vector<Walk::Axis> axes;
  axes.reserve(first.size());
  for (size_t i = 0; i < first.size(); ++i) {
    axes.push_back({first[i] == 1 ? second[i] : first[i], first[i] == 1 ? 0 : first_strides[i],
                    second[i] == 1 ? 0 : second_strides[i]});
  }
  return Walk::Over(axes);
}

}  // namespace skiff::ops
