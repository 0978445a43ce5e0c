#include "python/src/builder.h"
#include "skiff/layers.h"

namespace skiff::python {
namespace {

using HeldVariables = std::vector<HeldVariable>;

HeldVariables Held(const layers::Variables& variables) {
  return {variables.begin(), variables.end()};
}

layers::Variables From(const Builder& builder, const HeldVariables& variables) {
  for (const Variable& variable : variables) RequireFrom(builder, variable);
  return {variables.begin(), variables.end()};
}

using Test = nb::typed<nb::callable, HeldVariable(HeldVariables)>;
using Body = nb::typed<nb::callable, HeldVariables(HeldVariables)>;
using Branch = nb::typed<nb::callable, HeldVariables()>;

// `what` names the function that returned `result`.
layers::Variables Returned(const Builder& builder, const nb::object& result, const char* what) {
  HeldVariables variables;
  if (!nb::try_cast(result, variables))
    Fail(ErrorKind::kType, "{} returned {}, expected a list of variables", what,
         nb::repr(result).c_str());
  return From(builder, variables);
}

HeldVariables WhileLoopOf(const Test& condition, const Body& body, const HeldVariables& state) {
  Require(!state.empty(), "the loop's state is empty, expected at least one variable");
  const Builder& builder = state.front().builder();
  const auto test = [&](const layers::Variables& now) {
    const nb::object result = condition(Held(now));
    if (!nb::isinstance<HeldVariable>(result))
      Fail(ErrorKind::kType, "condition returned {}, expected a variable",
           nb::repr(result).c_str());
    return From(builder, {nb::cast<HeldVariable>(result)}).front();
  };
  return Held(layers::WhileLoop(
      test,
      [&](const layers::Variables& now) { return Returned(builder, body(Held(now)), "body"); },
      From(builder, state)));
}

HeldVariables CondOf(const HeldVariable& condition, const Branch& if_true, const Branch& if_false) {
  return Held(layers::Cond(
      condition, [&] { return Returned(condition.builder(), if_true(), "if_true"); },
      [&] { return Returned(condition.builder(), if_false(), "if_false"); }));
}

}  // namespace

void BindControlFlow(nb::module_& m) {
  m.def("while_loop", WhileLoopOf, "condition"_a, "body"_a, "state"_a,
        "Appends a loop that replaces the list `state` with `body(state)` while\n"
        "`condition(state)` holds, and returns the last state.");
  m.def("cond", CondOf, "condition"_a, "if_true"_a, "if_false"_a,
        "Appends two branches, and returns the list of variables from the one that runs.");
  m.def(
      "array_write",
      [](const HeldVariable& x, const HeldVariable& index, const HeldVariable& array) {
        layers::ArrayWrite(x, index, array);
      },
      "x"_a, "index"_a, "array"_a, "Sets an item of an array from `Builder.array`.");
}

}  // namespace skiff::python
