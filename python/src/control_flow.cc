#include <nanobind/stl/function.h>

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

HeldVariables WhileLoopOf(const std::function<HeldVariable(HeldVariables)>& condition,
                          const std::function<HeldVariables(HeldVariables)>& body,
                          const HeldVariables& state) {
  Require(!state.empty(), "the loop's state is empty, expected at least one variable");
  const Builder& builder = state.front().builder();
  return Held(layers::WhileLoop(
      [&](const layers::Variables& now) { return From(builder, {condition(Held(now))}).front(); },
      [&](const layers::Variables& now) { return From(builder, body(Held(now))); },
      From(builder, state)));
}

HeldVariables CondOf(const HeldVariable& condition, const std::function<HeldVariables()>& if_true,
                     const std::function<HeldVariables()>& if_false) {
  return Held(layers::Cond(
      condition, [&] { return From(condition.builder(), if_true()); },
      [&] { return From(condition.builder(), if_false()); }));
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
