#include "skiff/op_registry.h"

#include <fmt/format.h>

#include <utility>

#include "framework/check.h"
#include "framework/is_list.h"

namespace skiff {
namespace {

size_t SlotIndex(const std::vector<SlotDef>& slots, std::string_view name) {
  const auto found = std::ranges::find(slots, name, &SlotDef::name);
  if (found == slots.end()) Fail(ErrorKind::kNotFound, "there is no slot {}", name);
  return static_cast<size_t>(found - slots.begin());
}

// Returns the real part of a complex scalar.
double ToDouble(const Scalar& scalar) {
  const auto* complex = std::get_if<Complex>(&scalar.value);
  return complex != nullptr ? complex->real : AttributeAs<double>(scalar);
}

template <typename T>
auto ToNumber(const T& item) {
  if constexpr (std::is_same_v<T, Scalar>) {
    return ToDouble(item);
  } else {
    return item;
  }
}

template <typename T>
std::string TypeText() {
  if constexpr (kIsList<T>) return TypeText<typename T::value_type>() + "s";
  if (std::is_same_v<T, bool>) return "bool";
  if (std::is_integral_v<T>) return "int";
  if (std::is_same_v<T, Scalar>) return "scalar";
  return std::is_floating_point_v<T> ? "float" : "string";
}

template <typename T>
std::string ValueText(const T& value) {
  if constexpr (kIsList<T>) {
    std::vector<std::string> items;
    items.reserve(value.size());
    for (const auto& item : value) items.push_back(ValueText(ToNumber(item)));
    return "[" + Join(items) + "]";
  } else if constexpr (std::is_same_v<T, std::string>) {
    return '"' + value + '"';
  } else {
    return fmt::format("{}", value);
  }
}

// Paddle's files hold integers in 32 bits, and other numbers as float.
template <typename T>
Attribute AsPaddleWrites(const T& value) {
  if constexpr (std::is_same_v<T, int64_t>) {
    return std::in_range<int32_t>(value) ? Attribute(static_cast<int32_t>(value)) : value;
  } else if constexpr (std::is_same_v<T, double>) {
    return static_cast<float>(value);
  } else if constexpr (std::is_same_v<T, Dims>) {
    return std::vector<int32_t>(value.begin(), value.end());
  } else {
    return value;
  }
}

// An integer attribute with a range is a size, a stride or a count. Paddle stores those in 32 bits,
// and keeping to that lets kernels multiply one by an extent without overflow.
template <typename T>
void RequireWithin(std::string_view verb, T number, const Range& range) {
  Require(range.holds(static_cast<double>(number)), "{} {}, expected {}", verb, number, range.text);
  if constexpr (std::is_same_v<T, int64_t>)
    Require(std::in_range<int32_t>(number), "{} {}, which overflows 32 bits", verb, number);
}

template <typename T>
T DecodeAttr(const Attribute& value, const Range& range) {
  T decoded = AttributeAs<T>(value);
  if (!range.holds) return decoded;
  if constexpr (kIsList<T>) {
    for (const auto& item : decoded) {
      const auto number = ToNumber(item);
      RequireWithin("holds", number, range);
    }
  } else if constexpr (std::is_arithmetic_v<T>) {
    RequireWithin("is", decoded, range);
  }
  return decoded;
}

std::string ChoicesText(const std::vector<std::string>& choices) {
  std::vector<std::string> quoted(choices.size());
  std::ranges::transform(choices, quoted.begin(), ValueText<std::string>);
  return JoinAlternatives(quoted);
}

}  // namespace

Range AtLeast(double least) {
  return {Format("at least {}", least), [least](double value) { return value >= least; }};
}

Range AtMost(double most) {
  return {Format("at most {}", most), [most](double value) { return value <= most; }};
}

Range Above(double bound) {
  return {Format("above {}", bound), [bound](double value) { return value > bound; }};
}

Range Between(double least, double most) {
  return {Format("from {} to {}", least, most),
          [least, most](double value) { return value >= least && value <= most; }};
}

namespace internal {

template <typename T>
AttrDef DescribeAttr(std::string name, const T* fallback, const Range& range) {
  AttrDef attr;
  attr.name = std::move(name);
  attr.type = TypeText<T>();
  attr.fallback = fallback == nullptr ? "optional" : ValueText(*fallback);
  if (fallback != nullptr) attr.default_value = AsPaddleWrites(*fallback);
  attr.range = range.text;
  return attr;
}

template <typename T, typename Member>
void BindAttr(AttrDef& attr, const Range& range, std::function<Member&(std::any&)> member) {
  attr.decode = [member, range](const Attribute& value, std::any& attrs) {
    member(attrs) = DecodeAttr<T>(value, range);
  };
  attr.encode = [member = std::move(member)](std::any& attrs) -> std::optional<Attribute> {
    return member(attrs);
  };
}

#define SKIFF_INSTANTIATE(T)                                                           \
  template AttrDef DescribeAttr(std::string, const T*, const Range&);                  \
  template void BindAttr<T>(AttrDef&, const Range&,                                    \
                            std::function<std::add_lvalue_reference_t<T>(std::any&)>); \
  template void BindAttr<T>(AttrDef&, const Range&, std::function<std::optional<T>&(std::any&)>)
SKIFF_INSTANTIATE(bool);
SKIFF_INSTANTIATE(int64_t);
SKIFF_INSTANTIATE(float);
SKIFF_INSTANTIATE(double);
SKIFF_INSTANTIATE(std::string);
SKIFF_INSTANTIATE(std::vector<int64_t>);
SKIFF_INSTANTIATE(std::vector<float>);
SKIFF_INSTANTIATE(std::vector<double>);
SKIFF_INSTANTIATE(std::vector<Scalar>);
#undef SKIFF_INSTANTIATE

AttrDef DescribeChoice(std::string name, const std::vector<std::string>& choices) {
  return DescribeAttr(std::move(name), &choices.front(), {ChoicesText(choices), {}});
}

size_t DecodeChoice(const Attribute& value, const std::vector<std::string>& choices) {
  const auto text = AttributeAs<std::string>(value);
  const auto found = std::ranges::find(choices, text);
  if (found == choices.end()) {
    Fail(ErrorKind::kValue, "is \"{}\", expected {}", text, ChoicesText(choices));
  }
  return static_cast<size_t>(found - choices.begin());
}

AnyMethod& OpHooks::SoleMethod(Backend backend) {
  const auto found = std::ranges::find(methods, backend, &AnyMethod::backend);
  return found != methods.end()
             ? *found
             : methods.emplace_back(AnyMethod{"tuned", backend, nullptr, nullptr, {}});
}

}  // namespace internal

std::string AttributeText(const Attribute& attribute) {
  return std::visit(
      [&]<typename T>(const T& held) -> std::string {
        if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string> ||
                      std::is_same_v<T, std::vector<int32_t>> || std::is_same_v<T, Dims> ||
                      std::is_same_v<T, std::vector<float>>) {
          return ValueText(held);
        } else {
          return Format("of the type {}", TypeName(attribute));
        }
      },
      attribute);
}

size_t OpDef::InputIndex(std::string_view slot) const { return SlotIndex(inputs, slot); }

size_t OpDef::OutputIndex(std::string_view slot) const { return SlotIndex(outputs, slot); }

const OpDef* OpRegistry::Find(std::string_view type) const {
  const auto found = defs_.find(type);
  return found == defs_.end() ? nullptr : found->second.get();
}

const OpDef& OpRegistry::Get(std::string_view type) const {
  const OpDef* def = Find(type);
  if (def == nullptr) Fail(ErrorKind::kUnsupported, "unsupported operator: {}", type);
  return *def;
}

std::vector<std::string> OpRegistry::Types() const {
  std::vector<std::string> types;
  types.reserve(defs_.size());
  for (const auto& entry : defs_) types.push_back(entry.first);
  return types;
}

OpDef& OpRegistry::Add(std::string type, std::string summary, std::any attrs) {
  Require(!defs_.contains(type), "the operator {} is defined already", type);
  auto def = std::make_shared<OpDef>();
  def->type = type;
  def->summary = std::move(summary);
  def->default_attrs = std::move(attrs);
  defs_.emplace(std::move(type), def);
  return *def;
}

}  // namespace skiff
