#include "operators/elementwise/broadcast.h"

#include <algorithm>

#include "framework/check.h"
#include "operators/elementwise/binary.h"

namespace skiff::ops {

std::optional<Shape> AlignOperand(const Shape& shape, int rank, int64_t axis) {
  const int64_t spare = rank - std::ssize(shape);
  if (spare == 0) return shape;
  const int64_t start = axis == -1 ? spare : axis;
  if (spare < 0 || start < 0 || start > rank) return std::nullopt;

  Shape aligned(static_cast<size_t>(start), 1);
  aligned.insert(aligned.end(), shape.begin(), shape.end());
  // Trailing extents of 1 may extend beyond the result's rank.
  while (std::ssize(aligned) > rank && aligned.back().Is(1)) aligned.pop_back();
  if (std::ssize(aligned) > rank) return std::nullopt;
  aligned.resize(static_cast<size_t>(rank), 1);
  return aligned;
}

std::optional<Shape> Broadcast(const Shape& x, const Shape& y) {
  if (x.size() != y.size()) return std::nullopt;
  Shape shape = x;
  for (size_t i = 0; i < x.size(); ++i) {
    if (y[i].Is(1)) continue;
    if (!x[i].Is(1) && !x[i].MayBe(y[i])) return std::nullopt;
    shape[i] = x[i].Is(1) ? y[i] : x[i].Or(y[i]);
  }
  return shape;
}

LoD FirstLoD(const Shape& shape, const LoD& first, const LoD& second) {
  const bool covers = !first.empty() && (!first.known() || shape[0].MayBe(first.rows()));
  return covers ? first : second;
}

std::pair<Shape, Shape> AlignedShapes(const Operand& x, const Operand& y, int64_t axis) {
  const int rank = std::max(x.rank(), y.rank());
  const auto align = [&](const Operand& operand) {
    // An unknown extent beyond the result's rank can only be 1.
    Shape shape = operand.shape;
    for (int i = 0; i < operand.rank() && operand.rank() < rank; ++i) {
      if (i >= rank - axis) shape[static_cast<size_t>(i)] = operand.dim(i).Or(1);
    }
    std::optional<Shape> aligned = AlignOperand(shape, rank, axis);
    if (aligned) return *std::move(aligned);
    Fail(ErrorKind::kValue, "{} has the shape {}, which does not fit into rank {} from axis {}",
         operand, operand.shape, rank, axis);
  };
  return {align(x), align(y)};
}

TensorMeta BroadcastMeta(const Operand& x, const Operand& y, int64_t axis) {
  const auto [x_shape, y_shape] = AlignedShapes(x, y, axis);
  const std::optional<Shape> shape = Broadcast(x_shape, y_shape);
  if (!shape) {
    Fail(ErrorKind::kValue, "{} has the shape {} and {} has {}, which do not broadcast", x, x.shape,
         y, y.shape);
  }
  // An operand's LoD applies only if its first axis is the result's first axis.
  const auto lod_of = [&](const Operand& operand) {
    return operand.rank() == std::ssize(*shape) || axis == 0 ? operand.lod : LoD();
  };
  return {x.dtype, *shape, FirstLoD(*shape, lod_of(x), lod_of(y))};
}

Walk WalkOverBoth(const Operand& x, const Operand& y, int64_t axis) {
  const auto [x_shape, y_shape] = AlignedShapes(x, y, axis);
  return BroadcastWalk(ToDims(x_shape), ToDims(y_shape));
}

BinaryTerms::BinaryTerms(int64_t start, Recipe& r)
    : x(r.In("X")),
      y(r.In("Y")),
      d(r.In("Out@GRAD")),
      axis(Saturate<int32_t>(static_cast<double>(start))) {}

Term BinaryTerms::Apply(const std::string& name, const Term& a, const Term& b) const {
  return Combine("elementwise_" + name, a, b, axis);
}

void BinaryTerms::Output(const Term& for_x, const Term& for_y, float y_sign) const {
  Recipe& r = d.recipe();
  const auto fit = [&](const char* slot, const Term& full) {
    return r.Apply("elementwise_add_grad", {{"X", x}, {"Y", y}, {"Out@GRAD", full}},
                   {{"axis", axis}}, slot);
  };
  r.Output("X@GRAD", fit("X@GRAD", for_x));
  r.Output("Y@GRAD", fit("Y@GRAD", for_y) * y_sign);
}

}  // namespace skiff::ops
