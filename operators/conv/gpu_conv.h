// The forward pass of a convolution on a GPU.

#pragma once

#include <optional>

#include "operators/conv/conv.h"
#include "skiff/emitter.h"

namespace skiff::ops {

enum class GpuAlgorithm : uint8_t { kDepthwise, kFewInputs, kPointwise, kCudnn, kCudnnTransposed };

// The choice ignores the image, since the filter is packed before any image is known.
GpuAlgorithm ChooseGpuAlgorithm(const Conv& attrs, DType dtype, const Dims& filter);

// The filter in the order that the algorithm reads. Null if that is Paddle's order.
std::optional<LoDTensor> PackFilter(GpuAlgorithm algorithm, const LoDTensor& filter, Layout layout);

// If the algorithm cannot take these sizes, or its library is missing, the reference body runs.
void EmitGpuConv(Emitter& emit, GpuAlgorithm algorithm, const ConvGeometry& g,
                 const ConvOperands& operands);

}  // namespace skiff::ops
