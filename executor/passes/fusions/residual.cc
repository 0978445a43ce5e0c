// Adds a residual in the epilogue of a product.

#include "executor/passes/fusions/affine.h"
#include "executor/passes/fusions/fusions.h"

namespace skiff::fusions {

bool FuseResidual(Rewriter& rewriter) {
  using pattern::AddInAnyOrder, pattern::Any;
  Product product;
  ValueId residual = kNoValue;
  return rewriter.Match(AddInAnyOrder(AnyProduct(product), Any(residual)), [&] {
    // A constant for each channel would broadcast, which the kernels leave to a slow step.
    if (product.HasEpilogue() || AffineOf(rewriter.graph(), rewriter.root(), product)) return false;
    product.fusion.residual_is_left = rewriter.root().In("X") == residual;
    Node fused = product.Fused();
    fused.SetIn("ResidualData", residual);
    rewriter.Replace(std::move(fused));
    return true;
  });
}

}  // namespace skiff::fusions
