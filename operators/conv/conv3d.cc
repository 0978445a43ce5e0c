// conv3d and conv3d_transpose. The planes that meet in one plane of the output are laid side by
// side as channels, and the rest is a conv2d, with its tuned kernels and its gradients.

#include <algorithm>

#include "operators/common/fused_attrs.h"
#include "operators/conv/family.h"

namespace skiff::ops {
namespace {

struct Conv3d {
  bool transposed = false;
  Dims strides{}, paddings{}, dilations{}, output_padding{}, output_size{};
  PaddingAlgorithm padding_algorithm{};
  int64_t groups = 1;
  Layout layout{};

  // [before, after] for each axis.
  Dims Paddings() const {
    const Dims& p = paddings;
    Require((p.size() == 3 || p.size() == 6) && strides.size() == 3 && dilations.size() == 3,
            "strides is {}, paddings {} and dilations {}; each needs values for 3 axes", strides, p,
            dilations);
    for (const Dims* list : {&output_padding, &output_size})
      Require(list->empty() || list->size() == 3, "{} needs values for 3 axes", *list);
    return p.size() == 6 ? p : Dims{p[0], p[0], p[1], p[1], p[2], p[2]};
  }
};

struct DepthWindows {
  DepthWindows(const Conv3d& attrs, const OpContext& ctx)
      : depth(ctx.In("Input").dim(attrs.layout == Layout::kNCHW ? 2 : 1)),
        taps(ctx.In("Filter").dim(2)) {
    const Dims p = attrs.Paddings();
    stride = attrs.strides[0];
    dilation = attrs.padding_algorithm == PaddingAlgorithm::kSame ? 1 : attrs.dilations[0];
    const Padding padding =
        ResolvePadding(attrs.padding_algorithm, Dims{p[0], p[1], 0, 0}, 0, depth, taps, stride);
    before = padding.before;
    const Dim overhang = (taps - 1) * dilation + 1 - padding.before - padding.after;
    if (!attrs.transposed) {
      planes = CountWindows(depth - overhang, stride);
    } else if (attrs.output_size.empty()) {
      planes = (depth - 1) * stride + overhang +
               (attrs.output_padding.empty() ? 0 : attrs.output_padding[0]);
    } else {
      planes = attrs.output_size[0];
    }
    Require(planes.MayBeAtLeast(1), "{} has the shape {}, which is too small for {}",
            ctx.In("Input"), ctx.In("Input").shape, ctx.In("Filter"));
  }

