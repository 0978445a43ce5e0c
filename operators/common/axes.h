// Pieces of shape rules that several families share.

#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "operators/common/arithmetic.h"
#include "operators/common/image.h"
#include "skiff/op_context.h"

namespace skiff::ops {

// Turns an axis in [-rank, rank) into one in [0, rank). `what` names the attribute in the error.
int NormalizeAxis(std::string_view what, int64_t axis, int rank);

// Returns the element type for Paddle's type code. `what` names the attribute in the error.
DType DTypeFrom(std::string_view what, int64_t number);

// Returns the integers in the first of `slots` that is present, or else those of the attribute.
// Returns null if their number is not known yet.
std::optional<std::vector<Dim>> IntsFrom(const OpContext& ctx,
                                         std::initializer_list<std::string_view> slots,
                                         const Dims& attribute);

// A shape of rank 4 with named axes.
struct ImageShape {
  Dim batch, channels, height, width;

  static ImageShape Of(const TensorMeta& meta, Layout layout);
  Shape In(Layout layout) const;
};

// Returns the operand's extents and layout. It is for kernels, where all extents are known.
Image ImageOf(const Operand& operand, Layout layout);
AroundAxis Around(const Operand& operand, int axis);

// The `ChannelsLast` of an operator whose attributes have a `layout`.
template <typename Attrs>
bool SwitchLayout(Attrs& attrs) {
  if (attrs.layout != Layout::kNCHW) return false;
  attrs.layout = Layout::kNHWC;
  return true;
}

enum class PaddingAlgorithm : uint8_t { kExplicit, kSame, kValid };

// The layout names accepted by operators that date from Paddle 1. "AnyLayout" means NCHW.
inline constexpr std::initializer_list<std::pair<const char*, Layout>> kLayoutNames = {
    {"NCHW", Layout::kNCHW}, {"NHWC", Layout::kNHWC}, {"AnyLayout", Layout::kNCHW}};
inline constexpr std::initializer_list<std::pair<const char*, PaddingAlgorithm>> kPaddingNames = {
    {"EXPLICIT", PaddingAlgorithm::kExplicit},
    {"SAME", PaddingAlgorithm::kSame},
    {"VALID", PaddingAlgorithm::kValid}};

struct Padding {
  Dim before, after;
};

// The padding of the height (axis 0) or the width (axis 1). `paddings` is [height, width] or
// [top, bottom, left, right].
Padding ResolvePadding(PaddingAlgorithm algorithm, const Dims& paddings, int axis, Dim input,
                       Dim window, int64_t stride);

// Returns the number of positions of a window that can move by `travel` in steps of `stride`.
// Paddle rounds towards zero, so a window that overhangs by less than a stride still has one
// position.
Dim CountWindows(Dim travel, int64_t stride);

// Checks the shape of an input, if it is present.
void RequireShape(const Operand& input, const Shape& shape);
void RequireSameShape(const Operand& a, const Operand& b);

// Checks that an optional input, if present, has `count` elements.
void RequireNumel(const Operand& input, Dim count);

// Checks that an attribute has one value for the height and one for the width.
void RequirePair(std::string_view what, const Dims& values);

}  // namespace skiff::ops
