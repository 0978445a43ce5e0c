// gru_unit and lstm_unit, the single steps that a loop repeats, and gather_tree, which ends a beam
// search.

#include <array>

#include "operators/recurrent/family.h"

namespace skiff::ops {
namespace {

// One of several equal blocks of columns.
Term ColumnBlock(const Term& matrix, int64_t blocks, int64_t block) {
  const Term parts = matrix.Then("reshape2", {{"shape", Dims{0, blocks, -1}}});
  return matrix.recipe().Apply("slice", {{"Input", parts}},
                               {{"axes", Dims{1}},
                                {"starts", Dims{block}},
                                {"ends", Dims{block + 1}},
                                {"decrease_axis", Dims{1}}});
}

struct GruUnit {
  int64_t activation, gate_activation;
  bool origin_mode;
};

void InferGruUnit(const GruUnit& /*attrs*/, InferContext& ctx) {
  const Operand& h = ctx.In("HiddenPrev");
  RequireShape(ctx.In("Input"), {h.dim(0), h.dim(1) * 3});
  RequireShape(ctx.In("Weight"), {h.dim(1), h.dim(1) * 3});
  ctx.Output("Hidden", {h.dtype, h.shape});
  ctx.Output("ResetHiddenPrev", {h.dtype, h.shape});
  ctx.Output("Gate", {h.dtype, ctx.In("Input").shape});
}

// Weight holds a matrix [D, 2 D], and then one [D, D].
void GruUnitRecipe(const GruUnit& attrs, Recipe& r) {
  constexpr std::array kSquashes = {"assign", "sigmoid", "tanh", "relu"};
  const auto part = [&](const Term& of, int64_t first, int64_t end) {
    return r.Apply("slice", {{"Input", of}},
                   {{"axes", Dims{0}}, {"starts", Dims{first}}, {"ends", Dims{end}}});
  };
  const Term h = r.In("HiddenPrev");
  const Term size = part(r.Apply("shape", {{"Input", h}}), 1, 2);
  const Term thirds = r.In("Weight").Then("reshape2", {{"shape", Dims{3, -1}}});
  const auto times = [&](const Term& rows, const Term& elements) {
    const Term matrix = r.Apply(
        "reshape2", {{"X", elements}, {"ShapeTensor", size}, {"ShapeTensor", FullLike(size, -1)}});
    return r.Apply("matmul_v2", {{"X", rows}, {"Y", matrix}});
  };
  const Term x = r.In("Input") + r.In("Bias");
  const Term sums = times(h, part(thirds, 0, 2));
  const auto gate = [&](int64_t i) {
    return (ColumnBlock(x, 3, i) + ColumnBlock(sums, 2, i)).Then(kSquashes[attrs.gate_activation]);
  };
  const Term update = gate(0);
  const Term reset = gate(1);
  const Term kept = reset * h;
  const Term candidate =
      (ColumnBlock(x, 3, 2) + times(kept, part(thirds, 2, 3))).Then(kSquashes[attrs.activation]);
  r.Output("Hidden",
           attrs.origin_mode ? candidate + update * (h - candidate) : update * (candidate - h) + h);
  r.Output("ResetHiddenPrev", kept);
  r.Output("Gate",
           r.Apply("concat", {{"X", update}, {"X", reset}, {"X", candidate}}, {{"axis", 1}}));
}

struct LstmUnit {
  float forget_bias;
};

void InferLstmUnit(const LstmUnit& /*attrs*/, InferContext& ctx) {
  const Operand& c = ctx.In("C_prev");
  RequireShape(ctx.In("X"), {c.dim(0), c.dim(1) * 4});
  for (const char* slot : {"C", "H"}) ctx.Output(slot, {c.dtype, c.shape});
}

void LstmUnitRecipe(const LstmUnit& attrs, Recipe& r) {
  const auto sum = [&](int64_t i) { return ColumnBlock(r.In("X"), 4, i); };
  const Term kept = (sum(1) + attrs.forget_bias).Then("sigmoid") * r.In("C_prev");
  const Term input = sum(0).Then("sigmoid");
  const Term c = kept + input * sum(3).Then("tanh");
  const Term output = sum(2).Then("sigmoid");
  r.Output("C", c);
  r.Output("H", output * c.Then("tanh"));
}

void InferGatherTree(const NoAttrs& /*attrs*/, InferContext& ctx) {
  RequireSameShape(ctx.In("Ids"), ctx.In("Parents"));
  ctx.Output("Out", {ctx.In("Ids").dtype, ctx.In("Ids").shape});
}

void ComputeGatherTree(const NoAttrs& /*attrs*/, ComputeContext& ctx) {
  const Operand& given = ctx.In("Ids");
  const LoDTensor ids = given.value->Cast(DType::kInt64);
  const LoDTensor parents = ctx.In("Parents").value->Cast(DType::kInt64);
  const int64_t beams = given.size(2);
  const int64_t stride = given.numel(1, 3);
  Dims out(given.numel());
  for (int64_t i = 0; i < stride; ++i) {
    int64_t beam = i % beams;
    for (int64_t step = given.size(0); step-- > 0;) {
      Require(beam >= 0 && beam < beams, "{} holds {}, but there are {} beams", ctx.In("Parents"),
              beam, beams);
      const int64_t at = step * stride + i - i % beams + beam;
      out[step * stride + i] = ids.data<int64_t>()[at];
      beam = parents.data<int64_t>()[at];
    }
  }
  ctx.Output("Out", LoDTensor::From(given.sizes(), out).Cast(given.dtype));
}

}  // namespace

void RegisterRecurrentUnits(OpRegistry& ops) {
  ops.Define<GruUnit>("gru_unit",
                      "One step of gru. The activations are 0 for none, 1 for sigmoid, 2 for tanh "
                      "and 3 for relu.")
      .Types(kFloats)
      .In("Input", {.rank = 2})
      .In("HiddenPrev", {.rank = 2})
      .In("Weight", {.rank = 2})
      .In("Bias", kOptional)
      .Out("Hidden")
      .Out("Gate", kOptional)
      .Out("ResetHiddenPrev", kOptional)
      .Attr("activation", &GruUnit::activation, 2, Between(0, 3))
      .Attr("gate_activation", &GruUnit::gate_activation, 1, Between(0, 3))
      .Attr("origin_mode", &GruUnit::origin_mode, false)
      .Infer(InferGruUnit)
      .Recipe(GruUnitRecipe);

  ops.Define<LstmUnit>("lstm_unit",
                       "One step of an LSTM. The columns of X are the sums for the input, forget "
                       "and output gates and the candidate.")
      .Types(kFloats)
      .In("X", {.rank = 2})
      .In("C_prev", {.rank = 2})
      .Out("C")
      .Out("H")
      .Attr("forget_bias", &LstmUnit::forget_bias, 0)
      .Infer(InferLstmUnit)
      .Recipe(LstmUnitRecipe);

  ops.Define("rnn_memory_helper", "X itself.")
      .In("X")
      .Out("Out")
      .Ignore("dtype")
      .Infer(InferLikeX)
      .Recipe(
          [](const NoAttrs& /*attrs*/, Recipe& r) { r.Output("Out", r.In("X").Then("assign")); });

  ops.Define("gather_tree",
             "The Ids along each beam's path, followed back through Parents from the last step. "
             "All are [steps, batch, beams].")
      .Types(kIndices)
      .In("Ids", {.rank = 3})
      .In("Parents", {.rank = 3})
      .Out("Out")
      .Infer(InferGatherTree)
      .Compute(ComputeGatherTree);
}

}  // namespace skiff::ops
