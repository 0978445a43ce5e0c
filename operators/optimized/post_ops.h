// What Paddle's passes for oneDNN attach to the result of an operator.

#pragma once

#include <string>

#include "operators/optimized/family.h"

namespace skiff::ops {

// The base of such an operator's attribute struct. They apply in this order.
struct PostOps {
  std::string activation{};
  float output_scale = 1;
  Dims unsqueezed_axes{}, shape{};
};

Term ApplyPostOps(const PostOps& post, Term x);

template <typename Attrs>
OpDefiner<Attrs> WithPostOps(OpDefiner<Attrs> op) {
  return op.Types(kFloats)
      .template Attr<std::string>("fuse_activation", &Attrs::activation, "")
      .template Attr<float>("fused_output_scale", &Attrs::output_scale, 1)
      .template Attr<Dims>("fused_unsqueeze2_axes", &Attrs::unsqueezed_axes, {})
      .template Attr<Dims>("fused_reshape2_shape", &Attrs::shape, {});
}

// These two return `x` for an empty list.
Term ReshapedTo(const Dims& shape, const Term& x);
Term TransposedBy(const Dims& order, const Term& x);

}  // namespace skiff::ops
