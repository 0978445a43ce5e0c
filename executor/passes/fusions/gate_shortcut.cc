// A squeeze-and-excite block with a shortcut computes x + x × gate. That is x × (gate + 1), and the
// 1 goes into the gate's activation.

#include "executor/passes/fusions/fusions.h"
#include "executor/passes/fusions/product.h"
#include "operators/elementwise/activation.h"

namespace skiff::fusions {

bool FuseGateShortcut(Rewriter& rewriter) {
  using pattern::AddInAnyOrder, pattern::Any, pattern::Both, pattern::Multiply, pattern::Op,
      pattern::Same;
  ValueId x = kNoValue;
  Product gate;
  const Node* multiply = nullptr;
  // With x on the left, the multiplication has the LoD that the sum would.
  const auto gated = Both(Op<ops::Binary>(multiply), Multiply(Any(x), AnyProduct(gate)));
  return rewriter.Match(AddInAnyOrder(gated, Same(x)), [&] {
    const std::optional<ops::Activation> plus_one = ops::ThenAffine(gate.fusion.activation, 1, 1);
    if (!plus_one) return false;
    gate.fusion.activation = *plus_one;
    rewriter.Replace(*gate.node, gate.Fused());
    rewriter.Replace(*multiply);
    return true;
  });
}

}  // namespace skiff::fusions
