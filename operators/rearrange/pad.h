#pragma once

#include "operators/common/axes.h"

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

}  // namespace skiff::ops
