// sigmoid_focal_loss, the classification loss of RetinaNet (Lin et al., 2017).

#include "operators/detection/bodies.h"
#include "operators/detection/family.h"

namespace skiff::ops {
namespace {

struct FocalLoss {
  float gamma, alpha;
};

void InferFocalLoss(const FocalLoss& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  RequireShape(ctx.In("Label"), {x.dim(0), 1});
  RequireNumel(ctx.In("FgNum"), 1);
  ctx.Output("Out", x);
}

void EmitFocal(const FocalLoss& attrs, Emitter& emit, const Operand& out, const Operand& d_out) {
  emit.Map(kFloats, out.numel(), FocalLossBody{out.size(1), attrs.gamma, attrs.alpha}, out,
           emit.In("X"), emit.In("Label").As<int32_t>(), emit.In("FgNum").As<int32_t>(), d_out);
}

void EmitFocalLoss(const FocalLoss& attrs, Emitter& emit) {
  EmitFocal(attrs, emit, emit.Out("Out"), {});
}

void EmitFocalLossGrad(const FocalLoss& attrs, Emitter& emit) {
  EmitFocal(attrs, emit, emit.Out("X@GRAD"), emit.In("Out@GRAD"));
}

}  // namespace

void RegisterFocalLoss(OpRegistry& ops) {
  ops.Define<FocalLoss>("sigmoid_focal_loss",
                        "-a (1 - p)^gamma log p / max(FgNum, 1). In column Label - 1, p is "
                        "sigmoid(X) and a is alpha, and elsewhere each is 1 minus that. A Label of "
                        "0 is the background, and one of -1 gives no loss.")
      .Types(kFloats)
      .In("X", {.rank = 2})
      .In("Label", {.types = Types<int32_t>{}})
      .In("FgNum", {.types = Types<int32_t>{}})
      .Out("Out")
      .Attr("gamma", &FocalLoss::gamma, 2)
      .Attr("alpha", &FocalLoss::alpha, 0.25f)
      .Infer(InferFocalLoss)
      .Kernel(EmitFocalLoss)
      .Grad({.of = {"X"}, .reads = {"X", "Label", "FgNum"}})
      .Kernel(EmitFocalLossGrad);
}

}  // namespace skiff::ops
