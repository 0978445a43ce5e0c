#include "operators/index/block_bodies.h"
#include "operators/index/checks.h"
#include "operators/index/family.h"
#include "operators/tensor/arguments.h"

namespace skiff::ops {
namespace {

struct OneHot {
  bool replaces_last_axis;
  int64_t depth = -1;
  int64_t dtype = 0;
  bool allow_out_of_range = false;
};

void InferOneHot(const OneHot& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Dim depth = IntFrom(ctx, "depth_tensor", attrs.depth);
  Require(depth.MayBeAtLeast(1), "the depth is {}, expected at least 1", depth);
  Shape shape = x.shape;
  if (attrs.replaces_last_axis) {
    Require(x.rank() > 0 && x.dim(-1).MayBe(1), "{} has the shape {}, expected a last extent of 1",
            x, x.shape);
    shape.pop_back();
  }
  shape.push_back(depth);
  ctx.Output("Out", {DTypeFrom("dtype", attrs.dtype), shape, x.lod});
}

void EmitOneHot(const OneHot& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& out = emit.Out("Out");
  if (!attrs.allow_out_of_range) CheckIndices(emit, x, out.size(-1));
  Visit(kIndices, x.dtype, [&]<typename Index>() {
    emit.Map(kAllTypes, out.numel(), OneHotBody{out.size(-1)}, out, x.As<Index>());
  });
}

void DefineOneHot(OpRegistry& ops, const char* type, const char* summary, OneHot fixed) {
  ops.Define<OneHot>(type, summary, fixed)
      .In("X", {.types = kIndices})
      .In("depth_tensor", kIntsTensor)
      .Out("Out")
      .Attr("depth", &OneHot::depth, -1)
      .Attr("dtype", &OneHot::dtype, static_cast<int64_t>(DType::kFloat32), Between(0, 63))
      .Attr("allow_out_of_range", &OneHot::allow_out_of_range, false)
      .Infer(InferOneHot)
      .Kernel(EmitOneHot);
}

}  // namespace

void RegisterOneHot(OpRegistry& ops) {
  DefineOneHot(ops, "one_hot_v2",
               "For each element of X, depth zeros with a 1 at that place. With allow_out_of_range "
               "there may be no such place. depth_tensor replaces depth.",
               {.replaces_last_axis = false});
  DefineOneHot(ops, "one_hot", "one_hot_v2 of an X whose last axis, of length 1, is dropped.",
               {.replaces_last_axis = true});
}

}  // namespace skiff::ops
