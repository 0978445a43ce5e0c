// Many exports spell swish and hard_swish out. As one operator, they can join a product.

#include <cmath>

#include "executor/graph/pattern.h"
#include "executor/passes/fusions/fusions.h"
#include "operators/elementwise/activation.h"
#include "operators/elementwise/bodies.h"
#include "skiff/op_registry.h"

namespace skiff::fusions {
namespace {

// The operator for x × gate(x), if there is one.
std::optional<Node> GatedBy(const ops::Activation& gate, const Node& root) {
  using Form = ops::Activation::Form;
  if (gate.form == Form::kLogistic && gate.offset == 0)
    return Node(BuiltinOps().Get("swish"), ops::Swish{gate.slope}, root.index);
  const ops::HardSwish hard{.threshold = gate.high / gate.slope,
                            .scale = 1 / gate.slope,
                            .offset = gate.offset / gate.slope};
  if (gate.form != Form::kClamp || gate.low != 0 || gate.high <= 0 || gate.slope <= 0 ||
      !std::isfinite(hard.threshold + hard.scale + hard.offset))
    return std::nullopt;
  return Node(BuiltinOps().Get("hard_swish"), hard, root.index);
}

}  // namespace

bool FuseSelfGate(Rewriter& rewriter) {
  using pattern::Any, pattern::Plain, pattern::Same;
  ValueId x = kNoValue;
  ValueId gated = kNoValue;
  const auto multiply =
      pattern::Elementwise(ops::BinaryOp::kMultiply, Any(x), Any(gated), /*in_any_order=*/true);
  return rewriter.Match(multiply, [&] {
    const Node* node = rewriter.Matchable(gated);
    if (node == nullptr || node->def->forward != nullptr || !node->IsPlain()) return false;
    std::optional<ops::Activation> gate = ops::AsActivation(node->attrs);
    const std::optional<TensorMeta>& meta = rewriter.graph().values[x].meta;
    if (!gate || !meta || meta->dtype != DType::kFloat32) return false;
    if (node->In("X") != x) {
      const ops::Scale* scale = nullptr;
      if (!Plain(scale, Same(x))(rewriter, node->In("X"), [] { return true; })) return false;
      gate->offset += gate->slope * static_cast<float>((*scale)(0.0));
      gate->slope *= scale->scale;
    }
    std::optional<Node> fused = GatedBy(*gate, rewriter.root());
    if (!fused) return false;
    fused->SetIn("X", x);
    rewriter.Replace(std::move(*fused));
    return true;
  });
}

}  // namespace skiff::fusions
