#include "operators/conv/fast_conv.h"

#include "operators/common/strided_copy.h"
#include "operators/conv/winograd_conv.h"

namespace skiff::ops {
namespace {

// Winograd does a quarter of the multiplications, at the price of transforms and a filter four
// times the size. With more channels than this, reading that takes longer than a small image does.
constexpr int64_t kWinogradMostChannelPairs = int64_t{256} * 256;

bool SuitsWinograd(const Conv& attrs, const Dims& filter) {
  return attrs.groups == 1 && filter[2] == 3 && filter[3] == 3 && attrs.strides == Dims{1, 1} &&
         attrs.dilations == Dims{1, 1} &&
         std::min(filter[0], filter[1]) >= kWinogradLeastChannels &&
         filter[0] * filter[1] <= kWinogradMostChannelPairs;
}

Operand EmitPackedFilter(Emitter& emit, const ConvMethod& method, const Operand& filter,
                         int64_t groups) {
  if (filter.packed) return filter;
  const FilterShape shape(filter.sizes(), groups);
  Operand packed = emit.Scratch(DType::kFloat32, {method.packed_size(shape)});
  emit.Host<float>([shape, pack = method.pack](Threads& /*threads*/, const float* from,
                                               float* to) { pack(shape, from, to); },
                   filter, packed);
  return packed;
}

}  // namespace

const ConvMethod* ChooseConvMethod(const Conv& attrs, DType dtype, const Dims& filter) {
  if (dtype != DType::kFloat32 || filter.size() != 4 || filter[0] % attrs.groups != 0)
    return nullptr;
  if (attrs.transposed) return attrs.groups == 1 ? &kTransposedConv : nullptr;
  if (filter[0] == attrs.groups && filter[1] == 1) return &kDepthwiseConv;
  return SuitsWinograd(attrs, filter) ? &kWinogradConv : &kGemmConv;
}

void EmitChannelsLastConv(Emitter& emit, const ConvMethod& method, const ConvGeometry& geometry,
                          ConvOperands operands) {
  const bool may_choose = &method == &kGemmConv && !operands.filter.packed;
  const ConvMethod& chosen = may_choose && RepaysWinograd(geometry) ? kWinogradConv : method;
  operands.filter = EmitPackedFilter(emit, chosen, operands.filter, geometry.groups);
  chosen.emit(emit, geometry, operands);
}

void EmitFastConv(Emitter& emit, const ConvMethod& method, ConvGeometry geometry,
                  Epilogue& epilogue) {
  const bool channels_last = geometry.in.layout == Layout::kNHWC;
  const Epilogue::Fused fused = epilogue.Take(channels_last && method.adds_residual);
  ConvOperands operands{.input = emit.In("Input"),
                        .filter = emit.In("Filter"),
                        .bias = emit.In("Bias"),
                        .residual = fused.residual,
                        .output = epilogue.product(),
                        .activation = fused.activation,
                        .gate = emit.In("Gate")};
  if (channels_last) {
    EmitChannelsLastConv(emit, method, geometry, operands);
    return;
  }
  const Dims output_dims = Reorder(operands.output.sizes(), ToChannelsLast());
  operands.input = EmitPermuted(emit, operands.input, ToChannelsLast());
  operands.output = emit.Scratch(DType::kFloat32, output_dims);
  geometry.in.layout = geometry.out.layout = Layout::kNHWC;
  EmitChannelsLastConv(emit, method, geometry, operands);
  EmitFastCopy(emit, Permute(operands.output.address, output_dims, ToChannelsFirst()),
               epilogue.product());
}

}  // namespace skiff::ops
