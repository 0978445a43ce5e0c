// Applies an activation in the epilogue of a product.

#include "operators/elementwise/activation.h"

#include "executor/passes/fusions/fusions.h"
#include "executor/passes/fusions/product.h"

namespace skiff::fusions {

bool FuseActivation(Rewriter& rewriter) {
  const Node& root = rewriter.root();
  Product product;
  return rewriter.Match(pattern::Reading("X", AnyProduct(product)), [&] {
    const std::optional<ops::Activation> activation = ops::AsActivation(root.attrs);
    if (!activation || root.def->forward != nullptr || !root.IsPlain() ||
        !product.fusion.activation.IsIdentity())
      return false;
    product.fusion.activation = *activation;
    rewriter.Replace(product.Fused());
    return true;
  });
}

}  // namespace skiff::fusions
