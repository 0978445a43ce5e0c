#include "framework/paddle_attrs.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <type_traits>

#include "framework/is_list.h"

namespace skiff {
namespace {

// clang-format off
constexpr auto kInertAttrs = std::to_array<std::string_view>({
    // Where an operator came from, and what it is for.
    "chunk_id", "op_callstack", "op_namescope", "op_role", "op_role_var", "origin_id",
    "struct_name", "sym_shape_str", "grad_merge_cond_name",
    // Which device, library or algorithm runs it.
    "@ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE@", "@ENABLE_CACHE_RUNTIME_CONTEXT@",
    "exhaustive_search", "force_cpu", "inplace", "op_device", "place_type", "use_cudnn",
    "use_gpudnn", "use_mkldnn", "use_onednn", "workspace_size_MB",
    // An operator that computes something else in training declares this one itself.
    "is_test",
    // Notes for a later quantisation. They leave floats as they are.
    "activation_bits", "bit_length", "force_fp32_output", "out_max", "out_min", "out_threshold",
    "quantization_type", "quantize_weight_bits", "skip_quant", "support_int8", "use_quantizer",
    "weight_bits", "with_quant_attr",
    // The parameters of a fused activation, which is asked for by another attribute.
    "fuse_alpha", "fuse_beta", "fuse_brelu_threshold",
});
// clang-format on

// Calibration records the range of a variable as Out0_threshold, as NAME.min and NAME.max, or as
// NAME_quant_scale.
bool IsCalibratedRange(std::string_view name) {
  if (name.ends_with(".min") || name.ends_with(".max") || name.ends_with("_quant_scale"))
    return true;
  constexpr std::string_view kSuffix = "_threshold";
  return name.ends_with(kSuffix) && name.size() > kSuffix.size() &&
         std::isdigit(static_cast<unsigned char>(name[name.size() - kSuffix.size() - 1])) != 0;
}

template <typename T, typename Neutral>
bool IsNeutralItem(const T& item, const Neutral& neutral) {
  if constexpr (std::is_arithmetic_v<T> && std::is_arithmetic_v<Neutral>) {
    return static_cast<double>(item) == static_cast<double>(neutral);
  } else if constexpr (std::is_same_v<T, std::string> && std::is_same_v<Neutral, T>) {
    return item.empty() || item == neutral;
  } else {
    return false;
  }
}

// A neutral value is a number, a string or an empty list. No item equals an empty list.
template <typename T>
bool IsNeutralValue(const T& value, const Attribute& neutral) {
  if constexpr (kIsList<T>) {
    using Item = T::value_type;
    return std::all_of(value.begin(), value.end(),
                       [&](const Item& item) { return IsNeutralValue(item, neutral); });
  } else {
    return std::visit([&](const auto& held) { return IsNeutralItem(value, held); }, neutral);
  }
}

}  // namespace

bool IsInertAttr(std::string_view name) {
  return std::ranges::find(kInertAttrs, name) != kInertAttrs.end() || IsCalibratedRange(name);
}

bool AllowsBFloat16(const AttrDesc& attr) {
  const auto* type = std::get_if<std::string>(&attr.value);
  return (attr.name == "mkldnn_data_type" || attr.name == "onednn_data_type") && type != nullptr &&
         *type == "bfloat16";
}

const Attribute* NeutralValueOf(std::string_view name) {
  using Ints = std::vector<int32_t>;
  static const std::map<std::string_view, Attribute> kNeutral = {
      // Computing in int8.
      {"Scale_in", 1.0f},
      {"Scale_in_eltwise", 1.0f},
      {"Scale_out", 1.0f},
      {"Scale_weights", 1.0f},
      {"Scale_x", 1.0f},
      {"Scale_y", 1.0f},
      {"enable_int8", false},
      {"mkldnn_data_type", "float32"},
      {"onednn_data_type", "float32"},
      {"scale_in", 1.0f},
      {"scale_in_eltwise", 1.0f},
      {"scale_out", 1.0f},
      {"scale_weights", 1.0f},
      {"scale_x", 1.0f},
      {"scale_y", 1.0f},
      // Fusions, on an operator that does not declare them.
      {"fuse_activation", ""},
      {"fused_output_scale", 1.0f},
      {"fused_reshape2_shape", Ints()},
      {"fused_squeeze2_axes", Ints()},
      {"fused_unsqueeze2_axes", Ints()},
      // Adding to what the output holds already.
      {"use_addto", false},
  };
  const auto found = kNeutral.find(name);
  return found == kNeutral.end() ? nullptr : &found->second;
}

bool IsNeutral(const Attribute& value, const Attribute& neutral) {
  return std::visit([&](const auto& held) { return IsNeutralValue(held, neutral); }, value);
}

// Paddle has put op_role_var on every operator since before 1.0, and op_device since 1.8.
int64_t PaddleVersionOf(const ProgramDesc& program) {
  const auto any_has = [&](std::string_view attr) {
    return std::ranges::any_of(program.blocks[0].ops,
                               [&](const OpDesc& op) { return op.FindAttr(attr) != nullptr; });
  };
  const bool is_early = program.version == 0 && any_has("op_role_var") && !any_has("op_device");
  return is_early ? 1'005'000 : program.version;
}

}  // namespace skiff
