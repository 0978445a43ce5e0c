// The pattern that most fusions start from.

#pragma once

#include <optional>
#include <string_view>

#include "executor/graph/pattern.h"
#include "operators/fused/attrs.h"

namespace skiff::fusions {

// A convolution, or a matrix product whose Y is one matrix, in float32 or float16. It may be fused
// already.
struct Product {
  static std::optional<Product> Of(const Graph& graph, const Node& node);

  // Its slot of that name; `kNoValue` if it has none.
  ValueId In(std::string_view slot) const;
  bool HasEpilogue() const {
    return !fusion.activation.IsIdentity() || In("ResidualData") != kNoValue;
  }

  // Whether it is a channels-last convolution with a constant filter, for which the CPU would use
  // the method of that name.
  bool RunsBy(const Graph& graph, std::string_view method) const;

  // The same work as a node of fused_conv, fused_conv_transpose or linear, with `fusion`.
  Node Fused() const;
  // The same as a node of another type, which has at least the slots that this one fills.
  Node FusedAs(std::string_view type, std::any attrs) const;

  const Node* node = nullptr;
  const ops::Conv* conv = nullptr;  // One of these two is set.
  const ops::MatMul* matmul = nullptr;
  ops::Fusion fusion{};  // a copy, which a rule changes before it calls `Fused`
  std::string_view weight_slot{};
  int rank = 0;          // of the result
  int channel_axis = 0;  // of the result
};

inline auto AnyProduct(Product& capture) {
  return [&capture](const Rewriter& rewriter, ValueId id, const auto& then) {
    const Node* node = rewriter.Matchable(id);
    const std::optional<Product> product =
        node != nullptr ? Product::Of(rewriter.graph(), *node) : std::nullopt;
    if (product) capture = *product;
    return product && then();
  };
}

}  // namespace skiff::fusions
