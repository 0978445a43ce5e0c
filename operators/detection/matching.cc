// The operators that give an SSD its training targets: iou_similarity, bipartite_match,
// mine_hard_examples and target_assign.

#include <algorithm>
#include <cmath>

#include "operators/detection/bodies.h"
#include "operators/detection/family.h"
#include "operators/detection/images.h"
#include "operators/detection/suppression.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

constexpr int32_t kUnmatched = -1;
constexpr SlotOptions kMatches{.rank = 2, .types = Types<int32_t>{}};

struct IouSimilarity {
  bool normalized;
};

void InferIou(const IouSimilarity& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  RequireShape(x, {Dim(), 4});
  RequireShape(ctx.In("Y"), {Dim(), 4});
  ctx.Output("Out", {x.dtype, {x.dim(0), ctx.In("Y").dim(0)}, x.lod});
}

void EmitIou(const IouSimilarity& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  emit.Map(kFloats, out.numel(), IouBody{out.size(1), attrs.normalized}, out, emit.In("X"),
           emit.In("Y"));
}

struct BipartiteMatch {
  bool per_prediction;
  float threshold;
};

void InferBipartiteMatch(const BipartiteMatch& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("DistMat");
  const Shape shape = {x.lod.empty() && x.dim(0).known() ? 1 : CountSequences(x), x.dim(1)};
  ctx.Output("ColToRowMatchIndices", {DType::kInt32, shape});
  ctx.Output("ColToRowMatchDist", {x.dtype, shape});
}

// Gives each column of one image's `similarities` a row, or leaves it unmatched.
void MatchColumns(const BipartiteMatch& attrs, std::span<const double> similarities,
                  std::span<int32_t> matches, std::span<double> matched) {
  constexpr double kLeastSimilarity = 1e-6;
  const int64_t columns = std::ssize(matches);
  const int64_t rows = std::ssize(similarities) / columns;
  // The pairs are numbered by column, so that the first column wins a tie, as in Paddle.
  std::vector<Candidate<double>> pairs;
  for (int64_t i = 0; i < rows * columns; ++i) {
    if (similarities[i] >= kLeastSimilarity)
      pairs.push_back({similarities[i], i % columns * rows + i / columns});
  }
  KeepBest(pairs, -1);

  const auto match = [&](const Candidate<double>& pair) {
    if (matches[pair.index / rows] != kUnmatched) return false;
    matches[pair.index / rows] = static_cast<int32_t>(pair.index % rows);
    matched[pair.index / rows] = pair.score;
    return true;
  };
  std::vector<bool> taken(rows);
  for (const Candidate<double>& pair : pairs) {
    if (!taken[pair.index % rows]) taken[pair.index % rows] = match(pair);
  }
  for (const Candidate<double>& pair : pairs) {
    if (attrs.per_prediction && pair.score >= attrs.threshold) match(pair);
  }
}

void ComputeBipartiteMatch(const BipartiteMatch& attrs, ComputeContext& ctx) {
  const Operand& x = ctx.In("DistMat");
  const LoDTensor wide = x.value->Cast(DType::kFloat64);
  const auto images = x.lod.empty() ? std::vector<Interval>{{0, x.size(0)}} : SequencesOf(x);
  const int64_t columns = x.size(1);
  const Dims dims = {std::ssize(images), columns};
  std::vector<int32_t> matches(Numel(dims), kUnmatched);
  std::vector<double> matched(matches.size());
  for (size_t i = 0; columns > 0 && i < images.size(); ++i) {
    MatchColumns(attrs,
                 wide.data<double>().subspan(images[i].begin * columns, images[i].size() * columns),
                 std::span(matches).subspan(i * columns, columns),
                 std::span(matched).subspan(i * columns, columns));
  }
  ctx.Output("ColToRowMatchIndices", LoDTensor::From(dims, matches));
  ctx.Output("ColToRowMatchDist", LoDTensor::From(dims, matched).Cast(x.dtype));
}

struct Mining {
  bool among_all;  // Whether matched boxes compete too, which Paddle calls hard_example.
  float neg_pos_ratio, neg_dist_threshold;
  int64_t sample_size;
};

