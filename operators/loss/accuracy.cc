#include <limits>
#include <utility>

#include "operators/common/axes.h"
#include "operators/index/bodies.h"
#include "operators/loss/bodies.h"
#include "operators/loss/family.h"

namespace skiff::ops {
namespace {

void InferAccuracy(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& indices = ctx.In("Indices");
  const Operand& label = ctx.In("Label");
  RequireShape(ctx.In("Out"), indices.shape);
  RequireShape(label, label.rank() == 1 ? Shape{indices.dim(0)} : Shape{indices.dim(0), 1});
  ctx.Output("Accuracy", {DType::kFloat32, ctx.ScalarShape()});
  ctx.Output("Correct", {DType::kInt32, ctx.ScalarShape()});
  ctx.Output("Total", {DType::kInt32, ctx.ScalarShape()});
}

void EmitAccuracy(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& indices = emit.In("Indices");
  const Operand& label = emit.In("Label");
  Require(std::in_range<int32_t>(indices.size(0)), "{} has {} rows, more than int32 can count",
          indices, indices.size(0));
  emit.Check(kIndices, label.numel(), IsIndexBody{std::numeric_limits<int64_t>::max(), false, 0},
             label, Format("{} holds a negative class", label));
  emit.Map(kIndices, 1, AccuracyBody{indices.size(0), indices.size(1)}, label,
           indices.As<int64_t>(), emit.Out("Accuracy").As<float>(),
           emit.Out("Correct").As<int32_t>(), emit.Out("Total").As<int32_t>());
}

}  // namespace

void RegisterAccuracy(OpRegistry& ops) {
  ops.Define("accuracy",
             "The share of rows whose Label is among their Indices. Out and Indices are the "
             "outputs of top_k_v2.")
      .In("Out", {.use = Use::kShape})
      .In("Indices", {.rank = 2, .types = Types<int64_t>{}})
      .In("Label", {.types = kIndices})
      .Out("Accuracy", {.types = Types<float>{}})
      .Out("Correct", {.types = Types<int32_t>{}, .optional = true})
      .Out("Total", {.types = Types<int32_t>{}, .optional = true})
      .Infer(InferAccuracy)
      .Kernel(EmitAccuracy);
}

}  // namespace skiff::ops
