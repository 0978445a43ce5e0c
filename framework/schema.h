// Validates an operator of a program against its definition. The builder and the compiler share
// this code, so they refuse the same things with the same messages.

#pragma once

#include <any>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "skiff/op_context.h"
#include "skiff/op_def.h"
#include "skiff/program.h"

#pragma GCC visibility push(default)  // for the OpTest harness
namespace skiff {

// `pixel_shuffle (op 12)`, which starts every error about an operator.
std::string OpLabel(std::string_view type, size_t index);

// Null if there is no such slot.
const SlotDef* FindSlot(const std::vector<SlotDef>& slots, std::string_view name);

// Decodes and checks the attributes, and returns the operator's attribute struct.
std::any DecodeAttrs(const OpDef& def, const OpDesc& op);

// The reverse: every attribute that the struct has a value for.
std::vector<AttrDesc> EncodeAttrs(const OpDef& def, std::any attrs);

// Checks an attribute that has no member in the attribute struct. Throws unless it is known not to
// affect the result, or `OpDefiner::Unfuse` implements it.
void CheckUndecodedAttr(const OpDef& def, const AttrDesc& attr);

// Whether the operator has fused attributes or inputs, so that its `OpDefiner::Unfuse` recipe must
// replace it.
bool IsFused(const OpDef& def, const OpDesc& op);

// Checks that required slots are filled, and that no slot is unknown, is given twice or has too
// many variables.
void CheckSlots(const OpDef& def, const OpDesc& op);

// The variables for the input at position `slot`, which an attribute may name.
std::vector<std::string_view> VariablesFor(const OpDef& def, const OpDesc& op, size_t slot);

// Decodes the attributes that are held in variables. Returns false while one is not known.
bool DecodeVariableAttrs(const OpDef& def, const Operands& inputs, std::any& attrs);

// Whether an operator with these attributes writes the variable in an output slot.
inline bool Writes(const OpDef& def, const std::any& attrs, std::string_view slot) {
  return !def.writes || def.writes(attrs, slot);
}

// Checks the inputs' ranks and types, then applies the shape rule. The results are in slot order.
OutputMetas InferOutputs(const OpDef& def, const std::any& attrs, const Operands& inputs,
                         int64_t paddle_version);

// Returns the inferred type and shape of a slot's variable at `position`, or null if the shape rule
// gave none.
inline std::optional<TensorMeta> MetaAt(const std::vector<TensorMeta>& slot, size_t position) {
  return position < slot.size() ? std::optional(slot[position]) : std::nullopt;
}

// The type and shape of a value that may be either `a` or `b`. Null if even their ranks differ.
std::optional<TensorMeta> CommonMeta(std::optional<TensorMeta> a,
                                     const std::optional<TensorMeta>& b);

// Whether `<op>_grad` has an output for an input slot of `<op>`.
bool HasGradient(const OpDef& def, std::string_view input);

// Returns the type and shape that a variable is declared with, or null if the declaration has no
// dims and so leaves the rank unknown.
std::optional<TensorMeta> DeclaredMeta(const VarDesc& var);
// The reverse.
VarDesc DeclarationOf(const std::string& name, const std::optional<TensorMeta>& meta);

// The variables that a VAR or VARS attribute names; none for any other.
std::vector<std::string_view> VariablesIn(const Attribute& attribute);

}  // namespace skiff
#pragma GCC visibility pop
