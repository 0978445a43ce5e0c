// reorg, and its successor space_to_depth. With the block size s and D = C / s²:
//
//   T[n, d, h s + i, w s + j] = X[n, (i s + j) D + d, h, w]
//
// and Out is the memory of T read as [N, C s², H / s, W / s]. So the data moves from depth to
// space, whatever the name says. Paddle's models depend on this direction.

#include <utility>

#include "operators/common/axes.h"
#include "operators/common/strided_copy.h"
#include "operators/rearrange/family.h"

namespace skiff::ops {
namespace {

struct Reorg {
  int64_t block;
};

void InferReorg(const Reorg& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const auto [n, c, h, w] = ImageShape::Of(x, Layout::kNCHW);
  const int64_t s = attrs.block;
  const int64_t area = (Dim(s) * s).value();
  Require(c.MayBeAtLeast(1) && h.MayBeAtLeast(1) && w.MayBeAtLeast(1),
          "{} has the shape {}, expected channels, a height and a width", x, x.shape);
  Require(c.MayBeMultipleOf(area),
          "{} has {} channels, which the squared block size {}² = {} does not divide", x, c, s,
          area);
  Require(h.MayBeMultipleOf(s) && w.MayBeMultipleOf(s),
          "{} is {} high and {} wide, which the block size {} does not divide", x, h, w, s);
  ctx.Output("Out", {x.dtype, {n, c * area, h / s, w / s}, x.lod});
}

StridedCopy DescribeReorg(const Reorg& attrs, const Emitter& emit) {
  const Operand& x = emit.In("X");
  const int64_t s = attrs.block;
  return Permute(x.address, {x.size(0), s, s, x.size(1) / (s * s), x.size(2), x.size(3)},
                 {0, 3, 4, 1, 5, 2});
}

template <auto kEmitCopy>
void EmitReorgGrad(const Reorg& attrs, Emitter& emit) {
  kEmitCopy(emit, Inverse(DescribeReorg(attrs, emit), emit.In("Out@GRAD").address),
            emit.Out("X@GRAD"));
}

// `block` names the attribute with the block size. `least` is its minimum and its default.
void DefineReorg(OpRegistry& ops, std::string type, std::string block, int least,
                 std::string summary) {
  ops.Define<Reorg>(std::move(type), std::move(summary))
      .In("X", {.rank = 4})
      .Out("Out")
      .Attr(std::move(block), &Reorg::block, least, AtLeast(least))
      .Infer(InferReorg)
      .Kernel(CopyKernel<DescribeReorg>)
      .Fast(FastCopyKernel<DescribeReorg>)
      .Gpu(FastCopyKernel<DescribeReorg>)
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Kernel(EmitReorgGrad<EmitCopy>)
      .Fast(Always<EmitReorgGrad<EmitFastCopy>>)
      .Gpu(Always<EmitReorgGrad<EmitFastCopy>>)
      .Linear();
}

}  // namespace

void RegisterReorgs(OpRegistry& ops) {
  DefineReorg(ops, "reorg", "stride", 1,
              "Turns [N, C, H, W] into [N, C s², H / s, W / s] by Darknet's index map, for which "
              "s² must divide C. It is not pixel_unshuffle.");
  DefineReorg(ops, "space_to_depth", "blocksize", 2,
              "The same as reorg. It is not ONNX's SpaceToDepth.");
}

}  // namespace skiff::ops
