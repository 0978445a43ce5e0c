// Paddle exports the padding of an image as that of a volume which is one deep. As pad2d, it can
// stay channels-last.

#include "executor/graph/pattern.h"
#include "executor/passes/fusions/fusions.h"
#include "operators/rearrange/pad.h"
#include "operators/tensor/reshape.h"
#include "skiff/op_registry.h"

namespace skiff::fusions {

bool FuseImagePad(Rewriter& rewriter) {
  using pattern::Any, pattern::Plain;
  ValueId x = kNoValue;
  const ops::Unsqueeze* unsqueeze = nullptr;
  const ops::Pad* pad = nullptr;
  const ops::Squeeze* squeeze = nullptr;
  return rewriter.Match(Plain(squeeze, Plain(pad, Plain(unsqueeze, Any(x)))), [&] {
    const Dims depth_axis = {pad->layout == ops::Layout::kNCHW ? 2 : 1};
    const Dims& sides = pad->paddings;  // left, right, top, bottom, front, back
    if (rewriter.graph().RankOf(x) != 4 || unsqueeze->axes != depth_axis ||
        squeeze->axes != depth_axis || pad->spatial_axes != 3 || sides.size() != 6 ||
        sides[4] != 0 || sides[5] != 0 || pad->border == ops::Border::kCircular)
      return false;
    ops::Pad flat = *pad;
    flat.spatial_axes = 2;
    flat.paddings = {sides[2], sides[3], sides[0], sides[1]};
    Node node(BuiltinOps().Get("pad2d"), flat, rewriter.root().index);
    node.SetIn("X", x);
    rewriter.Replace(std::move(node));
    return true;
  });
}

}  // namespace skiff::fusions
