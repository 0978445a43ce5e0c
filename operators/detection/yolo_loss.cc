// yolov3_loss. The loss is a sum of terms that each compare one element of X with a target. They
// are listed once, and both the operator and its gradient work from that list.

#include <algorithm>
#include <cmath>

#include "framework/memory_meter.h"
#include "operators/detection/family.h"
#include "operators/detection/suppression.h"

namespace skiff::ops {
namespace {

struct YoloLoss {
  Dims anchors, anchor_mask;
  int64_t classes, downsample_ratio;
  float ignore_thresh, scale;
  bool use_label_smooth;
};

// An anchor's channels are x, y, width, height, the objectness, and then the classes.
constexpr int64_t kObjectnessEntry = 4, kFirstClassEntry = 5;

void InferYoloLoss(const YoloLoss& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& truths = ctx.In("GTBox");
  const int64_t anchors = std::ssize(attrs.anchor_mask);
  Require(!attrs.anchors.empty() && attrs.anchors.size() % 2 == 0,
          "anchors is {}, expected pairs of a width and a height", attrs.anchors);
  Require(anchors > 0 && std::ranges::max(attrs.anchor_mask) < std::ssize(attrs.anchors) / 2,
          "anchor_mask is {}, expected some of the {} anchors", attrs.anchor_mask,
          attrs.anchors.size() / 2);
  RequireShape(x, {Dim(), (Dim(attrs.classes) + kFirstClassEntry) * anchors, x.dim(3), x.dim(2)});
  RequireShape(truths, {x.dim(0), Dim(), 4});
  RequireShape(ctx.In("GTLabel"), {x.dim(0), truths.dim(1)});
  RequireShape(ctx.In("GTScore"), {x.dim(0), truths.dim(1)});
  ctx.Output("Loss", {x.dtype, {x.dim(0)}});
  ctx.Output("ObjectnessMask", {x.dtype, {x.dim(0), anchors, x.dim(2), x.dim(3)}});
  ctx.Output("GTMatchMask", {DType::kInt32, {x.dim(0), truths.dim(1)}});
}

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }

double RealAt(const LoDTensor& tensor, int64_t i) {
  return tensor.dtype() == DType::kFloat32 ? tensor.data<float>()[i] : tensor.data<double>()[i];
}

// A box by its centre and its size, as shares of the image.
struct CentredBox {
  double x, y, width, height;

  double Overlap(const CentredBox& other) const { return Corners().Overlap(other.Corners(), 0); }
  Box<double> Corners() const {
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }
};

// The sigmoid cross entropy of an element of X against a target, or else their distance.
struct YoloTerm {
  int64_t index;
  double target, weight;
  bool is_distance = false;

  double Loss(double x) const {
    if (is_distance) return weight * std::abs(x - target);
    return weight * (std::max(x, 0.0) - x * target + std::log1p(std::exp(-std::abs(x))));
  }
  double Slope(double x) const {
    if (is_distance) return x > target ? weight : -weight;
    return weight * (Logistic(x) - target);
  }
};

// Assigns the true boxes of a batch to anchors and cells. A prediction is one anchor of one cell of
// one image, and they are numbered as in ObjectnessMask.
class YoloTargets {
 public:
  YoloTargets(const YoloLoss& attrs, const OpContext& ctx)
      : attrs_(attrs), ctx_(ctx), x_(*ctx.In("X").value), side_(x_.dims()[2]) {
    const int64_t per_image = std::ssize(attrs.anchor_mask) * side_ * side_;
    const int64_t count = ctx.In("GTBox").size(1);
    // Each true box may add a term for each of its entries.
    MemoryMeter::RequireRoom(
        {DType::kUint8,
         {x_.dims()[0], count, kFirstClassEntry + attrs.classes, int64_t{sizeof(YoloTerm)}}});
    objectness_.resize(x_.dims()[0] * per_image);
    matches_.resize(x_.dims()[0] * count, -1);
    for (int64_t image = 0; per_image > 0 && image < x_.dims()[0]; ++image) {
      std::vector<std::pair<int64_t, CentredBox>> truths;
      for (int64_t i = image * count; i < (image + 1) * count; ++i) {
        const auto entry = [&](int64_t k) { return RealAt(*ctx.In("GTBox").value, 4 * i + k); };
        // Boxes with no size pad the list.
        if (entry(2) < 1e-6 || entry(3) < 1e-6) continue;
        truths.emplace_back(i, CentredBox{entry(0), entry(1), entry(2), entry(3)});
      }
      for (int64_t i = image * per_image; i < (image + 1) * per_image; ++i) {
        const CentredBox predicted = Predicted(i);
        double best = 0;
        for (const auto& truth : truths) best = std::max(best, predicted.Overlap(truth.second));
        if (best > attrs.ignore_thresh) objectness_[i] = kIgnored;
      }
      for (const auto& [i, box] : truths) Assign(image, i, box);
    }
    for (int64_t i = 0; i < std::ssize(objectness_); ++i) {
      const bool is_object = objectness_[i] > 1e-5;
      if (objectness_[i] <= kIgnored / 2) continue;
      terms_.push_back(
          {IndexOf(i, kObjectnessEntry), is_object ? 1.0 : 0.0, is_object ? objectness_[i] : 1});
    }
  }

