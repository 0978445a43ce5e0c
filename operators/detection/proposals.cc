// The end of a region proposal network: generate_proposals and generate_proposals_v2.

#include <array>

#include "operators/detection/family.h"
#include "operators/detection/images.h"
#include "operators/detection/suppression.h"

namespace skiff::ops {
namespace {

struct Proposals {
  bool first_version;
  int64_t before_nms = 0, after_nms = 0;
  float threshold = 0, min_size = 0, eta = 1;
  bool pixel_offset = true;

  const char* ImagesSlot() const { return first_version ? "ImInfo" : "ImShape"; }
};

// Keeps exp() from making a box more than 1000 / 16 times its anchor.
constexpr double kMaxGrowth = 4.135166556742356;

// Proposes boxes for one image. Anchors are ordered by cell and then by kind, and the network's
// outputs by kind and then by cell.
template <typename T>
class Proposer {
 public:
  Proposer(const Proposals& attrs, const ComputeContext& ctx, int64_t image)
      : attrs_(attrs),
        pixel_(attrs.pixel_offset ? 1 : 0),
        kinds_(ctx.In("Scores").size(1)),
        cells_(ctx.In("Scores").numel(2, 4)),
        scores_(RowOf(ctx.In("Scores"), image)),
        deltas_(RowOf(ctx.In("BboxDeltas"), image)),
        info_(RowOf(ctx.In(attrs.ImagesSlot()), image)),
        anchors_(ctx.In("Anchors").value->data<T>().data()),
        variances_(ctx.In("Variances").value->data<T>().data()) {}

  // Returns whether any box was large enough.
  bool Propose(std::vector<T>& corners, std::vector<T>& scores) const {
    std::vector<Candidate<T>> ranked;
    ranked.reserve(static_cast<size_t>(cells_ * kinds_));
    for (int64_t kind = 0; kind < kinds_; ++kind) {
      for (int64_t cell = 0; cell < cells_; ++cell)
        ranked.push_back({scores_[kind * cells_ + cell], cell * kinds_ + kind});
    }
    KeepBest(ranked, attrs_.before_nms > 0 ? attrs_.before_nms : -1);

    const bool suppresses = attrs_.threshold > 0;
    Suppressor<T> suppressor(attrs_.threshold, attrs_.eta, !attrs_.pixel_offset);
    int64_t kept = 0;
    for (const auto& [score, anchor] : ranked) {
      const Box<T> box = Decode(anchor);
      if (!IsLargeEnough(box) || (suppresses && !suppressor.Keeps(box))) continue;
      corners.insert(corners.end(), {box.x1, box.y1, box.x2, box.y2});
      scores.push_back(score);
      if (++kept == attrs_.after_nms && suppresses) break;
    }
    return kept > 0;
  }

 private:
  static const T* RowOf(const Operand& input, int64_t row) {
    return input.value->data<T>().data() + row * input.numel(1, input.rank());
  }

  // The anchor moved by its deltas, and clipped to the image.
  Box<T> Decode(int64_t index) const {
    const T* anchor = anchors_ + 4 * index;
    const T* deltas = deltas_ + 4 * (index % kinds_) * cells_ + index / kinds_;
    const auto delta = [&](int k) { return variances_[4 * index + k] * deltas[k * cells_]; };
    std::array<T, 4> corners{};
    for (const int axis : {0, 1}) {
      const T size = anchor[2 + axis] - anchor[axis] + pixel_;
      const T centre = delta(axis) * size + (anchor[axis] + size / 2);
      const T extent = std::exp(std::min<T>(delta(2 + axis), kMaxGrowth)) * size;
      const auto clip = [&](T at) {
        return std::max<T>(std::min(at, info_[1 - axis] - pixel_), 0);
      };
      corners[static_cast<size_t>(axis)] = clip(centre - extent / 2);
      corners[2 + static_cast<size_t>(axis)] = clip(centre + extent / 2 - pixel_);
    }
    return Box<T>::At(corners.data());
  }

  // The first version measures a box at the image's original size, before resizing.
  bool IsLargeEnough(const Box<T>& box) const {
    const T scale = attrs_.first_version ? info_[2] : 1;
    const T least = std::max(attrs_.min_size, 1.0f);
    return (box.x2 - box.x1) / scale + pixel_ >= least &&
           (box.y2 - box.y1) / scale + pixel_ >= least;
  }

