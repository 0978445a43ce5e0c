// slice and strided_slice.

#include <algorithm>

#include "operators/tensor/box.h"
#include "operators/tensor/family.h"

namespace skiff::ops {
namespace {

struct Slice {
  bool strided = false;
  Dims axes{}, starts{}, ends{}, strides{}, decrease_axis{};
};

Box BoxOf(const Slice& attrs, const OpContext& ctx) {
  return {ctx,
          ctx.In("Input"),
          {attrs.axes, IntsFrom(ctx, {"StartsTensor", "StartsTensorList"}, attrs.starts),
           IntsFrom(ctx, {"EndsTensor", "EndsTensorList"}, attrs.ends),
           attrs.strided ? IntsFrom(ctx, {"StridesTensor", "StridesTensorList"}, attrs.strides)
                         : Shape(attrs.axes.size(), 1),
           attrs.decrease_axis,
           /*stops_at_first=*/ctx.IsBefore(3'000'000) && !ctx.IsBefore(2'000'000)}};
}

void InferSlice(const Slice& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("Input");
  Shape shape = BoxOf(attrs, ctx).KeptSizes();
  if (shape.empty() && x.rank() > 0) shape = ctx.ScalarShape();
  const bool keeps_rows = std::ranges::none_of(
      attrs.axes, [&](int64_t axis) { return axis == 0 || axis == -x.rank(); });
  ctx.Output("Out", {x.dtype, shape, keeps_rows ? x.lod : LoD()});
}

StridedCopy DescribeSlice(const Slice& attrs, const Emitter& emit) {
  return BoxOf(attrs, emit).From(emit.In("Input"));
}

template <auto kEmitCopy>
void EmitSliceGrad(const Slice& attrs, Emitter& emit) {
  const Operand& cotangent = emit.In("Out@GRAD");
  EmitZeros(emit, emit.Out("Input@GRAD"));
  if (cotangent.numel() == 0) return;
  const Box box = BoxOf(attrs, emit);
  const auto [copy, target] =
      box.Into(emit.Out("Input@GRAD"), cotangent.address, RowMajorStrides(ToDims(box.sizes())));
  kEmitCopy(emit, copy, target);
}

void DefineSlice(OpRegistry& ops, const char* type, bool strided, const char* summary) {
  auto op = ops.Define<Slice>(type, summary, {strided});
  op.In("Input")
      .In("StartsTensor", kIntsTensor)
      .In("EndsTensor", kIntsTensor)
      .In("StartsTensorList", kIntsList)
      .In("EndsTensorList", kIntsList)
      .Out("Out")
      .Attr("axes", &Slice::axes, kRequired)
      .Attr("starts", &Slice::starts, {})
      .Attr("ends", &Slice::ends, {})
      .Attr("decrease_axis", &Slice::decrease_axis, {})
      .Ignore("infer_flags");
  if (strided) {
    op.In("StridesTensor", kIntsTensor)
        .In("StridesTensorList", kIntsList)
        .Attr("strides", &Slice::strides, {});
  }
  op.Infer(InferSlice)
      .Kernel(CopyKernel<DescribeSlice>)
      .Fast(FastCopyKernel<DescribeSlice>)
      .Gpu(FastCopyKernel<DescribeSlice>)
      .Grad({.of = {"Input"}, .shapes = {"Input"}})
      .Kernel(EmitSliceGrad<EmitCopy>)
      .Fast(Always<EmitSliceGrad<EmitFastCopy>>)
      .Gpu(Always<EmitSliceGrad<EmitFastCopy>>)
      .Linear();
}

}  // namespace

void RegisterSlice(OpRegistry& ops) {
  DefineSlice(ops, "slice", /*strided=*/false,
              "Takes [starts[i], ends[i]) along each of axes, and drops the axes in decrease_axis. "
              "A negative bound counts from the end. Tensors replace the attributes.");
  DefineSlice(ops, "strided_slice", /*strided=*/true,
              "slice in steps of strides[i]. With a negative stride, an end of -1 is the last item "
              "from Paddle 3 on, and otherwise lies before the first.");
}

}  // namespace skiff::ops
