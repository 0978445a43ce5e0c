// linear_chain_crf, the loss that trains the model which crf_decoding applies. It runs the
// forward-backward algorithm in double, on probabilities that are scaled to add up to 1 at each
// step.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "operators/recurrent/family.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

// The rows of Transition: for starting, for stopping, and then from each tag.
constexpr int64_t kStartRow = 0, kStopRow = 1, kFirstMoveRow = 2;

void InferChain(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("Emission");
  const Operand& labels = ctx.In("Label");
  const bool padded = static_cast<bool>(ctx.In("Length"));
  Require(x.rank() == (padded ? 3 : 2) && x.dim(-1).MayBeAtLeast(1),
          "{} has the shape {}, expected [{}, tags]", x, x.shape, padded ? "batch, steps" : "rows");
  RequireShape(ctx.In("Transition"), {x.dim(-1) + kFirstMoveRow, x.dim(-1)});
  RequireNumel(labels, x.dim(0) * (padded ? x.dim(1) : 1));
  if (padded) FindLengths(ctx, "Length", x.dim(0), x.dim(1));
  Require(padded || !labels.lod.known() || !x.lod.known() || labels.lod == x.lod,
          "{} has the LoD {}, but {} has {}", labels, labels.lod, x, x.lod);
  ctx.Output("LogLikelihood", {x.dtype, {padded ? x.dim(0) : CountSequences(x), 1}});
  ctx.Output("Alpha", {x.dtype, x.shape});
  ctx.Output("EmissionExps", {x.dtype, x.shape});
  ctx.Output("TransitionExps", {x.dtype, ctx.In("Transition").shape});
}

using Reals = std::vector<double>;

Reals RealsOf(const Operand& input) {
  const LoDTensor wide = input.value->Cast(DType::kFloat64);
  return {wide.data<double>().begin(), wide.data<double>().end()};
}

// Scales the values to add up to 1, and returns the sum that they had.
double ScaleToOne(std::span<double> values) {
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  for (double& value : values) value /= sum;
  return sum;
}

// The forward pass over a batch. Its members with a row for each step have `tags` columns.
struct Chains {
  explicit Chains(const OpContext& ctx)
      : tags(ctx.In("Emission").size(-1)),
        emissions(RealsOf(ctx.In("Emission"))),
        transitions(RealsOf(ctx.In("Transition"))),
        emission_exps(emissions.size()),
        transition_exps(transitions.size()),
        alpha(emissions.size()),
        labels(ctx.In("Label").value->Cast(DType::kInt64)) {
    const Operand& x = ctx.In("Emission");
    const std::optional<Dims> lengths = FindLengths(ctx, "Length", x.dim(0), x.dim(1));
    sequences = lengths ? PaddedSequences(*lengths, x.size(1)) : SequencesOf(x);
    for (size_t i = 0; i < transitions.size(); ++i) transition_exps[i] = std::exp(transitions[i]);
    for (int64_t first = 0; first < std::ssize(emissions); first += tags) {
      peaks.push_back(std::ranges::max(std::span(emissions).subspan(first, tags)));
      for (int64_t i = first; i < first + tags; ++i)
        emission_exps[i] = std::exp(emissions[i] - peaks.back());
    }
    for (const Interval& rows : sequences) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        Require(LabelAt(row) >= 0 && LabelAt(row) < tags, "{} holds {}, expected 0 to {}",
                ctx.In("Label"), LabelAt(row), tags - 1);
      }
      losses.push_back(rows.size() == 0 ? 0 : LogPartition(rows) - ScoreOfLabels(rows));
    }
  }

  int64_t LabelAt(int64_t row) const { return labels.data<int64_t>()[row]; }

  // The index in Transition of the move that brings the labels to a row, or to their end.
  int64_t MoveTo(int64_t row, Interval rows) const {
    if (row == rows.end) return kStopRow * tags + LabelAt(row - 1);
    return (row == rows.begin ? kStartRow : kFirstMoveRow + LabelAt(row - 1)) * tags + LabelAt(row);
  }

  double ScoreOfLabels(Interval rows) const {
    double score = transitions[MoveTo(rows.end, rows)];
    for (int64_t row = rows.begin; row < rows.end; ++row)
      score += transitions[MoveTo(row, rows)] + emissions[row * tags + LabelAt(row)];
    return score;
  }

  // Fills in `alpha`, and returns log Σ exp(score) over all paths.
  double LogPartition(Interval rows) {
    double total = 0;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const std::span<double> now = std::span(alpha).subspan(row * tags, tags);
      if (row == rows.begin) std::copy_n(&transition_exps[kStartRow * tags], tags, now.begin());
      for (int64_t from = 0; row > rows.begin && from < tags; ++from) {
        const double* moves = &transition_exps[(kFirstMoveRow + from) * tags];
        const double before = alpha[(row - 1) * tags + from];
        for (int64_t to = 0; to < tags; ++to) now[to] += before * moves[to];
      }
      for (int64_t tag = 0; tag < tags; ++tag) now[tag] *= emission_exps[row * tags + tag];
      total += peaks[row] + std::log(ScaleToOne(now));
    }
    const double* last = &alpha[(rows.end - 1) * tags];
    return total +
           std::log(std::inner_product(last, last + tags, &transition_exps[kStopRow * tags], 0.0));
  }

  int64_t tags;
  Reals emissions, transitions;
  Reals emission_exps;  // exp(emission - the peak of its row)
  Reals transition_exps, alpha;
  LoDTensor labels;
  std::vector<Interval> sequences;
  Reals peaks, losses;
};

