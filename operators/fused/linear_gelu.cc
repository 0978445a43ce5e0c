// linear_gelu: the first layer of a transformer's feed-forward block. GELU is too long to apply in
// registers, so the kernel applies it to each block of the product while that is in the cache.

#include "framework/schema.h"
#include "operators/cpu/gemm/driver.h"
#include "operators/elementwise/math_simd.h"
#include "operators/fused/attrs.h"

namespace skiff::ops {
namespace {

struct LinearGelu {
  Linear linear{};
  bool approximate = false;
};

void InferLinearGelu(const LinearGelu& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  ctx.Output("Out", {x.dtype, LinearShape(attrs.linear, ctx), x.lod});
}

void LinearGeluRecipe(const LinearGelu& attrs, Recipe& r) {
  const Term product =
      r.Apply("linear", {{"X", r.In("X")}, {"Y", r.In("Y")}, {"Bias", r.In("Bias")}},
              EncodeAttrs(LoweredOps().Get("linear"), attrs.linear));
  r.Output("Out", product.Then("gelu", {{"approximate", attrs.approximate}}));
}

bool EmitLinearGelu(const LinearGelu& attrs, Emitter& emit) {
  if (!emit.In("Y").packed) return false;
  const int64_t columns = emit.Out("Out").size(-1);
  const int64_t rows = emit.Out("Out").numel() / columns;
  const int64_t depth = emit.In("X").numel() / rows;
  const PanelLayout<float> layout(depth, columns);
  const Math gelu{.function = Function::kGelu, .approximate = attrs.approximate};
  const auto multiply = [=](Threads& threads, const float* x, const float* y, const float* bias,
                            float* out) {
    ForEachBlock(threads, layout, 1, rows, [&](const Block& block) {
      const RowTable<float> left(x + block.first_row * depth, depth, block.rows);
      float* corner = out + block.first_row * columns;
      cpu::Multiply({left.rows(), depth}, {y, block.panels},
                    {corner, columns, bias, nullptr, attrs.linear.activation});
      const int64_t first = block.panels.front().first;
      const int64_t count = block.panels.back().first + block.panels.back().columns - first;
      for (int64_t row = 0; row < block.rows; ++row) {
        float* stored = corner + row * columns + first;
        cpu::Evaluate(gelu, stored, stored, count);
      }
    });
  };
  emit.Host<float>(multiply, emit.In("X"), emit.In("Y"), emit.In("Bias"), emit.Out("Out"));
  return true;
}

}  // namespace

void RegisterLinearGelu(OpRegistry& ops) {
  const auto suits = [](const LinearGelu& attrs, const TensorMeta& y) {
    return y.dtype == DType::kFloat32 && !attrs.linear.matmul.transpose_x;
  };
  const auto pack = [](const LinearGelu& attrs, const LoDTensor& y) {
    return PackMatrix(attrs.linear.matmul, y);
  };
  ops.Define<LinearGelu>("linear_gelu", "gelu of what linear gives without a residual.")
      .Types(kFloats)
      .In("X")
      .In("Y", {.rank = 2})
      .In("Bias", {.rank = 1, .optional = true})
      .Out("Out")
      .AttrsOf(ops.Get("linear"), &LinearGelu::linear)
      .Attr("approximate", &LinearGelu::approximate, false)
      .Infer(InferLinearGelu)
      .Fused(LinearGeluRecipe)
      .Methods("Y", {{"gemm", Backend::kCpu, suits, EmitLinearGelu, {{"Y", "panels", pack}}}})
      .Flops([](const LinearGelu& attrs, const InferContext& ctx, const TensorMeta& out) {
        return MatMulFlops(attrs.linear.matmul, ctx, out);
      });
}

}  // namespace skiff::ops
