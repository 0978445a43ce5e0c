// Patterns, written like the expressions that they match:
//
//   ValueId x, gate;
//   rewriter.Match(AddInAnyOrder(Multiply(Any(x), Any(gate)), Same(x)), [&] { ...; return true; });
//
// A pattern is a function `(rewriter, value, then)`. For each way that the value matches, it fills
// in its captures and calls `then()`, until that returns true. So a condition that fails later, or
// a rewrite that declines, makes it try the next way. Operands are matched from left to right.

#pragma once

#include <algorithm>
#include <string_view>

#include "executor/graph/rewriter.h"
#include "operators/elementwise/binary.h"

namespace skiff::pattern {

// Any value.
inline auto Any(ValueId& capture) {
  return [&capture](const Rewriter& /*rewriter*/, ValueId id, const auto& then) {
    capture = id;
    return then();
  };
}

// The value that a pattern further to the left has captured.
inline auto Same(const ValueId& captured) {
  return [&captured](const Rewriter& /*rewriter*/, ValueId id, const auto& then) {
    return id == captured && then();
  };
}

// What matches both patterns.
template <typename First, typename Second>
auto Both(First first, Second second) {
  return [=](const Rewriter& rewriter, ValueId id, const auto& then) {
    return first(rewriter, id, [&] { return second(rewriter, id, then); });
  };
}

// What matches the pattern, if `condition()` then holds of its captures.
template <typename Pattern, typename Condition>
auto Where(Pattern pattern, Condition condition) {
  return [=](const Rewriter& rewriter, ValueId id, const auto& then) {
    return pattern(rewriter, id, [&] { return condition() && then(); });
  };
}

// The result of a forward operator whose attribute struct is an `Attrs`.
template <typename Attrs>
auto Op(const Node*& capture) {
  return [&capture](const Rewriter& rewriter, ValueId id, const auto& then) {
    capture = rewriter.Matchable(id);
    return capture != nullptr && capture->As<Attrs>() != nullptr && then();
  };
}

// The same for an operator with one input, which matches `input`, and no other output. It captures
// the attributes.
template <typename Attrs, typename Pattern>
auto Plain(const Attrs*& capture, Pattern input) {
  return [&capture, input](const Rewriter& rewriter, ValueId id, const auto& then) {
    const Node* node = rewriter.Matchable(id);
    capture = node != nullptr && node->IsPlain() ? node->As<Attrs>() : nullptr;
    return capture != nullptr && input(rewriter, node->inputs[0][0], then);
  };
}

// The result of any operator whose input `slot` matches.
template <typename Pattern>
auto Reading(std::string_view slot, Pattern input) {
  return [=](const Rewriter& rewriter, ValueId id, const auto& then) {
    const Node* node = rewriter.Matchable(id);
    return node != nullptr && std::ranges::count(node->def->inputs, slot, &SlotDef::name) > 0 &&
           node->In(slot) != kNoValue && input(rewriter, node->In(slot), then);
  };
}

// The same for whichever input matches.
template <typename Pattern>
auto Reading(Pattern input) {
  return [=](const Rewriter& rewriter, ValueId id, const auto& then) {
    const Node* node = rewriter.Matchable(id);
    if (node == nullptr) return false;
    for (const ValueId each : node->AllInputs()) {
      if (input(rewriter, each, then)) return true;
    }
    return false;
  };
}

// An elementwise operator on two values of the same rank, so that its axis plays no part.
template <typename X, typename Y>
auto Elementwise(ops::BinaryOp op, X x, Y y, bool in_any_order) {
  return [=](const Rewriter& rewriter, ValueId id, const auto& then) {
    const Node* node = rewriter.Matchable(id);
    const auto* binary = node != nullptr ? node->As<ops::Binary>() : nullptr;
    if (binary == nullptr || binary->op != op) return false;
    const ValueId left = node->In("X");
    const ValueId right = node->In("Y");
    const Graph& graph = rewriter.graph();
    if (!graph.RankOf(left) || graph.RankOf(left) != graph.RankOf(right)) return false;
    const auto match = [&](ValueId a, ValueId b) {
      return x(rewriter, a, [&] { return y(rewriter, b, then); });
    };
    return match(left, right) || (in_any_order && match(right, left));
  };
}

template <typename X, typename Y>
auto AddInAnyOrder(X x, Y y) {
  return Elementwise(ops::BinaryOp::kAdd, x, y, /*in_any_order=*/true);
}

template <typename X, typename Y>
auto Multiply(X x, Y y) {
  return Elementwise(ops::BinaryOp::kMultiply, x, y, /*in_any_order=*/false);
}

}  // namespace skiff::pattern
