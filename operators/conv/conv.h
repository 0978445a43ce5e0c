#pragma once

#include "operators/common/axes.h"
#include "operators/common/epilogue.h"
#include "operators/conv/bodies.h"
#include "operators/cpu/gemm/layout.h"

namespace skiff::ops {

// The attributes of conv2d, depthwise_conv2d and conv2d_transpose.
struct Conv {
  bool transposed = false;
  Dims strides{}, paddings{}, dilations{};
  PaddingAlgorithm padding_algorithm = PaddingAlgorithm::kExplicit;
  int64_t groups = 1;
  Layout layout = Layout::kNCHW;
  Dims output_padding{}, output_size{};  // of a transposed convolution

  // As in Paddle, SAME padding cancels the dilation.
  int64_t Dilation(int axis) const {
    return padding_algorithm == PaddingAlgorithm::kSame ? 1 : dilations[static_cast<size_t>(axis)];
  }
};

struct ConvOperands {
  Operand input, filter, output;
  Epilogue epilogue{};
  PanelType filter_type = PanelType::kFloat32;  // if it is packed in panels
};

// The shape rule. It checks the operands, of which `bias` may be absent.
TensorMeta ConvResult(const Conv& attrs, const Operand& input, const Operand& filter,
                      const Operand& bias);

Dim ConvFlops(const Conv& attrs, const Operand& input, const Operand& filter,
              const TensorMeta& output);

ConvGeometry GeometryOf(const Conv& attrs, const Operand& input, const Operand& filter,
                        const Operand& output);

}  // namespace skiff::ops
