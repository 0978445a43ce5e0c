// The operators that decode a network's outputs into boxes: box_coder, yolo_box, box_clip and
// polygon_box_transform.

#include "operators/detection/bodies.h"
#include "operators/detection/family.h"

namespace skiff::ops {
namespace {

struct BoxCoder {
  bool decode, normalized;
  int64_t axis;
  std::vector<float> variance;

  bool PriorByRow() const { return decode && axis == 1; }
};

void InferBoxCoder(const BoxCoder& attrs, InferContext& ctx) {
  const Operand& priors = ctx.In("PriorBox");
  const Operand& targets = ctx.In("TargetBox");
  RequireShape(priors, {Dim(), 4});
  RequireShape(ctx.In("PriorBoxVar"), priors.shape);
  Require(attrs.variance.empty() || (attrs.variance.size() == 4 && !ctx.In("PriorBoxVar")),
          "variance has {} values, expected 4, or none if the input PriorBoxVar is given",
          attrs.variance.size());
  Shape shape = {Dim(), Dim(), 4};
  shape[attrs.PriorByRow() ? 0 : 1] = priors.dim(0);
  RequireShape(targets, attrs.decode ? shape : Shape{Dim(), 4});
  shape[0] = shape[0].Or(targets.dim(0));
  if (attrs.decode) shape[1] = shape[1].Or(targets.dim(1));
  ctx.Output("OutputBox", {targets.dtype, shape, attrs.PriorByRow() ? priors.lod : targets.lod});
}

void EmitBoxCoder(const BoxCoder& attrs, Emitter& emit) {
  const Operand& out = emit.Out("OutputBox");
  BoxCoderBody body{out.size(1), attrs.decode, attrs.PriorByRow(), attrs.normalized, {1, 1, 1, 1}};
  std::ranges::copy(attrs.variance, body.variances.begin());
  emit.Map(kFloats, out.numel() / 4, body, emit.In("PriorBox"), emit.In("PriorBoxVar"),
           emit.In("TargetBox"), out);
}

void InferBoxClip(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& boxes = ctx.In("Input");
  const Operand& infos = ctx.In("ImInfo");
  Require(boxes.rank() >= 2 && boxes.dim(-1).MayBeMultipleOf(4),
          "{} has the shape {}, expected boxes of 4 numbers along the last axis", boxes,
          boxes.shape);
  RequireShape(infos, {Dim(), 3});
  if (boxes.lod.empty()) {
    Require(infos.dim(0).MayBe(1) || infos.dim(0).MayBe(boxes.dim(0)),
            "{} has no LoD, expected one that assigns its boxes to the {} images", boxes,
            infos.dim(0));
  } else if (boxes.lod.known()) {
    RequireShape(infos, {std::ssize(boxes.lod.offsets().back()) - 1, 3});
  }
  ctx.Output("Output", boxes);
}

void EmitBoxClip(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& boxes = emit.In("Input");
  const Operand& infos = emit.In("ImInfo");
  Dims images;
  for (int64_t image = 0; image < infos.size(0); ++image) {
    const int64_t end = boxes.lod.empty()
                            ? (image + 1) * (boxes.size(0) / infos.size(0))
                            : boxes.lod.offsets().back()[static_cast<size_t>(image) + 1];
    images.resize(static_cast<size_t>(end), image);
  }
  emit.Map(kFloats, boxes.numel(), BoxClipBody{boxes.numel(1, boxes.rank())}, boxes, infos,
           emit.Table(images), emit.Out("Output"));
}

struct YoloBox {
  Dims anchors;
  int64_t classes, downsample_ratio;
  float threshold, scale, iou_factor;
  bool iou_aware, clip;
};

void InferYoloBox(const YoloBox& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const int64_t anchors = std::ssize(attrs.anchors) / 2;
  Require(anchors > 0 && attrs.anchors.size() % 2 == 0,
          "anchors is {}, expected pairs of a width and a height", attrs.anchors);
  const Dim channels = (Dim(attrs.classes) + (attrs.iou_aware ? 6 : 5)) * anchors;
  Require(x.dim(1).MayBe(channels), "{} has {} channels, but {} anchors and {} classes need {}", x,
          x.dim(1), anchors, attrs.classes, channels);
  RequireShape(ctx.In("ImgSize"), {x.dim(0), 2});
  const Dim boxes = x.dim(2) * x.dim(3) * anchors;
  ctx.Output("Boxes", {x.dtype, {x.dim(0), boxes, 4}});
  ctx.Output("Scores", {x.dtype, {x.dim(0), boxes, attrs.classes}});
}

void EmitYoloBox(const YoloBox& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const YoloBoxBody body{.anchors = std::ssize(attrs.anchors) / 2,
                         .height = x.size(2),
                         .width = x.size(3),
                         .classes = attrs.classes,
                         .downsample_ratio = attrs.downsample_ratio,
                         .threshold = attrs.threshold,
                         .scale = attrs.scale,
                         .iou_factor = attrs.iou_factor,
                         .iou_aware = attrs.iou_aware,
                         .clip = attrs.clip};
  emit.Map(kFloats, emit.Out("Boxes").numel() / 4, body, x, emit.In("ImgSize").As<int32_t>(),
           emit.Table(attrs.anchors), emit.Out("Boxes"), emit.Out("Scores"));
}

void InferPolygonBoxes(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("Input");
  Require(x.dim(1).MayBeMultipleOf(2), "{} has {} channels, expected pairs of x and y", x,
          x.dim(1));
  ctx.Output("Output", x);
}

void EmitPolygonBoxes(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& x = emit.In("Input");
  emit.Map(kFloats, x.numel(), PolygonOffsetsBody{x.size(2), x.size(3)}, emit.Out("Output"), x);
}

}  // namespace

void RegisterBoxCoders(OpRegistry& ops) {
  ops.Define<BoxCoder>("box_coder",
                       "Encodes [N, 4] boxes as [N, M, 4] offsets from M prior boxes, or decodes "
                       "such offsets. With axis 1, decoding has a prior for each of the N rows.")
      .Types(kFloats)
      .In("PriorBox", {.rank = 2})
      .In("PriorBoxVar", {.rank = 2, .optional = true})
      .In("TargetBox")
      .Out("OutputBox")
      .Choice("code_type", &BoxCoder::decode,
              {{"encode_center_size", false}, {"decode_center_size", true}})
      .Attr("box_normalized", &BoxCoder::normalized, true)
      .Attr("axis", &BoxCoder::axis, 0, Between(0, 1))
      .Attr("variance", &BoxCoder::variance, {})
      .Infer(InferBoxCoder)
      .Kernel(EmitBoxCoder);

  ops.Define("box_clip",
             "Clips boxes to their images, which the LoD of Input tells. A row of ImInfo is a "
             "height, a width and the scale by which both are divided.")
      .Types(kFloats)
      .In("Input")
      .In("ImInfo", {.rank = 2})
      .Out("Output")
      .Infer(InferBoxClip)
      .Kernel(EmitBoxClip);

  ops.Define<YoloBox>("yolo_box",
                      "The boxes, in pixels of ImgSize, and the class scores of a YOLO head. Both "
                      "are zero where the confidence is under conf_thresh.")
      .Types(kFloats)
      .In("X", {.rank = 4})
      .In("ImgSize", {.rank = 2, .types = Types<int32_t>{}})
      .Out("Boxes")
      .Out("Scores")
      .Attr("anchors", &YoloBox::anchors, kRequired)
      .Attr("class_num", &YoloBox::classes, 1, AtLeast(1))
      .Attr("conf_thresh", &YoloBox::threshold, 0.01f)
      .Attr("downsample_ratio", &YoloBox::downsample_ratio, 32, AtLeast(1))
      .Attr("clip_bbox", &YoloBox::clip, true)
      .Attr("scale_x_y", &YoloBox::scale, 1)
      .Attr("iou_aware", &YoloBox::iou_aware, false)
      .Attr("iou_aware_factor", &YoloBox::iou_factor, 0.5f, Between(0, 1))
      .Infer(InferYoloBox)
      .Kernel(EmitYoloBox);

  ops.Define("polygon_box_transform",
             "The corners that EAST predicts: 4 w - Input in even channels, and 4 h - Input in odd "
             "ones.")
      .Types(kFloats)
      .In("Input", {.rank = 4})
      .Out("Output")
      .Infer(InferPolygonBoxes)
      .Kernel(EmitPolygonBoxes);
}

}  // namespace skiff::ops
