#include "operators/tensor/box.h"

#include <algorithm>
#include <cstdlib>

#include "framework/check.h"
#include "operators/tensor/arguments.h"

namespace skiff::ops {
namespace {

// A negative bound counts from the end. The result is clamped to [low, high].
int64_t Bound(Dim given, int64_t length, int64_t low, int64_t high) {
  return std::clamp(given.value() < 0 ? given.value() + length : given.value(), low, high);
}

// Returns the first index of the range, and its exclusive end.
Interval Resolve(Dim start, Dim end, bool forwards, int64_t length, int64_t paddle_version,
                 bool stops_at_first) {
  if (length == 0) return {0, 0};
  if (forwards) return {Bound(start, length, 0, length), Bound(end, length, 0, length)};
  if (paddle_version >= 3'000'000)  // as in Python
    return {Bound(start, length, -1, length - 1), Bound(end, length, -1, length - 1)};
  // Earlier releases take an end of -1 to lie before the first item, and not on the last.
  return {Bound(start, length, 0, length - 1),
          end.Is(-1) ? -1 : Bound(end, length, stops_at_first ? 0 : -1, length - 1)};
}

// Returns the box's strides in a dense `x`, and its first element.
std::pair<Dims, Operand> Locate(const Operand& x, const Shape& starts, const Shape& steps) {
  Dims strides = RowMajorStrides(x.sizes());
  int64_t first = 0;
  for (size_t i = 0; i < strides.size(); ++i) {
    first += starts[i].value() * strides[i];
    strides[i] *= steps[i].value();
  }
  return {strides, Advance(x, first)};
}

}  // namespace

Box::Box(const OpContext& ctx, const Operand& x, const Bounds& bounds)
    : starts_(x.shape.size(), 0),
      sizes_(x.shape),
      steps_(x.shape.size(), 1),
      dropped_(x.shape.size()) {
  const size_t count = bounds.axes.size();
  const Shape starts = bounds.starts.value_or(Shape(count));
  const Shape ends = bounds.ends.value_or(Shape(count));
  const Shape steps = bounds.steps.value_or(Shape(count));
  Require(starts.size() == count && ends.size() == count,
          "axes {}, starts {} and ends {} differ in length", bounds.axes, starts, ends);
  Require(steps.size() == count && std::ranges::count(steps, Dim(0)) == 0,
          "the steps are {}, expected one for each of the axes {}, none of them 0", steps,
          bounds.axes);

  for (const int64_t axis : bounds.dropped) {
    dropped_[static_cast<size_t>(NormalizeAxis("one of decrease_axis", axis, x.rank()))] = true;
  }
  for (size_t i = 0; i < count; ++i) {
    const auto axis = static_cast<size_t>(NormalizeAxis("one of axes", bounds.axes[i], x.rank()));
    const Dim length = x.shape[axis];
    sizes_[axis] = {};
    if (!length.known() || !starts[i].known() || !ends[i].known() || !steps[i].known()) continue;

    const int64_t step = steps[i].value();
    Interval range = Resolve(starts[i], ends[i], step > 0, length.value(), ctx.paddle_version(),
                             bounds.stops_at_first);
    // Paddle lowers x[i] to the range [i, i + 1), which for the last item is [-1, 0).
    if (dropped_[axis] && starts[i].Is(-1) && ends[i].Is(0) && step > 0) range.end = length.value();
    const int64_t travel = step > 0 ? range.end - range.begin : range.begin - range.end;
    Require(travel >= 0 || AllowsBackwardRanges(ctx),
            "the start {} lies after the end {} on axis {} of {}, which has {} items", starts[i],
            ends[i], axis, x, length);
    starts_[axis] = range.begin;
    sizes_[axis] = DivideUp(std::max<int64_t>(travel, 0), std::abs(step));
    steps_[axis] = std::abs(step) < travel ? step : 1;  // An unused step could overflow.
  }
  for (size_t i = 0; i < sizes_.size(); ++i) {
    Require(!dropped_[i] || sizes_[i].MayBe(1),
            "decrease_axis drops axis {} of {}, but the slice takes {} of its {} items", i, x,
            sizes_[i], x.shape[i]);
  }
}

Shape Box::KeptSizes() const {
  Shape shape;
  for (size_t i = 0; i < sizes_.size(); ++i) {
    if (!dropped_[i]) shape.push_back(sizes_[i]);
  }
  return shape;
}

StridedCopy Box::From(const Operand& x) const {
  const auto [strides, first] = Locate(x, starts_, steps_);
  return Gather(first.address, ToDims(sizes_), strides);
}

std::pair<StridedCopy, Operand> Box::Into(const Operand& x, Address source,
                                          const Dims& strides) const {
  const auto [own, first] = Locate(x, starts_, steps_);
  std::vector<Walk::Axis> axes;
  axes.reserve(own.size());
  for (size_t i = 0; i < own.size(); ++i) axes.push_back({sizes_[i].value(), strides[i], own[i]});
  return {{source, Walk::Over(axes)}, first};
}

}  // namespace skiff::ops
