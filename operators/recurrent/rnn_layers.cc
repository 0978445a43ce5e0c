#include "operators/recurrent/rnn_layers.h"

#include <utility>

#include "operators/common/strided_copy.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

// The key has a cache line to itself, which keeps the arrays after it aligned.
constexpr int64_t kKeyBytes = 64;

// These count the blocks of hidden_size columns that come before a part of Reserve.
int64_t BlocksBeforeOutput(const Rnn& attrs, int64_t layer) { return layer * attrs.directions(); }

int64_t BlocksBeforeGates(const Rnn& attrs, int64_t pass) {
  return BlocksBeforeOutput(attrs, attrs.num_layers - 1) + pass * attrs.cell.saved_gates();
}

int64_t BlocksBeforeCells(const Rnn& attrs, int64_t pass) {
  return BlocksBeforeGates(attrs, attrs.passes()) + (attrs.states() > 1 ? pass : 0);
}

}  // namespace

Dim Reserve::CountBytes(const Rnn& attrs, const Operand& input) {
  const Dim block = input.dim(0) * input.dim(1) * attrs.hidden_size * SizeOf(WideType(input.dtype));
  return block * BlocksBeforeCells(attrs, attrs.passes()) + kKeyBytes;
}

Reserve::Reserve(const Rnn& attrs, const Operand& input, Operand bytes)
    : attrs_(attrs),
      dtype_(input.dtype),
      steps_(input.size(0)),
      batch_(input.size(1)),
      bytes_(std::move(bytes)) {}

Operand Reserve::Key() const {
  Operand key = bytes_;
  key.dtype = DType::kInt64;
  key.shape = {1};
  return key;
}

Operand Reserve::Output(int64_t layer) const {
  return Array(BlocksBeforeOutput(attrs_, layer), attrs_.directions());
}

Operand Reserve::Gates(int64_t pass) const {
  return Array(BlocksBeforeGates(attrs_, pass), attrs_.cell.saved_gates());
}

Operand Reserve::Cells(int64_t pass) const {
  return attrs_.states() > 1 ? Array(BlocksBeforeCells(attrs_, pass), 1) : Operand();
}

Operand Reserve::Array(int64_t before, int64_t blocks) const {
  if (!bytes_) return {};
  Operand array = Advance(bytes_, kKeyBytes);
  array.dtype = dtype_;
  array.shape = {steps_, batch_, blocks * attrs_.hidden_size};
  return Advance(array, before * steps_ * batch_ * attrs_.hidden_size);
}

Dims RnnLengths(const OpContext& ctx) {
  const int64_t steps = ctx.In("Input").size(0);
  const int64_t batch = ctx.In("Input").size(1);
  return FindLengths(ctx, "SequenceLength", batch, steps).value_or(Dims(batch, steps));
}

Operand StateOfPass(std::span<const Operand> states, int64_t index, int64_t pass) {
  const Operand all = ItemIfAny(states, index);
  return all ? Advance(all, pass * all.numel(1, 3)) : all;
}

Recurrence RecurrenceOfPass(const Rnn& attrs, const OpContext& ctx, int64_t pass,
                            std::span<const Operand> states, const Operand& y,
                            const Reserve& reserve) {
  const PassWeights weights(attrs, ctx.InList("WeightList"), pass);
  const int64_t direction = pass % attrs.directions();
  Recurrence r{.cell = attrs.cell,
               .weight = weights.state,
               .transposed = true,
               .bias = weights.state_bias,
               .h = StateOfPass(states, 0, pass),
               .c = StateOfPass(states, 1, pass),
               .hiddens = Advance(y, direction * attrs.hidden_size),
               .cells = reserve.Cells(pass),
               .hidden_stride = y.size(2),
               .gates = reserve.Gates(pass)};
  r.cell.size = attrs.hidden_size;
  const Dims lengths = RnnLengths(ctx);
  for (int64_t i = 0; i < std::ssize(lengths); ++i) {
    r.tracks.push_back(TrackOf(i, i, std::ssize(lengths), lengths[i], direction == 1));
  }
  return r;
}

std::vector<Operand> EmitRnnStates(Emitter& emit, std::span<const Operand> given,
                                   std::span<const Operand> wanted) {
  std::vector<Operand> states;
  for (const Operand& like : emit.InList("PreState")) {
    const int64_t i = std::ssize(states);
    states.push_back(EmitFirstState(emit, ItemIfAny(given, i), ItemIfAny(wanted, i), like));
  }
  return states;
}

Operand EmitLayerDropout(const Rnn& attrs, Emitter& emit, Typed<int64_t> key, int64_t layer,
                         const Operand& y) {
  if (!attrs.has_dropout()) return y;
  Operand out = emit.Scratch(y.dtype, y.sizes());
  emit.Map(kFloats, y.numel(), LayerDropoutBody{attrs.dropout_prob, layer * y.numel()}, out, y,
           key);
  return out;
}

}  // namespace skiff::ops
