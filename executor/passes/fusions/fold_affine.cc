// Folds batch norm, a bias or a scaling into the constant weights of the product before it.

#include <cmath>

#include "executor/passes/fusions/affine.h"
#include "executor/passes/fusions/fusions.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/reduce.h"

namespace skiff::fusions {
namespace {

// A weight seen as [groups, repeats, channels per group, run]: each run feeds one output channel.
struct ChannelRuns {
  int64_t groups, repeats, channels, run;
};

ChannelRuns RunsOf(const Product& product, const Dims& dims) {
  if (const ops::Conv* conv = product.conv) {
    if (!conv->transposed) return {1, 1, dims[0], dims[1] * dims[2] * dims[3]};
    return {conv->groups, dims[0] / conv->groups, dims[1], dims[2] * dims[3]};
  }
  if (product.matmul->transpose_y) return {1, 1, dims[0], dims[1]};
  return {1, dims[0], dims[1], 1};
}

double ForChannel(const std::vector<double>& values, int64_t channel) {
  return values[values.size() == 1 ? 0 : static_cast<size_t>(channel)];
}

LoDTensor ScaleChannels(const LoDTensor& weight, ChannelRuns runs,
                        const std::vector<double>& scale) {
  std::vector<float> factors;
  factors.reserve(static_cast<size_t>(runs.groups * runs.channels));
  for (int64_t c = 0; c < runs.groups * runs.channels; ++c)
    factors.push_back(static_cast<float>(ForChannel(scale, c)));
  LoDTensor scaled(weight.dtype(), weight.dims());
  const bool by_column = runs.run == 1;
  const int64_t columns = by_column ? runs.channels : runs.run;
  for (int64_t outer = 0; outer < runs.groups * runs.repeats; ++outer) {
    const int64_t first = outer * runs.channels * runs.run;
    ops::cpu::Combine(ops::BinaryOp::kMultiply, {weight.data<float>().data() + first, columns},
                      {factors.data() + outer / runs.repeats * runs.channels, 1, !by_column},
                      scaled.data<float>().data() + first, by_column ? 1 : runs.channels, columns);
  }
  return scaled;
}

// Their sum is not finite if one of them is not, or is nearly too large.
bool AreFinite(std::span<const float> values) {
  return std::isfinite(ops::cpu::Sum(values.data(), std::ssize(values)));
}

bool Fold(Rewriter& rewriter, const Product& product, const Affine& affine) {
  const Graph& graph = rewriter.graph();
  const ValueId weight_id = product.In(product.weight_slot);
  const LoDTensor* weight = graph.ConstantOf(weight_id);
  const LoDTensor* old_bias = graph.ConstantOf(product.In("Bias"));
  if (weight == nullptr || weight->dtype() != DType::kFloat32 || weight->numel() == 0 ||
      (old_bias == nullptr && product.In("Bias") != kNoValue))
    return false;

  const ChannelRuns runs = RunsOf(product, weight->dims());
  const int64_t channels = runs.groups * runs.channels;
  const auto fits = [&](const std::vector<double>& values) {
    return values.size() == 1 || std::ssize(values) == channels;
  };
  if (!fits(affine.scale) || !fits(affine.shift) ||
      (old_bias != nullptr && old_bias->numel() != channels)) {
    return false;
  }

  std::vector<float> bias;
  for (int64_t c = 0; c < channels; ++c) {
    const double old = old_bias != nullptr ? old_bias->data<float>()[static_cast<size_t>(c)] : 0;
    bias.push_back(
        static_cast<float>(old * ForChannel(affine.scale, c) + ForChannel(affine.shift, c)));
  }
  const bool scales = affine.scale != Affine().scale;
  const LoDTensor scaled = scales ? ScaleChannels(*weight, runs, affine.scale) : LoDTensor();
  if (!AreFinite(bias) || !AreFinite(scaled.data<float>())) return false;

  const std::string name = graph.values[weight_id].name;
  Node folded = product.Fused();
  if (scales) folded.SetIn(product.weight_slot, rewriter.AddConstant(name, scaled));
  folded.SetIn("Bias",
               rewriter.AddConstant(name + ".bias", LoDTensor::From<float>({channels}, bias)));
  rewriter.Replace(std::move(folded));
  return true;
}

}  // namespace

bool FoldAffine(Rewriter& rewriter) {
  Product product;
  Affine affine;
  return rewriter.Match(AffineMap(affine, product),
                        [&] { return !product.HasEpilogue() && Fold(rewriter, product, affine); });
}

}  // namespace skiff::fusions
