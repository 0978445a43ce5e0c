#include "framework/schema.h"

#include <algorithm>
#include <array>

#include "framework/check.h"

namespace skiff {
namespace {

// Attributes that steer Paddle's tools and back ends, and mean nothing to a result.
bool IsHint(std::string_view name) {
  static constexpr std::array kPrefixes = {"op_", "Scale_", "fuse_", "fused_"};
  static constexpr std::array kNames = {
      "exhaustive_search", "force_cpu",        "force_fp32_output", "is_test",
      "mkldnn_data_type",  "onednn_data_type", "place_type",        "use_addto",
      "use_cudnn",         "use_mkldnn",       "use_onednn",        "use_quantizer",
      "with_quant_attr",   "workspace_size_MB"};
  return std::ranges::find(kNames, name) != kNames.end() ||
         std::ranges::any_of(kPrefixes, [&](const char* start) { return name.starts_with(start); });
}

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

void ReportUnknownAttr(const OpDef& def, const OpDesc& op, const std::string& name) {
  if (IsHint(name) || std::ranges::count(def.ignored_attrs, name) > 0) return;
  if (op.FindAttr("op_role") == nullptr) {
    Fail(ErrorKind::kNotFound, "unknown attribute {}; it takes {}", name, NamesOf(def.attrs));
  }
  Log(Severity::kWarning, Format("{}: ignoring the unknown attribute {}", def.type, name));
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
      const DTypeSet types = slot.types.empty() ? def.types : slot.types;
      if (!types.contains(input.dtype)) {
        Fail(ErrorKind::kType, "{} is {}, expected {}", input, input.dtype, types);
      }
      Require(slot.rank == kAnyRank || input.rank() == slot.rank,
              "{} has the shape {}, expected rank {}", input, input.shape, slot.rank);
      Require(input.rank() <= kMaxRank || slot.use == Use::kShape,
              "{} has rank {}, expected at most {}, which is a fixed limit", input, input.rank(),
              kMaxRank);
      if (!slot.types.empty()) continue;
      if (leader == nullptr) leader = &input;
      if (input.dtype != leader->dtype) {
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

std::any DecodeAttrs(const OpDef& def, const OpDesc& op) {
  std::any attrs = def.default_attrs;
  for (const AttrDesc& attr : op.attrs) {
    const auto known = std::ranges::find(def.attrs, attr.name, &AttrDef::name);
    if (known == def.attrs.end()) {
      ReportUnknownAttr(def, op, attr.name);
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
  Require(def.kernel || def.compute ? def.infer != nullptr : def.recipe || def.control,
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
