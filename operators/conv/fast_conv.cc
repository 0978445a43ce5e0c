#include "operators/conv/fast_conv.h"

#include "operators/common/strided_copy.h"
#include "operators/conv/winograd_conv.h"

namespace skiff::ops {
namespace {

int64_t PackedFilterSize(const ConvAlgorithm& algorithm, const FilterShape& shape) {
  return algorithm.matrices != nullptr ? PackedSize(algorithm.matrices(shape))
                                       : shape.Offset(shape.outputs, 0, 0);
}

}  // namespace

const ConvAlgorithm* ChooseConvAlgorithm(const Conv& attrs, DType dtype, const Dims& filter) {
  if (dtype != DType::kFloat32 || filter.size() != 4 || filter[0] % attrs.groups != 0)
    return nullptr;
  if (attrs.transposed) return attrs.groups == 1 ? &kTransposedConv : nullptr;
  if (filter[0] == attrs.groups && filter[1] == 1) return &kDepthwiseConv;
  return SuitsWinograd(attrs, filter) ? &kWinogradConv : &kGemmConv;
}

std::optional<LoDTensor> PackFilter(const ConvAlgorithm& algorithm, const LoDTensor& filter,
                                    int64_t groups, PanelType type) {
  const FilterShape shape(filter.dims(), groups);
  const auto pack = [&](float* to) { algorithm.pack(shape, filter.data<float>().data(), to); };
  if (algorithm.matrices != nullptr) return PackAs(type, algorithm.matrices(shape), pack);
  LoDTensor packed(DType::kFloat32, {filter.numel()});
  pack(packed.data<float>().data());
  return packed;
}

Operand EmitPackedFilter(Emitter& emit, const ConvAlgorithm& algorithm, const Operand& filter,
                         int64_t groups) {
  if (filter.packed) return filter;
  const FilterShape shape(filter.sizes(), groups);
  Operand packed = emit.Scratch(DType::kFloat32, {PackedFilterSize(algorithm, shape)});
  emit.Host<float>([shape, pack = algorithm.pack](Threads& /*threads*/, const float* from,
                                                  float* to) { pack(shape, from, to); },
                   filter, packed);
  return packed;
}

void EmitChannelsLastConv(Emitter& emit, const ConvAlgorithm& algorithm,
                          const ConvGeometry& geometry, ConvOperands operands) {
  operands.filter = EmitPackedFilter(emit, algorithm, operands.filter, geometry.groups);
  algorithm.emit(emit, geometry, operands);
}

void EmitFastConv(Emitter& emit, const ConvAlgorithm& algorithm, ConvGeometry geometry,
                  ConvOperands operands) {
  if (geometry.in.layout == Layout::kNHWC) {
    EmitChannelsLastConv(emit, algorithm, geometry, operands);
    return;
  }
  const Operand output = operands.output;
  const Dims output_dims = Reorder(output.sizes(), ToChannelsLast());
  operands.input = EmitPermuted(emit, operands.input, ToChannelsLast());
  operands.output = emit.Scratch(DType::kFloat32, output_dims);
  geometry.in.layout = geometry.out.layout = Layout::kNHWC;
  EmitChannelsLastConv(emit, algorithm, geometry, operands);
  EmitFastCopy(emit, Permute(operands.output.address, output_dims, ToChannelsFirst()), output);
}

}  // namespace skiff::ops
