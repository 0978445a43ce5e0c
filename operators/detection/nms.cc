// Non-maximum suppression: multiclass_nms in its three versions, matrix_nms, locality_aware_nms
// and nms.

#include <limits>
#include <tuple>

#include "operators/detection/family.h"
#include "operators/detection/images.h"
#include "operators/detection/polygon.h"
#include "operators/detection/suppression.h"

namespace skiff::ops {
namespace {

enum class Form : uint8_t { kFirst, kSecond, kThird, kMatrix, kLocal };

struct Nms {
  Form form;
  int64_t background = 0, nms_top_k = 0, keep_top_k = 0;
  float score_threshold = 0, threshold = 0, eta = 1, post_threshold = 0, sigma = 0;
  bool normalized = true, gaussian = false;

  // The older operators have no Index, and mark an empty result with a -1.
  bool HasIndex() const { return form != Form::kFirst && form != Form::kLocal; }

  const char* CountsSlot() const {
    if (form == Form::kMatrix) return "RoisNum";
    return form == Form::kThird ? "NmsRoisNum" : nullptr;
  }
};

constexpr int64_t kBeforeCorners = 2;  // A row starts with the label and the score.

// The boxes of one image. Either all classes share them, or each class has its own.
template <typename T>
struct Scene {
  // Returns the box's index within the whole batch, which is what the output Index holds.
  int64_t Position(int64_t label, int64_t box) const {
    return shared ? first + box : (first + box) * classes + label;
  }
  std::span<const T> CornersOf(int64_t label, int64_t box) const {
    return {corners + width * Position(label, box), static_cast<size_t>(width)};
  }
  Box<T> BoxOf(int64_t label, int64_t box) const {
    return Box<T>::At(CornersOf(label, box).data());
  }
  T ScoreOf(int64_t label, int64_t box) const {
    return scores[shared ? first * classes + label * count + box : Position(label, box)];
  }