  const Proposals& attrs_;
  T pixel_;
  int64_t kinds_, cells_;
  const T *scores_, *deltas_, *info_, *anchors_, *variances_;
};

void InferProposals(const Proposals& attrs, InferContext& ctx) {
  const Operand& scores = ctx.In("Scores");
  const Operand& images = ctx.In(attrs.ImagesSlot());
  RequireShape(ctx.In("BboxDeltas"),
               {scores.dim(0), scores.dim(1) * 4, scores.dim(2), scores.dim(3)});
  // The second version needs only a height and a width, but is often given three columns like the
  // first version.
  const bool has_scale = attrs.first_version || images.dim(1).Is(3);
  RequireShape(images, {scores.dim(0), has_scale ? 3 : 2});
  for (const char* slot : {"Anchors", "Variances"})
    RequireNumel(ctx.In(slot), scores.dim(1) * scores.dim(2) * scores.dim(3) * 4);
  ctx.Output("RpnRois", RowsByImage(scores.dtype, 4));
  ctx.Output("RpnRoiProbs", RowsByImage(scores.dtype, 1));
  ctx.Output("RpnRoisNum", {DType::kInt32, {scores.dim(0)}});
  if (attrs.first_version) ctx.Output("RpnRoisLod", {DType::kInt64, {scores.dim(0)}});
}

void ComputeProposals(const Proposals& attrs, ComputeContext& ctx) {
  const bool is_paddle1 = ctx.IsBefore(2'000'000);
  LoD::Level offsets = {0};
  Visit(kFloats, ctx.In("Scores").dtype, [&]<typename T>() {
    std::vector<T> corners;
    std::vector<T> scores;
    for (int64_t image = 0; image < ctx.In("Scores").size(0); ++image) {
      if (!Proposer<T>(attrs, ctx, image).Propose(corners, scores) && !is_paddle1) {
        corners.resize(corners.size() + 4);
        scores.push_back(0);
      }
      offsets.push_back(std::ssize(scores));
    }
    ctx.Output("RpnRois", RowsOf(corners, 4, offsets));
    ctx.Output("RpnRoiProbs", RowsOf(scores, 1, offsets));
  });
  ctx.Output("RpnRoisNum", CountsOf(offsets));
  if (!attrs.first_version) return;
  const Dims ends(offsets.begin() + 1, offsets.end());
  ctx.Output("RpnRoisLod", LoDTensor::From({std::ssize(ends)}, ends));
}

OpDefiner<Proposals> DefineProposals(OpRegistry& ops, const char* type, const Proposals& attrs,
                                     const char* summary) {
  return ops.Define<Proposals>(type, summary, attrs)
      .Types(kFloats)
      .In("Scores", {.rank = 4})
      .In("BboxDeltas", {.rank = 4})
      .In(attrs.ImagesSlot(), {.rank = 2})
      .In("Anchors")
      .In("Variances")
      .Out("RpnRois")
      .Out("RpnRoiProbs", kOptional)
      .Out("RpnRoisNum", kCounts)
      .Attr("pre_nms_topN", &Proposals::before_nms, kRequired)
      .Attr("post_nms_topN", &Proposals::after_nms, kRequired)
      .Attr("nms_thresh", &Proposals::threshold, kRequired)
      .Attr("min_size", &Proposals::min_size, kRequired)
      .Attr("eta", &Proposals::eta, 1)
      .Infer(InferProposals)
      .Compute(ComputeProposals);
}

}  // namespace

void RegisterProposals(OpRegistry& ops) {
  DefineProposals(ops, "generate_proposals", {.first_version = true},
                  "Moves each image's best anchors by BboxDeltas, clips them, and drops small and "
                  "overlapping ones. A row of ImInfo is a height, a width and a scale. An image "
                  "with none gets one box of zeros, except in a program of Paddle 1.")
      .Out("RpnRoisLod", {.types = Types<int64_t>{}, .optional = true});
  DefineProposals(
      ops, "generate_proposals_v2", {.first_version = false},
      "Like generate_proposals, with no scale. Without pixel_offset, corners are exact.")
      .Attr("pixel_offset", &Proposals::pixel_offset, true);
}

}  // namespace skiff::ops
