// nearest_interp, linear_interp, bilinear_interp, trilinear_interp, bicubic_interp, the v2 of
// each, and interp_antialias. All of them resample one axis at a time.

#include "operators/image/interpolate.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "operators/image/byte_bodies.h"
#include "operators/image/family.h"

namespace skiff::ops {
namespace {

enum class Method : uint8_t { kNearest, kLinear, kCubic };

struct Interpolate {
  int axes = 0;  // the number of resized axes; 0 allows either 2 or 3
  bool is_v2 = false;
  bool antialias = false;
  int64_t out_d = 0, out_h = 0, out_w = 0;
  std::vector<float> scales{};  // of v2
  float scale = 0;              // of v1; 0 means that it is not set
  Method method = Method::kNearest;
  bool align_corners = false;
  int64_t align_mode = 0;
  Layout layout = Layout::kNCHW;

  int first_axis() const { return layout == Layout::kNCHW ? 2 : 1; }
};

// Returns the scale factor along each spatial axis, or nothing if the size is given another way.
std::vector<float> ScalesOf(const Interpolate& attrs, const OpContext& ctx) {
  const auto axes = static_cast<size_t>(ctx.In("X").rank() - 2);
  if (ctx.In("SizeTensor")) return {};
  std::vector<float> scales = attrs.scale > 0 ? std::vector{attrs.scale} : attrs.scales;
  if (const Operand& tensor = ctx.In("Scale")) {
    if (tensor.value == nullptr) return {};
    const std::span<const float> values = tensor.value->data<float>();
    scales.assign(values.begin(), values.end());
    Require(!scales.empty(), "{} is empty, expected at least one scale", tensor);
  }
  if (scales.size() == 1) scales.resize(axes, float{scales[0]});
  Require(scales.empty() || scales.size() == axes, "there are {} scales, expected 1 or {}",
          scales.size(), axes);
  for (const float scale : scales) {
    Require(scale > 0 && std::isfinite(scale), "a scale is {}, expected above 0", scale);
  }
  return scales;
}

Shape ResizedExtents(const Interpolate& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  const Shape unknown(static_cast<size_t>(x.rank() - 2));
  const std::vector<float> scales = ScalesOf(attrs, ctx);
  if (ctx.In("SizeTensor") || ctx.In("OutSize")) {
    return IntsFrom(ctx, {"SizeTensor", "OutSize"}, {}).value_or(unknown);
  }
  if (scales.empty() && !ctx.In("Scale")) {
    const Shape volume = {attrs.out_d, attrs.out_h, attrs.out_w};
    return {volume.end() - std::ssize(unknown), volume.end()};
  }
  Shape extents = unknown;
  for (size_t i = 0; i < scales.size(); ++i) {
    const Dim input = x.dim(attrs.first_axis() + static_cast<int>(i));
    if (input.known())
      extents[i] = Saturate<int64_t>(static_cast<float>(input.value()) * scales[i]);
  }
  return extents;
}

void InferInterpolate(const Interpolate& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(attrs.axes != 0 || x.rank() == 4 || x.rank() == 5,
          "{} has the shape {}, expected rank 4 or 5", x, x.shape);
  const Shape extents = ResizedExtents(attrs, ctx);
  Require(std::ssize(extents) == x.rank() - 2, "the size is {}, but {} has {} spatial axes",
          extents, x, x.rank() - 2);
  Shape shape = x.shape;
  auto axis = shape.begin() + attrs.first_axis();
  for (const Dim extent : extents) {
    Require(axis->MayBeAtLeast(1) && extent.MayBeAtLeast(1),
            "{} has the shape {} and the new size is {}; each extent must be at least 1", x,
            x.shape, extents);
    *axis++ = extent;
  }
  ctx.Output("Out", {x.dtype, shape, x.lod});
}

// Maps coordinates along one axis. They are float32, as in Paddle, because the precision decides
// which way a tie rounds.
struct AxisMapping {
  int64_t in, out;
  float ratio;  // input pixels for each output pixel

  // Returns the input coordinate of an output pixel, aligning either pixel corners or centres.
  float Source(int64_t i, bool centred) const {
    const auto at = static_cast<float>(i);
    return centred ? static_cast<float>(ratio * (at + 0.5) - 0.5) : ratio * at;
  }

