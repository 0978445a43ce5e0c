// rnn: layers of cells in one or both directions, over a padded batch of [steps, batch, features].

#include "operators/common/strided_copy.h"
#include "operators/matmul/matmul.h"
#include "operators/recurrent/family.h"
#include "operators/recurrent/recurrence.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

struct Rnn {
  Cell cell;  // with no size set
  int64_t hidden_size, num_layers;
  bool is_bidirec, is_test;
  float dropout_prob;

  int64_t directions() const { return is_bidirec ? 2 : 1; }
  // Each direction of each layer is a pass.
  int64_t passes() const { return num_layers * directions(); }
  size_t states() const { return cell.kind == Cell::Kind::kLstm ? 2 : 1; }
};

// WeightList has the two matrices of each pass, and then the two biases of each.
struct PassWeights {
  PassWeights(const OpContext& ctx, int64_t pass) {
    const std::span<const Operand> list = ctx.InList("WeightList");
    const auto matrices = list.begin() + 2 * pass;
    const auto biases = matrices + std::ssize(list) / 2;
    input = matrices[0];
    state = matrices[1];
    input_bias = biases[0];
    state_bias = biases[1];
  }

  Operand input, state, input_bias, state_bias;
};

void InferRnn(const Rnn& attrs, InferContext& ctx) {
  if (!attrs.is_test && attrs.dropout_prob > 0 && attrs.num_layers > 1) {
    Fail(ErrorKind::kUnsupported,
         "training with dropout between layers is not supported; set is_test");
  }
  const Operand& x = ctx.In("Input");
  const Dim size = attrs.hidden_size;
  const Dim width = size * attrs.cell.gates();
  const Dim outputs = size * attrs.directions();
  Require(std::ssize(ctx.InList("WeightList")) == 4 * attrs.passes(),
          "WeightList has {} variables, expected {}", ctx.InList("WeightList").size(),
          4 * attrs.passes());
  for (int64_t pass = 0; pass < attrs.passes(); ++pass) {
    const PassWeights weights(ctx, pass);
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
  if (tuned) {
    EmitFastMatMul(emit, body, {x, weights.input, out, {weights.input_bias}});
  } else {
    emit.Map(kFloats, out.numel(), body, x, weights.input, weights.input_bias, out);
  }
  return out;
}

// The states of all passes, which start as PreState and end as State.
std::vector<Operand> EmitFirstStates(Emitter& emit) {
  std::vector<Operand> states;
  const std::span<const Operand> wanted = emit.OutList("State");
  for (const Operand& first : emit.InList("PreState")) {
    const size_t i = states.size();
    states.push_back(EmitFirstState(emit, first, i < wanted.size() ? wanted[i] : Operand(), first));
  }
  return states;
}

void EmitLayers(const Rnn& attrs, Emitter& emit, bool tuned) {
  Operand x = emit.In("Input");
  const Operand& out = emit.Out("Out");
  const int64_t steps = x.size(0);
  const int64_t batch = x.size(1);
  const int64_t size = attrs.hidden_size;
  const Dims lengths =
      FindLengths(emit, "SequenceLength", batch, steps).value_or(Dims(batch, steps));
  const std::vector<Operand> states = EmitFirstStates(emit);
  if (out.numel() == 0) return;

  for (int64_t layer = 0; layer < attrs.num_layers; ++layer) {
    const Operand y = layer + 1 < attrs.num_layers ? emit.Scratch(x.dtype, out.sizes()) : out;
    if (std::ranges::min(lengths) < steps) EmitZeros(emit, y);
    for (int64_t direction = 0; direction < attrs.directions(); ++direction) {
      const int64_t pass = layer * attrs.directions() + direction;
      const PassWeights weights(emit, pass);
      Recurrence r{.cell = attrs.cell,
                   .x = EmitProjected(emit, x, weights, tuned),
                   .weight = weights.state,
                   .transposed = true,
                   .bias = weights.state_bias,
                   .h = Advance(states.front(), pass * batch * size),
                   .c = states.size() > 1 ? Advance(states.back(), pass * batch * size) : Operand(),
                   .hiddens = Advance(y, direction * size),
                   .hidden_stride = out.size(2)};
      r.cell.size = size;
      for (int64_t i = 0; i < batch; ++i) {
        r.tracks.push_back(TrackOf(i, i, batch, lengths[i], direction == 1));
      }
      (tuned ? EmitFastRecurrence : EmitRecurrence)(emit, r);
    }
    x = y;
  }
}

void EmitRnn(const Rnn& attrs, Emitter& emit) { EmitLayers(attrs, emit, /*tuned=*/false); }

bool TryFastRnn(const Rnn& attrs, Emitter& emit) {
  if (emit.In("Input").dtype != DType::kFloat32) return false;
  EmitLayers(attrs, emit, /*tuned=*/true);
  return true;
}

// The other two outputs are what Paddle saves for its gradient.
bool WritesSlot(const Rnn& /*attrs*/, std::string_view slot) {
  return slot == "Out" || slot == "State";
}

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
         "their biases. Beyond SequenceLength, Out is zero and State stays.")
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
      .Ignore("input_size")
      .Ignore("seed")
      .Writes(WritesSlot)
      .Infer(InferRnn)
      .Kernel(EmitRnn)
      .Fast(TryFastRnn)
      .Flops(CountRnnFlops);
}

}  // namespace skiff::ops