void InferMining(const Mining& attrs, InferContext& ctx) {
  const Operand& matches = ctx.In("MatchIndices");
  for (const char* slot : {"ClsLoss", "LocLoss", "MatchDist"})
    RequireShape(ctx.In(slot), matches.shape);
  Require(!attrs.among_all || attrs.sample_size > 0,
          "sample_size is {}, but hard_example needs at least 1", attrs.sample_size);
  ctx.Output("NegIndices", RowsByImage(DType::kInt32, 1));
  ctx.Output("UpdatedMatchIndices", matches);
}

void ComputeMining(const Mining& attrs, ComputeContext& ctx) {
  const auto wide = [&](std::string_view slot) {
    return ctx.In(slot).value->Cast(DType::kFloat64);
  };
  const bool adds_location = attrs.among_all && ctx.In("LocLoss");
  const LoDTensor class_losses = wide("ClsLoss");
  const LoDTensor location_losses = adds_location ? wide("LocLoss") : LoDTensor();
  const LoDTensor similarities = wide("MatchDist");
  LoDTensor updated = ctx.In("MatchIndices").value->Clone();
  const int64_t boxes = updated.dims()[1];
  std::vector<int32_t> negatives;
  LoD::Level offsets = {0};
  offsets.reserve(updated.dims()[0] + 1);
  for (int64_t image = 0; image < updated.dims()[0]; ++image) {
    const std::span<int32_t> matches = updated.data<int32_t>().subspan(image * boxes, boxes);
    std::vector<Candidate<double>> hardest;
    for (int64_t box = 0, at = image * boxes; box < boxes; ++box, ++at) {
      const bool is_negative =
          matches[box] == kUnmatched && similarities.data<double>()[at] < attrs.neg_dist_threshold;
      if (!is_negative && !attrs.among_all) continue;
      const double location = adds_location ? location_losses.data<double>()[at] : 0;
      hardest.push_back({class_losses.data<double>()[at] + location, box});
    }
    const auto positives = static_cast<float>(boxes - std::ranges::count(matches, kUnmatched));
    KeepBest(hardest, attrs.among_all ? attrs.sample_size
                                      : Saturate<int64_t>(positives * attrs.neg_pos_ratio));

    std::vector<bool> chosen(boxes);
    for (const Candidate<double>& candidate : hardest) chosen[candidate.index] = true;
    for (int32_t box = 0; box < boxes; ++box) {
      if (chosen[box] && matches[box] < 0) negatives.push_back(box);
      if (!chosen[box] && attrs.among_all) matches[box] = kUnmatched;
    }
    offsets.push_back(std::ssize(negatives));
  }
  ctx.Output("NegIndices", RowsOf(negatives, 1, offsets));
  ctx.Output("UpdatedMatchIndices", std::move(updated));
}

struct TargetAssign {
  int64_t mismatch_value;
};

void InferTargetAssign(const TargetAssign& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& matches = ctx.In("MatchIndices");
  Require(x.dim(1).MayBeAtLeast(1), "{} has the shape {}, with no target in a row", x, x.shape);
  for (const Operand& rows : {x, ctx.In("NegIndices")}) {
    if (!rows) continue;
    Require(CountSequences(rows).MayBe(matches.dim(0)), "{} has rows for {} images, but {} has {}",
            rows, CountSequences(rows), matches, matches.dim(0));
  }
  RequireShape(ctx.In("NegIndices"), {Dim(), 1});
  ctx.Output("Out", {x.dtype, {matches.dim(0), matches.dim(1), x.dim(2)}});
  ctx.Output("OutWeight", {DType::kFloat32, {matches.dim(0), matches.dim(1), 1}});
}

