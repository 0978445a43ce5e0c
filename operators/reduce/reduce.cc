// reduce_sum, reduce_mean and mean.

#include "operators/common/reduce.h"

#include <algorithm>

#include "operators/common/axes.h"
#include "operators/common/strided_copy.h"
#include "operators/families.h"

namespace skiff::ops {
namespace {

struct Reduce {
  bool average = false;
  Dims dim{};
  bool keep_dim = false;
  bool reduce_all = false;
  int64_t out_dtype = -1;

  // By axis. A scalar has an axis 0 for `dim` to name.
  std::vector<bool> Reduced(const Operand& x) const {
    std::vector<bool> reduced(x.shape.size() + 1, reduce_all || dim.empty());
    for (const int64_t axis : reduce_all ? Dims{} : dim) {
      reduced[static_cast<size_t>(NormalizeAxis("one of dim", axis, std::max(x.rank(), 1)))] = true;
    }
    return reduced;
  }

  Reduction Resolve(const Operand& x) const {
    const std::vector<bool> reduced = Reduced(x);
    Reduction reduction{x.sizes(), x.sizes()};
    for (size_t i = 0; i < reduction.to.size(); ++i) {
      if (!reduced[i]) continue;
      if (average) reduction.scale /= static_cast<double>(reduction.to[i]);
      reduction.to[i] = 1;
    }
    return reduction;
  }
};

void InferReduce(const Reduce& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  if (attrs.out_dtype >= 0 && attrs.out_dtype != static_cast<int64_t>(x.dtype)) {
    Fail(ErrorKind::kUnsupported, "out_dtype is {}, but {} is {}; cast it first",
         static_cast<DType>(attrs.out_dtype), x, x.dtype);
  }
  const std::vector<bool> reduced = attrs.Reduced(x);
  Shape shape;
  for (size_t i = 0; i < x.shape.size(); ++i) {
    if (!reduced[i] || attrs.keep_dim) shape.push_back(reduced[i] ? 1 : x.shape[i]);
  }
  if (shape.empty() && x.rank() > 0) shape = ctx.ScalarShape();
  ctx.Output("Out", {x.dtype, shape, reduced[0] ? LoD() : x.lod});
}

void EmitReduce(const Reduce& attrs, Emitter& emit) {
  EmitSum(emit, attrs.Resolve(emit.In("X")), emit.In("X"), emit.Out("Out"));
}

bool EmitFastReduce(const Reduce& attrs, Emitter& emit) {
  EmitFastSum(emit, attrs.Resolve(emit.In("X")), emit.In("X"), emit.Out("Out"));
  return true;
}

// The cotangent, scaled, and broadcast back.
template <auto kEmitCopy>
void EmitReduceGrad(const Reduce& attrs, Emitter& emit) {
  const auto [from, to, scale] = attrs.Resolve(emit.In("X"));
  Operand source = emit.In("Out@GRAD");
  if (attrs.average) {
    source = emit.Scratch(source.dtype, to);
    EmitSum(emit, {to, to, scale}, emit.In("Out@GRAD"), source);
  }
  kEmitCopy(emit, {source.address, BroadcastWalk(to, from)}, emit.Out("X@GRAD"));
}

OpDefiner<Reduce> DefineReduce(OpRegistry& ops, std::string type, std::string summary,
                               bool average) {
  return ops.Define<Reduce>(std::move(type), std::move(summary), {.average = average})
      .Types(average ? DTypeSet(kFloatsAndHalf) : kNumbers)
      .In("X")
      .Out("Out")
      .Infer(InferReduce)
      .Kernel(EmitReduce)
      .Fast(EmitFastReduce)
      .Gpu(EmitFastReduce);
}

OpDefiner<Reduce> WithAxes(OpDefiner<Reduce> op) {
  return op.Attr("dim", &Reduce::dim, Dims{0})
      .OrVariable()
      .Attr("keep_dim", &Reduce::keep_dim, false)
      .Attr("reduce_all", &Reduce::reduce_all, false)
      .Attr("out_dtype", &Reduce::out_dtype, -1, Between(-1, 63))
      .Ignore("in_dtype");
}

void DefineGrad(OpDefiner<Reduce> op) {
  op.Grad({.of = {"X"}, .shapes = {"X"}})
      .Kernel(EmitReduceGrad<EmitCopy>)
      .Fast(Always<EmitReduceGrad<EmitFastCopy>>)
      .Gpu(Always<EmitReduceGrad<EmitFastCopy>>)
      .Linear();
}

}  // namespace

void RegisterReductions(OpRegistry& ops) {
  DefineGrad(WithAxes(
      DefineReduce(ops, "reduce_sum",
                   "The sum over the axes in dim; with reduce_all or none, over all.", false)));
  DefineGrad(WithAxes(DefineReduce(ops, "reduce_mean", "As reduce_sum, but the mean.", true)));
  DefineGrad(DefineReduce(ops, "mean", "The mean of all elements.", true));
}

}  // namespace skiff::ops