  const std::vector<YoloTerm>& terms() const { return terms_; }
  // For each prediction, the score of its true box, 0 if it has none, or -1 if it is ignored.
  const std::vector<double>& objectness() const { return objectness_; }
  // For each true box, the position of its anchor in anchor_mask, or -1.
  const std::vector<int32_t>& matches() const { return matches_; }

 private:
  static constexpr double kIgnored = -1;

  int64_t IndexOf(int64_t prediction, int64_t entry) const {
    const int64_t cells = side_ * side_;
    return (prediction / cells * (kFirstClassEntry + attrs_.classes) + entry) * cells +
           prediction % cells;
  }

  CentredBox Anchor(int64_t anchor) const {
    const double pixels = static_cast<double>(attrs_.downsample_ratio) * static_cast<double>(side_);
    return {0, 0, static_cast<double>(attrs_.anchors[2 * anchor]) / pixels,
            static_cast<double>(attrs_.anchors[2 * anchor + 1]) / pixels};
  }

  CentredBox Predicted(int64_t prediction) const {
    const auto entry = [&](int64_t k) { return RealAt(x_, IndexOf(prediction, k)); };
    const auto centre = [&](int64_t cell, int64_t k) {
      const double within = (Logistic(entry(k)) - 0.5) * attrs_.scale + 0.5;
      return (static_cast<double>(cell) + within) / static_cast<double>(side_);
    };
    const CentredBox anchor =
        Anchor(attrs_.anchor_mask[prediction / (side_ * side_) % std::ssize(attrs_.anchor_mask)]);
    return {centre(prediction % side_, 0), centre(prediction / side_ % side_, 1),
            anchor.width * std::exp(entry(2)), anchor.height * std::exp(entry(3))};
  }

  // Of all anchors, including those of the network's other outputs, the most similar in shape.
  int64_t BestAnchor(const CentredBox& box) const {
    const CentredBox shape{0, 0, box.width, box.height};
    int64_t best = 0;
    for (int64_t anchor = 1; anchor < std::ssize(attrs_.anchors) / 2; ++anchor) {
      if (Anchor(anchor).Overlap(shape) > Anchor(best).Overlap(shape)) best = anchor;
    }
    return best;
  }

  // Makes true box `i` the target of the prediction at its centre, if its anchor is in this output.
  void Assign(int64_t image, int64_t i, const CentredBox& box) {
    const auto anchor = std::ranges::find(attrs_.anchor_mask, BestAnchor(box));
    if (anchor == attrs_.anchor_mask.end()) return;
    matches_[i] = static_cast<int32_t>(anchor - attrs_.anchor_mask.begin());
    const int32_t label = ctx_.In("GTLabel").value->data<int32_t>()[i];
    Require(label >= 0 && label < attrs_.classes, "{} holds {}, expected 0 to {}",
            ctx_.In("GTLabel"), label, attrs_.classes - 1);
    Require(box.x >= 0 && box.x < 1 && box.y >= 0 && box.y < 1,
            "{} has a centre at ({}, {}), expected one in [0, 1)", ctx_.In("GTBox"), box.x, box.y);

    // The product has the precision of X, because that decides the cell of a centre on a border.
    const auto in_cells = [&](double share) {
      const double cells = share * static_cast<double>(side_);
      return x_.dtype() == DType::kFloat32 ? static_cast<float>(cells) : cells;
    };
    const int64_t column = std::min(static_cast<int64_t>(in_cells(box.x)), side_ - 1);
    const int64_t row = std::min(static_cast<int64_t>(in_cells(box.y)), side_ - 1);
    const int64_t at =
        ((image * std::ssize(attrs_.anchor_mask) + matches_[i]) * side_ + row) * side_ + column;
    const double score = ctx_.In("GTScore") ? RealAt(*ctx_.In("GTScore").value, i) : 1;
    objectness_[at] = score;

    const double weight = (2 - box.width * box.height) * score;  // Small boxes count for more.
    terms_.push_back({IndexOf(at, 0), in_cells(box.x) - static_cast<double>(column), weight});
    terms_.push_back({IndexOf(at, 1), in_cells(box.y) - static_cast<double>(row), weight});
    terms_.push_back({IndexOf(at, 2), std::log(box.width / Anchor(*anchor).width), weight, true});
    terms_.push_back({IndexOf(at, 3), std::log(box.height / Anchor(*anchor).height), weight, true});
    const double smoothing =
        attrs_.use_label_smooth ? 1 / std::max(static_cast<double>(attrs_.classes), 40.0) : 0;
    for (int64_t c = 0; c < attrs_.classes; ++c)
      terms_.push_back(
          {IndexOf(at, kFirstClassEntry + c), c == label ? 1 - smoothing : smoothing, score});
  }

