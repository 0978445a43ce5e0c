#include "operators/common/strided_copy.h"
#include "operators/common/terms.h"
#include "operators/index/blocks.h"
#include "operators/index/family.h"

namespace skiff::ops {
namespace {

struct SegmentPool {
  Merge merge;
};

Dim CountSegments(const OpContext& ctx) {
  const std::optional<std::vector<Dim>> ids = ctx.Ints("SegmentIds");
  if (!ids) return {};
  Dim last = -1;
  for (const Dim id : *ids) {
    Require(id.MayBeAtLeast(0) && (id - last).MayBeAtLeast(0),
            "{} holds {}, expected ascending ids from 0 on", ctx.In("SegmentIds"), id);
    last = id;
  }
  return last + 1;
}

void InferSegmentPool(const SegmentPool& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() > 0, "{} is a scalar, expected rank 1 or more", x);
  RequireNumel(ctx.In("SegmentIds"), x.dim(0));
  Shape shape = x.shape;
  shape[0] = CountSegments(ctx);
  ctx.Output("Out", {x.dtype, shape});
  ctx.Output("SummedIds", {x.dtype, {shape[0], 1}});
}

void EmitSegmentPool(const SegmentPool& attrs, Emitter& emit) {
  // The rule has read the ids, so they are on the host. The steps need them where they run.
  const LoDTensor ids = emit.In("SegmentIds").value->Cast(DType::kInt64).Clone();
  const Operand& out = emit.Out("Out");
  EmitZeros(emit, out);
  Blocks::Slices(out, emit.Constant(ids), 0)
      .EmitPut(emit, emit.In("X"), out, attrs.merge, /*include_self=*/false);
  if (const Operand& sizes = emit.Out("SummedIds")) {
    LoDTensor counts(DType::kInt64, sizes.sizes());
    std::ranges::fill(counts.data<int64_t>(), 0);
    for (const int64_t id : ids.data<int64_t>()) ++counts.data<int64_t>()[id];
    emit.View(sizes, emit.Constant(counts.Cast(sizes.dtype)).address);
  }
}

// As in Paddle, equal extremes each get the whole gradient.
void SegmentPoolGrad(const SegmentPool& attrs, Recipe& r) {
  const auto spread = [&](const Term& segments) {
    return r.Apply("gather", {{"X", segments}, {"Index", Flattened(r.In("SegmentIds"))}});
  };
  const Term x = r.In("X");
  Term d = spread(r.In("Out@GRAD"));
  if (attrs.merge == Merge::kMean) {
    d = d /
        spread(r.Apply("segment_pool", {{"X", Filled(x, 1)}, {"SegmentIds", r.In("SegmentIds")}}));
  } else if (attrs.merge != Merge::kAdd) {
    const char* reaches = attrs.merge == Merge::kMaximum ? "greater_equal" : "less_equal";
    d = Select(Combine(reaches, x, spread(r.In("Out"))), d, Filled(d, 0));
  }
  r.Output("X@GRAD", d);
}

}  // namespace

void RegisterSegmentPool(OpRegistry& ops) {
  ops.Define<SegmentPool>("segment_pool",
                          "Row i pools the rows of X whose id is i, or is zero if there is none. "
                          "SegmentIds must ascend. SummedIds counts the rows of each.")
      .Types(kNumbers)
      .In("X")
      .In("SegmentIds", {.types = kIndices, .use = Use::kValues})
      .Out("Out")
      .Out("SummedIds", {.optional = true, .state = true})
      .Choice("pooltype", &SegmentPool::merge,
              {{"SUM", Merge::kAdd},
               {"MEAN", Merge::kMean},
               {"MAX", Merge::kMaximum},
               {"MIN", Merge::kMinimum}})
      .Infer(InferSegmentPool)
      .Kernel(EmitSegmentPool)
      .Grad({.of = {"X"}, .reads = {"X", "Out"}})
      .Recipe(SegmentPoolGrad);
}

}  // namespace skiff::ops
