#include "python/src/attributes.h"

#include "python/src/arrays.h"
#include "skiff/op_registry.h"

namespace skiff::python {
namespace {

using Converted = std::optional<Attribute>;

// The first of the types that holds the value.
template <typename... Ts>
Converted FirstOf(nb::handle value) {
  Converted result;
  const auto attempt = [&]<typename T>(T typed) {
    if (nb::try_cast(value, typed)) result = std::move(typed);
    return result.has_value();
  };
  (attempt(Ts{}) || ...);
  return result;
}

Converted AsScalars(nb::handle value) {
  std::vector<std::variant<bool, int64_t, double>> numbers;
  if (!nb::try_cast(value, numbers)) return std::nullopt;
  std::vector<Scalar> scalars;
  scalars.reserve(numbers.size());
  for (const auto& number : numbers)
    scalars.push_back(std::visit([](auto typed) { return Scalar{typed}; }, number));
  return scalars;
}

Converted ByDefinition(const AttrDef& def, nb::handle value) {
  using Ints = std::vector<int32_t>;
  using Longs = std::vector<int64_t>;
  // Paddle reads an attribute only in the width that its own files have.
  const auto is = [&]<typename T>(const T& /*tag*/) {
    return def.default_value && std::holds_alternative<T>(*def.default_value);
  };
  if (def.type == "int") {
    if (def.name.ends_with("dtype") && !nb::isinstance<nb::int_>(value))
      return static_cast<int32_t>(ToDType(value));
    return is(int64_t{}) ? FirstOf<int64_t>(value) : FirstOf<int32_t, int64_t>(value);
  }
  if (def.type == "ints") return is(Longs()) ? FirstOf<Longs>(value) : FirstOf<Ints, Longs>(value);
  if (def.type == "float") return is(double{}) ? FirstOf<double>(value) : FirstOf<float>(value);
  if (def.type == "floats") {
    return is(std::vector<double>()) ? FirstOf<std::vector<double>>(value)
                                     : FirstOf<std::vector<float>>(value);
  }
  if (def.type == "scalars") return AsScalars(value);
  return def.type == "bool" ? FirstOf<bool>(value) : FirstOf<std::string>(value);
}

// Each schema as the tuples of python/generate_ops.py.
nb::list Schemas() {
  const auto describe = [](const std::vector<SlotDef>& slots) {
    nb::list described;
    for (const SlotDef& slot : slots) {
      if (!slot.internal)
        described.append(
            nb::make_tuple(slot.name, slot.optional, slot.list, slot.use == Use::kNone));
    }
    return described;
  };
  nb::list schemas;
  for (const std::string& type : BuiltinOps().Types()) {
    const OpDef& def = BuiltinOps().Get(type);
    nb::list attrs;
    for (const AttrDef& attr : def.attrs)
      attrs.append(nb::make_tuple(attr.name, attr.type, attr.required, attr.fallback, attr.range));
    schemas.append(
        nb::make_tuple(type, def.summary, describe(def.inputs), describe(def.outputs), attrs));
  }
  return schemas;
}

}  // namespace

Attribute ToAttribute(const OpDef& op, const std::string& name, nb::handle value) {
  const std::vector<AttrDef>& defs = op.attrs;
  const auto def = std::ranges::find(defs, name, &AttrDef::name);
  // The builder decides whether an attribute that the schema lacks can be ignored.
  const Converted converted = def != defs.end()
                                  ? ByDefinition(*def, value)
                                  : FirstOf<bool, int32_t, float, std::string, std::vector<int32_t>,
                                            std::vector<float>, std::vector<std::string>>(value);
  if (!converted) {
    Fail(ErrorKind::kType, "{}: the attribute {} is {}, expected {}", op.type, name,
         nb::repr(value).c_str(), def != defs.end() ? def->type : "numbers or strings");
  }
  return *converted;
}

void BindSchemas(nb::module_& m) { m.def("_schemas", Schemas); }

}  // namespace skiff::python
