// gru and lstm, which run over the sequences of a LoD. Their Input has been multiplied by the
// input weights already.

#include "operators/common/strided_copy.h"
#include "operators/recurrent/family.h"
#include "operators/recurrent/recurrence.h"
#include "operators/recurrent/recurrence_grad.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

struct Ragged {
  bool is_lstm = false;
  bool is_reverse = false;
  bool origin_mode = false;
  bool use_peepholes = false;
  Squash gate{}, candidate{}, state{};

  Cell CellOf(int64_t size) const {
    constexpr Cell::Order kLstm{.candidate = 0, .input = 1, .forget = 2, .output = 3};
    constexpr Cell::Order kGru{.candidate = 2, .update = 0, .reset = 1};
    return {.kind = is_lstm ? Cell::Kind::kLstm : Cell::Kind::kResetFirst,
            .size = size,
            .order = is_lstm ? kLstm : kGru,
            .gate = gate,
            .candidate = candidate,
            .state = state,
            .update_keeps = origin_mode};
  }
};

void InferRagged(const Ragged& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("Input");
  const Dim size = ctx.In("Weight").dim(0);
  const Dim width = size * attrs.CellOf(0).gates();
  const Shape states = {CountSequences(x), size};
  RequireShape(ctx.In("Weight"), {size, width});
  RequireShape(x, {x.dim(0), width});
  RequireNumel(ctx.In("Bias"), attrs.use_peepholes ? width + size * 3 : width);
  RequireShape(ctx.In("H0"), states);
  const TensorMeta out{x.dtype, {x.dim(0), size}, x.lod};
  ctx.Output("Hidden", out);
  ctx.Output("BatchGate", x);
  if (!attrs.is_lstm) return;
  RequireShape(ctx.In("C0"), states);
  ctx.Output("Cell", out);
}

Dim CountRaggedFlops(const Ragged& /*attrs*/, const InferContext& ctx, const TensorMeta& out) {
  return out.shape[0] * Numel(ctx.In("Weight").shape) * 2;
}

// What the operator and its gradient share: the tracks, the weights and copies of the first states.
Recurrence StartRagged(const Ragged& attrs, Emitter& emit) {
  const Operand& x = emit.In("Input");
  const int64_t size = emit.In("Weight").size(0);
  Recurrence r{.cell = attrs.CellOf(size),
               .weight = emit.In("Weight"),
               .bias = emit.In("Bias"),
               .hidden_stride = size};
  for (const Interval& rows : SequencesOf(x)) {
    r.tracks.push_back(TrackOf(std::ssize(r.tracks), rows.begin, 1, rows.size(), attrs.is_reverse));
  }
  const TensorMeta states{x.dtype, {std::ssize(r.tracks), size}};
  r.h = EmitFirstState(emit, emit.In("H0"), {}, states);
  if (attrs.is_lstm) r.c = EmitFirstState(emit, emit.In("C0"), {}, states);
  if (attrs.use_peepholes) r.peepholes = Advance(r.bias, r.cell.width());
  return r;
}

Recurrence PrepareRagged(const Ragged& attrs, Emitter& emit) {
  Recurrence r = StartRagged(attrs, emit);
  r.x = emit.In("Input");
  r.hiddens = emit.Out("Hidden");
  r.gates = emit.Out("BatchGate");
  if (attrs.is_lstm) r.cells = emit.Out("Cell");
  return r;
}

void EmitRagged(const Ragged& attrs, Emitter& emit) {
  EmitRecurrence(emit, PrepareRagged(attrs, emit));
}

bool TryFastRagged(const Ragged& attrs, Emitter& emit) {
  if (emit.In("Input").dtype != DType::kFloat32) return false;
  EmitFastRecurrence(emit, PrepareRagged(attrs, emit));
  return true;
}

std::optional<LoDTensor> TryPack(const Ragged& attrs, const LoDTensor& weight) {
  if (weight.dtype() != DType::kFloat32 || weight.rank() != 2) return std::nullopt;
  const Cell cell = attrs.CellOf(weight.dims()[0]);
  if (weight.dims()[1] != cell.width()) return std::nullopt;
  return PackRecurrentWeight(cell, weight);
}

