// A segmenter ends in an arg_max over channels, which can read them where they are. The other axes
// keep their order, so the result needs no transposition either.

#include "executor/graph/pattern.h"
#include "executor/passes/fusions/fusions.h"
#include "operators/common/strided_copy.h"
#include "operators/reduce/along.h"
#include "operators/tensor/transpose.h"

namespace skiff::fusions {

bool FuseArgMax(Rewriter& rewriter) {
  using pattern::Any, pattern::Plain;
  const Node& root = rewriter.root();
  if (root.def->type != "arg_max" && root.def->type != "arg_min") return false;
  ValueId x = kNoValue;
  const ops::Transpose* transpose = nullptr;
  const ops::Along* along = nullptr;
  return rewriter.Match(Plain(along, Plain(transpose, Any(x))), [&] {
    if (transpose->order != ops::ToChannelsFirst() || ops::AxisChannelsLast(along->axis) != 3 ||
        along->keepdims || along->flatten)
      return false;
    ops::Along last = *along;
    last.axis = 3;
    Node node(*root.def, last, root.index);
    node.SetIn("X", x);
    rewriter.Replace(std::move(node));
    return true;
  });
}

}  // namespace skiff::fusions
