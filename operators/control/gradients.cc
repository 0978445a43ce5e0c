// The schemas of the operators with which skiff differentiates loops and branches.
// docs/gradients.md explains how it uses them.

#include "operators/control/control.h"
#include "operators/control/family.h"

namespace skiff::ops {

void RegisterControlGradients(OpRegistry& ops) {
  ops.Define<PushFrame>("push_frame",
                        "Appends to the array Out a frame that holds the values of X, which may be "
                        "arrays or have no value.")
      .In("X", {.optional = true, .list = true})
      .In("Array", {.optional = true, .internal = true})
      .Out("Out")
      .Control();
  ops.Define<PopFrame>("pop_frame",
                       "The values in the last frame of the array X. Rest has the other frames, "
                       "and More tells whether there are any.")
      .In("X")
      .Out("Rest")
      .Out("More", {.types = Types<bool>{}})
      .Out("Out", {.optional = true, .list = true})
      .Control();

  ops.Define<SumGradients>("sum_gradients",
                           "The sum of tensors, or of arrays item by item. A variable or an item "
                           "that has no value counts as zero.")
      .In("X", {.list = true})
      .Out("Out")
      .Control();
  ops.Define<ZeroGradient>("zero_gradient",
                           "Zeros like X if that is a tensor, and otherwise no value.")
      .In("X", {.optional = true, .use = Use::kShape})
      .Out("Out")
      .Control();
}

}  // namespace skiff::ops
