#pragma once

#include <memory>

#include "operators/common/axes.h"
#include "operators/common/epilogue.h"

namespace skiff::ops {

// The attributes of conv2d, depthwise_conv2d and conv2d_transpose.
struct Conv {
  bool transposed = false;
  Dims strides{}, paddings{}, dilations{};
  PaddingAlgorithm padding_algorithm = PaddingAlgorithm::kExplicit;
  int64_t groups = 1;
  Layout layout = Layout::kNCHW;
  Dims output_padding{}, output_size{};  // of a transposed convolution
  Fusion fusion{};
  // The passes may merge the convolution before a depthwise one into it. That then takes Input,
  // with HeadFilter and HeadBias. All filters are packed, so only the tuned kernel meets this.
  // The same holds for a Gate of [batch, 1, 1, channels], by which Input is multiplied first.
  std::shared_ptr<const Conv> head{};

  // As in Paddle, SAME padding cancels the dilation.
  int64_t Dilation(int axis) const {
    return padding_algorithm == PaddingAlgorithm::kSame ? 1 : dilations[static_cast<size_t>(axis)];
  }
};

}  // namespace skiff::ops
