#include "operators/common/fused_attrs.h"

#include <algorithm>
#include <string>

namespace skiff::ops {
namespace {

Term Clipped(const Term& x, float low, float high) {
  return x.Then("clip", {{"min", low}, {"max", high}});
}

}  // namespace

Term ApplyFusedActivation(const Term& x) {
  const OpDesc& op = x.recipe().op();
  const auto name = AttrOr<std::string>(op, "fuse_activation");
  const auto alpha = AttrOr<float>(op, "fuse_alpha");
  const auto beta = AttrOr<float>(op, "fuse_beta");
  if (name.empty()) {  // These two are the attributes of Paddle 1.5 and earlier.
    if (AttrOr<bool>(op, "fuse_relu")) return x.Then("relu");
    if (!AttrOr<bool>(op, "fuse_brelu")) return x;
    return Clipped(x, 0, AttrOr<float>(op, "fuse_brelu_threshold", 6));
  }
  if (name == "relu" || name == "leaky_relu") {
    // With an alpha above 1, the operator leaky_relu means something else in Paddle 1.
    if (alpha > 1) return x.Then("relu") - (-x).Then("relu") * alpha;
    return alpha == 0 ? x.Then("relu") : x.Then("leaky_relu", {{"alpha", alpha}});
  }
  // The upper bound was in alpha until oneDNN 3, which has it in beta.
  if (name == "relu6") return Clipped(x, 0, std::max(alpha, beta) > 0 ? std::max(alpha, beta) : 6);
  if (name == "clip") return Clipped(x, alpha, beta);
  if (name == "swish") return x.Then("swish", {{"beta", alpha}});
  if (name == "hard_sigmoid") return x.Then(name, {{"slope", alpha}, {"offset", beta}});
  if (name == "gelu" || name == "gelu_erf" || name == "gelu_tanh")
    return x.Then("gelu", {{"approximate", name == "gelu_tanh"}});
  for (const char* plain : {"abs", "hard_swish", "mish", "sigmoid", "sqrt", "tanh"}) {
    if (name == plain) return x.Then(name);
  }
  Fail(ErrorKind::kUnsupported, "attribute fuse_activation is \"{}\", which is not supported",
       name);
}

std::vector<AttrDesc> UnfusedAttrs(const OpDesc& op) {
  std::vector<AttrDesc> attrs = op.attrs;
  std::erase_if(attrs, [](const AttrDesc& attr) {
    return attr.name.starts_with("fuse") || attr.name == "head_number";
  });
  return attrs;
}

bool AppliesFusions(const OpDesc& op) {
  return AttrOr<bool>(op, "use_mkldnn", true) || AttrOr<bool>(op, "use_onednn", false);
}

Term ApplyFusedTail(Term product) {
  Recipe& r = product.recipe();
  if (!AppliesFusions(r.op())) return product;
  if (AttrOr<bool>(r.op(), "fuse_residual_connection")) {
    Require(static_cast<bool>(r.In("ResidualData")),
            "fuse_residual_connection is true, but input ResidualData is missing");
    product = product + r.In("ResidualData");
  }
  return ApplyFusedActivation(product);
}

}  // namespace skiff::ops
