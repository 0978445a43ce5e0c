// What rnn and its gradient share: where each layer finds its weights, its states and what is saved
// of it.

#pragma once

#include <span>
#include <vector>

#include "operators/recurrent/recurrence.h"

namespace skiff::ops {

struct Rnn {
  Cell cell;  // with no size set
  int64_t hidden_size, num_layers;
  bool is_bidirec, is_test;
  float dropout_prob;
  int64_t seed;

  int64_t directions() const { return is_bidirec ? 2 : 1; }
  // Each direction of each layer is a pass.
  int64_t passes() const { return num_layers * directions(); }
  size_t states() const { return cell.kind == Cell::Kind::kLstm ? 2 : 1; }
  bool has_dropout() const { return !is_test && dropout_prob > 0 && num_layers > 1; }
};

// An absent operand if the list is too short, as that of an optional slot may be.
inline Operand ItemIfAny(std::span<const Operand> list, int64_t index) {
  return index < std::ssize(list) ? list[index] : Operand();
}

// WeightList has the two matrices of each pass, and then the two biases of each. So has its
// gradient.
struct PassWeights {
  PassWeights(const Rnn& attrs, std::span<const Operand> list, int64_t pass)
      : input(ItemIfAny(list, 2 * pass)),
        state(ItemIfAny(list, 2 * pass + 1)),
        input_bias(ItemIfAny(list, 2 * (attrs.passes() + pass))),
        state_bias(ItemIfAny(list, 2 * (attrs.passes() + pass) + 1)) {}

  Operand input, state, input_bias, state_bias;
};

// The parts of the output Reserve, which are what the gradient needs beside Out. In order, they are
// the key of the dropout, the output of each layer but the last, the gates of each pass, and for an
// LSTM the cells of each pass. All are absent if `bytes` is.
class Reserve {
 public:
  static Dim CountBytes(const Rnn& attrs, const Operand& input);

  Reserve(const Rnn& attrs, const Operand& input, Operand bytes);

  explicit operator bool() const { return static_cast<bool>(bytes_); }

  Operand Key() const;
  Operand Output(int64_t layer) const;
  Operand Gates(int64_t pass) const;
  Operand Cells(int64_t pass) const;

 private:
  // An array of [steps, batch, blocks × hidden_size], which follows `before` such blocks.
  Operand Array(int64_t before, int64_t blocks) const;

  const Rnn& attrs_;
  DType dtype_;
  int64_t steps_, batch_;
  Operand bytes_;
};

// The number of steps of each sequence.
Dims RnnLengths(const OpContext& ctx);

// One pass's rows of state `index`, which is 0 for h and 1 for c.
Operand StateOfPass(std::span<const Operand> states, int64_t index, int64_t pass);

// A pass without its `x`. `y` is the output of its layer.
Recurrence RecurrenceOfPass(const Rnn& attrs, const OpContext& ctx, int64_t pass,
                            std::span<const Operand> states, const Operand& y,
                            const Reserve& reserve);

// Copies each state of `given`, or zeros, to that of `wanted`, or to scratch memory. Returns the
// copies, for the passes to update in place.
std::vector<Operand> EmitRnnStates(Emitter& emit, std::span<const Operand> given,
                                   std::span<const Operand> wanted);

// Returns the output of a layer, or its gradient, after that layer's dropout if there is any.
Operand EmitLayerDropout(const Rnn& attrs, Emitter& emit, Typed<int64_t> key, int64_t layer,
                         const Operand& y);

}  // namespace skiff::ops
