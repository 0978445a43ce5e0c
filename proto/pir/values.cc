#include "proto/pir/values.h"

#include <algorithm>
#include <utility>

#include "framework/check.h"
#include "proto/pir/table.h"

namespace skiff::pir {
namespace {

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

int32_t Int(const Scalar& number) { return Saturate<int32_t>(AttributeAs<double>(number)); }

// Narrows an attribute to 32 bits, because Paddle 2 widens attributes where it needs to but never
// narrows them. The only integers that need more bits are bounds that mean "to the end".
Attribute Narrow(const Attribute& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return Int({*integer});
  if (const auto* real = std::get_if<double>(&value)) return static_cast<float>(*real);
  if (std::holds_alternative<std::vector<double>>(value))
    return AttributeAs<std::vector<float>>(value);
  return std::holds_alternative<Dims>(value) ? IntsOf(value) : value;
}

void AddOperand(OpDesc& op, const std::string& word, const Binding& operand) {
  const size_t colon = word.find(':');
  if (word == "-" || operand.names.empty()) return;
  if (colon == std::string::npos) {
    op.inputs.push_back({word, operand.names});
    return;
  }
  const std::string type = word.substr(0, colon);
  std::vector<std::string> names = Split(word.substr(colon + 1), '/');
  names.resize(3);
  const std::string& attr = names[0];
  const std::string& slot = names[1];
  const std::string& list_slot = names[2];
  const bool is_list = operand.names.size() > 1 || !operand.parts.empty();

  if (operand.constant && type == "ints") {
    std::vector<int32_t> list;
    for (const Scalar& number : *operand.constant) list.push_back(Int(number));
    op.SetAttr(attr, list);
  } else if (operand.constant && operand.constant->size() == 1) {
    const Scalar& number = operand.constant->front();
    op.SetAttr(attr, type == "int" ? Attribute(Int(number)) : AttributeAs<float>(number));
  } else if (!list_slot.empty() && (is_list || slot.empty())) {
    op.inputs.push_back({list_slot, operand.parts.empty() ? operand.names : operand.parts});
  } else if (!slot.empty()) {
    op.inputs.push_back({slot, operand.names});
  } else if (operand.names.size() == 1) {
    op.SetAttr(attr, VarRef{operand.names.front()});
  } else {
    std::vector<VarRef> variables;
    variables.reserve(operand.names.size());
    for (const std::string& name : operand.names) variables.push_back({name});
    op.SetAttr(attr, variables);
  }
}

void EditAttrs(OpDesc& op, const std::string& word) {
  const size_t mark = word.find_first_of("-?>=");
  const std::string before = word.substr(0, mark);
  const std::string after = word.substr(mark + 1);
  if (word[mark] == '=') op.SetAttr(before, after == "true");
  const auto attr = std::ranges::find(op.attrs, mark == 0 ? after : before, &AttrDesc::name);
  if (attr == op.attrs.end()) return;
  if (word[mark] == '>') attr->name = after;
  if (word[mark] == '-' || (word[mark] == '?' && ScalarsOf(attr->value).empty()))
    op.attrs.erase(attr);
}

}  // namespace

void Bindings::Define(int64_t id, Binding binding) {
  if (id != kAbsent && !bindings_.emplace(id, std::move(binding)).second)
    Fail(ErrorKind::kFormat, "the value %{} is defined twice", id);
}

const Binding& Bindings::Of(int64_t id) const {
  const auto found = bindings_.find(id);
  if (found == bindings_.end()) Fail(ErrorKind::kFormat, "the value %{} is not defined", id);
  return found->second;
}

const std::string& Bindings::NameOf(int64_t id) const {
  const std::vector<std::string>& names = Of(id).names;
  if (names.size() != 1) Fail(ErrorKind::kFormat, "the value %{} is not one tensor", id);
  return names.front();
}

std::vector<Scalar> ScalarsOf(const Attribute& attribute) {
  std::vector<Scalar> numbers;
  const auto add = [&]<typename T>(const T& item) {
    if constexpr (std::is_same_v<T, bool>) {
      numbers.push_back({item});
    } else if constexpr (std::is_arithmetic_v<T>) {
      numbers.push_back({std::conditional_t<std::is_integral_v<T>, int64_t, double>{item}});
    } else {
      Fail(ErrorKind::kFormat, "an attribute has the type {}, expected numbers",
           TypeName(attribute));
    }
  };
  std::visit(
      [&]<typename T>(const T& held) {
        if constexpr (std::ranges::range<T> && !std::is_same_v<T, std::string>) {
          for (const typename T::value_type& item : held) add(item);
        } else {
          add(held);
        }
      },
      attribute);
  return numbers;
}

Ints IntsOf(const Attribute& attribute) {
  Ints list;
  for (const Scalar& number : ScalarsOf(attribute)) list.push_back(Int(number));
  return list;
}

std::optional<OpDesc> ApplyTable(const Op& op, const Bindings& bindings) {
  constexpr std::string_view kDialect = "pd_op.";
  if (!op.name.starts_with(kDialect)) return std::nullopt;
  const std::string name =
      op.name.substr(kDialect.size(), op.name.find_last_not_of('_') + 1 - kDialect.size());
  const std::optional<Row> row = FindRow(name);
  if (!row) return std::nullopt;

  OpDesc result{std::string(row->type)};
  for (const auto& [attr, value, extra] : op.attrs)
    result.SetAttr(attr, attr == "values" ? ScalarsOf(value) : Narrow(value));
  for (const std::string& word : Split(row->attrs, ' ')) EditAttrs(result, word);
  const std::vector<std::string> operands = Split(row->operands, ' ');
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (op.operands[i] == kAbsent) continue;
    if (i >= operands.size()) return std::nullopt;
    AddOperand(result, operands[i], bindings.Of(op.operands[i]));
  }
  const std::vector<std::string> slots = Split(row->results, ' ');
  for (size_t i = 0; i < std::min(slots.size(), op.results.size()); ++i)
    result.outputs.push_back({slots[i], bindings.Of(op.results[i].id).names});
  return result;
}

}  // namespace skiff::pir
