#include "operators/conv/methods.h"

#include <algorithm>
#include <utility>

#include "framework/check.h"
#include "operators/conv/fast_conv.h"
#include "operators/conv/gpu_conv.h"
#include "operators/conv/winograd_conv.h"

namespace skiff::ops {
namespace {

ConvMethod OnCpu(const char* name, const char* filter_format, const ConvAlgorithm& algorithm,
                 PanelType type = PanelType::kFloat32) {
  return {.name = name,
          .backend = BackendOf(type),
          .filter_format = FormatOf(type, filter_format),
          .suits =
              [&](const Conv& attrs, DType dtype, const Dims& filter) {
                return ChooseConvAlgorithm(attrs, dtype, filter) == &algorithm;
              },
          .pack =
              [&algorithm, type](const Conv& attrs, const LoDTensor& filter) {
                return PackFilter(algorithm, filter, attrs.groups, type);
              },
          .emit =
              [&algorithm, type](Emitter& emit, const ConvGeometry& g, ConvOperands operands) {
                operands.filter_type = type;
                EmitFastConv(emit, algorithm, g, std::move(operands));
                return true;
              },
          .adds_residual =
              [&](const Conv& attrs) {
                return algorithm.adds_residual && attrs.layout == Layout::kNHWC;
              }};
}

// A filter that is not packed, because it changes, is packed in every run. Then the image's size
// matters too: with enough pixels, Winograd pays even for a filter that is otherwise too large.
// So here gemm leaves such cases to Winograd.
ConvMethod Gemm() {
  ConvMethod gemm = OnCpu("gemm", "panels", kGemmConv);
  gemm.emit = [emit_gemm = gemm.emit](Emitter& emit, const ConvGeometry& g,
                                      const ConvOperands& operands) {
    return (operands.filter.packed || !RepaysWinograd(g)) && emit_gemm(emit, g, operands);
  };
  return gemm;
}

ConvMethod Winograd() {
  ConvMethod winograd = OnCpu("winograd", "winograd_panels", kWinogradConv);
  winograd.suits = [](const Conv& attrs, DType dtype, const Dims& filter) {
    const ConvAlgorithm* usual = ChooseConvAlgorithm(attrs, dtype, filter);
    return usual == &kWinogradConv || usual == &kGemmConv;
  };
  return winograd;
}

ConvMethod OnGpu(const char* name, const char* filter_format, GpuAlgorithm algorithm) {
  return {
      .name = name,
      .backend = Backend::kGpu,
      .filter_format = filter_format,
      .suits =
          [=](const Conv& attrs, DType dtype, const Dims& filter) {
            return ChooseGpuAlgorithm(attrs, dtype, filter) == algorithm;
          },
      .pack = [=](const Conv& attrs,
                  const LoDTensor& filter) { return PackFilter(algorithm, filter, attrs.layout); },
      .emit =
          [=](Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
            EmitGpuConv(emit, algorithm, g, operands);
            return true;
          },
      .adds_residual = [](const Conv& /*attrs*/) { return true; }};
}

}  // namespace

bool ConvMethod::Suits(const Conv& attrs, const TensorMeta& filter) const {
  return filter.rank() == 4 && std::ranges::all_of(filter.shape, &Dim::known) &&
         suits(attrs, filter.dtype, ToDims(filter.shape));
}

const std::vector<ConvMethod>& ConvMethods() {
  // It is never destroyed, since a static executor may outlive anything that is.
  static const auto& methods = *new std::vector<ConvMethod>{
      Gemm(),
      OnCpu("depthwise", "HWC", kDepthwiseConv),
      Winograd(),
      OnCpu("gemm_scatter", "window_panels", kTransposedConv),
      OnCpu("gemm", "panels", kGemmConv, PanelType::kInt16),
      OnCpu("winograd", "winograd_panels", kWinogradConv, PanelType::kInt16),
      OnCpu("gemm_scatter", "window_panels", kTransposedConv, PanelType::kInt16),
      OnGpu("depthwise", "HWIO", GpuAlgorithm::kDepthwise),
      OnGpu("direct", "HWIO", GpuAlgorithm::kFewInputs),
      OnGpu("cublaslt", "OHWI", GpuAlgorithm::kPointwise),
      OnGpu("cudnn", "OHWI", GpuAlgorithm::kCudnn),
      OnGpu("cudnn_adjoint", "IHWO", GpuAlgorithm::kCudnnTransposed),
  };
  return methods;
}

const ConvMethod& CpuConvMethod(std::string_view name) {
  for (const ConvMethod& method : ConvMethods()) {
    if (method.backend == Backend::kCpu && method.name == name) return method;
  }
  Fail(ErrorKind::kNotFound, "there is no method {} for a convolution", name);
}

}  // namespace skiff::ops
