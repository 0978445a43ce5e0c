#include "operators/conv/methods.h"

#include <algorithm>

#include "framework/check.h"
#include "operators/conv/fast_conv.h"
#include "operators/conv/gpu_conv.h"
#include "operators/conv/winograd_conv.h"

namespace skiff::ops {
namespace {

ConvMethod OnCpu(const char* name, const char* filter_format, const ConvAlgorithm& algorithm) {
  return {
      .name = name,
      .backend = Backend::kCpu,
      .filter_format = filter_format,
      .suits =
          [&](const Conv& attrs, DType dtype, const Dims& filter) {
            return ChooseConvAlgorithm(attrs, dtype, filter) == &algorithm;
          },
      .pack = [&](const Conv& attrs,
                  const LoDTensor& filter) { return PackFilter(algorithm, filter, attrs.groups); },
      .emit =
          [&](Emitter& emit, const ConvGeometry& g, const ConvOperands& operands) {
            EmitFastConv(emit, algorithm, g, operands);
            return true;
          },
      .adds_residual =
          [&](const Conv& attrs) {
            return algorithm.adds_residual && attrs.layout == Layout::kNHWC;
          }};
}

// A filter that changes is packed in every run, and then the image's size matters too: with enough
// pixels, Winograd pays even for a filter that is too large for it otherwise.
ConvMethod UnlessWinogradPays(ConvMethod gemm) {
  gemm.emit = [emit_gemm = gemm.emit](Emitter& emit, const ConvGeometry& g,
                                      const ConvOperands& operands) {
    return (operands.filter.packed || !RepaysWinograd(g)) && emit_gemm(emit, g, operands);
  };
  return gemm;
}

ConvMethod AlsoAfter(const ConvMethod& first, ConvMethod second) {
  second.suits = [first = first.suits, own = second.suits](const auto&... arguments) {
    return first(arguments...) || own(arguments...);
  };
  return second;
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
  static const ConvMethod kGemm = OnCpu("gemm", "panels", kGemmConv);
  // It is never destroyed, since a static executor may outlive anything that is.
  static const auto& methods = *new std::vector<ConvMethod>{
      UnlessWinogradPays(kGemm),
      OnCpu("depthwise", "HWC", kDepthwiseConv),
      AlsoAfter(kGemm, OnCpu("winograd", "winograd_panels", kWinogradConv)),
      OnCpu("gemm_scatter", "window_panels", kTransposedConv),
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