  const YoloLoss& attrs_;
  const OpContext& ctx_;
  const LoDTensor& x_;
  int64_t side_;  // of the square of cells
  std::vector<YoloTerm> terms_;
  std::vector<double> objectness_;
  std::vector<int32_t> matches_;
};

void ComputeYoloLoss(const YoloLoss& attrs, ComputeContext& ctx) {
  const Operand& x = ctx.In("X");
  const YoloTargets targets(attrs, ctx);
  const int64_t image_size = x.numel(1, 4);
  std::vector<double> losses(x.size(0));
  for (const YoloTerm& term : targets.terms())
    losses[term.index / image_size] += term.Loss(RealAt(*x.value, term.index));
  const Dims predictions = {x.size(0), std::ssize(attrs.anchor_mask), x.size(2), x.size(3)};
  ctx.Output("Loss", LoDTensor::From({x.size(0)}, losses).Cast(x.dtype));
  ctx.Output("ObjectnessMask", LoDTensor::From(predictions, targets.objectness()).Cast(x.dtype));
  ctx.Output("GTMatchMask", LoDTensor::From(ctx.In("GTLabel").sizes(), targets.matches()));
}

void ComputeYoloLossGrad(const YoloLoss& attrs, ComputeContext& ctx) {
  const Operand& x = ctx.In("X");
  const LoDTensor& d_loss = *ctx.In("Loss@GRAD").value;
  const YoloTargets targets(attrs, ctx);
  const int64_t image_size = x.numel(1, 4);
  LoDTensor d_x(x.dtype, x.sizes());
  Visit(kFloats, x.dtype, [&]<typename T>() {
    const std::span<T> slopes = d_x.data<T>();
    std::ranges::fill(slopes, 0);
    for (const YoloTerm& term : targets.terms()) {
      slopes[term.index] += static_cast<T>(term.Slope(RealAt(*x.value, term.index)) *
                                           RealAt(d_loss, term.index / image_size));
    }
  });
  ctx.Output("X@GRAD", d_x.WithLoD(x.lod));
}

}  // namespace

void RegisterYoloLoss(OpRegistry& ops) {
  ops.Define<YoloLoss>("yolov3_loss",
                       "The loss of each image for one square output of YOLOv3. GTBox has (x, y, "
                       "width, height) as shares of the image. A prediction that overlaps one by "
                       "more than ignore_thresh is not penalised as background.")
      .Types(kFloats)
      .In("X", {.rank = 4})
      .In("GTBox", {.rank = 3})
      .In("GTLabel", {.types = Types<int32_t>{}})
      .In("GTScore", kOptional)
      .Out("Loss")
      .Out("ObjectnessMask", kOptional)
      .Out("GTMatchMask", {.types = Types<int32_t>{}, .optional = true})
      .Attr("anchors", &YoloLoss::anchors, kRequired, AtLeast(1))
      .Attr("anchor_mask", &YoloLoss::anchor_mask, kRequired, AtLeast(0))
      .Attr("class_num", &YoloLoss::classes, 1, AtLeast(1))
      .Attr("downsample_ratio", &YoloLoss::downsample_ratio, 32, AtLeast(1))
      .Attr("ignore_thresh", &YoloLoss::ignore_thresh, 0.7f)
      .Attr("scale_x_y", &YoloLoss::scale, 1)
      .Attr("use_label_smooth", &YoloLoss::use_label_smooth, true)
      .Infer(InferYoloLoss)
      .Compute(ComputeYoloLoss)
      .Grad({.of = {"X"}, .reads = {"X", "GTBox", "GTLabel", "GTScore"}})
      .Compute(ComputeYoloLossGrad);
}

}  // namespace skiff::ops
