// The CPU's tuned convolutions. All of them work channels-last, on a packed filter.

#pragma once

#include "operators/conv/conv.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// A filter as Paddle stores it. For a transposed convolution, outputs and inputs change places.
struct FilterShape {
  FilterShape(const Dims& dims, int64_t group_count)
      : outputs(dims[0]),
        group_inputs(dims[1]),
        height(dims[2]),
        width(dims[3]),
        taps(height * width),
        groups(group_count) {}

  int64_t Offset(int64_t output, int64_t input, int64_t tap) const {
    return (output * group_inputs + input) * taps + tap;
  }

  int64_t outputs, group_inputs, height, width, taps, groups;
};

// One algorithm, with the packing that it needs.
struct ConvAlgorithm {
  // What the packed filter consists of. Null if it is no matrices, and keeps its size.
  std::vector<PackedMatrices> (*matrices)(const FilterShape& shape);
  void (*pack)(const FilterShape& shape, const float* filter, float* packed);
  void (*emit)(Emitter& emit, const ConvGeometry& geometry, const ConvOperands& operands);
  bool adds_residual = true;
};

extern const ConvAlgorithm kGemmConv;
extern const ConvAlgorithm kDepthwiseConv;
extern const ConvAlgorithm kWinogradConv;
extern const ConvAlgorithm kTransposedConv;

// Null if none applies. The choice ignores the layout, and also the input's size, since filters are
// packed before that is known. The arguments need not have been checked.
const ConvAlgorithm* ChooseConvAlgorithm(const Conv& attrs, DType dtype, const Dims& filter);

// These two pack a filter: now, as `PackAs` does, or in every run unless it is packed already.
std::optional<LoDTensor> PackFilter(const ConvAlgorithm& algorithm, const LoDTensor& filter,
                                    int64_t groups, PanelType type);
Operand EmitPackedFilter(Emitter& emit, const ConvAlgorithm& algorithm, const Operand& filter,
                         int64_t groups);

void EmitChannelsLastConv(Emitter& emit, const ConvAlgorithm& algorithm,
                          const ConvGeometry& geometry, ConvOperands operands);

// The same in either layout. An image that is channels-first takes no residual.
void EmitFastConv(Emitter& emit, const ConvAlgorithm& algorithm, ConvGeometry geometry,
                  ConvOperands operands);

}  // namespace skiff::ops
