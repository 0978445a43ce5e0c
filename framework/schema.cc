#include "framework/schema.h"

#include <algorithm>

#include "framework/check.h"
#include "framework/paddle_attrs.h"

namespace skiff {
namespace {

template <typename Def>
std::string NamesOf(const std::vector<Def>& defs) {
  std::vector<std::string> names;
  for (const Def& def : defs) {
    if constexpr (std::is_same_v<Def, SlotDef>) {
      if (def.internal || def.use == Use::kNone) continue;
    }
    names.push_back(def.name);
  }
  return names.empty() ? "none" : Join(names);
}

const Attribute* DeclaredNeutralValue(const OpDef& def, const std::string& name) {
  const auto found = std::ranges::find(def.neutral_attrs, name, &NeutralAttr::name);
  return found == def.neutral_attrs.end() ? nullptr : &found->value;
}

void Decode(const AttrDef& attr, const Attribute& value, std::any& attrs) {
  try {
    attr.decode(value, attrs);
  } catch (const Error& error) {
    Fail(error.kind(), "attribute {} {}", attr.name, error.what());
  }
}

// The elements of known tensors, as a list or as its only item.
template <typename T>
Attribute ValueOf(const AttrDef& attr, std::span<const Operand> tensors) {
  std::vector<T> values;
  for (const Operand& tensor : tensors) {
    const LoDTensor wide = tensor.value->Cast(DTypeOf<T>());
    values.insert(values.end(), wide.data<T>().begin(), wide.data<T>().end());
  }
  const bool is_list = attr.type.ends_with('s');
  return is_list || values.size() != 1 ? Attribute(values) : Attribute(values.front());
}

void CheckSide(std::string_view side, const std::vector<SlotDef>& defs,
               const std::vector<SlotDesc>& slots) {
  for (const SlotDesc& slot : slots) {
    Require(std::ranges::count(slots, slot.name, &SlotDesc::name) == 1, "{} {} is given twice",
            side, slot.name);
    if (slot.vars.empty()) continue;
    const auto def = std::ranges::find(defs, slot.name, &SlotDef::name);
    if (def == defs.end() || def->internal) {
      Fail(ErrorKind::kNotFound, "unknown {} {}; it takes {}", side, slot.name, NamesOf(defs));
    }
    Require(def->list || slot.vars.size() == 1, "{} {} has {} variables, expected 1", side,
            slot.name, slot.vars.size());
  }
  for (const SlotDef& def : defs) {
    const auto slot = std::ranges::find(slots, def.name, &SlotDesc::name);
    if (!def.optional && (slot == slots.end() || slot->vars.empty() ||
                          (side == "input" && std::ranges::count(slot->vars, kNoVariable) > 0))) {
      Fail(ErrorKind::kNotFound, "{} {} is missing", side, def.name);
    }
  }
}

void CheckInputs(const OpDef& def, const Operands& inputs) {
  const Operand* leader = nullptr;  // the first input that has the operator's element type
  for (size_t i = 0; i < inputs.size(); ++i) {
    const SlotDef& slot = def.inputs[i];
    for (const Operand& input : inputs[i]) {
      const DTypeSet types = def.TypesOf(slot);
      const bool widens = slot.use != Use::kValues && types.contains(WideType(input.dtype));
      if (!types.contains(input.dtype) && !widens) {
        Fail(ErrorKind::kType, "{} is {}, expected {}", input, input.dtype, types);
      }
      Require(slot.rank == kAnyRank || input.rank() == slot.rank,
              "{} has the shape {}, expected rank {}", input, input.shape, slot.rank);
      Require(input.rank() <= kMaxRank || slot.use == Use::kShape,
              "{} has rank {}, expected at most {}, which is a fixed limit", input, input.rank(),
              kMaxRank);
      if (!slot.types.empty()) continue;
      if (leader == nullptr) leader = &input;
      const bool is_mixed =
          IsFloat(input.dtype) && WideType(input.dtype) == WideType(leader->dtype);
      if (input.dtype != leader->dtype && !is_mixed) {
        Fail(ErrorKind::kType, "{} is {}, but {} is {}", input, input.dtype, *leader,
             leader->dtype);
      }
    }
  }
}

}  // namespace

std::string OpLabel(std::string_view type, size_t index) {
  return Format("{} (op {})", type, index);
}

const SlotDef* FindSlot(const std::vector<SlotDef>& slots, std::string_view name) {
  const auto found = std::ranges::find(slots, name, &SlotDef::name);
  return found == slots.end() ? nullptr : &*found;
}

void CheckUndecodedAttr(const OpDef& def, const AttrDesc& attr) {
  const Attribute* neutral = DeclaredNeutralValue(def, attr.name);
  if (neutral != nullptr && def.unfuse) return;
  if (neutral == nullptr) {
    if (IsInertAttr(attr.name) || AllowsBFloat16(attr) ||
        std::ranges::count(def.ignored_attrs, attr.name) > 0)
      return;
    neutral = NeutralValueOf(attr.name);
  }
  if (neutral == nullptr)
    Fail(ErrorKind::kNotFound, "unknown attribute {}; it takes {}", attr.name, NamesOf(def.attrs));
  if (!IsNeutral(attr.value, *neutral)) {
    Fail(ErrorKind::kUnsupported, "attribute {} is {}, and only {} is supported", attr.name,
         AttributeText(attr.value), AttributeText(*neutral));
  }
}

bool IsFused(const OpDef& def, const OpDesc& op) {
  if (!def.unfuse) return false;
  if (!def.fused_input.empty() && !op.Input(def.fused_input).empty()) return true;
  return std::ranges::any_of(def.neutral_attrs, [&](const NeutralAttr& neutral) {
    const Attribute* value = op.FindAttr(neutral.name);
    return value != nullptr && !IsNeutral(*value, neutral.value);
  });
}

std::any DecodeAttrs(const OpDef& def, const OpDesc& op) {
  std::any attrs = def.default_attrs;
  for (const AttrDesc& attr : op.attrs) {
    const auto known = std::ranges::find(def.attrs, attr.name, &AttrDef::name);
    if (known == def.attrs.end()) {
      CheckUndecodedAttr(def, attr);
      continue;
    }
    Require(op.FindAttr(attr.name) == &attr.value, "attribute {} is given twice", attr.name);
    if (!known->variable_slot || VariablesIn(attr.value).empty()) Decode(*known, attr.value, attrs);
  }
  for (const AttrDef& attr : def.attrs) {
    if (attr.required && op.FindAttr(attr.name) == nullptr) {
      Fail(ErrorKind::kNotFound, "attribute {} is missing", attr.name);
    }
  }
  return attrs;
}

std::vector<AttrDesc> EncodeAttrs(const OpDef& def, std::any attrs) {
  std::vector<AttrDesc> encoded;
  for (const AttrDef& attr : def.attrs) {
    if (std::optional<Attribute> value = attr.encode(attrs))
      encoded.push_back({attr.name, std::move(*value)});
  }
  return encoded;
}

std::vector<std::string_view> VariablesFor(const OpDef& def, const OpDesc& op, size_t slot) {
  if (def.inputs[slot].use == Use::kNone) return {};
  for (const AttrDef& attr : def.attrs) {
    const Attribute* value = attr.variable_slot == slot ? op.FindAttr(attr.name) : nullptr;
    if (value != nullptr) return VariablesIn(*value);
  }
  const std::span<const std::string> names = op.Input(def.inputs[slot].name);
  return {names.begin(), names.end()};
}

bool DecodeVariableAttrs(const OpDef& def, const Operands& inputs, std::any& attrs) {
  for (const AttrDef& attr : def.attrs) {
    if (!attr.variable_slot || inputs[*attr.variable_slot].empty()) continue;
    const std::vector<Operand>& tensors = inputs[*attr.variable_slot];
    if (std::ranges::count(tensors, nullptr, &Operand::value) > 0) return false;
    const bool integers = std::ranges::all_of(
        tensors, [](const Operand& tensor) { return DTypeSet(kIndices).contains(tensor.dtype); });
    Decode(attr, integers ? ValueOf<int64_t>(attr, tensors) : ValueOf<double>(attr, tensors),
           attrs);
  }
  return true;
}

void CheckSlots(const OpDef& def, const OpDesc& op) {
  Require(def.kernel || def.compute || def.fused ? def.infer != nullptr : def.recipe || def.control,
          "its definition needs a shape rule and a kernel, or a recipe");
  CheckSide("input", def.inputs, op.inputs);
  CheckSide("output", def.outputs, op.outputs);
  const auto is_cotangent = [](const SlotDesc& slot) {
    return slot.name.ends_with("@GRAD") && !slot.vars.empty();
  };
  if (def.forward != nullptr && std::ranges::none_of(op.inputs, is_cotangent)) {
    Fail(ErrorKind::kNotFound, "it has no gradient of an output; it takes {}", NamesOf(def.inputs));
  }
}

OutputMetas InferOutputs(const OpDef& def, const std::any& attrs, const Operands& inputs,
                         int64_t paddle_version) {
  CheckInputs(def, inputs);
  InferContext context(def, inputs, paddle_version);
  def.infer(attrs, context);
  return context.TakeOutputs();
}

std::optional<TensorMeta> CommonMeta(std::optional<TensorMeta> a,
                                     const std::optional<TensorMeta>& b) {
  if (!a || !b || a->dtype != b->dtype || a->rank() != b->rank()) return std::nullopt;
  for (size_t i = 0; i < a->shape.size(); ++i) {
    if (!(a->shape[i] == b->shape[i])) a->shape[i] = Dim();
  }
  a->lod = LoD::Unknown(std::max(a->lod.levels(), b->lod.levels()));
  return a;
}

bool HasGradient(const OpDef& def, std::string_view input) {
  return def.grad != nullptr &&
         std::ranges::count(def.grad->outputs, GradName(input), &SlotDef::name) > 0;
}

std::optional<TensorMeta> DeclaredMeta(const VarDesc& var) {
  if (var.kind != VarKind::kLoDTensor || var.dims.empty()) return std::nullopt;
  return TensorMeta{var.dtype, ToShape(var.dims), LoD::Unknown(var.lod_level)};
}

VarDesc DeclarationOf(const std::string& name, const std::optional<TensorMeta>& meta) {
  if (!meta) return {.name = name};
  return {.name = name,
          .dtype = meta->dtype,
          .dims = ToDims(meta->shape),
          .lod_level = meta->lod.levels()};
}

}  // namespace skiff
