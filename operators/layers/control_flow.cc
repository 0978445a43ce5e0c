#include "framework/check.h"
#include "operators/layers/append.h"
#include "skiff/layers.h"

namespace skiff::layers {
namespace {

Variables CopiesOf(const Variables& variables) {
  Variables copies;
  copies.reserve(variables.size());
  for (const Variable& variable : variables) copies.push_back(Unary("assign", variable));
  return copies;
}

Variables Branch(const Variable& condition, const std::function<Variables()>& body) {
  return condition.builder().AppendBlock(
      {"conditional_block", {{"Cond", {condition}}}, {}, {{"is_scalar_condition", true}}},
      [&] { return CopiesOf(body()); });
}

}  // namespace

Variable Gather(const Variable& x, const Variable& index) {
  return Append(x.builder(), "gather", {{"X", x}, {"Index", index}}, {});
}

Variable LessThan(const Variable& x, const Variable& y) { return Binary("less_than", x, y); }
Variable Equal(const Variable& x, const Variable& y) { return Binary("equal", x, y); }

Variables WhileLoop(const std::function<Variable(const Variables&)>& condition,
                    const std::function<Variables(const Variables&)>& body,
                    const Variables& initial_state) {
  Variables state = CopiesOf(initial_state);
  const Variable more = Unary("assign", condition(state));
  more.builder().AppendBlock({"while", {{"Condition", {more}}}}, [&] {
    const Variables next = CopiesOf(body(state));  // since the body may swap two variables
    Require(next.size() == state.size(),
            "the loop's body returns {} variables, but its state has {}", next.size(),
            state.size());
    for (size_t i = 0; i < state.size(); ++i) Assign(next[i], state[i]);
    Assign(condition(state), more);
    return Variables();
  });
  return state;
}

Variables Cond(const Variable& condition, const std::function<Variables()>& if_true,
               const std::function<Variables()>& if_false) {
  // The first branch may overwrite the condition.
  const Variable opposite = Unary("logical_not", condition);
  const Variable mask = Cast(condition, DType::kInt32);
  const Variables yes = Branch(condition, if_true);
  const Variables no = Branch(opposite, if_false);
  Require(yes.size() == no.size(), "one branch returns {} variables, and the other {}", yes.size(),
          no.size());
  Variables results;
  results.reserve(yes.size());
  for (size_t i = 0; i < yes.size(); ++i) {
    results.push_back(
        Append(mask.builder(), "select_input", {{"X", no[i]}, {"X", yes[i]}, {"Mask", mask}}, {}));
  }
  return results;
}

void ArrayWrite(const Variable& x, const Variable& index, const Variable& array) {
  Append(array.builder(), "write_to_array", {{"X", x}, {"I", index}}, {}, {{"Out", {array}}});
}

Variable ArrayRead(const Variable& array, const Variable& index) {
  return Append(array.builder(), "read_from_array", {{"X", array}, {"I", index}}, {});
}

Variable ArrayLength(const Variable& array) { return Unary("lod_array_length", array); }

Variable ArrayStack(const Variable& array, int axis) {
  return Unary("tensor_array_to_tensor", array, {{"axis", axis}, {"use_stack", true}});
}

}  // namespace skiff::layers
