#include "operators/tensor/transpose.h"

#include <algorithm>

#include "operators/common/axes.h"
#include "operators/common/strided_copy.h"
#include "operators/tensor/family.h"
#include "operators/tensor/xshape.h"

namespace skiff::ops {
namespace {

Dims OrderOf(const Transpose& attrs, const Operand& x) {
  Require(std::ssize(attrs.order) == x.rank(), "axis is {}, but {} has the shape {}", attrs.order,
          x, x.shape);
  Dims order;
  for (const int64_t given : attrs.order) {
    const int axis = NormalizeAxis("one of axis", given, x.rank());
    Require(std::ranges::count(order, axis) == 0, "axis is {}, which repeats {}", attrs.order,
            axis);
    order.push_back(axis);
  }
  return order;
}

void InferTranspose(const Transpose& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  ctx.Output("Out",
             {x.dtype, Reorder(x.shape, OrderOf(attrs, x)), attrs.keeps_lod ? x.lod : LoD()});
  OutputXShape(ctx);
}

StridedCopy DescribeTranspose(const Transpose& attrs, const Emitter& emit) {
  const Operand& x = emit.In("X");
  return Permute(x.address, x.sizes(), OrderOf(attrs, x));
}

void TransposeGrad(const Transpose& attrs, Recipe& r) {
  const auto rank = static_cast<int>(attrs.order.size());
  std::vector<int32_t> inverse(attrs.order.size());
  for (int i = 0; i < rank; ++i) {
    inverse[static_cast<size_t>(
        NormalizeAxis("one of axis", attrs.order[static_cast<size_t>(i)], rank))] = i;
  }
  r.Output("X@GRAD", r.In("Out@GRAD").Then("transpose2", {{"axis", inverse}}));
}

OpDefiner<Transpose> DefineTranspose(OpRegistry& ops, const char* type, const char* summary) {
  return ops.Define<Transpose>(type, summary)
      .In("X")
      .Out("Out")
      .Out("XShape", kOptional)
      .Attr("axis", &Transpose::order, kRequired)
      .Ignore("data_format")
      .Infer(InferTranspose)
      .Kernel(CopyKernel<DescribeTranspose>)
      .Fast(FastCopyKernel<DescribeTranspose>)
      .Gpu(FastCopyKernel<DescribeTranspose>);
}

}  // namespace

void RegisterTranspose(OpRegistry& ops) {
  DefineTranspose(ops, "transpose2", "Permutes axes: axis i of Out is axis[i] of X.")
      .Grad({.of = {"X"}, .shapes = {"XShape"}})
      .Recipe(TransposeGrad);
  DefineTranspose(ops, "transpose", "The older transpose2.")
      .Grad({.of = {"X"}})
      .Recipe(TransposeGrad);
}

}  // namespace skiff::ops
