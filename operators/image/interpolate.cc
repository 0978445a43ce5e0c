#include <algorithm>
#include <cmath>

#include "operators/common/axes.h"
#include "operators/cpu/adjoint.h"
#include "operators/cpu/copy.h"
#include "operators/families.h"
#include "operators/image/bodies.h"
#include "operators/image/nearest_grad_body.h"

namespace skiff::ops {
namespace {

struct Interpolate {
  int64_t out_d, out_h, out_w;
  std::vector<float> scale;
  bool align_corners;
  bool nearest;
  Layout layout;

  int first_axis() const { return layout == Layout::kNCHW ? 2 : 1; }
};

// The factor along each spatial axis; none if the size is given some other way.
std::vector<float> ScalesOf(const Interpolate& attrs, const OpContext& ctx) {
  const auto axes = static_cast<size_t>(ctx.In("X").rank() - 2);
  if (ctx.In("SizeTensor")) return {};
  std::vector<float> scales = attrs.scale;
  if (const Operand& tensor = ctx.In("Scale")) {
    if (tensor.value == nullptr) return {};
    const std::span<const float> values = tensor.value->data<float>();
    scales.assign(values.begin(), values.end());
    Require(!scales.empty(), "{} is empty", tensor);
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
    if (x.rank() == 4) return {attrs.out_h, attrs.out_w};
    return {attrs.out_d, attrs.out_h, attrs.out_w};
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
  Require(x.rank() == 4 || x.rank() == 5, "{} has the shape {}, expected rank 4 or 5", x, x.shape);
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

// The input coordinate of each output coordinate along a spatial axis. The arithmetic is in
// float32, as Paddle's is, because it decides which way a tie falls.
Dims SourcesAlong(const Interpolate& attrs, const Emitter& emit, const Operand& resized,
                  int spatial_axis) {
  const int64_t in = emit.In("X").size(attrs.first_axis() + spatial_axis);
  const int64_t out = resized.size(attrs.first_axis() + spatial_axis);
  const std::vector<float> scales = ScalesOf(attrs, emit);
  float ratio = static_cast<float>(in) / static_cast<float>(out);
  if (attrs.align_corners) {
    ratio = out > 1 ? static_cast<float>(in - 1) / static_cast<float>(out - 1) : 0;
  } else if (!scales.empty() && emit.In("X").shape != resized.shape) {
    ratio = 1 / scales[static_cast<size_t>(spatial_axis)];
  }
  Dims sources;
  for (int64_t i = 0; i < out; ++i) {
    const double at = ratio * static_cast<float>(i) + (attrs.align_corners ? 0.5 : 0.0);
    sources.push_back(std::min(Saturate<int64_t>(at), in - 1));
  }
  return sources;
}

struct Lookup {
  NearestBody body;
  Typed<int64_t> lines, columns;
};

Lookup PrepareLookup(const Interpolate& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const int axes = x.rank() - 2;
  const int width_axis = attrs.first_axis() + axes - 1;
  const Operand& out = emit.Out("Out");
  const Dims rows = SourcesAlong(attrs, emit, out, axes - 2);
  const Dims columns = SourcesAlong(attrs, emit, out, axes - 1);
  Dims lines;
  for (const int64_t plane : axes == 3 ? SourcesAlong(attrs, emit, out, 0) : Dims{0}) {
    for (const int64_t row : rows) lines.push_back(plane * x.size(width_axis - 1) + row);
  }
  const NearestBody body{.in_lines = x.numel(attrs.first_axis(), width_axis),
                         .in_width = x.size(width_axis),
                         .out_lines = std::ssize(lines),
                         .out_width = std::ssize(columns),
                         .inner = x.numel(width_axis + 1, x.rank())};
  return {body, emit.Table(lines), emit.Table(columns)};
}

void EmitInterpolate(const Interpolate& attrs, Emitter& emit) {
  const Lookup lookup = PrepareLookup(attrs, emit);
  const Operand& out = emit.Out("Out");
  emit.Map(kAllTypes, out.numel(), lookup.body, emit.In("X"), lookup.lines, lookup.columns, out);
}

bool EmitFastInterpolate(const Interpolate& attrs, Emitter& emit) {
  if (emit.In("X").dtype != DType::kFloat32) return false;
  const Lookup lookup = PrepareLookup(attrs, emit);
  const NearestBody body = lookup.body;
  const int64_t line_size = body.out_width * body.inner;
  const int64_t count = emit.Out("Out").numel() / line_size;
  const auto resize = [=](Threads& threads, const float* x, const int64_t* lines,
                          const int64_t* columns, float* out) {
    threads.ParallelFor(count, line_size / 2, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        cpu::GatherRows(x + body.SourceLine(line, lines) * body.in_width * body.inner,
                        {columns, columns + body.out_width}, out + line * line_size, body.inner);
      }
    });
  };
  emit.Host<float>(resize, emit.In("X"), lookup.lines, lookup.columns, emit.Out("Out"));
  return true;
}

struct Runs {
  NearestGradBody body;
  std::array<Typed<int64_t>, 3> starts;
};

// Sources never fall along an axis, so the copies of each input coordinate form one run.
Runs PrepareRuns(const Interpolate& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const int axes = x.rank() - 2;
  Runs runs{};
  runs.body.inner = x.numel(attrs.first_axis() + axes, x.rank());
  for (int i = 0; i < 3; ++i) {
    const int axis = i + axes - 3;  // An image is a volume of depth 1.
    const Dims sources = axis < 0 ? Dims{0} : SourcesAlong(attrs, emit, emit.In("Out@GRAD"), axis);
    runs.body.size[i] = axis < 0 ? 1 : x.size(attrs.first_axis() + axis);
    Dims starts;
    for (int64_t at = 0; at <= runs.body.size[i]; ++at) {
      starts.push_back(std::ranges::lower_bound(sources, at) - sources.begin());
    }
    runs.starts[i] = emit.Table(starts);
  }
  return runs;
}

void EmitInterpolateGrad(const Interpolate& attrs, Emitter& emit) {
  const auto [body, starts] = PrepareRuns(attrs, emit);
  const Operand& d_x = emit.Out("X@GRAD");
  emit.Map(kFloatsAndHalf, d_x.numel(), body, d_x, emit.In("Out@GRAD"), starts[0], starts[1],
           starts[2]);
}

// Sums the copies of a row, and then those of each pixel in that.
bool TryFastInterpolateGrad(const Interpolate& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  if (x.dtype != DType::kFloat32 || x.rank() != 4) return false;
  const Runs runs = PrepareRuns(attrs, emit);
  const int64_t height = runs.body.size[1];
  const int64_t width = runs.body.size[2];
  const int64_t inner = runs.body.inner;
  const int64_t count = x.numel() / (width * inner);
  const int64_t line_size = emit.In("Out@GRAD").size(attrs.first_axis() + 1) * inner;
  const auto sum = [=](Threads& threads, const float* d_out, const int64_t* rows,
                       const int64_t* columns, float* lines, float* d_x) {
    threads.ParallelFor(count, line_size, [&](int64_t begin, int64_t end, int worker) {
      float* line = lines + worker * line_size;
      for (int64_t i = begin; i < end; ++i) {
        cpu::SumRuns(d_out + i / height * rows[height] * line_size, {rows + i % height, 2}, line,
                     line_size);
        cpu::SumRuns(line, {columns, columns + width + 1}, d_x + i * width * inner, inner);
      }
    });
  };
  emit.Host<float>(sum, emit.In("Out@GRAD"), runs.starts[1], runs.starts[2],
                   emit.Scratch(DType::kFloat32, {emit.workers(), line_size}), emit.Out("X@GRAD"));
  return true;
}

}  // namespace

void RegisterInterpolation(OpRegistry& ops) {
  ops.Define<Interpolate>("nearest_interp_v2",
                          "Resizes images or volumes by their nearest pixel. The size comes from "
                          "the first of SizeTensor, OutSize, Scale, scale and out_d, out_h, out_w.")
      .In("X")
      .In("OutSize", kIntsTensor)
      .In("SizeTensor", kIntsList)
      .In("Scale", {.types = Types<float>{}, .optional = true, .use = Use::kValues})
      .Out("Out")
      .Attr("out_d", &Interpolate::out_d, 0)
      .Attr("out_h", &Interpolate::out_h, 0)
      .Attr("out_w", &Interpolate::out_w, 0)
      .Attr("scale", &Interpolate::scale, {})
      .Attr("align_corners", &Interpolate::align_corners, true)
      .Choice("interp_method", &Interpolate::nearest, {{"nearest", true}})
      .Choice("data_layout", &Interpolate::layout,
              {{"NCHW", Layout::kNCHW}, {"NHWC", Layout::kNHWC}})
      .Ignore("align_mode")
      .Infer(InferInterpolate)
      .Kernel(EmitInterpolate)
      .Fast(EmitFastInterpolate)
      .ChannelsLast(SwitchLayout)
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Types(kFloatsAndHalf)
      .Kernel(EmitInterpolateGrad)
      .Fast(TryFastInterpolateGrad)
      .Linear();
}

}  // namespace skiff::ops
