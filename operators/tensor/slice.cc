#include <algorithm>

#include "operators/common/axes.h"
#include "operators/common/strided_copy.h"
#include "operators/families.h"

namespace skiff::ops {
namespace {

struct Slice {
  Dims axes, starts, ends, decrease_axis;
};

// The part that is taken, by axis of the input.
struct Box {
  Shape starts;
  Shape sizes;
  std::vector<bool> dropped;
};

// A bound counts from the end when negative, and stops at the ends of the axis.
Dim Bound(Dim given, Dim length) {
  if (!given.known() || !length.known()) return {};
  const int64_t at = given.value() < 0 ? given.value() + length.value() : given.value();
  return std::clamp<int64_t>(at, 0, length.value());
}

Box BoxOf(const Slice& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("Input");
  const Shape unknown(attrs.axes.size());
  const Shape starts =
      IntsFrom(ctx, {"StartsTensor", "StartsTensorList"}, attrs.starts).value_or(unknown);
  const Shape ends = IntsFrom(ctx, {"EndsTensor", "EndsTensorList"}, attrs.ends).value_or(unknown);
  Require(starts.size() == attrs.axes.size() && ends.size() == attrs.axes.size(),
          "axes {}, starts {} and ends {} differ in length", attrs.axes, starts, ends);

  Box box{Shape(x.shape.size(), 0), x.shape, std::vector<bool>(x.shape.size())};
  for (const int64_t axis : attrs.decrease_axis) {
    box.dropped[static_cast<size_t>(NormalizeAxis("one of decrease_axis", axis, x.rank()))] = true;
  }
  for (size_t i = 0; i < attrs.axes.size(); ++i) {
    const auto axis = static_cast<size_t>(NormalizeAxis("one of axes", attrs.axes[i], x.rank()));
    const Dim length = x.shape[axis];
    // Paddle lowers x[i] to the range [i, i + 1), which for the last item is [-1, 0).
    const bool last_item = box.dropped[axis] && starts[i].Is(-1) && ends[i].Is(0);
    box.starts[axis] = Bound(starts[i], length);
    box.sizes[axis] = (last_item ? length : Bound(ends[i], length)) - box.starts[axis];
    Require(box.sizes[axis].MayBeAtLeast(0),
            "the start {} lies after the end {} on axis {} of {}, which has {} items", starts[i],
            ends[i], axis, x, length);
  }
  return box;
}

void InferSlice(const Slice& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("Input");
  const Box box = BoxOf(attrs, ctx);
  Shape shape;
  for (size_t i = 0; i < box.sizes.size(); ++i) {
    Require(!box.dropped[i] || box.sizes[i].MayBe(1),
            "decrease_axis drops axis {} of {}, but the slice takes {} of its {} items", i, x,
            box.sizes[i], x.shape[i]);
    if (!box.dropped[i]) shape.push_back(box.sizes[i]);
  }
  if (shape.empty() && x.rank() > 0) shape = ctx.ScalarShape();
  const bool keeps_rows = std::ranges::none_of(
      attrs.axes, [&](int64_t axis) { return axis == 0 || axis == -x.rank(); });
  ctx.Output("Out", {x.dtype, shape, keeps_rows ? x.lod : LoD()});
}

StridedCopy DescribeSlice(const Slice& attrs, const Emitter& emit) {
  const Operand& x = emit.In("Input");
  const Box box = BoxOf(attrs, emit);
  const Dims strides = RowMajorStrides(x.sizes());
  int64_t first = 0;
  for (size_t i = 0; i < strides.size(); ++i) first += box.starts[i].value() * strides[i];
  return Gather(Advance(x, first).address, ToDims(box.sizes), strides);
}

template <auto kEmitCopy>
void EmitSliceGrad(const Slice& attrs, Emitter& emit) {
  const Operand& cotangent = emit.In("Out@GRAD");
  Operand box = emit.Out("Input@GRAD");
  EmitZeros(emit, box);
  if (cotangent.numel() == 0) return;
  const StridedCopy slice = DescribeSlice(attrs, emit);
  box.address.offset += slice.source.offset - emit.In("Input").address.offset;
  kEmitCopy(emit, Inverse(slice, cotangent.address), box);
}

}  // namespace

void RegisterSlice(OpRegistry& ops) {
  ops.Define<Slice>("slice",
                    "Takes [starts[i], ends[i]) along each of axes, and drops the axes in "
                    "decrease_axis. A negative bound counts from the end. Tensors replace the "
                    "attributes.")
      .In("Input")
      .In("StartsTensor", kIntsTensor)
      .In("EndsTensor", kIntsTensor)
      .In("StartsTensorList", kIntsList)
      .In("EndsTensorList", kIntsList)
      .Out("Out")
      .Attr("axes", &Slice::axes, kRequired)
      .Attr("starts", &Slice::starts, {})
      .Attr("ends", &Slice::ends, {})
      .Attr("decrease_axis", &Slice::decrease_axis, {})
      .Ignore("infer_flags")
      .Infer(InferSlice)
      .Kernel(CopyKernel<DescribeSlice>)
      .Fast(FastCopyKernel<DescribeSlice>)
      .Gpu(FastCopyKernel<DescribeSlice>)
      .Grad({.of = {"Input"}, .shapes = {"Input"}})
      .Kernel(EmitSliceGrad<EmitCopy>)
      .Fast(Always<EmitSliceGrad<EmitFastCopy>>)
      .Gpu(Always<EmitSliceGrad<EmitFastCopy>>)
      .Linear();
}

}  // namespace skiff::ops
