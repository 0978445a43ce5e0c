#include "executor/passes/product.h"

#include <utility>

#include "operators/conv/conv.h"
#include "operators/elementwise/binary.h"
#include "operators/elementwise/bodies.h"
#include "operators/matmul/matmul.h"
#include "operators/norm/batch_norm.h"
#include "operators/norm/bodies.h"

namespace skiff {
namespace {

bool IsFloat32(const Graph& graph, ValueId id, int rank) {
  const std::optional<TensorMeta>& meta = graph.values[id].meta;
  return meta && meta->dtype == DType::kFloat32 && meta->rank() == rank;
}

// The elements of a float32 constant; none for any other value.
std::vector<double> Floats(const Graph& graph, ValueId id) {
  const LoDTensor* constant = graph.ConstantOf(id);
  if (constant == nullptr || constant->dtype() != DType::kFloat32 || !constant->lod().empty())
    return {};
  return {constant->data<float>().begin(), constant->data<float>().end()};
}

std::optional<Affine> AffineOfBinary(const Graph& graph, const Node& node, ops::Binary binary,
                                     ValueId x, const Product& product) {
  const bool x_is_left = node.In("X") == x;
  const ValueId other = node.In(x_is_left ? "Y" : "X");
  const LoDTensor* constant = graph.ConstantOf(other);
  if (constant == nullptr) return std::nullopt;
  const std::optional<Shape> aligned =
      ops::AlignOperand(ToShape(constant->dims()), product.rank, binary.axis);
  if (!aligned || !(*aligned)[static_cast<size_t>(product.channel_axis)].Is(constant->numel())) {
    return std::nullopt;
  }

  std::vector<double> values = Floats(graph, other);
  switch (binary.op) {
    case ops::BinaryOp::kAdd: return Affine{.shift = values};
    case ops::BinaryOp::kMultiply: return Affine{.scale = values};
    case ops::BinaryOp::kSubtract:
      if (!x_is_left) return Affine{{-1}, values};
      for (double& value : values) value = -value;
      return Affine{.shift = values};
    case ops::BinaryOp::kDivide:
      if (!x_is_left) return std::nullopt;
      for (double& value : values) value = 1 / value;
      return Affine{.scale = values};
    default: return std::nullopt;
  }
}

std::optional<Affine> AffineOfBatchNorm(const Graph& graph, const Node& node,
                                        const ops::BatchNorm& norm, const Product& product) {
  const int axis = norm.layout == ops::Layout::kNCHW ? 1 : product.rank - 1;
  if (!norm.IsFixed() || axis != product.channel_axis) return std::nullopt;
  const std::vector<double> mean = Floats(graph, node.In("Mean"));
  const auto floats_or = [&](std::string_view slot, double fallback) {
    return node.In(slot) == kNoValue ? std::vector(mean.size(), fallback)
                                     : Floats(graph, node.In(slot));
  };
  const std::vector<double> variance = Floats(graph, node.In("Variance"));
  Affine affine{floats_or("Scale", 1), floats_or("Bias", 0)};
  if (variance.size() != mean.size() || affine.scale.size() != mean.size() ||
      affine.shift.size() != mean.size()) {
    return std::nullopt;
  }
  for (int64_t c = 0; c < std::ssize(mean); ++c) {
    ops::BatchNormAffineBody{norm.epsilon}(c, variance.data(), mean.data(), affine.scale.data(),
                                           affine.shift.data(), affine.scale.data(),
                                           affine.shift.data());
  }
  return affine;
}

}  // namespace

Merger::Merger(Graph& graph)
    : graph_(graph), uses_(graph.CountUses()), producers_(graph.values.size()) {
  for (Node& node : graph.nodes) {
    for (const ValueId output : node.AllOutputs()) producers_[output] = &node;
  }
}

Node* Merger::SoleProducer(ValueId id) const { return HasOneReader(id) ? producers_[id] : nullptr; }

std::optional<Product> Merger::SoleProduct(ValueId id) const {
  Node* node = SoleProducer(id);
  // Without a rank, no rule has checked the node or its reader, and merging could hide an error.
  const int rank = graph_.RankOf(id).value_or(0);
  if (node == nullptr || rank == 0) return std::nullopt;
  if (auto* conv = node->As<ops::Conv>();
      conv != nullptr && IsFloat32(graph_, node->In("Filter"), 4)) {
    return Product{node, &conv->fusion, "Filter", 4, conv->layout == ops::Layout::kNCHW ? 1 : 3};
  }
  if (auto* matmul = node->As<ops::MatMul>();
      matmul != nullptr && IsFloat32(graph_, node->In("Y"), 2)) {
    return Product{node, &matmul->fusion, "Y", rank, rank - 1};
  }
  return std::nullopt;
}

std::optional<Affine> Merger::AffineOf(const Node& node, ValueId x, const Product& product) const {
  std::optional<Affine> affine;
  if (const auto* binary = node.As<ops::Binary>()) {
    affine = AffineOfBinary(graph_, node, *binary, x, product);
  } else if (const auto* norm = node.As<ops::BatchNorm>(); norm != nullptr && node.In("X") == x) {
    affine = AffineOfBatchNorm(graph_, node, *norm, product);
  } else if (const auto* scale = node.As<ops::Scale>(); scale != nullptr && node.IsPlain()) {
    affine = Affine{{scale->scale}, {(*scale)(0.0)}};
  }
  return affine && !affine->scale.empty() && !affine->shift.empty() ? affine : std::nullopt;
}

void Merger::Absorb(Node& producer, Node& reader) {
  // The reader's inputs may be computed after the producer, so the producer is the one to move.
  // What it leaves behind has no output, and is pruned.
  const ValueId result = reader.result();
  std::swap(producer, reader);
  reader.outputs[0] = {result};
  producer.outputs.clear();
}

}  // namespace skiff
