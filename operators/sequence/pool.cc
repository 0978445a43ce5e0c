// sequence_pool, and sequence_softmax, which is made of it.

#include "operators/sequence/bodies.h"
#include "operators/sequence/family.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

struct SequencePool {
  PoolType type;
  float pad_value;
};

void InferSequencePool(const SequencePool& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Dim count = CountSequences(x);
  TensorMeta out{x.dtype, x.shape, LoD::Unknown(std::max(x.lod.levels() - 1, 0))};
  out.shape[0] = count;
  if (x.lod.known())
    out.lod = LoD::FromOffsets({x.lod.offsets().begin(), x.lod.offsets().end() - 1});
  ctx.Output("Out", out);
  ctx.Output("MaxIndex", {DType::kInt32, out.shape});
}

SequencePooling PoolingOf(const SequencePool& attrs, const Operand& x) {
  return {attrs.type, x.numel(1, x.rank())};
}

void EmitSequencePool(const SequencePool& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& out = emit.Out("Out");
  emit.Map(kFloats, out.numel(), SequencePoolBody{PoolingOf(attrs, x), attrs.pad_value}, out, x,
           TableOfStructs(emit, SequencesOf(x)), emit.Out("MaxIndex").As<int32_t>());
}

void EmitSequencePoolGrad(const SequencePool& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& d_out = emit.In("Out@GRAD");
  emit.Map(kFloats, d_out.numel(), SequencePoolGradBody{PoolingOf(attrs, x)}, emit.Out("X@GRAD"), x,
           TableOfStructs(emit, SequencesOf(x)), d_out);
}

Term Pooled(const Term& x, const char* type) {
  return x.Then("sequence_pool", {{"pooltype", type}});
}

// The gradient for a cotangent of ones is the weight of each row in its sequence's sum.
void SequencePoolGradBackward(const SequencePool& /*attrs*/, Recipe& r) {
  const Term weights =
      r.Reapply("sequence_pool_grad", {{"Out@GRAD", FullLike(r.In("Out@GRAD"), 1)}});
  r.Output("Out@GRAD@GRAD", Pooled(weights * r.In("X@GRAD@GRAD"), "SUM"));
  r.Output("X@GRAD", {});
}

// Pools each sequence, and broadcasts the result to all its rows.
Term Spread(const Term& x, const char* type) {
  return x.recipe().Apply("sequence_expand_as", {{"X", Pooled(x, type)}, {"Y", x}});
}

void InferSequenceSoftmax(const NoAttrs& /*attrs*/, InferContext& ctx) {
  FindSequences(ctx.In("X"));
  ctx.Output("Out", ctx.In("X"));
}

void SequenceSoftmax(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term powers = (r.In("X") - Spread(r.In("X"), "MAX")).Then("exp");
  r.Output("Out", powers / Spread(powers, "SUM"));
}

void SequenceSoftmaxGrad(const NoAttrs& /*attrs*/, Recipe& r) {
  const Term out = r.In("Out");
  const Term d = r.In("Out@GRAD");
  r.Output("X@GRAD", out * (d - Spread(out * d, "SUM")));
}

}  // namespace

void RegisterSequencePooling(OpRegistry& ops) {
  using enum PoolType;
  ops.Define<SequencePool>("sequence_pool",
                           "One row for each sequence, or pad_value for an empty one. SQRT divides "
                           "the sum by the root of the length. The LoD loses its last level.")
      .Types(kFloats)
      .In("X")
      .Out("Out")
      .Out("MaxIndex", {.types = Types<int32_t>{}, .optional = true})
      .Choice("pooltype", &SequencePool::type,
              {{"AVERAGE", kAverage},
               {"SUM", kSum},
               {"SQRT", kSqrt},
               {"MAX", kMax},
               {"FIRST", kFirst},
               {"LAST", kLast}})
      .Attr("pad_value", &SequencePool::pad_value, 0)
      .Writes([](const SequencePool& attrs, std::string_view slot) {
        return slot == "Out" || attrs.type == kMax;
      })
      .Infer(InferSequencePool)
      .Kernel(EmitSequencePool)
      .Grad({.of = {"X"}, .reads = {"X"}})
      .Kernel(EmitSequencePoolGrad)
      .Backward(SequencePoolGradBackward);

  ops.Define("sequence_softmax", "The softmax along each sequence of X.")
      .Types(kFloats)
      .In("X")
      .Out("Out")
      .Ignore("data_format")
      .Infer(InferSequenceSoftmax)
      .Recipe(SequenceSoftmax)
      .Grad({.of = {"X"}, .reads = {"Out"}, .shapes = {"X"}})
      .Recipe(SequenceSoftmaxGrad);
}

}  // namespace skiff::ops
