// The tuned float32 convolutions. All of them work channels-last, on a packed filter.

#pragma once

#include "operators/common/epilogue.h"
#include "operators/conv/bodies.h"
#include "operators/conv/conv.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// A filter as Paddle stores it. For a transposed convolution, outputs and inputs change places.
struct FilterShape {
  FilterShape(const Dims& dims, int64_t group_count)
      : outputs(dims[0]), group_inputs(dims[1]), taps(dims[2] * dims[3]), groups(group_count) {}

  int64_t Offset(int64_t output, int64_t input, int64_t tap) const {
    return (output * group_inputs + input) * taps + tap;
  }

  int64_t outputs, group_inputs, taps, groups;
};

struct ConvOperands {
  Operand input, filter, bias{}, residual{}, output;
  Activation activation{};
  Operand gate{};  // only for `kGemmConv`, with one group
};

// One algorithm, with the packing that it needs.
struct ConvMethod {
  int64_t (*packed_size)(const FilterShape& shape);
  void (*pack)(const FilterShape& shape, const float* filter, float* packed);
  void (*emit)(Emitter& emit, const ConvGeometry& geometry, const ConvOperands& operands);
  bool adds_residual = true;
};

extern const ConvMethod kGemmConv;
extern const ConvMethod kDepthwiseConv;
extern const ConvMethod kWinogradConv;
extern const ConvMethod kTransposedConv;

// Null if no method applies. The input's size has no say, since filters are packed before it is
// known, and nor has the layout. The arguments need not have been checked.
const ConvMethod* ChooseConvMethod(const Conv& attrs, DType dtype, const Dims& filter);

// Runs `method`. If the passes have not packed the filter, this does, and the size has a say too.
void EmitChannelsLastConv(Emitter& emit, const ConvMethod& method, const ConvGeometry& geometry,
                          ConvOperands operands);

// The same on the operator's own slots, and converts the layout if the passes have not.
void EmitFastConv(Emitter& emit, const ConvMethod& method, ConvGeometry geometry,
                  Epilogue& epilogue);

}  // namespace skiff::ops
