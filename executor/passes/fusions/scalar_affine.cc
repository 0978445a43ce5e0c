// Merges a multiplication or an addition by one number into the activation before it.

#include "executor/passes/fusions/affine.h"
#include "executor/passes/fusions/fusions.h"
#include "operators/elementwise/activation.h"

namespace skiff::fusions {

bool FuseScalarAffine(Rewriter& rewriter) {
  Product product;
  Affine affine;
  return rewriter.Match(AffineMap(affine, product), [&] {
    if (affine.scale.size() != 1 || affine.shift.size() != 1) return false;
    const std::optional<ops::Activation> both =
        ops::ThenAffine(product.fusion.activation, static_cast<float>(affine.scale[0]),
                        static_cast<float>(affine.shift[0]));
    if (!both) return false;
    product.fusion.activation = *both;
    rewriter.Replace(product.Fused());
    return true;
  });
}

}  // namespace skiff::fusions
