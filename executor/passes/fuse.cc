#include "executor/passes/passes.h"
#include "executor/passes/product.h"
#include "operators/elementwise/activation.h"
#include "operators/elementwise/binary.h"

namespace skiff {
namespace {

// Whether `node` applies `op` to two values of the same rank, so that its axis plays no part.
bool IsPlainBinary(const Graph& graph, const Node& node, ops::BinaryOp op) {
  const auto* binary = node.As<ops::Binary>();
  if (binary == nullptr || binary->op != op) return false;
  const std::optional<int> rank = graph.RankOf(node.In("X"));
  return rank && rank == graph.RankOf(node.In("Y"));
}

ValueId OtherOperand(const Node& binary, ValueId one) {
  return binary.In("X") == one ? binary.In("Y") : binary.In("X");
}

bool AppendAffine(const Product& product, double scale, double shift) {
  const std::optional<ops::Activation> both = ops::ThenAffine(
      product.fusion->activation, static_cast<float>(scale), static_cast<float>(shift));
  if (both) product.fusion->activation = *both;
  return both.has_value();
}

// Makes `product`, whose result is `x`, do the work of `reader` too.
bool ExtendEpilogue(const Graph& graph, const Merger& merger, const Product& product, ValueId x,
                    const Node& reader) {
  if (const std::optional<Affine> affine = merger.AffineOf(reader, x, product)) {
    return affine->scale.size() == 1 && affine->shift.size() == 1 &&
           AppendAffine(product, affine->scale[0], affine->shift[0]);
  }
  if (const std::optional<ops::Activation> activation = ops::AsActivation(reader.attrs)) {
    if (reader.def->forward != nullptr || !reader.IsPlain() ||
        !product.fusion->activation.IsIdentity())
      return false;
    product.fusion->activation = *activation;
    return true;
  }
  if (product.HasEpilogue() || !IsPlainBinary(graph, reader, ops::BinaryOp::kAdd)) return false;
  product.node->SetIn("ResidualData", OtherOperand(reader, x));
  product.fusion->residual_is_left = reader.In("Y") == x;
  return true;
}

// A squeeze-and-excite block with a shortcut computes x + x × gate. That is x × (gate + 1), and the
// 1 goes into the gate's activation. `product` is the x × gate. Returns its node if it did so.
Node* MergeShortcutIntoGate(const Graph& graph, const Merger& merger, ValueId product,
                            const Node& sum) {
  Node* multiply = merger.SoleProducer(product);
  if (multiply == nullptr || !IsPlainBinary(graph, sum, ops::BinaryOp::kAdd) ||
      !IsPlainBinary(graph, *multiply, ops::BinaryOp::kMultiply)) {
    return nullptr;
  }
  // With x on the left, the product has the LoD that the sum would.
  if (multiply->In("X") != OtherOperand(sum, product)) return nullptr;
  const std::optional<Product> gate = merger.SoleProduct(multiply->In("Y"));
  return gate && AppendAffine(*gate, 1, 1) ? multiply : nullptr;
}

}  // namespace

void Fuse(Graph& graph) {
  Merger merger(graph);
  for (Node& node : graph.nodes) {
    for (const ValueId x : node.AllInputs()) {
      const std::optional<Product> product = merger.SoleProduct(x);
      Node* absorber = product && ExtendEpilogue(graph, merger, *product, x, node)
                           ? product->node
                           : MergeShortcutIntoGate(graph, merger, x, node);
      if (absorber == nullptr) continue;
      merger.Absorb(*absorber, node);
      break;
    }
  }
}

}  // namespace skiff
