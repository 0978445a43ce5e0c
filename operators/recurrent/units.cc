// gru_unit and lstm_unit, the single steps that a loop repeats, and gather_tree, which ends a beam
// search.

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "operators/common/terms.h"
#include "operators/recurrent/family.h"
#include "operators/sequence/sequences.h"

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

Term JoinColumns(const Term& left, const Term& right) {
  return left.recipe().Apply("concat", {{"X", left}, {"X", right}}, {{"axis", 1}});
}

Term Times(const Term& x, const Term& y, std::vector<AttrDesc> attrs = {}) {
  return x.recipe().Apply("matmul_v2", {{"X", x}, {"Y", y}}, std::move(attrs));
}

// The gradient for the input of the activation `type`, whose result is `out`.
Term ThroughActivation(const std::string& type, const Term& out, const Term& d_out) {
  if (type == "assign") return d_out;
  return out.recipe().Apply(type + "_grad", {{"Out", out}, {"Out@GRAD", d_out}});
}

// The cotangent in a slot, or zeros if there is none.
Term CotangentOrZeros(const std::string& slot, const Term& like) {
  const Term given = like.recipe().In(slot);
  return given ? given : FullLike(like, 0);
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

constexpr std::array kUnitActivations = {"assign", "sigmoid", "tanh", "relu"};

// Weight holds a matrix [D, 2 D], and then one [D, D].
struct GruMatrices {
  explicit GruMatrices(Recipe& r) {
    const auto part = [&](const Term& of, int64_t first, int64_t end) {
      return r.Apply("slice", {{"Input", of}},
                     {{"axes", Dims{0}}, {"starts", Dims{first}}, {"ends", Dims{end}}});
    };
    const Term size = part(r.Apply("shape", {{"Input", r.In("HiddenPrev")}}), 1, 2);
    const Term thirds = r.In("Weight").Then("reshape2", {{"shape", Dims{3, -1}}});
    const auto matrix = [&](const Term& elements) {
      return r.Apply("reshape2",
                     {{"X", elements}, {"ShapeTensor", size}, {"ShapeTensor", FullLike(size, -1)}});
    };
    gates = matrix(part(thirds, 0, 2));
    candidate = matrix(part(thirds, 2, 3));
  }

  Term gates, candidate;
};

void GruUnitRecipe(const GruUnit& attrs, Recipe& r) {
  const GruMatrices weight(r);
  const Term h = r.In("HiddenPrev");
  const Term x = r.In("Input") + r.In("Bias");
  const Term sums = Times(h, weight.gates);
  const auto gate = [&](int64_t i) {
    return (ColumnBlock(x, 3, i) + ColumnBlock(sums, 2, i))
        .Then(kUnitActivations[attrs.gate_activation]);
  };
  const Term update = gate(0);
  const Term reset = gate(1);
  const Term kept = reset * h;
  const Term candidate = (ColumnBlock(x, 3, 2) + Times(kept, weight.candidate))
                             .Then(kUnitActivations[attrs.activation]);
  r.Output("Hidden",
           attrs.origin_mode ? candidate + update * (h - candidate) : update * (candidate - h) + h);
  r.Output("ResetHiddenPrev", kept);
  r.Output("Gate",
           r.Apply("concat", {{"X", update}, {"X", reset}, {"X", candidate}}, {{"axis", 1}}));
}

void GruUnitGradRecipe(const GruUnit& attrs, Recipe& r) {
  constexpr int64_t kUpdate = 0, kReset = 1, kCandidate = 2;
  const GruMatrices weight(r);
  const Term h = r.In("HiddenPrev");
  const auto gate = [&](int64_t i) { return ColumnBlock(r.In("Gate"), 3, i); };
  // The gradient of a gate's sum, which takes in the gate's own cotangent too.
  const auto through_gate = [&](int64_t i, Term d_gate) {
    if (r.In("Gate@GRAD")) d_gate = d_gate + ColumnBlock(r.In("Gate@GRAD"), 3, i);
    const int64_t activation = i == kCandidate ? attrs.activation : attrs.gate_activation;
    return ThroughActivation(kUnitActivations[activation], gate(i), d_gate);
  };
  const Term d_hidden = CotangentOrZeros("Hidden@GRAD", h);
  const Term gated = d_hidden * gate(kUpdate);
  const Term rest = d_hidden - gated;
  const Term change = attrs.origin_mode ? h - gate(kCandidate) : gate(kCandidate) - h;
  const Term d_update = through_gate(kUpdate, d_hidden * change);
  const Term d_candidate = through_gate(kCandidate, attrs.origin_mode ? rest : gated);
  const Term d_kept =
      Times(d_candidate, weight.candidate, {{"trans_y", true}}) + r.In("ResetHiddenPrev@GRAD");
  const Term d_sums = JoinColumns(d_update, through_gate(kReset, d_kept * h));

  const Term d_x = JoinColumns(d_sums, d_candidate);
  r.Output("Input@GRAD", WithLoDOf(d_x, r.In("Input")));
  if (r.In("Bias")) r.Output("Bias@GRAD", SumLike(d_x, r.In("Bias")));
  const Term direct = (attrs.origin_mode ? gated : rest) + d_kept * gate(kReset);
  r.Output("HiddenPrev@GRAD",
           WithLoDOf(direct + Times(d_sums, weight.gates, {{"trans_y", true}}), h));

  const Term d_gates = Times(h, d_sums, {{"trans_x", true}});
  const Term d_own = Times(r.In("ResetHiddenPrev"), d_candidate, {{"trans_x", true}});
  const Term elements = r.Apply("concat", {{"X", Flattened(d_gates)}, {"X", Flattened(d_own)}});
  const Term shape = r.Apply("shape", {{"Input", r.In("Weight")}});
  r.Output("Weight@GRAD", r.Apply("reshape2", {{"X", elements}, {"Shape", shape}}));
}

struct LstmUnit {
  float forget_bias;
};

void InferLstmUnit(const LstmUnit& /*attrs*/, InferContext& ctx) {
  const Operand& c = ctx.In("C_prev");
  RequireShape(ctx.In("X"), {c.dim(0), c.dim(1) * 4});
  for (const char* slot : {"C", "H"}) ctx.Output(slot, {c.dtype, c.shape});
}

struct LstmGates {
  LstmGates(const LstmUnit& attrs, const Term& x)
      : input(ColumnBlock(x, 4, 0).Then("sigmoid")),
        forget((ColumnBlock(x, 4, 1) + attrs.forget_bias).Then("sigmoid")),
        output(ColumnBlock(x, 4, 2).Then("sigmoid")),
        candidate(ColumnBlock(x, 4, 3).Then("tanh")) {}

  Term input, forget, output, candidate;
};

void LstmUnitRecipe(const LstmUnit& attrs, Recipe& r) {
  const LstmGates gates(attrs, r.In("X"));
  const Term kept = gates.forget * r.In("C_prev");
  const Term c = kept + gates.input * gates.candidate;
  r.Output("C", c);
  r.Output("H", gates.output * c.Then("tanh"));
}

void LstmUnitGradRecipe(const LstmUnit& attrs, Recipe& r) {
  const LstmGates gates(attrs, r.In("X"));
  const Term old = r.In("C_prev");
  const Term squashed = r.In("C").Then("tanh");
  const Term d_h = CotangentOrZeros("H@GRAD", old);
  const Term d_c = r.In("C@GRAD") + ThroughActivation("tanh", squashed, d_h * gates.output);
  const Term d_x = r.Apply("concat",
                           {{"X", ThroughActivation("sigmoid", gates.input, d_c * gates.candidate)},
                            {"X", ThroughActivation("sigmoid", gates.forget, d_c * old)},
                            {"X", ThroughActivation("sigmoid", gates.output, d_h * squashed)},
                            {"X", ThroughActivation("tanh", gates.candidate, d_c * gates.input)}},
                           {{"axis", 1}});
  r.Output("X@GRAD", WithLoDOf(d_x, r.In("X")));
  r.Output("C_prev@GRAD", WithLoDOf(d_c * gates.forget, old));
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
      .Recipe(GruUnitRecipe)
      .Grad({.of = {"Input", "HiddenPrev", "Weight", "Bias"},
             .reads = {"HiddenPrev", "Weight", "Gate", "ResetHiddenPrev"},
             .shapes = {"Input", "Bias"},
             .from = {"Hidden", "Gate", "ResetHiddenPrev"}})
      .Recipe(GruUnitGradRecipe);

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
      .Recipe(LstmUnitRecipe)
      .Grad({.of = {"X", "C_prev"}, .reads = {"X", "C_prev", "C"}, .from = {"C", "H"}})
      .Recipe(LstmUnitGradRecipe);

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