void ComputeTargetAssign(const TargetAssign& attrs, ComputeContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& matches = ctx.In("MatchIndices");
  const int64_t boxes = matches.size(1);
  const std::span<const int32_t> given = matches.value->data<int32_t>();
  std::vector<int32_t> rows(given.begin(), given.end());
  std::vector<float> weights(rows.size());
  if (const Operand& negatives = ctx.In("NegIndices")) {
    for (int64_t first = 0; const Interval& own : SequencesOf(negatives)) {
      for (const int32_t box : negatives.value->data<int32_t>().subspan(own.begin, own.size())) {
        Require(box >= 0 && box < boxes, "{} holds {}, expected 0 to {}", negatives, box,
                boxes - 1);
        rows[first + box] = kUnmatched;
        weights[first + box] = 1;
      }
      first += boxes;
    }
  }

  const Dims dims = {matches.size(0), boxes, x.size(2)};
  LoDTensor out = LoDTensor::From(dims, Dims(Numel(dims), attrs.mismatch_value)).Cast(x.dtype);
  const std::vector<Interval> images = SequencesOf(x);
  const int64_t size = x.size(2) * SizeOf(x.dtype);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    if (rows[i] < 0) continue;
    const Interval own = images[i / boxes];
    Require(rows[i] < own.size(), "{} holds {}, but image {} has {} rows of {}", matches, rows[i],
            i / boxes, own.size(), x);
    const int64_t source = (own.begin + rows[i]) * x.size(1) + i % boxes % x.size(1);
    std::ranges::copy(x.value->bytes().subspan(source * size, size),
                      out.bytes().begin() + i * size);
    weights[i] = 1;
  }
  ctx.Output("Out", std::move(out));
  ctx.Output("OutWeight", LoDTensor::From({matches.size(0), boxes, 1}, weights));
}

}  // namespace

void RegisterMatching(OpRegistry& ops) {
  ops.Define<IouSimilarity>("iou_similarity",
                            "The intersection over union of each box of X with each of Y.")
      .Types(kFloats)
      .In("X")
      .In("Y")
      .Out("Out")
      .Attr("box_normalized", &IouSimilarity::normalized, true)
      .Infer(InferIou)
      .Kernel(EmitIou);

  ops.Define<BipartiteMatch>("bipartite_match",
                             "Pairs the rows of each image with columns, the most similar first. "
                             "per_prediction then gives each other column its best row, if that "
                             "reaches dist_threshold. A column with no row gets -1.")
      .Types(kFloats)
      .In("DistMat", {.rank = 2})
      .Out("ColToRowMatchIndices", kMatches)
      .Out("ColToRowMatchDist")
      .Choice("match_type", &BipartiteMatch::per_prediction,
              {{"bipartite", false}, {"per_prediction", true}})
      .Attr("dist_threshold", &BipartiteMatch::threshold, 0.5f)
      .Infer(InferBipartiteMatch)
      .Compute(ComputeBipartiteMatch);

  ops.Define<Mining>("mine_hard_examples",
                     "The unmatched boxes with the highest loss in each image: neg_pos_ratio for "
                     "each match, among those below neg_dist_threshold. hard_example instead takes "
                     "sample_size of all boxes, and drops the matches of the others.")
      .Types(kFloats)
      .In("ClsLoss")
      .In("LocLoss", kOptional)
      .In("MatchIndices", kMatches)
      .In("MatchDist")
      .Out("NegIndices", kMatches)
      .Out("UpdatedMatchIndices", kMatches)
      .Choice("mining_type", &Mining::among_all, {{"max_negative", false}, {"hard_example", true}})
      .Attr("neg_pos_ratio", &Mining::neg_pos_ratio, 1, AtLeast(0))
      .Attr("neg_dist_threshold", &Mining::neg_dist_threshold, 0.5f)
      .Attr("sample_size", &Mining::sample_size, 0)
      .Infer(InferMining)
      .Compute(ComputeMining);

  ops.Define<TargetAssign>("target_assign",
                           "Out[n, m] is X[r, m mod X's second extent], where r is row "
                           "MatchIndices[n, m] of image n, or else mismatch_value. OutWeight is 1 "
                           "for a match and for the boxes in NegIndices, which have none.")
      .Types(kNumbers)
      .In("X", {.rank = 3})
      .In("MatchIndices", kMatches)
      .In("NegIndices", {.types = Types<int32_t>{}, .optional = true})
      .Out("Out")
      .Out("OutWeight", {.types = Types<float>{}})
      .Attr("mismatch_value", &TargetAssign::mismatch_value, 0)
      .Infer(InferTargetAssign)
      .Compute(ComputeTargetAssign);
}

}  // namespace skiff::ops
