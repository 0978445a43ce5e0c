// Everything about one operator: its schema, its shape rule and its kernels.

#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/attribute.h"
#include "skiff/dtype.h"
#include "skiff/tensor.h"

#pragma GCC visibility push(default)
namespace skiff {

class ComputeContext;
class Emitter;
class InferContext;
class Recipe;

// What an operator takes from an input.
enum class Use : uint8_t {
  kData,    // Its steps read the elements.
  kValues,  // Its rule reads the elements, so they are known before it is planned.
  kShape,   // Nothing reads the elements.
  kNone,    // A program may name a variable, which is passed over.
};

inline constexpr int kAnyRank = -1;

struct SlotOptions {
  int rank = kAnyRank;
  // Empty means the operator's element type, which all such slots share.
  DTypeSet types{};
  bool optional = false;
  bool list = false;  // takes any number of variables
  Use use = Use::kData;
  // Such as running statistics. As an input it is no parameter, and as an output it is a constant
  // to differentiation.
  bool state = false;
  // Internal: filled by the compiler alone, and no part of the schema that programs see.
  bool internal = false;
};

struct SlotDef : SlotOptions {
  std::string name;
};

struct AttrDef {
  std::string name;
  std::string type;      // for people: "int", "floats"
  std::string fallback;  // for people: the default, "required" or "optional"
  std::string range;     // for people: "at least 1", or empty
  bool required = false;
  std::optional<Attribute> default_value;  // in the type that Paddle's files have
  // The input that takes the variables which the attribute may name in place of a value.
  std::optional<size_t> variable_slot;
  // Checks a value and stores it in the operator's attribute struct.
  std::function<void(const Attribute&, std::any& attrs)> decode;
};

// An attribute that asks for more than the kernels do, unless it has this value.
struct NeutralAttr {
  std::string name;
  Attribute value;
};

// The functions take the operator's attribute struct as a `std::any`; `OpDefiner` documents them
// and fills them in with types.
struct OpDef {
  std::string type;
  std::string summary;
  DTypeSet types = kAllTypes;
  std::vector<SlotDef> inputs;
  std::vector<SlotDef> outputs;
  std::vector<AttrDef> attrs;
  std::vector<std::string> ignored_attrs;
  std::vector<NeutralAttr> neutral_attrs;
  std::any default_attrs;
  bool random = false;
  // Control flow and tensor arrays, which have a schema alone. The executor knows what they do.
  bool control = false;
  const OpDef* grad = nullptr;     // the operator that `Grad` added for this one
  const OpDef* forward = nullptr;  // and the other way round

  // Internal, down to `flops`.
  std::function<void(const std::any&, InferContext&)> infer;
  std::function<void(const std::any&, Emitter&)> kernel;
  std::function<void(const std::any&, ComputeContext&)> compute;
  std::function<bool(const std::any&, Emitter&)> fast;
  std::function<bool(const std::any&, Emitter&)> gpu;
  std::function<void(const std::any&, Recipe&)> recipe;
  std::function<void(const std::any&, Recipe&)> backward;
  std::function<void(const std::any&, Recipe&)> unfuse;
  std::string fused_input;
  std::function<bool(const std::any&)> is_constant;
  std::string packed_slot;
  std::function<std::optional<LoDTensor>(const std::any&, const LoDTensor&)> pack;
  std::function<bool(const std::any&, std::string_view)> writes;
  std::function<bool(std::any&)> channels_last;
  std::string channels_last_unless;
  std::function<Dim(const std::any&, const InferContext&, const TensorMeta&)> flops;

  // The position of a slot. Throws if there is none of that name.
  size_t InputIndex(std::string_view slot) const;
  size_t OutputIndex(std::string_view slot) const;
};

}  // namespace skiff
#pragma GCC visibility pop
