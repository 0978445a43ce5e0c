// rnn: layers of cells in one or both directions, over a padded batch of [steps, batch, features].

#include "operators/common/strided_copy.h"
#include "operators/matmul/matmul.h"
#include "operators/recurrent/family.h"
#include "operators/recurrent/rnn_grad.h"
#include "operators/recurrent/rnn_layers.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

void InferRnn(const Rnn& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("Input");
  const Dim size = attrs.hidden_size;
  const Dim width = size * attrs.cell.gates();
  const Dim outputs = size * attrs.directions();
  Require(std::ssize(ctx.InList("WeightList")) == 4 * attrs.passes(),
          "WeightList has {} variables, expected {}", ctx.InList("WeightList").size(),
          4 * attrs.passes());
  for (int64_t pass = 0; pass < attrs.passes(); ++pass) {
    const PassWeights weights(attrs, ctx.InList("WeightList"), pass);
    RequireShape(weights.input, {width, pass < attrs.directions() ? x.dim(2) : outputs});
    RequireShape(weights.state, {width, size});
    RequireNumel(weights.input_bias, width);
    RequireNumel(weights.state_bias, width);
  }
  if (ctx.In("SequenceLength")) FindLengths(ctx, "SequenceLength", x.dim(1), x.dim(0));

  Require(ctx.InList("PreState").size() == attrs.states(), "PreState has {} variables, expected {}",
          ctx.InList("PreState").size(), attrs.states());
  const Shape states = {attrs.passes(), x.dim(1), size};
  for (const Operand& state : ctx.InList("PreState")) {
    RequireShape(state, states);
    ctx.Output("State", {x.dtype, states});
  }
  ctx.Output("Out", {x.dtype, {x.dim(0), x.dim(1), outputs}});
  ctx.Output("Reserve", {DType::kUint8, {Reserve::CountBytes(attrs, x)}});
}

Dim CountRnnFlops(const Rnn& /*attrs*/, const InferContext& ctx, const TensorMeta& out) {
  Dim weights = 0;
  for (const Operand& weight : ctx.InList("WeightList")) weights = weights + Numel(weight.shape);
  return out.shape[0] * out.shape[1] * weights * 2;
}

// Computes the input's contribution to the gates, for all time steps at once.
Operand EmitProjected(Emitter& emit, const Operand& x, const PassWeights& weights, bool tuned) {
  const MatMulBody body{.batch = {},
                        .rows = x.numel(0, 2),
                        .depth = x.size(2),
                        .columns = weights.input.size(0),
                        .transpose_x = false,
                        .transpose_y = true,
                        .alpha = 1};
  Operand out = emit.Scratch(x.dtype, {body.rows, body.columns});
  EmitMatrixProduct(emit, body, {x, weights.input, out, {weights.input_bias}}, tuned);
  return out;
}

// Draws the key of the dropout, and saves it for the gradient.
Typed<int64_t> EmitDropoutKey(const Rnn& attrs, Emitter& emit, const Reserve& reserve) {
  if (!attrs.has_dropout()) return {};
  const Typed<int64_t> key = attrs.seed != 0 ? emit.Table(Dims{attrs.seed}) : emit.RandomKey();
  if (reserve) EmitCopy(emit, Gather(key.address, {1}, {1}), reserve.Key());
  return key;
}

