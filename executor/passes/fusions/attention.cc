// Finds multi-head attention. Its forms differ in where they scale, and in what they transpose.

#include "operators/fused/attention.h"

#include <algorithm>
#include <utility>

#include "executor/graph/pattern.h"
#include "executor/passes/fusions/fusions.h"
#include "operators/common/strided_copy.h"
#include "operators/elementwise/bodies.h"
#include "operators/fused/family.h"
#include "operators/matmul/matmul.h"
#include "operators/norm/softmax.h"
#include "operators/tensor/transpose.h"

namespace skiff::fusions {
namespace {

bool IsOrderOfHeads(const Dims& order) {
  return std::ranges::is_permutation(order, Dims{0, 1, 2, 3});
}

bool IsFloatHeads(const Value& value) {
  return value.meta && value.meta->dtype == DType::kFloat32 && value.meta->rank() == 4;
}

// Returns what `id` is a multiple of, and multiplies `scale` by the factor.
ValueId Unscaled(const Rewriter& rewriter, ValueId id, float& scale) {
  const Node* node = rewriter.Matchable(id);
  const auto* by = node != nullptr && node->IsPlain() ? node->As<ops::Scale>() : nullptr;
  if (by == nullptr || by->bias != 0) return id;
  scale *= by->scale;
  return node->In("X");
}

// Returns what `id` is a transposition of, and composes that with `order`.
ValueId Untransposed(const Rewriter& rewriter, ValueId id, Dims& order) {
  const Node* node = rewriter.Matchable(id);
  const auto* by = node != nullptr && node->IsPlain() ? node->As<ops::Transpose>() : nullptr;
  if (by == nullptr || !IsOrderOfHeads(by->order)) return id;
  order = ops::Reorder(by->order, order);
  return node->In("X");
}

// Null unless `id` is a product of two batches of heads.
const Node* ProductOfHeads(const Rewriter& rewriter, ValueId id) {
  const Node* node = rewriter.Matchable(id);
  const auto* matmul = node != nullptr ? node->As<ops::MatMul>() : nullptr;
  if (matmul == nullptr || matmul->x_row_axes > 0 || matmul->transpose_x) return nullptr;
  const std::vector<Value>& values = rewriter.graph().values;
  return IsFloatHeads(values[node->In("X")]) && IsFloatHeads(values[node->In("Y")]) ? node
                                                                                    : nullptr;
}

}  // namespace

bool FuseAttention(Rewriter& rewriter) {
  using pattern::AddInAnyOrder, pattern::Any, pattern::Plain;
  ValueId result = kNoValue;
  const ops::Transpose* merge = nullptr;
  if (!rewriter.Match(Plain(merge, Any(result)), [] { return true; })) return false;
  const Node* second = ProductOfHeads(rewriter, result);
  if (second == nullptr || second->As<ops::MatMul>()->alpha != 1 || merge->keeps_lod ||
      !IsOrderOfHeads(merge->order))
    return false;

  const auto fuse = [&](ValueId scores, ValueId mask) {
    ops::Attention attrs{.out_order = merge->order};
    const Node* first = ProductOfHeads(rewriter, Unscaled(rewriter, scores, attrs.scale));
    if (first == nullptr) return false;
    attrs.scale *= first->As<ops::MatMul>()->alpha;
    if (first->As<ops::MatMul>()->transpose_y) attrs.k_order = {0, 1, 3, 2};
    if (second->As<ops::MatMul>()->transpose_y) attrs.v_order = {0, 1, 3, 2};
    const auto source = [&](ValueId id, Dims& order) {
      id = Untransposed(rewriter, Unscaled(rewriter, id, attrs.scale), order);
      return Unscaled(rewriter, id, attrs.scale);
    };
    const ValueId q = source(first->In("X"), attrs.q_order);
    const ValueId k = source(first->In("Y"), attrs.k_order);
    const ValueId v = Untransposed(rewriter, second->In("Y"), attrs.v_order);

    Node fused(ops::LoweredOps().Get("attention"), std::move(attrs), rewriter.root().index);
    fused.SetIn("Q", q);
    fused.SetIn("K", k);
    fused.SetIn("V", v);
    if (mask != kNoValue) fused.SetIn("Mask", mask);
    rewriter.Replace(std::move(fused));
    return true;
  };
  ValueId logits = kNoValue;
  const ops::Softmax* softmax = nullptr;
  return Plain(softmax, Any(logits))(rewriter, second->In("X"), [&] {
    if (softmax->axis != -1 && softmax->axis != 3) return false;
    ValueId scores = kNoValue;
    ValueId mask = kNoValue;
    return fuse(logits, kNoValue) || AddInAnyOrder(Any(scores), Any(mask))(
                                         rewriter, logits, [&] { return fuse(scores, mask); });
  });
}

}  // namespace skiff::fusions
