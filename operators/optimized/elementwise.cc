#include "operators/optimized/post_ops.h"

namespace skiff::ops {
namespace {

struct BinaryWithPostOps : PostOps {
  std::string plain{};
  int64_t axis = -1;
};

struct SoftplusWithPostOps : PostOps {
  float beta = 1, threshold = 20;
};

struct TransposeWithPostOps : PostOps {
  Dims squeezed_axes{}, axis{};
};

}  // namespace

void RegisterOptimizedElementwise(OpRegistry& ops) {
  for (const std::string plain :
       {"elementwise_add", "elementwise_div", "elementwise_mul", "elementwise_sub"}) {
    WithPostOps(ops.Define<BinaryWithPostOps>("fused_" + plain, plain + ", and then the fusions.",
                                              {{}, plain}))
        .In("X")
        .In("Y")
        .Out("Out")
        .Attr("axis", &BinaryWithPostOps::axis, -1, Between(-kMaxRank, kMaxRank))
        .Recipe([](const BinaryWithPostOps& attrs, Recipe& r) {
          r.Output("Out", ApplyPostOps(attrs, Combine(attrs.plain, r.In("X"), r.In("Y"),
                                                      static_cast<int>(attrs.axis))));
        });
  }
  WithPostOps(ops.Define<SoftplusWithPostOps>("fused_softplus", "softplus, and then the fusions."))
      .In("X")
      .Out("Out")
      .Attr("beta", &SoftplusWithPostOps::beta, 1)
      .Attr("threshold", &SoftplusWithPostOps::threshold, 20)
      .Recipe([](const SoftplusWithPostOps& attrs, Recipe& r) {
        const Term y =
            r.In("X").Then("softplus", {{"beta", attrs.beta}, {"threshold", attrs.threshold}});
        r.Output("Out", ApplyPostOps(attrs, y));
      });
  WithPostOps(
      ops.Define<TransposeWithPostOps>(
          "fused_transpose", "transpose2 of X without fused_squeeze2_axes, and then the fusions."))
      .In("X")
      .Out("Out")
      .Out("XShape", {.optional = true, .use = Use::kNone})
      .Attr("axis", &TransposeWithPostOps::axis, {})
      .Attr("fused_squeeze2_axes", &TransposeWithPostOps::squeezed_axes, {})
      .Ignore("data_format")
      .Neutral("output_data_type", "fp32")
      .Neutral("scale", 1.0f)
      .Neutral("shift", 0.0f)
      .Writes([](const TransposeWithPostOps& /*attrs*/, std::string_view slot) {
        return slot == "Out";
      })
      .Recipe([](const TransposeWithPostOps& attrs, Recipe& r) {
        Term x = r.In("X");
        if (!attrs.squeezed_axes.empty()) x = x.Then("squeeze2", {{"axes", attrs.squeezed_axes}});
        r.Output("Out", ApplyPostOps(attrs, x.Then("transpose2", {{"axis", attrs.axis}})));
      });
}

}  // namespace skiff::ops
