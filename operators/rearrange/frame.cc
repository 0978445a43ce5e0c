// frame, which cuts a signal into overlapping frames, and its transpose, overlap_add.

#include "operators/common/strided_copy.h"
#include "operators/index/blocks.h"
#include "operators/rearrange/family.h"
#include "operators/rearrange/resample.h"

namespace skiff::ops {
namespace {

struct Framing {
  int64_t frame_length, hop_length, axis;

  // Frames are [count, length, ...] along the first axis, and [..., length, count] along the last.
  bool leads() const { return axis == 0; }
};

void InferFrame(const Framing& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() > 0 && x.dim(attrs.leads() ? 0 : -1).MayBeAtLeast(attrs.frame_length),
          "{} has the shape {}, which is too short for a frame_length of {}", x, x.shape,
          attrs.frame_length);
  Shape shape = x.shape;
  const auto time = attrs.leads() ? shape.begin() : shape.end() - 1;
  *time = (*time - attrs.frame_length) / attrs.hop_length + 1;
  shape.insert(attrs.leads() ? time + 1 : time, attrs.frame_length);
  ctx.Output("Out", {x.dtype, shape});
}

// The sample of `signal` that each element of the frames is.
Resampling<Picks> FramesOf(const Framing& attrs, const Operand& signal, int64_t length) {
  const auto [outer, samples, inner] = Around(signal, attrs.leads() ? 0 : signal.rank() - 1);
  const int64_t count = (samples - length) / attrs.hop_length + 1;
  Picks picks{samples, Dims((Dim(count) * length).value())};
  for (int64_t i = 0; i < picks.size(); ++i) {
    picks.sources[i] = attrs.leads() ? i / length * attrs.hop_length + i % length
                                     : i % count * attrs.hop_length + i / count;
  }
  return {.outer = outer, .columns = std::move(picks), .inner = inner};
}

Resampling<Picks> DescribeFrame(const Framing& attrs, const OpContext& ctx) {
  return FramesOf(attrs, ctx.In("X"), attrs.frame_length);
}

void InferOverlapAdd(const Framing& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() >= 2 && x.dim(attrs.leads() ? 0 : -1).MayBeAtLeast(1),
          "{} has the shape {}, expected rank 2 or more, and at least one frame", x, x.shape);
  Shape shape = x.shape;
  const auto count = attrs.leads() ? shape.begin() : shape.end() - 1;
  const auto length = attrs.leads() ? count + 1 : count - 1;
  *length = (*count - 1) * attrs.hop_length + *length;
  shape.erase(count);
  ctx.Output("Out", {x.dtype, shape});
}

// This scatters, where the gradient of frame blends, so that it can add integers too.
void EmitOverlapAdd(const Framing& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& out = emit.Out("Out");
  const Picks picks = FramesOf(attrs, out, x.size(attrs.leads() ? 1 : -2)).columns;
  EmitZeros(emit, out);
  Blocks::Slices(out, emit.Constant(LoDTensor::From({picks.size()}, picks.sources)),
                 attrs.leads() ? 0 : out.rank() - 1)
      .EmitPut(emit, x, out, Merge::kAdd);
}

void EmitOverlapAddGrad(const Framing& attrs, Emitter& emit) {
  const Operand& d_out = emit.In("Out@GRAD");
  const Operand& d_x = emit.Out("X@GRAD");
  EmitResampled(emit, FramesOf(attrs, d_out, d_x.size(attrs.leads() ? 1 : -2)), d_out, d_x,
                /*tuned=*/false);
}

OpDefiner<Framing> DefineFraming(OpRegistry& ops, std::string type, std::string summary) {
  return ops.Define<Framing>(std::move(type), std::move(summary))
      .In("X")
      .Out("Out")
      .Attr("hop_length", &Framing::hop_length, kRequired, AtLeast(1))
      .Attr("axis", &Framing::axis, -1, Between(-1, 0));
}

}  // namespace

void RegisterFrames(OpRegistry& ops) {
  const GradSlots slots{.of = {"X"}, .shapes = {"X"}};
  AsResampling<DescribeFrame>(
      DefineFraming(ops, "frame",
                    "Cuts the last axis into [frame_length, frames], or the first into [frames, "
                    "frame_length]. A frame starts every hop_length samples.")
          .Attr("frame_length", &Framing::frame_length, kRequired, AtLeast(1))
          .Infer(InferFrame),
      slots)
      .Linear();

  DefineFraming(ops, "overlap_add",
                "Lays frames like those of frame hop_length apart, and adds where they overlap.")
      .Types(kNumbers)
      .Infer(InferOverlapAdd)
      .Kernel(EmitOverlapAdd)
      .Grad(slots)
      .Kernel(EmitOverlapAddGrad)
      .Linear();
}

}  // namespace skiff::ops
