// reduce_sum, reduce_mean and mean.

#include "operators/reduce/reduce.h"

#include <algorithm>

#include "operators/common/strided_copy.h"
#include "operators/elementwise/cast.h"
#include "operators/reduce/family.h"

namespace skiff::ops {
namespace {

using Kind = Reduce::Kind;

// A mean of integers is computed in double, and a sum of narrow integers in int64.
template <auto kEmitSum>
void EmitReduce(const Reduce& attrs, Emitter& emit) {
  const Operand& out = emit.Out("Out");
  DType wide = DTypeSet(kNumbers).contains(out.dtype) ? out.dtype : DType::kInt64;
  if (attrs.kind == Kind::kMean && !IsFloat(out.dtype)) wide = DType::kFloat64;
  const Operand x = Converted(emit, Converted(emit, emit.In("X"), out.dtype), wide);
  const Operand total = wide == out.dtype ? out : emit.Scratch(wide, out.sizes());
  kEmitSum(emit, attrs.Resolve(x), x, total);
  if (wide != out.dtype) EmitConversion(emit, total, out);
}

// The gradient is the cotangent, scaled and broadcast to the shape of X.
template <auto kEmitCopy>
void EmitReduceGrad(const Reduce& attrs, Emitter& emit) {
  const auto [from, to, scale] = attrs.Resolve(emit.In("X"));
  const Operand cotangent = Converted(emit, emit.In("Out@GRAD"), emit.In("X").dtype);
  Operand source = cotangent;
  if (attrs.kind == Kind::kMean) {
    source = emit.Scratch(source.dtype, to);
    EmitSum(emit, {to, to, scale}, cotangent, source);
  }
  kEmitCopy(emit, {source.address, BroadcastWalk(to, from)}, emit.Out("X@GRAD"));
}

// The result must still be an image.
bool ReduceChannelsLast(Reduce& attrs) {
  const auto is_axis = [](int64_t axis) { return AxisChannelsLast(axis).has_value(); };
  if (!attrs.keep_dim || !std::ranges::all_of(attrs.dim, is_axis)) return false;
  for (int64_t& axis : attrs.dim) axis = AxisChannelsLast(axis).value_or(0);
  return true;
}

void DefineKernels(OpDefiner<Reduce> op) {
  op.Kernel(EmitReduce<EmitSum>)
      .Fast(Always<EmitReduce<EmitFastSum>>)
      .Gpu(Always<EmitReduce<EmitFastSum>>)
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Kernel(EmitReduceGrad<EmitCopy>)
      .Fast(Always<EmitReduceGrad<EmitFastCopy>>)
      .Gpu(Always<EmitReduceGrad<EmitFastCopy>>)
      .Linear();
}

}  // namespace

std::vector<bool> Reduce::Reduced(const Operand& x) const {
  const Dims axes = reduce_all ? Dims{} : Axes();
  std::vector<bool> reduced(x.shape.size() + 1, axes.empty());
  for (const int64_t given : axes) {
    reduced[static_cast<size_t>(NormalizeAxis("one of dim", given, std::max(x.rank(), 1)))] = true;
  }
  return reduced;
}

Reduction Reduce::Resolve(const Operand& x) const {
  const std::vector<bool> reduced = Reduced(x);
  Reduction reduction{x.sizes(), x.sizes()};
  for (size_t i = 0; i < reduction.to.size(); ++i) {
    if (!reduced[i]) continue;
    if (kind == Kind::kMean) reduction.scale /= static_cast<double>(reduction.to[i]);
    reduction.to[i] = 1;
  }
  return reduction;
}

// Earlier releases set out_dtype if a sum of int32 should be int64.
DType SumType(DType dtype, const OpContext& ctx) {
  const bool widens =
      dtype == DType::kBool || (dtype == DType::kInt32 && ctx.paddle_version() >= 2'004'000);
  return widens ? DType::kInt64 : dtype;
}

TensorMeta Reduce::Result(const OpContext& ctx) const {
  const Operand& x = ctx.In("X");
  DType dtype = kind == Kind::kSum ? SumType(x.dtype, ctx) : x.dtype;
  if (out_dtype >= 0) dtype = DTypeFrom("out_dtype", out_dtype);

  const std::vector<bool> reduced = Reduced(x);
  Shape shape;
  for (size_t i = 0; i < x.shape.size(); ++i) {
    if (!reduced[i] || keep_dim) shape.push_back(reduced[i] ? 1 : x.shape[i]);
  }
  if (shape.empty() && x.rank() > 0) shape = ctx.ScalarShape();
  return {dtype, shape, reduced[0] ? LoD() : x.lod};
}

OpDefiner<Reduce> DefineReduce(OpRegistry& ops, const char* type, const char* summary,
                               const Reduce& fixed) {
  return ops.Define<Reduce>(type, summary, fixed)
      .In("X")
      .Out("Out", {.types = kAllTypes})
      .Infer([](const Reduce& attrs, InferContext& ctx) { ctx.Output("Out", attrs.Result(ctx)); });
}

OpDefiner<Reduce> WithAxes(OpDefiner<Reduce> op) {
  return op.Attr("dim", &Reduce::dim, Dims{0})
      .OrVariable()
      .Attr("keep_dim", &Reduce::keep_dim, false)
      .Attr("reduce_all", &Reduce::reduce_all, false)
      .Attr("out_dtype", &Reduce::out_dtype, -1, Between(-1, 63))
      .Ignore("in_dtype")
      .ChannelsLast(ReduceChannelsLast, /*unless=*/"dim")
      .ConstantIf([](const Reduce& attrs) {
        return attrs.out_dtype >= 0 && !IsFloat(static_cast<DType>(attrs.out_dtype));
      });
}

void RegisterReductions(OpRegistry& ops) {
  DefineKernels(WithAxes(DefineReduce(
      ops, "reduce_sum",
      "The sum over the axes in dim; with reduce_all or none, over all. X is first cast to "
      "out_dtype. Without one, bool becomes int64, and from Paddle 2.4 on so does int32.",
      {Kind::kSum})));
  DefineKernels(
      WithAxes(DefineReduce(ops, "reduce_mean", "As reduce_sum, but the mean.", {Kind::kMean})));
  DefineKernels(DefineReduce(ops, "mean", "The mean of all elements.", {Kind::kMean}));
}

}  // namespace skiff::ops
