#include "operators/optimized/post_ops.h"

#include "operators/common/fused_attrs.h"

namespace skiff::ops {

Term ApplyPostOps(const PostOps& post, Term x) {
  if (!post.activation.empty()) x = ApplyFusedActivation(x);
  if (post.output_scale != 1) x = x * post.output_scale;
  if (!post.unsqueezed_axes.empty()) x = x.Then("unsqueeze2", {{"axes", post.unsqueezed_axes}});
  return ReshapedTo(post.shape, x);
}

Term ReshapedTo(const Dims& shape, const Term& x) {
  return shape.empty() ? x : x.Then("reshape2", {{"shape", shape}});
}

Term TransposedBy(const Dims& order, const Term& x) {
  return order.empty() ? x : x.Then("transpose2", {{"axis", order}});
}

}  // namespace skiff::ops