  int64_t Clamp(double coordinate) const {
    return std::clamp<int64_t>(Saturate<int64_t>(coordinate), 0, in - 1);
  }
};

std::vector<AxisMapping> AxisMappingsOf(const Interpolate& attrs, const OpContext& ctx) {
  const Dims extents = ToDims(ResizedExtents(attrs, ctx));
  const Dims dims = ctx.In("X").sizes();
  const auto inputs = dims.begin() + attrs.first_axis();
  const std::vector<float> scales = ScalesOf(attrs, ctx);
  // A scale that leaves the extents unchanged also leaves the pixels unchanged. Paddle 3 runs the
  // v1 operators with the v2 kernels.
  const bool steps_by_scale = (attrs.is_v2 || ctx.paddle_version() >= 3'000'000) &&
                              !scales.empty() &&
                              !std::equal(extents.begin(), extents.end(), inputs);
  // An output axis of one pixel takes the first input pixel, except in Paddle 3.3's trilinear
  // kernel and with antialiasing.
  const bool centres_one_pixel =
      attrs.antialias || (attrs.axes == 3 && ctx.paddle_version() >= 3'003'000);
  std::vector<AxisMapping> mappings;
  for (int i = 0; i < std::ssize(extents); ++i) {
    const int64_t in = inputs[i];
    const int64_t out = extents[i];
    float ratio = 0;
    if (out > 1 && attrs.align_corners) {
      ratio = static_cast<float>(in - 1) / static_cast<float>(out - 1);
    } else if (out > 1 || (centres_one_pixel && !attrs.align_corners)) {
      ratio = steps_by_scale ? 1 / scales[i] : static_cast<float>(in) / static_cast<float>(out);
    }
    mappings.push_back({in, out, ratio});
  }
  return mappings;
}

Picks NearestAlong(const Interpolate& attrs, const AxisMapping& mapping) {
  Picks picks{mapping.in, Dims(mapping.out)};
  for (int64_t i = 0; i < mapping.out; ++i) {
    picks.sources[i] = mapping.Clamp(mapping.Source(i, false) + (attrs.align_corners ? 0.5 : 0.0));
  }
  return picks;
}

// Keys' kernel, for a distance of at most 2.
double CubicWeight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

// Beyond the edges, the edge pixels repeat.
Blend BlendAlong(const Interpolate& attrs, const AxisMapping& mapping) {
  const bool cubic = attrs.method == Method::kCubic;
  const bool centred = !attrs.align_corners && (cubic || attrs.align_mode == 0);
  const int reach = cubic ? 2 : 1;
  Blend blend = Blend::Empty(mapping.in, mapping.out);
  for (int64_t i = 0; i < mapping.out; ++i) {
    const double at = mapping.Source(i, centred);
    const double left = std::floor(at);
    blend.NewSlice();
    for (int tap = 1 - reach; tap <= reach; ++tap) {
      const double distance = std::abs(at - left - tap);
      blend.Add(mapping.Clamp(left + tap), cubic ? CubicWeight(distance, -0.75) : 1 - distance);
    }
  }
  return blend;
}

// When shrinking, the filter is stretched to cover every input pixel, as in Pillow. It is cut off
// at the edges, and its weights are scaled to add up to 1.
Blend AntialiasAlong(const Interpolate& attrs, const AxisMapping& mapping) {
  const bool cubic = attrs.method == Method::kCubic;
  const double reach = cubic ? 2 : 1;
  const double stretch = std::max(mapping.ratio, 1.0f);
  Blend blend = Blend::Empty(mapping.in, mapping.out);
  for (int64_t i = 0; i < mapping.out; ++i) {
    const double centre = mapping.ratio * (static_cast<double>(i) + 0.5) - 0.5;
    const int64_t last = mapping.Clamp(centre + reach * stretch);
    double total = 0;
    blend.NewSlice();
    for (int64_t at = mapping.Clamp(std::ceil(centre - reach * stretch)); at <= last; ++at) {
      const double distance = std::abs(static_cast<double>(at) - centre) / stretch;
      if (distance >= reach) continue;
      blend.Add(at, cubic ? CubicWeight(distance, -0.5) : 1 - distance);
      total += blend.weights.back();
    }
    for (int64_t k = blend.starts[i]; total != 0 && k < blend.starts[i + 1]; ++k)
      blend.weights[k] /= total;
  }
  return blend;
}

template <auto kAlong>
auto Describe(const Interpolate& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  Resampling<decltype(kAlong(attrs, {}))> resampling{
      .outer = x.numel(0, attrs.first_axis()),
      .inner = attrs.layout == Layout::kNCHW ? 1 : x.size(-1)};
  for (const AxisMapping& mapping : AxisMappingsOf(attrs, ctx))
    resampling.Append(kAlong(attrs, mapping));
  return resampling;
}

void EmitResizedBytes(const Interpolate& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  ResizeBytesBody body{
      .axes = {}, .rank = 0, .inner = attrs.layout == Layout::kNCHW ? 1 : x.size(-1)};
  std::vector<float> sources;
  for (const AxisMapping& mapping : AxisMappingsOf(attrs, emit)) {
    // Paddle's terms alternate along the rows of an image, but along the last axis of a volume.
    const int bit = attrs.axes == 2 ? body.rank : attrs.axes - 1 - body.rank;
    body.axes[body.rank++] = {mapping.in, mapping.out, std::ssize(sources), bit};
    for (int64_t i = 0; i < mapping.out; ++i) {
      const float at = mapping.Source(i, !attrs.align_corners && attrs.align_mode == 0);
      sources.push_back(std::clamp(at, 0.0f, static_cast<float>(mapping.in)));
    }
  }
  emit.Map(Types<uint8_t>{}, emit.Out("Out").numel(), body, x, emit.Table(sources),
           emit.Out("Out"));
}

template <bool kTuned>
void EmitLinearResize(const Interpolate& attrs, Emitter& emit) {
  if (emit.In("X").dtype == DType::kUint8) return EmitResizedBytes(attrs, emit);
  ResampleKernel<Describe<BlendAlong>, kTuned>(attrs, emit);
}

OpDefiner<Interpolate> DefineResizing(OpRegistry& ops, std::string type, std::string summary,
                                      const Interpolate& attrs) {
  auto op = ops.Define<Interpolate>(std::move(type), std::move(summary), attrs);
  op.In("X", {.rank = attrs.axes == 0 ? kAnyRank : attrs.axes + 2})
      .In("OutSize", kIntsTensor)
      .In("SizeTensor", kIntsList)
      .In("Scale", {.types = Types<float>{}, .optional = true, .use = Use::kValues})
      .Out("Out")
      .Attr("out_d", &Interpolate::out_d, 0)
      .Attr("out_h", &Interpolate::out_h, 0)
      .Attr("out_w", &Interpolate::out_w, 0);
  attrs.is_v2 ? op.Attr("scale", &Interpolate::scales, {})
              : op.Attr("scale", &Interpolate::scale, 0);
  return op.Attr("align_corners", &Interpolate::align_corners, true)
      .Choice("data_layout", &Interpolate::layout, kLayoutNames)
      .Infer(InferInterpolate)
      .ChannelsLast(SwitchLayout);
}

struct Kind {
  const char* name;  // its interp_method
  Method method;
  int axes;
  const char* summary;
};

void DefineInterpolation(OpRegistry& ops, const Kind& kind, bool is_v2) {
  const std::string type = Format("{}_interp", kind.name);
  const std::string summary =
      is_v2 ? Format(
                  "{} The size comes from the first of SizeTensor, OutSize, Scale, scale and "
                  "out_d, out_h, out_w.",
                  kind.summary)
            : Format("As {}_v2, but a scale sets only the size, and not the step.", type);
  auto op = DefineResizing(ops, is_v2 ? type + "_v2" : type, summary,
                           {.axes = kind.axes, .is_v2 = is_v2});
  kind.method == Method::kLinear ? op.Attr("align_mode", &Interpolate::align_mode, 1)
                                 : op.Ignore("align_mode");
  op.Choice("interp_method", &Interpolate::method, {{kind.name, kind.method}});
  const GradSlots slots{.of = {"X"}, .shapes = {"X"}};
  if (kind.method == Method::kNearest) {
    AsResampling<Describe<NearestAlong>>(op, slots).Linear();
  } else if (kind.method == Method::kLinear) {
    op.Types(Types<Float16, float, double, uint8_t>{})
        .Kernel(EmitLinearResize<false>)
        .Fast(Always<EmitLinearResize<true>, Interpolate>);
    WithResampledGrad<Describe<BlendAlong>>(op, slots).Linear();
  } else {
    AsResampling<Describe<BlendAlong>>(op.Types(kFloatsAndHalf), slots).Linear();
  }
}

}  // namespace

bool IsNearest(const std::any& attrs) {
  const auto* interpolate = std::any_cast<Interpolate>(&attrs);
  return interpolate != nullptr && interpolate->method == Method::kNearest;
}

Resampling<Picks> NearestPicks(const std::any& attrs, const OpContext& ctx) {
  return Describe<NearestAlong>(std::any_cast<const Interpolate&>(attrs), ctx);
}

void RegisterInterpolation(OpRegistry& ops) {
  using enum Method;
  for (const Kind& kind : std::initializer_list<Kind>{
           {"nearest", kNearest, 0, "Resizes images or volumes by their nearest pixel."},
           {"linear", kLinear, 1, "Resizes lines, as bilinear_interp_v2 does images."},
           {"bilinear", kLinear, 2,
            "Resizes images linearly. Without align_corners, an align_mode of 0 puts the centres "
            "of pixels in line, and 1 their first corners."},
           {"trilinear", kLinear, 3, "Resizes volumes, as bilinear_interp_v2 does images."},
           {"bicubic", kCubic, 2, "Resizes images by cubic convolution, with a = -0.75."}}) {
    DefineInterpolation(ops, kind, /*is_v2=*/false);
    DefineInterpolation(ops, kind, /*is_v2=*/true);
  }

  AsResampling<Describe<AntialiasAlong>>(
      DefineResizing(ops, "interp_antialias",
                     "As bilinear_interp_v2 or bicubic_interp_v2, but the filter widens as the "
                     "image shrinks, and the cubic has a = -0.5.",
                     {.axes = 2, .is_v2 = true, .antialias = true})
          .Types(kFloatsAndHalf)
          .Choice("interp_method", &Interpolate::method,
                  {{"bilinear", kLinear}, {"bicubic", kCubic}})
          .Ignore("align_mode"),
      {.of = {"X"}, .shapes = {"X"}})
      .Linear();
}

}  // namespace skiff::ops
