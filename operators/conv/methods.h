// The tuned methods of a convolution, which conv2d shares with the fused operators.

#pragma once

#include <functional>
#include <vector>

#include "operators/conv/conv.h"
#include "skiff/op_registry.h"

namespace skiff::ops {

struct ConvMethod {
  const char* name;
  Backend backend;
  std::string filter_format;
  // The filter has rank 4, and known extents.
  std::function<bool(const Conv&, DType, const Dims& filter)> suits;
  std::function<std::optional<LoDTensor>(const Conv&, const LoDTensor& filter)> pack;
  // The filter may be packed or not. It returns false to leave the case to a later method.
  std::function<bool(Emitter&, const ConvGeometry&, const ConvOperands&)> emit;
  std::function<bool(const Conv&)> adds_residual;

  bool Suits(const Conv& attrs, const TensorMeta& filter) const;
};

// In order of preference.
const std::vector<ConvMethod>& ConvMethods();

// Throws unless the CPU has a method of that name.
const ConvMethod& CpuConvMethod(std::string_view name);

// `method` for an operator whose input Filter is that of the convolution `conv_of(attrs)`.
template <typename Attrs>
TunedMethod<Attrs> AsTunedMethod(const ConvMethod& method, const Conv& (*conv_of)(const Attrs&),
                                 bool (*emit)(const ConvMethod&, const Attrs&, Emitter&)) {
  const auto suits = [&method, conv_of](const Attrs& attrs, const TensorMeta& filter) {
    return method.Suits(conv_of(attrs), filter);
  };
  const auto pack = [&method, conv_of](const Attrs& attrs, const LoDTensor& filter) {
    return method.pack(conv_of(attrs), filter);
  };
  const auto emit_by_method = [&method, emit](const Attrs& attrs, Emitter& emitter) {
    return emit(method, attrs, emitter);
  };
  return {
      method.name, method.backend, suits, emit_by_method, {{"Filter", method.filter_format, pack}}};
}

// The same for every method.
template <typename Attrs>
std::vector<TunedMethod<Attrs>> AllConvMethods(const Conv& (*conv_of)(const Attrs&),
                                               bool (*emit)(const ConvMethod&, const Attrs&,
                                                            Emitter&)) {
  std::vector<TunedMethod<Attrs>> methods;
  for (const ConvMethod& method : ConvMethods())
    methods.push_back(AsTunedMethod(method, conv_of, emit));
  return methods;
}

}  // namespace skiff::ops
