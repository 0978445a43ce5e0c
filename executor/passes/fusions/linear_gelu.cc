// Applies GELU in the epilogue of a matrix product.

#include "executor/passes/fusions/fusions.h"
#include "executor/passes/fusions/product.h"
#include "framework/schema.h"

namespace skiff::fusions {

bool FuseLinearGelu(Rewriter& rewriter) {
  const Node& gelu = rewriter.root();
  if (gelu.def->type != "gelu") return false;
  Product product;
  return rewriter.Match(pattern::Reading("X", AnyProduct(product)), [&] {
    if (product.matmul == nullptr || product.matmul->transpose_x ||
        product.In("ResidualData") != kNoValue ||
        rewriter.graph().ConstantOf(product.In("Y")) == nullptr)
      return false;
    // The fused operator has the attributes of both.
    const Node linear = product.Fused();
    OpDesc op{.type = "linear_gelu", .attrs = EncodeAttrs(*linear.def, linear.attrs)};
    std::ranges::move(EncodeAttrs(*gelu.def, gelu.attrs), std::back_inserter(op.attrs));
    rewriter.Replace(product.FusedAs(op.type, DecodeAttrs(ops::LoweredOps().Get(op.type), op)));
    return true;
  });
}

}  // namespace skiff::fusions
