#include "operators/train/update.h"

namespace skiff::ops {
namespace {

void RequireLikeParam(const InferContext& ctx, const Operand& other) {
  const Operand& param = ctx.In("Param");
  const bool scalars = Numel(param.shape).Is(1) && Numel(other.shape).Is(1);
  Require(scalars || MayBeEqual(other.shape, param.shape), "{} has the shape {}, but {} has {}",
          other, other.shape, param, param.shape);
}

}  // namespace

void InferState(InferContext& ctx, std::string_view input, std::string_view output) {
  RequireLikeParam(ctx, ctx.In(input));
  ctx.Output(output, ctx.In(input));
}

void InferUpdate(InferContext& ctx, std::initializer_list<std::string> states) {
  const Operand& param = ctx.In("Param");
  if (IsHalf(param.dtype)) {
    Fail(ErrorKind::kType, "{} is {}, in which small updates would be lost; train it in float32",
         param, param.dtype);
  }
  RequireLikeParam(ctx, ctx.In("Grad"));
  RequireNumel(ctx.In("LearningRate"), 1);
  ctx.Output("ParamOut", param);
  for (const std::string& slot : states) InferState(ctx, slot, slot + "Out");
}

}  // namespace skiff::ops
