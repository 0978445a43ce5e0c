#include "executor/passes/fusions/affine.h"

#include "operators/elementwise/bodies.h"
#include "operators/norm/batch_norm.h"
#include "operators/norm/bodies.h"

namespace skiff::fusions {
namespace {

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

std::optional<Affine> AffineOf(const Graph& graph, const Node& node, const Product& product) {
  const ValueId x = product.node->result();
  std::optional<Affine> affine;
  if (const auto* binary = node.As<ops::Binary>()) {
    affine = AffineOfBinary(graph, node, *binary, x, product);
  } else if (const auto* norm = node.As<ops::BatchNorm>(); norm != nullptr && node.In("X") == x) {
    affine = AffineOfBatchNorm(graph, node, *norm, product);
  } else if (const auto* scale = node.As<ops::Scale>(); scale != nullptr && node.IsPlain()) {
    affine = Affine{{scale->scale}, {(*scale)(0.0)}};
  }
  return affine && !affine->scale.empty() && !affine->shift.empty() ? affine : std::nullopt;
}

}  // namespace skiff::fusions
