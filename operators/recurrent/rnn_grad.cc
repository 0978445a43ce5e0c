// The gradient of rnn, which goes down through the layers with what Reserve holds.

#include "operators/recurrent/rnn_grad.h"

#include "operators/common/strided_copy.h"
#include "operators/matmul/matmul.h"
#include "operators/recurrent/recurrence_grad.h"

namespace skiff::ops {
namespace {

class RnnBackward {
 public:
  RnnBackward(const Rnn& attrs, Emitter& emit, bool tuned)
      : attrs_(attrs),
        emit_(emit),
        tuned_(tuned),
        input_(emit.In("Input")),
        reserve_(attrs, input_, SavedInput(emit, "Reserve")),
        d_states_(EmitRnnStates(emit, emit.InList("State@GRAD"), emit.OutList("PreState@GRAD"))),
        d_gates_(emit.Scratch(input_.dtype,
                              {input_.numel(0, 2), attrs.cell.gates() * attrs.hidden_size})) {}

  void Emit() {
    const Typed<int64_t> key = reserve_.Key().As<int64_t>();
    Operand y = SavedInput(emit_, "Out");
    Operand d_y = emit_.In("Out@GRAD");
    for (int64_t layer = attrs_.num_layers - 1; layer > 0; --layer) {
      const Operand below = reserve_.Output(layer - 1);
      const Operand x = EmitLayerDropout(attrs_, emit_, key, layer - 1, below);
      const Operand d_x = emit_.Scratch(x.dtype, x.sizes());
      EmitLayer(layer, {x, d_x}, {y, d_y});
      y = below;
      d_y = EmitLayerDropout(attrs_, emit_, key, layer - 1, d_x);
    }
    EmitLayer(0, {input_, emit_.Out("Input@GRAD")}, {y, d_y});
  }

 private:
  // The input or the output of a layer. The gradient is absent if it is unwanted, or zero.
  struct Side {
    Operand value, gradient;
  };

  // Both directions read the layer's input, so each has a share in its gradient.
  void EmitLayer(int64_t layer, const Side& x, const Side& y) {
    const int64_t directions = attrs_.directions();
    const int64_t count = x.value.numel();
    const bool sums = x.gradient && directions > 1;
    const Operand shares = sums ? emit_.Scratch(input_.dtype, {directions, count}) : x.gradient;
    for (int64_t direction = 0; direction < directions; ++direction) {
      const int64_t pass = layer * directions + direction;
      EmitRecurrenceOf(pass, y);
      EmitProjectionOf(pass, {x.value, AdvanceIfAny(shares, direction * count)});
    }
    if (sums) EmitSumOfRows(emit_, shares, x.gradient, tuned_);
  }

  // Takes the gradient from the layer's output to `d_gates_`.
  void EmitRecurrenceOf(int64_t pass, const Side& y) {
    const PassWeights d_weights(attrs_, emit_.OutList("WeightList@GRAD"), pass);
    const RecurrenceGrad grad{
        .forward =
            RecurrenceOfPass(attrs_, emit_, pass, emit_.InList("PreState"), y.value, reserve_),
        .d_hiddens = AdvanceIfAny(y.gradient, pass % attrs_.directions() * attrs_.hidden_size),
        .d_h = StateOfPass(d_states_, 0, pass),
        .d_c = StateOfPass(d_states_, 1, pass),
        .d_x = d_gates_,
        .d_weight = d_weights.state,
        .d_bias = d_weights.state_bias};
    EmitRecurrenceGrad(emit_, grad, tuned_);
  }

  // Takes it on from there through x Wᵀ + bias, for all time steps at once.
  void EmitProjectionOf(int64_t pass, const Side& x) {
    const PassWeights weights(attrs_, emit_.InList("WeightList"), pass);
    const PassWeights d_weights(attrs_, emit_.OutList("WeightList@GRAD"), pass);
    if (d_weights.input) EmitOuterProducts(emit_, d_gates_, x.value, d_weights.input, tuned_);
    if (d_weights.input_bias) EmitSumOfRows(emit_, d_gates_, d_weights.input_bias, tuned_);
    if (!x.gradient) return;
    const MatMulBody body{.batch = {},
                          .rows = d_gates_.size(0),
                          .depth = d_gates_.size(1),
                          .columns = x.value.size(2),
                          .transpose_x = false,
                          .transpose_y = false,
                          .alpha = 1};
    EmitMatrixProduct(emit_, body, {d_gates_, weights.input, x.gradient}, tuned_);
  }

  const Rnn& attrs_;
  Emitter& emit_;
  bool tuned_;
  Operand input_;
  Reserve reserve_;
  std::vector<Operand> d_states_;
  Operand d_gates_;  // [steps × batch, width], of the current pass
};

}  // namespace

void EmitRnnGrad(const Rnn& attrs, Emitter& emit) {
  RnnBackward(attrs, emit, /*tuned=*/false).Emit();
}

void EmitTunedRnnGrad(const Rnn& attrs, Emitter& emit) {
  RnnBackward(attrs, emit, /*tuned=*/true).Emit();
}

}  // namespace skiff::ops
