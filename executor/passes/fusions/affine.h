// Batch norm, bias and scaling, seen as one kind of operator.

#pragma once

#include <optional>
#include <vector>

#include "executor/passes/fusions/product.h"

namespace skiff::fusions {

// y = scale × x + shift. Each has one value, or one per channel.
struct Affine {
  std::vector<double> scale{1};
  std::vector<double> shift{0};
};

// What `node` does to the result of `product`, if that is a constant affine map.
std::optional<Affine> AffineOf(const Graph& graph, const Node& node, const Product& product);

// Such a map of a product.
inline auto AffineMap(Affine& capture, Product& product) {
  return [&](const Rewriter& rewriter, ValueId id, const auto& then) {
    return pattern::Reading(AnyProduct(product))(rewriter, id, [&] {
      std::optional<Affine> affine = AffineOf(rewriter.graph(), *rewriter.Matchable(id), product);
      if (affine) capture = std::move(*affine);
      return affine && then();
    });
  };
}

}  // namespace skiff::fusions
