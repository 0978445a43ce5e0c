#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "executor/graph/graph.h"
#include "skiff/emitter.h"

namespace skiff {

// A result up to this size is worth computing ahead of a run, since it may be part of a shape.
inline constexpr int64_t kSmallTensor = 256;

// A node applied to particular inputs. Inference, constant folding and planning all go through
// this, so each operator's rule and kernels are called in one way only.
class Application {
 public:
  // Runs the shape rule on the operands that `operand_of` gives. `graph` and `node` must outlive
  // it.
  Application(const Graph& graph, const Node& node,
              const std::function<Operand(ValueId)>& operand_of);

  // Whether the rule described every output; with `concretely`, every extent of them too.
  bool IsDescribed(bool concretely) const;

  // Throws, naming the output, unless it is described concretely and within the memory limit.
  void RequireDescribed() const;

  auto inputs() const { return std::views::join(inputs_); }

  // The functions below need `IsDescribed`. `ForEachOutput` calls `function(id, operand)`.
  auto outputs() const { return std::views::join(outputs_); }
  template <typename Function>
  void ForEachOutput(Function function) {
    for (size_t slot = 0; slot < outputs_.size(); ++slot) {
      for (size_t i = 0; i < outputs_[slot].size(); ++i)
        function(node_.outputs[slot][i], outputs_[slot][i]);
    }
  }

  Dim Flops() const;

  // Whether the outputs follow from what is known already, and have at most `most` elements each.
  bool CanEvaluate(int64_t most) const;
  // Computes them now, on this thread.
  std::vector<std::pair<ValueId, LoDTensor>> Evaluate(bool tuned = false) const;
  // The same for an operator that has a `Compute`, which needs only that its inputs are known.
  std::vector<std::pair<ValueId, LoDTensor>> Compute() const;

  // The arguments for constructing an `Emitter`.
  OpContext context() const { return {*node_.def, inputs_, paddle_version_}; }
  const Operands& output_slots() const { return outputs_; }
  // See `EmitOperator`.
  const AnyMethod* Emit(Emitter& emitter, bool tuned) const;

 private:
  void RequireRoom() const;

  const Node& node_;
  std::any attrs_;  // the node's attributes, with those that variables hold
  int64_t paddle_version_;
  Operands inputs_;
  Operands outputs_;
  bool described_ = true;
};

// Calls `function`, and starts any error with the node's label.
void AtNode(const Node& node, const std::function<void()>& function);

}  // namespace skiff
