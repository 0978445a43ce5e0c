#include "operators/common/axes.h"

#include "framework/check.h"

namespace skiff::ops {

int NormalizeAxis(std::string_view what, int64_t axis, int rank) {
  Require(axis >= -rank && axis < rank, "{} is {}, which is out of range for rank {}", what, axis,
          rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

DType DTypeFrom(std::string_view what, int64_t number) {
  const auto dtype = static_cast<DType>(number);
  if (!DTypeSet(kTensorTypes).contains(dtype)) {
    Fail(ErrorKind::kType, "{} is {}, expected {}", what, dtype, DTypeSet(kTensorTypes));
  }
  return dtype;
}

std::optional<std::vector<Dim>> IntsFrom(const OpContext& ctx,
                                         std::initializer_list<std::string_view> slots,
                                         const Dims& attribute) {
  for (const std::string_view slot : slots) {
    if (ctx.In(slot)) return ctx.Ints(slot);
  }
  return std::vector<Dim>(attribute.begin(), attribute.end());
}

ImageShape ImageShape::Of(const TensorMeta& meta, Layout layout) {
  const Shape& s = meta.shape;
  if (layout == Layout::kNCHW) return {s[0], s[1], s[2], s[3]};
  return {s[0], s[3], s[1], s[2]};
}

Shape ImageShape::In(Layout layout) const {
  if (layout == Layout::kNCHW) return {batch, channels, height, width};
  return {batch, height, width, channels};
}

Image ImageOf(const Operand& operand, Layout layout) {
  const auto [batch, channels, height, width] = ImageShape::Of(operand, layout);
  return {batch.value(), channels.value(), height.value(), width.value(), layout};
}

AroundAxis Around(const Operand& operand, int axis) {
  return {operand.numel(0, axis), operand.size(axis), operand.numel(axis + 1, operand.rank())};
}

Padding ResolvePadding(PaddingAlgorithm algorithm, const Dims& paddings, int axis, Dim input,
                       Dim window, int64_t stride) {
  Require(paddings.size() == 2 || paddings.size() == 4, "paddings is {}, expected 2 or 4 values",
          paddings);
  if (algorithm == PaddingAlgorithm::kValid) return {0, 0};
  if (algorithm == PaddingAlgorithm::kExplicit) {
    const auto at = static_cast<size_t>(axis);
    if (paddings.size() == 2) return {paddings[at], paddings[at]};
    return {paddings[2 * at], paddings[2 * at + 1]};
  }
  // Pad just enough for ceil(input / stride) windows. An odd padding pixel goes at the end.
  const Dim windows = (input + (stride - 1)) / stride;
  Dim total = (windows - 1) * stride + window - input;
  if (!total.MayBeAtLeast(0)) total = 0;
  return {total / 2, total - total / 2};
}

Dim CountWindows(Dim travel, int64_t stride) {
  if (travel.MayBeAtLeast(0)) return travel / stride + 1;
  return travel.MayBeAtLeast(1 - stride) ? 1 : 0;
}

void RequireShape(const Operand& input, const Shape& shape) {
  Require(!input || MayBeEqual(input.shape, shape), "{} has the shape {}, expected {}", input,
          input.shape, shape);
}

void RequireSameShape(const Operand& a, const Operand& b) {
  Require(MayBeEqual(a.shape, b.shape), "{} has the shape {}, but {} has {}", a, a.shape, b,
          b.shape);
}

void RequireNumel(const Operand& input, Dim count) {
  Require(!input || Numel(input.shape).MayBe(count), "{} has {} elements, expected {}", input,
          Numel(input.shape), count);
}

void RequirePair(std::string_view what, const Dims& values) {
  Require(values.size() == 2, "{} is {}, expected 2 values", what, values);
}

}  // namespace skiff::ops
