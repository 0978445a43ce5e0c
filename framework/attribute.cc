#include "skiff/attribute.h"

#include <array>
#include <optional>
#include <type_traits>

#include "framework/check.h"
#include "framework/is_list.h"
#include "framework/schema.h"

namespace skiff {
namespace {

// Whether `AttributeAs` can convert a From to a To.
template <typename To, typename From>
consteval bool Converts() {
  if constexpr (kIsList<To> && kIsList<From>) {
    return Converts<typename To::value_type, typename From::value_type>();
  } else {
    return std::is_same_v<To, From> || (std::is_integral_v<To> && std::is_integral_v<From>) ||
           (std::is_floating_point_v<To> && std::is_floating_point_v<From>);
  }
}

template <typename To, typename From>
std::optional<To> Convert(const From& value) {
  if constexpr (std::is_same_v<From, Scalar> && std::is_arithmetic_v<To>) {
    // Paddle uses SCALAR where it takes any number, so an integer in it also converts to a float.
    return std::visit(
        []<typename Held>(const Held& held) -> std::optional<To> {
          if constexpr (std::is_integral_v<Held>) return static_cast<To>(held);
          return Convert<To>(held);
        },
        value.value);
  } else if constexpr (!Converts<To, From>()) {
    return std::nullopt;
  } else if constexpr (kIsList<To>) {
    return To(value.begin(), value.end());
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace

std::string_view TypeName(const Attribute& attribute) {
  static constexpr std::array<std::string_view, std::variant_size_v<Attribute>> kNames = {
      "INT",      "FLOAT",    "STRING", "INTS",    "FLOATS", "STRINGS",
      "BOOLEAN",  "BOOLEANS", "BLOCK",  "LONG",    "BLOCKS", "LONGS",
      "FLOAT64S", "VAR",      "VARS",   "FLOAT64", "SCALAR", "SCALARS"};
  return kNames.at(attribute.index());
}

std::vector<std::string_view> VariablesIn(const Attribute& attribute) {
  std::vector<std::string_view> names;
  if (const auto* var = std::get_if<VarRef>(&attribute)) names.emplace_back(var->name);
  if (const auto* vars = std::get_if<std::vector<VarRef>>(&attribute)) {
    for (const VarRef& var : *vars) names.emplace_back(var.name);
  }
  return names;
}

template <typename T>
T AttributeAs(const Attribute& attribute) {
  std::optional<T> result =
      std::visit([](const auto& held) { return Convert<T>(held); }, attribute);
  if (result) return *std::move(result);

  // Schemas use the names INT and FLOAT for both 32 and 64 bits.
  Attribute expected = T{};
  if (std::is_same_v<T, int64_t>) expected = int32_t{};
  if (std::is_same_v<T, double>) expected = float{};
  if (std::is_same_v<T, Dims>) expected = std::vector<int32_t>{};
  Fail(ErrorKind::kType, "has the type {}, expected {}", TypeName(attribute), TypeName(expected));
}

template bool AttributeAs(const Attribute&);
template int64_t AttributeAs(const Attribute&);
template float AttributeAs(const Attribute&);
template double AttributeAs(const Attribute&);
template std::string AttributeAs(const Attribute&);
template std::vector<int64_t> AttributeAs(const Attribute&);
template std::vector<float> AttributeAs(const Attribute&);
template std::vector<double> AttributeAs(const Attribute&);
template BlockRef AttributeAs(const Attribute&);
template std::vector<std::string> AttributeAs(const Attribute&);
template std::vector<Scalar> AttributeAs(const Attribute&);

}  // namespace skiff