  Dim depth, taps, before, planes;
  int64_t stride, dilation;
};

void InferConvPlanes(const Conv3d& attrs, InferContext& ctx) {
  const DepthWindows windows(attrs, ctx);
  ctx.Output("Out", {DType::kInt64, {windows.planes, windows.taps}});
}

void EmitConvPlanes(const Conv3d& attrs, Emitter& emit) {
  const DepthWindows w(attrs, emit);
  const Operand& out = emit.Out("Out");
  Dims sources;
  for (int64_t plane = 0; plane < out.size(0); ++plane) {
    for (int64_t tap = 0; tap < out.size(1); ++tap) {
      const int64_t shift = tap * w.dilation - w.before.value();
      const int64_t source =
          attrs.transposed ? (plane - shift) / w.stride : plane * w.stride + shift;
      const bool meets = !attrs.transposed || (plane - shift) % w.stride == 0;
      sources.push_back(meets && source >= 0 ? std::min(source, w.depth.value()) : w.depth.value());
    }
  }
  emit.View(out, emit.Constant(LoDTensor::From(out.sizes(), sources)).address);
}

// This rule serves only the builder. The rules of the recipe's steps give the new extents.
void InferConv3d(const Conv3d& /*attrs*/, InferContext& ctx) {
  Shape shape(5);
  shape[0] = ctx.In("Input").dim(0);
  ctx.Output("Output", {ctx.In("Input").dtype, shape});
}

std::vector<AttrDesc> PlaneAttrs(const Conv3d& attrs, const Recipe& r) {
  const auto from = [](const Dims& list, int64_t first) {
    return Dims(list.begin() + std::min(first, std::ssize(list)), list.end());
  };
  std::vector<AttrDesc> result = {{"paddings", from(attrs.Paddings(), 2)},
                                  {"strides", from(attrs.strides, 1)},
                                  {"dilations", from(attrs.dilations, 1)},
                                  {"groups", attrs.groups}};
  if (const Attribute* algorithm = r.op().FindAttr("padding_algorithm"))
    result.push_back({"padding_algorithm", *algorithm});
  if (attrs.transposed) {
    result.push_back({"output_padding", from(attrs.output_padding, 1)});
    result.push_back({"output_size", from(attrs.output_size, 1)});
  }
  return result;
}

void Conv3dRecipe(const Conv3d& attrs, Recipe& r) {
  const auto permute = [](const Term& x, const Dims& order) {
    return x.Then("transpose2", {{"axis", order}});
  };
  const auto merge = [](const Term& x, int64_t first) {
    return x.Then("flatten_contiguous_range", {{"start_axis", first}, {"stop_axis", first + 1}});
  };
  const auto extents = [&](const Term& of, int64_t first, int64_t end) {
    return r.Apply("slice", {{"Input", r.Apply("shape", {{"Input", of}})}},
                   {{"axes", Dims{0}}, {"starts", Dims{first}}, {"ends", Dims{end}}});
  };
  const bool first = attrs.layout == Layout::kNCHW;
  const Term x = first ? r.In("Input") : permute(r.In("Input"), {0, 4, 1, 2, 3});
  const Term sources =
      r.Apply(r.op().type + "_planes", {{"Input", r.In("Input")}, {"Filter", r.In("Filter")}},
              UnfusedAttrs(r.op()));
  const Term padded = x.Then("pad", {{"paddings", Dims{0, 0, 0, 0, 0, 1, 0, 0, 0, 0}}});
  const Term taken =
      r.Apply("gather", {{"X", padded}, {"Index", merge(sources, 0)}}, {{"axis", 2}});
  const Term apart = r.Apply(
      "concat", {{"X", extents(x, 0, 2)}, {"X", extents(sources, 0, 2)}, {"X", extents(x, 3, 5)}});
  // [batch, planes, channels, taps, height, width]
  const Term windows =
      permute(r.Apply("reshape2", {{"X", taken}, {"Shape", apart}}), {0, 2, 1, 3, 4, 5});
  const Term filter = attrs.transposed ? merge(permute(r.In("Filter"), {0, 2, 1, 3, 4}), 0)
                                       : merge(r.In("Filter"), 1);
  const Term planes =
      r.Apply(attrs.transposed ? "conv2d_transpose" : "conv2d",
              {{"Input", merge(merge(windows, 2), 0)}, {"Filter", filter}}, PlaneAttrs(attrs, r));
  const Term shape =
      r.Apply("concat", {{"X", extents(windows, 0, 2)}, {"X", extents(planes, 1, 4)}});
  const Term product = permute(r.Apply("reshape2", {{"X", planes}, {"Shape", shape}}),
                               first ? Dims{0, 2, 1, 3, 4} : Dims{0, 1, 3, 4, 2});
  r.Output("Output", ApplyFusedTail(product));
}

OpDefiner<Conv3d> DefineConv3d(OpRegistry& ops, const std::string& type, const std::string& summary,
                               bool transposed, Use use) {
  OpDefiner<Conv3d> op = ops.Define<Conv3d>(type, summary, {.transposed = transposed})
                             .Types(kFloats)
                             .In("Input", {.rank = 5, .use = use})
                             .In("Filter", {.rank = 5, .use = use})
                             .Attr("strides", &Conv3d::strides, {1, 1, 1}, AtLeast(1))
                             .Attr("paddings", &Conv3d::paddings, {0, 0, 0}, AtLeast(0))
                             .Attr("dilations", &Conv3d::dilations, {1, 1, 1}, AtLeast(1))
                             .Attr("groups", &Conv3d::groups, 1, AtLeast(1))
                             .Choice("padding_algorithm", &Conv3d::padding_algorithm, kPaddingNames)
                             .Choice("data_format", &Conv3d::layout,
                                     {{"NCDHW", Layout::kNCHW},
                                      {"NDHWC", Layout::kNHWC},
                                      {"NCHW", Layout::kNCHW},
                                      {"NHWC", Layout::kNHWC},
                                      {"AnyLayout", Layout::kNCHW}});
  if (!transposed) return op;
  return op.Attr("output_padding", &Conv3d::output_padding, {}, AtLeast(0))
      .Attr("output_size", &Conv3d::output_size, {}, AtLeast(1));
}

}  // namespace

void RegisterConv3d(OpRegistry& ops) {
  for (const bool transposed : {false, true}) {
    const std::string type = transposed ? "conv3d_transpose" : "conv3d";
    DefineConv3d(ops, type, Format("As conv2d{}, for volumes.", transposed ? "_transpose" : ""),
                 transposed, Use::kData)
        .In("ResidualData", {.rank = 5, .optional = true})
        .Out("Output")
        .Neutral("fuse_activation", "")
        .Neutral("fuse_relu", false)
        .Neutral("fuse_residual_connection", false)
        .Unfuse(Conv3dRecipe)
        .Infer(InferConv3d)
        .Recipe(Conv3dRecipe);
    DefineConv3d(ops, type + "_planes",
                 Format("For each plane that {} gives and each of Filter, the plane of Input "
                        "that they meet, or its depth for none.",
                        type),
                 transposed, Use::kShape)
        .Out("Out", {.types = Types<int64_t>{}})
        .Infer(InferConvPlanes)
        .Kernel(EmitConvPlanes);
  }
}

}  // namespace skiff::ops