LoDTensor ShapedLike(const Operand& like, const Reals& values) {
  return LoDTensor::From(like.sizes(), values).Cast(like.dtype);
}

void ComputeChain(const NoAttrs& /*attrs*/, ComputeContext& ctx) {
  const Operand& x = ctx.In("Emission");
  const Chains chains(ctx);
  ctx.Output("LogLikelihood",
             LoDTensor::From({std::ssize(chains.losses), 1}, chains.losses).Cast(x.dtype));
  ctx.Output("Alpha", ShapedLike(x, chains.alpha));
  ctx.Output("EmissionExps", ShapedLike(x, chains.emission_exps));
  ctx.Output("TransitionExps", ShapedLike(ctx.In("Transition"), chains.transition_exps));
}

// The gradient of a score is how often all paths are expected to use it, less how often the labels
// do. This adds that of one sequence, times `weight`.
void AddChainGradient(const Chains& c, Interval rows, double weight, Reals& d_emissions,
                      Reals& d_transitions) {
  const int64_t tags = c.tags;
  const auto stops = c.transition_exps.begin() + kStopRow * tags;
  Reals beta(stops, stops + tags);
  Reals shares(tags);
  Reals pairs(tags * tags);
  d_transitions[c.MoveTo(rows.end, rows)] -= weight;
  for (int64_t row = rows.end - 1; row >= rows.begin; --row) {
    d_transitions[c.MoveTo(row, rows)] -= weight;
    d_emissions[row * tags + c.LabelAt(row)] -= weight;
    for (int64_t tag = 0; tag < tags; ++tag) shares[tag] = c.alpha[row * tags + tag] * beta[tag];
    ScaleToOne(shares);
    for (int64_t tag = 0; tag < tags; ++tag) {
      d_emissions[row * tags + tag] += weight * shares[tag];
      if (row == rows.begin) d_transitions[kStartRow * tags + tag] += weight * shares[tag];
      if (row == rows.end - 1) d_transitions[kStopRow * tags + tag] += weight * shares[tag];
    }
    if (row == rows.begin) break;

    Reals earlier(tags);
    for (int64_t from = 0; from < tags; ++from) {
      for (int64_t to = 0; to < tags; ++to) {
        const double onwards = c.transition_exps[(kFirstMoveRow + from) * tags + to] *
                               c.emission_exps[row * tags + to] * beta[to];
        earlier[from] += onwards;
        pairs[from * tags + to] = c.alpha[(row - 1) * tags + from] * onwards;
      }
    }
    ScaleToOne(pairs);
    for (int64_t i = 0; i < tags * tags; ++i)
      d_transitions[kFirstMoveRow * tags + i] += weight * pairs[i];
    ScaleToOne(earlier);
    beta = std::move(earlier);
  }
}

void ComputeChainGrad(const NoAttrs& /*attrs*/, ComputeContext& ctx) {
  const Chains chains(ctx);
  const Reals d_loss = RealsOf(ctx.In("LogLikelihood@GRAD"));
  Reals d_emissions(chains.emissions.size());
  Reals d_transitions(chains.transitions.size());
  for (size_t i = 0; i < d_loss.size(); ++i) {
    if (chains.sequences[i].size() == 0) continue;
    AddChainGradient(chains, chains.sequences[i], d_loss[i], d_emissions, d_transitions);
  }
  const Operand& x = ctx.In("Emission");
  const Operand& transition = ctx.In("Transition");
  ctx.Output("Emission@GRAD", ShapedLike(x, d_emissions).WithLoD(x.lod));
  ctx.Output("Transition@GRAD", ShapedLike(transition, d_transitions).WithLoD(transition.lod));
}

}  // namespace

void RegisterLinearChainCrf(OpRegistry& ops) {
  ops.Define("linear_chain_crf",
             "The negative log likelihood of Label in each sequence, with the inputs of "
             "crf_decoding. The other outputs are the intermediate results that Paddle saves.")
      .Types(kFloats)
      .In("Emission")
      .In("Transition", {.rank = 2})
      .In("Label", {.types = kIndices})
      .In("Length", {.types = kIndices, .optional = true})
      .Out("LogLikelihood")
      .Out("Alpha", kOptional)
      .Out("EmissionExps", kOptional)
      .Out("TransitionExps", kOptional)
      .Infer(InferChain)
      .Compute(ComputeChain)
      .Grad({.of = {"Emission", "Transition"},
             .reads = {"Emission", "Transition", "Label", "Length"}})
      .Compute(ComputeChainGrad);
}

}  // namespace skiff::ops
