#pragma once

#include <span>

#include "operators/common/axes.h"
#include "operators/rearrange/resample.h"

namespace skiff::ops {

enum class Border : uint8_t { kConstant, kReflect, kReplicate, kCircular };

// The attributes of pad, pad2d and pad3d.
struct Pad {
  int spatial_axes = 0;  // 0 for pad, which takes any rank and pads every axis
  Dims paddings{};
  float value = 0;
  Border border = Border::kConstant;
  Layout layout = Layout::kNCHW;
};

// Describes the padding of each axis of `x`. A negative padding crops.
Resampling<Picks> PaddingOf(const Operand& x, std::span<const Padding> paddings, Border border);

}  // namespace skiff::ops