void EmitLayers(const Rnn& attrs, Emitter& emit, bool tuned) {
  Operand x = emit.In("Input");
  const Operand& out = emit.Out("Out");
  const std::vector<Operand> states =
      EmitRnnStates(emit, emit.InList("PreState"), emit.OutList("State"));
  if (out.numel() == 0) return;

  const bool is_padded = std::ranges::min(RnnLengths(emit)) < x.size(0);
  const Reserve reserve(attrs, x, emit.Out("Reserve"));
  const Typed<int64_t> key = EmitDropoutKey(attrs, emit, reserve);
  for (int64_t layer = 0; layer < attrs.num_layers; ++layer) {
    const bool is_last = layer + 1 == attrs.num_layers;
    Operand y = is_last ? out : reserve.Output(layer);
    if (!y) y = emit.Scratch(x.dtype, out.sizes());
    if (is_padded) EmitZeros(emit, y);
    for (int64_t direction = 0; direction < attrs.directions(); ++direction) {
      const int64_t pass = layer * attrs.directions() + direction;
      Recurrence r = RecurrenceOfPass(attrs, emit, pass, states, y, reserve);
      r.x = EmitProjected(emit, x, PassWeights(attrs, emit.InList("WeightList"), pass), tuned);
      (tuned ? EmitFastRecurrence : EmitRecurrence)(emit, r);
    }
    if (!is_last) x = EmitLayerDropout(attrs, emit, key, layer, y);
  }
}

void EmitRnn(const Rnn& attrs, Emitter& emit) { EmitLayers(attrs, emit, /*tuned=*/false); }

bool TryFastRnn(const Rnn& attrs, Emitter& emit) {
  if (emit.In("Input").dtype != DType::kFloat32) return false;
  EmitLayers(attrs, emit, /*tuned=*/true);
  return true;
}

// DropoutState is the state of cuDNN's generator, which skiff has no use for.
bool WritesSlot(const Rnn& /*attrs*/, std::string_view slot) { return slot != "DropoutState"; }

}  // namespace

void RegisterRnn(OpRegistry& ops) {
  constexpr Cell kLstm{.kind = Cell::Kind::kLstm,
                       .order = {.candidate = 2, .input = 0, .forget = 1, .output = 3}};
  constexpr Cell kGru{.kind = Cell::Kind::kGru,
                      .order = {.candidate = 2, .update = 1, .reset = 0},
                      .update_keeps = true};
  ops.Define<Rnn>(
         "rnn",
         "Recurrent layers over [steps, batch, features], with cuDNN's cells. WeightList "
         "has the input's and the state's matrix of each direction of each layer, and then "
         "their biases. Beyond SequenceLength, Out is zero and State stays. Unless is_test is set, "
         "dropout follows each layer but the last; a seed other than 0 fixes it.")
      .Types(kFloats)
      .In("Input", {.rank = 3})
      .In("PreState", {.rank = 3, .list = true})
      .In("WeightList", {.list = true})
      .In("SequenceLength", kIntsTensor)
      .Out("Out")
      .Out("State", {.optional = true, .list = true})
      .Out("Reserve", {.types = Types<uint8_t>{}, .optional = true})
      .Out("DropoutState", {.types = Types<uint8_t>{}, .optional = true})
      .Choice("mode", &Rnn::cell,
              {{"LSTM", kLstm},
               {"GRU", kGru},
               {"RNN_TANH", {.candidate = Squash::kTanh}},
               {"RNN_RELU", {.candidate = Squash::kRelu}}})
      .Attr("hidden_size", &Rnn::hidden_size, 100, AtLeast(1))
      .Attr("num_layers", &Rnn::num_layers, 1, Between(1, 1024))
      .Attr("is_bidirec", &Rnn::is_bidirec, false)
      .Attr("is_test", &Rnn::is_test, false)
      .Attr("dropout_prob", &Rnn::dropout_prob, 0, Between(0, 1))
      .Attr("seed", &Rnn::seed, 0)
      .Ignore("input_size")
      .Random()
      .Writes(WritesSlot)
      .Infer(InferRnn)
      .Kernel(EmitRnn)
      .Fast(TryFastRnn)
      .Flops(CountRnnFlops)
      .Grad({.of = {"Input", "PreState", "WeightList"},
             .reads = {"Input", "PreState", "WeightList", "Out", "Reserve"},
             .from = {"Out", "State"}})
      .Kernel(EmitRnnGrad)
      .Fast(Always<EmitTunedRnnGrad>)
      .Gpu(Always<EmitTunedRnnGrad>);
}

}  // namespace skiff::ops