  const T* corners;
  const T* scores;
  int64_t first, count, classes;
  int64_t width;  // 4 for boxes, and more for polygons
  bool shared;
};

template <typename T>
struct Detection {
  int64_t label, box;
  T score;
};

template <typename T>
void SuppressGreedily(const Nms& attrs, const Scene<T>& scene, int64_t label,
                      const std::vector<Candidate<T>>& ranked, std::vector<Detection<T>>& found) {
  Suppressor<T> of_boxes(attrs.threshold, attrs.eta, attrs.normalized);
  Suppressor<T, Polygon> of_polygons(attrs.threshold, attrs.eta, attrs.normalized);
  const int64_t first = std::ssize(found);
  for (const auto& [score, box] : ranked) {
    if (std::ssize(found) - first == attrs.keep_top_k) break;  // No later one could outrank these.
    const bool keeps = scene.width == 4 ? of_boxes.Keeps(scene.BoxOf(label, box))
                                        : of_polygons.Keeps(Polygon(scene.CornersOf(label, box)));
    if (keeps) found.push_back({label, box, score});
  }
}

// Applies the matrix NMS of SOLOv2. A box's score decays with its overlap with each higher-scoring
// box, but less if that box is itself overlapped.
template <typename T>
void Decay(const Nms& attrs, const Scene<T>& scene, int64_t label,
           const std::vector<Candidate<T>>& ranked, std::vector<Detection<T>>& found) {
  std::vector<T> covered(ranked.size());
  for (size_t i = 0; i < ranked.size(); ++i) {
    const Box<T> box = scene.BoxOf(label, ranked[i].index);
    T factor = 1;
    for (size_t j = 0; j < i; ++j) {
      const T overlap = box.Overlap(scene.BoxOf(label, ranked[j].index), attrs.normalized ? 0 : 1);
      covered[i] = std::max(covered[i], overlap);
      factor = std::min<T>(
          factor, attrs.gaussian
                      ? std::exp((covered[j] * covered[j] - overlap * overlap) * attrs.sigma)
                      : (1 - overlap) / (1 - covered[j]));
    }
    const T score = factor * ranked[i].score;
    if (score > attrs.post_threshold) found.push_back({label, ranked[i].index, score});
  }
}

template <typename T>
std::vector<Detection<T>> Detect(const Nms& attrs, const Scene<T>& scene) {
  const bool decays = attrs.form == Form::kMatrix;
  std::vector<Detection<T>> found;
  std::vector<Candidate<T>> ranked;
  for (int64_t label = 0; scene.count > 0 && label < scene.classes; ++label) {
    if (label == attrs.background) continue;
    ranked.clear();
    for (int64_t box = 0; box < scene.count; ++box) {
      const T score = scene.ScoreOf(label, box);
      if (score > attrs.score_threshold) ranked.push_back({score, box});
    }
    KeepBest(ranked, attrs.nms_top_k);
    (decays ? Decay<T> : SuppressGreedily<T>)(attrs, scene, label, ranked, found);
  }

  // Rows are sorted by label, and then by score if the boxes are shared and by position if not.
  const auto put_in_order = [&] {
    std::ranges::stable_sort(found, {}, [&](const Detection<T>& detection) {
      return std::tuple(detection.label, scene.shared ? 0 : detection.box);
    });
  };
  put_in_order();
  std::ranges::stable_sort(found, std::greater(), &Detection<T>::score);
  if (attrs.keep_top_k >= 0 && attrs.keep_top_k < std::ssize(found))
    found.resize(static_cast<size_t>(attrs.keep_top_k));
  if (!decays) put_in_order();
  return found;
}

void InferNms(const Nms& attrs, InferContext& ctx) {
  const Operand& boxes = ctx.In("BBoxes");
  const Operand& scores = ctx.In("Scores");
  const bool local = attrs.form == Form::kLocal;
  const bool shared = scores.rank() != 2 || attrs.form == Form::kMatrix || local;
  const bool takes_polygons = shared && attrs.form != Form::kMatrix;
  const Dim width = takes_polygons ? boxes.dim(2) : 4;
  Require(width.MayBe(4) || (width.MayBeAtLeast(8) && width.MayBeMultipleOf(8)),
          "{} has the shape {}, expected 4 coordinates for boxes or a multiple of 8 for polygons",
          boxes, boxes.shape);
  RequireShape(boxes, {Dim(), Dim(), width});
  RequireShape(scores, shared ? Shape{boxes.dim(0), local ? 1 : Dim(), boxes.dim(1)}
                              : Shape{boxes.dim(0), boxes.dim(1)});
  ctx.Output("Out", RowsByImage(boxes.dtype, attrs.HasIndex() ? width + kBeforeCorners : Dim()));
  if (attrs.HasIndex()) ctx.Output("Index", RowsByImage(DType::kInt32, 1));
  if (attrs.CountsSlot() != nullptr)
    ctx.Output(attrs.CountsSlot(), {DType::kInt32, {shared ? boxes.dim(0) : Dim()}});
}

// The first pass of EAST's locality-aware NMS. Each run of neighbours that overlap becomes their
// mean, weighted by score, with the sum of their scores. That replaces the first of them, and the
// others get a score that passes no threshold.
template <typename T>
void MergeNeighbours(const Nms& attrs, LoDTensor& boxes, LoDTensor& all_scores) {
  const int64_t count = boxes.dims()[1];
  const int64_t width = boxes.dims()[2];
  const std::span<T> scores = all_scores.data<T>();
  const auto overlap = [&](std::span<const T> a, std::span<const T> b) -> double {
    if (width > 4) return Polygon(a).Overlap(Polygon(b), 0);
    return Box<T>::At(a.data()).Overlap(Box<T>::At(b.data()), attrs.normalized ? 0 : 1);
  };
  for (int64_t run = 0, i = 1; i < std::ssize(scores); ++i) {
    const std::span<T> merged = boxes.data<T>().subspan(run * width, width);
    const std::span<T> next = boxes.data<T>().subspan(i * width, width);
    if (i % count != 0 && overlap(next, merged) > attrs.threshold) {
      for (int64_t k = 0; k < width; ++k)
        merged[k] = (next[k] * scores[i] + merged[k] * scores[run]) / (scores[i] + scores[run]);
      scores[run] += std::exchange(scores[i], -std::numeric_limits<T>::infinity());
    } else {
      run = i;
    }
  }
}

template <typename T>
void ComputeNmsOf(const Nms& attrs, ComputeContext& ctx) {
  const Operand& boxes = ctx.In("BBoxes");
  const Operand& scores = ctx.In("Scores");
  const bool shared = scores.rank() == 3;
  LoD::Level firsts;
  if (shared) {
    for (int64_t image = 0; image <= boxes.size(0); ++image)
      firsts.push_back(image * boxes.size(1));
  } else {
    firsts = ImageOffsets(boxes, attrs.form == Form::kThird ? ctx.In("RoisNum") : Operand());
  }

  const bool local = attrs.form == Form::kLocal;
  LoDTensor corners = local ? boxes.value->Clone() : *boxes.value;
  LoDTensor confidences = local ? scores.value->Clone() : *scores.value;
  if (local) MergeNeighbours<T>(attrs, corners, confidences);

  const int64_t width = boxes.size(2);
  std::vector<T> rows;
  std::vector<int32_t> positions;
  LoD::Level offsets = {0};
  for (size_t image = 0; image + 1 < firsts.size(); ++image) {
    const Scene<T> scene{corners.data<T>().data(),
                         confidences.data<T>().data(),
                         firsts[image],
                         firsts[image + 1] - firsts[image],
                         scores.size(1),
                         width,
                         shared};
    for (const auto& [label, index, score] : Detect(attrs, scene)) {
      rows.insert(rows.end(), {static_cast<T>(label), score});
      std::ranges::copy(scene.CornersOf(label, index), std::back_inserter(rows));
      positions.push_back(static_cast<int32_t>(scene.Position(label, index)));
    }
    offsets.push_back(std::ssize(positions));
  }

  const bool marks_nothing = !attrs.HasIndex() && rows.empty();
  ctx.Output("Out", marks_nothing ? RowsOf<T>({-1}, 1, {0, 1})
                                  : RowsOf(rows, width + kBeforeCorners, offsets));
  if (attrs.HasIndex()) ctx.Output("Index", RowsOf(positions, 1, offsets));
  if (attrs.CountsSlot() != nullptr) ctx.Output(attrs.CountsSlot(), CountsOf(offsets));
}

void ComputeNms(const Nms& attrs, ComputeContext& ctx) {
  Visit(kFloats, ctx.In("BBoxes").dtype, [&]<typename T>() { ComputeNmsOf<T>(attrs, ctx); });
}

OpDefiner<Nms> DefineNms(OpRegistry& ops, const char* type, Form form, const char* summary) {
  const Nms attrs{.form = form};
  OpDefiner<Nms> op = ops.Define<Nms>(type, summary, attrs)
                          .Types(kFloats)
                          .In("BBoxes", {.rank = 3})
                          .In("Scores")
                          .Out("Out")
                          .Attr("background_label", &Nms::background, form == Form::kLocal ? -1 : 0)
                          .Attr("score_threshold", &Nms::score_threshold, kRequired)
                          .Attr("nms_top_k", &Nms::nms_top_k, kRequired)
                          .Attr("keep_top_k", &Nms::keep_top_k, kRequired)
                          .Attr("normalized", &Nms::normalized, true)
                          .Infer(InferNms)
                          .Compute(ComputeNms);
  if (attrs.HasIndex()) op.Out("Index", {.types = Types<int32_t>{}, .optional = true});
  if (attrs.CountsSlot() != nullptr) op.Out(attrs.CountsSlot(), kCounts);
  if (form == Form::kMatrix) return op;
  return op.Attr("nms_threshold", &Nms::threshold, 0.3f).Attr("nms_eta", &Nms::eta, 1);
}

struct PlainNms {
  float threshold;
};

void InferPlainNms(const PlainNms& /*attrs*/, InferContext& ctx) {
  RequireShape(ctx.In("Boxes"), {Dim(), 4});
  ctx.Output("KeepBoxesIdxs", {DType::kInt64, {Dim()}});
}

void ComputePlainNms(const PlainNms& attrs, ComputeContext& ctx) {
  const Operand& boxes = ctx.In("Boxes");
  Dims kept;
  Visit(kFloats, boxes.dtype, [&]<typename T>() {
    Suppressor<T> suppressor(attrs.threshold, /*eta=*/1, /*normalized=*/true);
    for (int64_t i = 0; i < boxes.size(0); ++i) {
      if (suppressor.Keeps(Box<T>::At(boxes.value->data<T>().data() + 4 * i))) kept.push_back(i);
    }
  });
  ctx.Output("KeepBoxesIdxs", LoDTensor::From({std::ssize(kept)}, kept));
}

}  // namespace

void RegisterNms(OpRegistry& ops) {
  DefineNms(ops, "multiclass_nms", Form::kFirst,
            "Rows of (label, score, x1, y1, x2, y2), with a LoD by image, from BBoxes [N, M, 4] "
            "and Scores [N, C, M], or from [M, C, 4] with a LoD and [M, C]. A top_k of -1 is no "
            "limit. With nothing found in any image, Out is [[-1]]. In the first form, BBoxes "
            "may instead hold the corners of polygons.");
  DefineNms(ops, "locality_aware_nms", Form::kLocal,
            "Like multiclass_nms for one class, after merging each run of overlapping boxes into "
            "their mean, weighted by score, with the sum of their scores.");
  DefineNms(ops, "multiclass_nms2", Form::kSecond,
            "Like multiclass_nms, with each row's position among all boxes in Index. With nothing "
            "found, there are no rows.");
  DefineNms(ops, "multiclass_nms3", Form::kThird,
            "Like multiclass_nms2. RoisNum may replace the LoD of BBoxes, and NmsRoisNum counts "
            "each image's rows.")
      .In("RoisNum", kCounts);
  DefineNms(ops, "matrix_nms", Form::kMatrix,
            "Like multiclass_nms3, but an overlap lowers a box's score, and rows go by score.")
      .Attr("post_threshold", &Nms::post_threshold, 0)
      .Attr("use_gaussian", &Nms::gaussian, false)
      .Attr("gaussian_sigma", &Nms::sigma, 2);

  ops.Define<PlainNms>("nms",
                       "The positions of the Boxes, given best first, that overlap no kept box by "
                       "more than iou_threshold.")
      .Types(kFloats)
      .In("Boxes", {.rank = 2})
      .Out("KeepBoxesIdxs", {.types = Types<int64_t>{}})
      .Attr("iou_threshold", &PlainNms::threshold, 1, Between(0, 1))
      .Infer(InferPlainNms)
      .Compute(ComputePlainNms);
}

}  // namespace skiff::ops
