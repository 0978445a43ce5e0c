// Not part of skiff's interface. `OpDefiner` is a template that fills these structs in, so they
// must be installed, but their members may change in any release.

#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/attribute.h"
#include "skiff/tensor.h"

#pragma GCC visibility push(default)
namespace skiff {

class ComputeContext;
class Emitter;
class InferContext;
class Recipe;

enum class Backend : uint8_t {
  kCpu,
  // Multiplies in int16, and only weights that it has packed. A compiled program uses such a method
  // only if its options ask for that precision.
  kCpuInt16,
  kGpu,
};

// One tuned way to compute an operator, with the format that it wants its weights in.
template <typename Attrs>
struct TunedMethod {
  struct Packing {
    std::string slot;
    std::string format;  // its name, such as "panels"
    // Rearranges a constant, or returns null to leave it as it is.
    std::function<std::optional<LoDTensor>(const Attrs&, const LoDTensor&)> pack;
  };

  std::string name;
  Backend backend;
  // Whether it applies, given the operator's weight. The weight has not been checked, and some of
  // its extents may be unknown. If this is null, it always applies.
  std::function<bool(const Attrs&, const TensorMeta& weight)> suits;
  // Returns false, having emitted nothing, to decline. It must not decline a packed weight.
  std::function<bool(const Attrs&, Emitter&)> emit;
  std::vector<Packing> packings;
};

using AnyMethod = TunedMethod<std::any>;

namespace internal {

// These functions take the operator's attribute struct as a `std::any`.
struct AttrHooks {
  // Checks a value and stores it in the struct.
  std::function<void(const Attribute&, std::any& attrs)> decode;
  // Reads it back. The result is null for an optional attribute that was left out, and for a
  // choice between values that cannot be compared.
  std::function<std::optional<Attribute>(std::any& attrs)> encode;
  // The input that takes the variables which the attribute may name in place of a value.
  std::optional<size_t> variable_slot;
};

// `OpDefiner` documents each of these.
struct OpHooks {
  std::any default_attrs;
  std::function<void(const std::any&, InferContext&)> infer;
  std::function<void(const std::any&, Emitter&)> kernel;
  std::function<void(const std::any&, ComputeContext&)> compute;
  std::vector<AnyMethod> methods;  // in order of preference
  std::string weight_slot;
  std::function<void(const std::any&, Recipe&)> recipe;
  bool fused = false;
  std::function<void(const std::any&, Recipe&)> backward;
  std::function<void(const std::any&, Recipe&)> unfuse;
  std::string fused_input;
  std::function<bool(const std::any&)> is_constant;
  std::function<bool(const std::any&, std::string_view)> writes;
  std::function<bool(std::any&)> channels_last;
  std::string channels_last_unless;
  std::function<Dim(const std::any&, const InferContext&, const TensorMeta&)> flops;

  // The method that `OpDefiner::Fast` or `OpDefiner::Gpu` sets, which is added if it is missing.
  AnyMethod& SoleMethod(Backend backend);
};

}  // namespace internal
}  // namespace skiff
#pragma GCC visibility pop
