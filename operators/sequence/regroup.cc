// lod_reset and sequence_reshape, which leave every element where it is.

#include "operators/sequence/family.h"
#include "operators/sequence/sequences.h"
#include "operators/tensor/reshape.h"

namespace skiff::ops {
namespace {

struct LoDReset {
  Dims target_lod;
  bool append;
};

LoD TargetOf(const LoDReset& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& y = ctx.In("Y");
  if (!y.lod.empty()) return y.lod;
  const int kept = attrs.append ? x.lod.levels() : 0;
  if ((y && y.value == nullptr) || (kept > 0 && !x.lod.known())) return LoD::Unknown(kept + 1);

  std::vector<LoD::Level> levels(x.lod.offsets().begin(), x.lod.offsets().begin() + kept);
  if (y) {
    Require(DTypeSet(kIndices).contains(y.dtype),
            "{} has no LoD and is {}, expected a LoD or integer offsets", y, y.dtype);
    const LoDTensor offsets = y.value->Cast(DType::kInt64);
    levels.emplace_back(offsets.data<int64_t>().begin(), offsets.data<int64_t>().end());
  } else {
    Require(!attrs.target_lod.empty(), "it needs the input Y or the attribute target_lod");
    levels.push_back(attrs.target_lod);
  }
  return LoD::FromOffsets(std::move(levels));
}

void InferLoDReset(const LoDReset& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const LoD lod = TargetOf(attrs, ctx);
  Require(x.rank() > 0 && (!lod.known() || x.dim(0).MayBe(lod.rows())),
          "{} has the shape {}, whose rows the LoD {} does not cover", x, x.shape, lod);
  ctx.Output("Out", {x.dtype, x.shape, lod});
}

struct SequenceReshape {
  int64_t new_dim;
};

void InferSequenceReshape(const SequenceReshape& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  LoD lod = LoD::Unknown(1);
  if (const auto sequences = FindSequences(x); sequences && x.dim(1).known()) {
    Dims lengths;
    for (const Interval& rows : *sequences) {
      const int64_t elements = rows.size() * x.size(1);
      Require(elements % attrs.new_dim == 0,
              "{} has a sequence of {} elements, which new_dim = {} does not divide", x, elements,
              attrs.new_dim);
      lengths.push_back(elements / attrs.new_dim);
    }
    lod = LoD::FromLengths({lengths});
  }
  ctx.Output("Out", {x.dtype, {Numel(x.shape) / attrs.new_dim, attrs.new_dim}, lod});
}

// Paddle's lod_reset_grad is not given Y, so it cannot reuse the forward shape rule.
template <typename Attrs>
void DefineRegrouping(OpDefiner<Attrs> op) {
  op.Kernel([](const Attrs& /*attrs*/, Emitter& emit) {
      emit.View(emit.Out("Out"), emit.In("X").address);
    })
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Infer([](const Attrs& /*attrs*/, InferContext& ctx) {
        RequireNumel(ctx.In("Out@GRAD"), Numel(ctx.In("X").shape));
        ctx.Output("X@GRAD", ctx.In("X"));
      })
      .Kernel([](const Attrs& /*attrs*/, Emitter& emit) {
        emit.View(emit.Out("X@GRAD"), emit.In("Out@GRAD").address);
      })
      .Backward([](const Attrs& /*attrs*/, Recipe& r) {
        r.Output("Out@GRAD@GRAD", ReshapeLike(r.In("X@GRAD@GRAD"), r.In("Out@GRAD")));
      });
}

}  // namespace

void RegisterRegroupings(OpRegistry& ops) {
  DefineRegrouping(ops.Define<LoDReset>(
                          "lod_reset",
                          "X with the LoD of Y. If that has none, the offsets in Y, or else in "
                          "target_lod, replace the LoD of X, or with append become its last level.")
                       .In("X")
                       .In("Y", {.types = kAllTypes, .optional = true, .use = Use::kValues})
                       .Out("Out")
                       .Attr("target_lod", &LoDReset::target_lod, {})
                       .Attr("append", &LoDReset::append, false)
                       .Infer(InferLoDReset));

  DefineRegrouping(
      ops.Define<SequenceReshape>("sequence_reshape",
                                  "Cuts the elements of each sequence into rows of new_dim.")
          .In("X", {.rank = 2})
          .Out("Out")
          .Attr("new_dim", &SequenceReshape::new_dim, kRequired, AtLeast(1))
          .Infer(InferSequenceReshape));
}

}  // namespace skiff::ops
