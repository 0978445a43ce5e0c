// What a registry knows about one operator.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/attribute.h"
#include "skiff/dtype.h"
#include "skiff/internal/op_hooks.h"

#pragma GCC visibility push(default)
namespace skiff {

// What an operator takes from an input.
enum class Use : uint8_t {
  kData,    // Its steps read the elements.
  kValues,  // Its rule reads the elements, so they are known before it is planned.
  kShape,   // Nothing reads the elements.
  kNone,    // A program may name a variable there, but it is ignored.
};

inline constexpr int kAnyRank = -1;

struct SlotOptions {
  int rank = kAnyRank;
  // Empty means the operator's element type, which all such slots share. As mixed precision needs,
  // float32 may meet float16 or bfloat16 there, and the kernels then see float32 alone.
  DTypeSet types{};
  bool optional = false;
  bool list = false;  // takes any number of variables
  Use use = Use::kData;
  // Such as running statistics. As an input it is no parameter, and as an output it is a constant
  // to differentiation.
  bool state = false;
  // Only the compiler fills this slot, and a program cannot name it.
  bool internal = false;
};

struct SlotDef : SlotOptions {
  std::string name;
};

struct AttrDef : internal::AttrHooks {
  std::string name;
  std::string type;      // for people: "int", "floats"
  std::string fallback;  // for people: the default, "required" or "optional"
  std::string range;     // for people: "at least 1", or empty
  bool required = false;
  std::optional<Attribute> default_value;  // in the type that Paddle's files have
};

// An attribute that asks for more than the kernels do, unless it has this value.
struct NeutralAttr {
  std::string name;
  Attribute value;
};

// The schema of an operator. `OpDefiner` fills it in.
struct OpDef : internal::OpHooks {
  std::string type;
  std::string summary;
  DTypeSet types = kAllTypes;
  std::vector<SlotDef> inputs;
  std::vector<SlotDef> outputs;
  std::vector<AttrDef> attrs;
  std::vector<std::string> ignored_attrs;
  std::vector<NeutralAttr> neutral_attrs;
  bool random = false;
  // Control flow and tensor arrays have only a schema, since the executor runs them itself.
  bool control = false;
  const OpDef* grad = nullptr;     // the operator that `Grad` added for this one
  const OpDef* forward = nullptr;  // and the other way round

  // The types in that slot for which it has a kernel.
  DTypeSet TypesOf(const SlotDef& slot) const { return slot.types.empty() ? types : slot.types; }

  // The position of a slot. Throws if there is none of that name.
  size_t InputIndex(std::string_view slot) const;
  size_t OutputIndex(std::string_view slot) const;
};

}  // namespace skiff
#pragma GCC visibility pop
