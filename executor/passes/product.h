// What FoldAffine and Fuse share: both merge a node into the convolution or matrix product whose
// result it alone reads.

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "executor/graph.h"
#include "operators/common/epilogue.h"

namespace skiff {

// A float32 convolution, or a matrix product whose Y is one matrix.
struct Product {
  Node* node;
  ops::Fusion* fusion;
  std::string_view weight_slot;
  int rank;          // of the result
  int channel_axis;  // of the result

  bool HasEpilogue() const {
    return !fusion->activation.IsIdentity() || node->In("ResidualData") != kNoValue;
  }
};

// y = scale × x + shift. Each has one value, or one per channel.
struct Affine {
  std::vector<double> scale{1};
  std::vector<double> shift{0};
};

// Walks a graph in order, keeping track of who makes and who reads each value.
class Merger {
 public:
  explicit Merger(Graph& graph);

  bool HasOneReader(ValueId id) const { return id < uses_.size() && uses_[id] == 1; }
  // The node that computes a value that has just one reader; otherwise null.
  Node* SoleProducer(ValueId id) const;
  // The same, if that node is a product.
  std::optional<Product> SoleProduct(ValueId id) const;

  // What `node` does to its input `x`, the result of `product`, if that is a constant affine map.
  std::optional<Affine> AffineOf(const Node& node, ValueId x, const Product& product) const;

  // Moves `producer` into the place of `reader`, whose result it takes over.
  void Absorb(Node& producer, Node& reader);

 private:
  Graph& graph_;
  std::vector<int> uses_;
  std::vector<Node*> producers_;
};

}  // namespace skiff
