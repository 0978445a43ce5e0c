#include "python/src/builder.h"

#include <nanobind/stl/map.h>

#include "python/src/arrays.h"
#include "python/src/attributes.h"
#include "python/src/program.h"
#include "skiff/backward.h"
#include "skiff/layers.h"
#include "skiff/nn.h"
#include "skiff/op_library.h"

namespace skiff::python {
namespace {

using OpenDims = std::vector<std::optional<int64_t>>;
using Variables = std::vector<HeldVariable>;

Dims ToOpenDims(const OpenDims& shape) {
  Dims dims;
  for (const std::optional<int64_t> extent : shape) dims.push_back(extent.value_or(-1));
  return dims;
}

Variables AppendOp(OwningBuilder& net, const std::string& type,
                   const std::map<std::string, Variables>& inputs,
                   const std::map<std::string, std::vector<std::string>>& outputs,
                   const ArrayMapping& attrs) {
  OpDesc op{type};
  for (const auto& [slot, variables] : inputs) {
    for (const Variable& variable : variables) RequireFrom(net, variable);
    op.inputs.push_back({slot, {variables.begin(), variables.end()}});
  }
  for (const auto& [slot, names] : outputs) op.SetOutput(slot, names);
  for (const nb::handle item : attrs.items()) {
    const std::string name = nb::str(nb::object(item[0])).c_str();
    op.SetAttr(name, ToAttribute(net.ops->Get(type), name, item[1]));
  }
  const std::vector<Variable> results = net.Append(std::move(op));
  return {results.begin(), results.end()};
}

using Number = std::variant<nb::int_, double>;

// Returns `op(number)`, with the number as a float if that is enough for x's type, and otherwise as
// a constant of that type.
template <typename Op>
HeldVariable WithNumber(const HeldVariable& x, const Number& number, const Op& op) {
  const TensorMeta meta = x.meta().value_or(TensorMeta{DType::kFloat32});
  const DType dtype = meta.dtype;
  const auto* integer = std::get_if<nb::int_>(&number);
  const double value = integer != nullptr ? nb::cast<double>(*integer) : std::get<double>(number);
  if (WideType(dtype) == DType::kFloat32) return op(static_cast<float>(value));
  if (dtype != DType::kFloat64 && integer == nullptr) {
    Fail(ErrorKind::kType, "\"{}\" is {}, so it takes integers and not {}; cast it first", x.name(),
         dtype, value);
  }
  const std::string text =
      integer != nullptr ? nb::str("{:d}").format(*integer).c_str() : fmt::to_string(value);
  return op(x.builder().Append({.type = "fill_constant",
                                .attrs = {{"shape", Dims(meta.rank() > 0 ? 1 : 0, 1)},
                                          {"dtype", static_cast<int32_t>(dtype)},
                                          {"value", static_cast<float>(value)},
                                          {"str_value", text}}})[0]);
}

// Binds `x OP y`, where either side may be a number.
template <typename Op>
void BindArithmetic(nb::class_<HeldVariable>& variable, const char* name, const char* reflected,
                    Op op) {
  const auto between_variables = [op](const HeldVariable& x, const HeldVariable& y) {
    RequireFrom(x.builder(), y);
    return HeldVariable(op(x, y));
  };
  const auto number_right = [op](const HeldVariable& x, const Number& y) {
    return WithNumber(x, y, [&](const auto& number) { return op(x, number); });
  };
  const auto number_left = [op](const HeldVariable& y, const Number& x) {
    return WithNumber(y, x, [&](const auto& number) { return op(number, y); });
  };
  variable.def(name, between_variables, nb::is_operator())
      .def(name, number_right, nb::is_operator())
      .def(reflected, number_left, nb::is_operator());
}

void BindVariable(nb::class_<HeldVariable>& variable) {
  variable.def_prop_ro("name", &Variable::name, "Its name in the program.")
      .def_prop_ro("builder", &HeldVariable::owner, "The builder that it belongs to.")
      .def_prop_ro(
          "dtype",
          [](const HeldVariable& v) {
            return v.meta() ? std::optional(ToString(v.meta()->dtype)) : std::nullopt;
          },
          "NumPy's name for its type. None if only a run can tell its rank.")
      .def_prop_ro(
          "shape",
          [](const HeldVariable& v) {
            return v.meta() ? std::optional(ToTuple(v.meta()->shape)) : std::nullopt;
          },
          "None stands for an extent, or a rank, that only a run can tell.")
      .def("stop_gradient", &Variable::SetStopGradient, "stop"_a = true,
           "While this is set, no gradient passes through the variable.")
      .def("__neg__", [](const HeldVariable& x) { return HeldVariable(-x); })
      .def("__repr__", [](const HeldVariable& v) {
        return Format("<skiff.Variable {}: {}>", v.name(), v.meta() ? ToString(*v.meta()) : "?");
      });
  variable.attr("__array_ufunc__") = nb::none();  // or NumPy would make arrays of variables
  BindArithmetic(variable, "__add__", "__radd__", std::plus());
  BindArithmetic(variable, "__sub__", "__rsub__", std::minus());
  BindArithmetic(variable, "__mul__", "__rmul__", std::multiplies());
  BindArithmetic(variable, "__truediv__", "__rtruediv__", std::divides());
}

Variables GradientsOf(const Variables& targets, const Variables& inputs,
                      const Variables& cotangents, bool allow_unused) {
  const std::vector<Variable> gradients =
      Gradients({targets.begin(), targets.end()}, {inputs.begin(), inputs.end()},
                {{cotangents.begin(), cotangents.end()}, allow_unused});
  return {gradients.begin(), gradients.end()};
}

}  // namespace

std::vector<std::string> NamesOf(const std::vector<NameLike>& variables, const Builder* builder) {
  std::vector<std::string> names;
  for (const NameLike& one : variables) {
    const auto* name = std::get_if<std::string>(&one);
    if (name == nullptr && builder != nullptr) RequireFrom(*builder, std::get<HeldVariable>(one));
    names.push_back(name != nullptr ? *name : std::get<HeldVariable>(one).name());
  }
  return names;
}

void RequireFrom(const Builder& builder, const Variable& variable) {
  Require(&variable.builder() == &builder, "the variable \"{}\" belongs to another builder",
          variable.name());
}

void BindBuilder(nb::module_& m) {
  nb::class_<HeldVariable> variable(m, "Variable", "A tensor of a program that is being built.");
  const nb::class_<Initializer> initializer_class(
      m, "Initializer", "How a parameter is filled. `skiff.nn` makes these.");
  nb::class_<OwningBuilder>(m, "Builder",
                            "Appends operators to a program, and checks each as it is added.")
      .def(
          "__init__",
          [](OwningBuilder* self, const std::optional<Program>& main,
             const std::optional<Program>& startup, const std::vector<std::filesystem::path>& ops) {
            new (self) OwningBuilder(
                {main.value_or(Program()), startup.value_or(Program()), &LoadOps(ops)});
          },
          "main"_a = nb::none(), "startup"_a = nb::none(), nb::kw_only(), "ops"_a = nb::tuple(),
          "Starts from copies of these, or from nothing. `ops` is as for `Model`.")
      .def_ro("main", &OwningBuilder::main_program, "The program so far.")
      .def_ro("startup", &OwningBuilder::startup_program, "The program that fills its parameters.")
      .def(
          "data",
          [](OwningBuilder& net, const std::string& name, const OpenDims& shape,
             const DTypeLike& dtype, int lod_level) {
            return HeldVariable(net.Data(name, ToOpenDims(shape), {ToDType(dtype), lod_level}));
          },
          "name"_a, "shape"_a, "dtype"_a = "float32", nb::kw_only(), "lod_level"_a = 0,
          "Declares an input. An extent of None or -1 is open.")
      .def(
          "parameter",
          [](OwningBuilder& net, const std::string& name, const Dims& shape, const DTypeLike& dtype,
             const std::optional<Initializer>& initializer, bool trainable) {
            return HeldVariable(net.Parameter(
                name, shape, {ToDType(dtype), initializer.value_or(ConstantInit(0)), !trainable}));
          },
          "name"_a, "shape"_a, "dtype"_a = "float32", nb::kw_only(), "initializer"_a = nb::none(),
          "trainable"_a = true, "Declares a weight, which by default starts as zeros.")
      .def(
          "array",
          [](OwningBuilder& net, const std::string& name, const OpenDims& shape,
             const DTypeLike& dtype) {
            return HeldVariable(net.Array(name, ToOpenDims(shape), ToDType(dtype)));
          },
          "name"_a, "shape"_a, "dtype"_a = "float32",
          "Declares an empty array of tensors of this shape.")
      .def(
          "variable",
          [](OwningBuilder& net, const std::string& name) { return HeldVariable(net.Var(name)); },
          "name"_a, "A variable that is declared already.")
      .def("new_name", &Builder::NewName, "prefix"_a, "suffix"_a = "",
           "A name that no variable has.")
      .def("append", AppendOp, "type"_a, "inputs"_a, "outputs"_a = nb::dict(),
           "attrs"_a = nb::dict(),
           "Appends any operator, and returns its outputs in the order of their slots.\n\n"
           "Each required output that has no name in `outputs` gets a new one.");
  BindVariable(variable);
  m.def(
      "gradients", GradientsOf, "targets"_a, "inputs"_a, nb::kw_only(),
      "cotangents"_a = nb::tuple(), "allow_unused"_a = false,
      "Appends the gradient of the sum of `targets` for each of `inputs`.\n\n"
      "The results can be differentiated in turn. `cotangents` weigh the targets' elements.\n"
      "`allow_unused` gives zeros for an input that has no bearing, which is otherwise an error.");
}

}  // namespace skiff::python