template <bool kTuned>
void EmitRaggedGrad(const Ragged& attrs, Emitter& emit) {
  const Operand& x = emit.In("Input");
  RecurrenceGrad g{.forward = StartRagged(attrs, emit),
                   .d_hiddens = emit.In("Hidden@GRAD"),
                   .d_x = emit.Out("Input@GRAD"),
                   .d_weight = emit.Out("Weight@GRAD"),
                   .d_bias = emit.Out("Bias@GRAD")};
  Recurrence& r = g.forward;
  r.hiddens = SavedInput(emit, "Hidden");
  r.gates = SavedInput(emit, "BatchGate");
  if (!g.d_x) g.d_x = emit.Scratch(x.dtype, x.sizes());
  g.d_h = EmitFirstState(emit, {}, emit.Out("H0@GRAD"), r.h);
  if (attrs.is_lstm) {
    r.cells = SavedInput(emit, "Cell");
    g.d_cells = emit.In("Cell@GRAD");
    g.d_c = EmitFirstState(emit, {}, emit.Out("C0@GRAD"), r.c);
  }
  if (attrs.use_peepholes) g.d_peepholes = AdvanceIfAny(g.d_bias, r.cell.width());
  EmitRecurrenceGrad(emit, g, kTuned);
}

// Paddle's gradient needs all the outputs whose names start with Batch, and skiff's only one.
bool WritesSlot(const Ragged& /*attrs*/, std::string_view slot) {
  return slot == "BatchGate" || !slot.starts_with("Batch");
}

using Squashes = std::initializer_list<std::pair<const char*, Squash>>;
constexpr Squashes kGateNames = {{"sigmoid", Squash::kSigmoid},
                                 {"tanh", Squash::kTanh},
                                 {"relu", Squash::kRelu},
                                 {"identity", Squash::kIdentity}};
constexpr Squashes kStateNames = {{"tanh", Squash::kTanh},
                                  {"sigmoid", Squash::kSigmoid},
                                  {"relu", Squash::kRelu},
                                  {"identity", Squash::kIdentity}};

OpDefiner<Ragged> DefineRagged(OpRegistry& ops, std::string type, std::string summary,
                               bool is_lstm) {
  return ops.Define<Ragged>(std::move(type), std::move(summary), {.is_lstm = is_lstm})
      .Types(kFloats)
      .In("Input", {.rank = 2})
      .In("Weight", {.rank = 2})
      .In("Bias", {.optional = !is_lstm})
      .In("H0", {.rank = 2, .optional = true})
      .Out("Hidden")
      .Attr("is_reverse", &Ragged::is_reverse, false)
      .Choice("gate_activation", &Ragged::gate, kGateNames)
      .Writes(WritesSlot)
      .Infer(InferRagged)
      .Kernel(EmitRagged)
      .Fast(TryFastRagged)
      .Pack("Weight", TryPack)
      .Flops(CountRaggedFlops);
}

void DefineRaggedGrad(OpDefiner<Ragged> forward, const GradSlots& slots) {
  forward.Grad(slots)
      .Kernel(EmitRaggedGrad<false>)
      .Fast(Always<EmitRaggedGrad<true>>)
      .Gpu(Always<EmitRaggedGrad<true>>);
}

}  // namespace

void RegisterRaggedRecurrences(OpRegistry& ops) {
  const OpDefiner<Ragged> gru =
      DefineRagged(
          ops, "gru",
          "A GRU over each sequence of Input, whose columns are for the update gate, the reset "
          "gate and the candidate. Weight holds a matrix [D, 2 D] for the gates, and then one "
          "[D, D]. With origin_mode, the update gate is the share of the old state.",
          /*is_lstm=*/false)
          .Out("BatchGate", kOptional)
          .Out("BatchResetHiddenPrev", kOptional)
          .Out("BatchHidden", kOptional)
          .Choice("activation", &Ragged::candidate, kStateNames)
          .Attr("origin_mode", &Ragged::origin_mode, false);
  DefineRaggedGrad(gru, {.of = {"Input", "Weight", "Bias", "H0"},
                         .reads = {"Weight", "Bias", "H0", "Hidden", "BatchGate"},
                         .shapes = {"Input"}});

  const OpDefiner<Ragged> lstm =
      DefineRagged(
          ops, "lstm",
          "An LSTM over each sequence of Input, whose columns are for the candidate and the "
          "input, forget and output gates. With use_peepholes, Bias goes on with the weights "
          "of the cell in those three gates.",
          /*is_lstm=*/true)
          .In("C0", {.rank = 2, .optional = true})
          .Out("Cell", kOptional)
          .Out("BatchGate", kOptional)
          .Out("BatchCellPreAct", kOptional)
          .Choice("candidate_activation", &Ragged::candidate, kStateNames)
          .Choice("cell_activation", &Ragged::state, kStateNames)
          .Attr("use_peepholes", &Ragged::use_peepholes, true);
  DefineRaggedGrad(lstm, {.of = {"Input", "Weight", "Bias", "H0", "C0"},
                          .reads = {"Weight", "Bias", "H0", "C0", "Hidden", "Cell", "BatchGate"},
                          .shapes = {"Input"},
                          .from = {"Hidden", "Cell"}});
}

}  // namespace skiff::ops
