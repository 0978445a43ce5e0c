#include "executor/graph/rewriter.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "executor/graph/application.h"
#include "framework/check.h"

namespace skiff {

Rewriter::Rewriter(Graph& graph)
    : graph_(graph), uses_(graph.CountUses()), producers_(graph.values.size()) {
  for (Node& node : graph.nodes) {
    for (const ValueId output : node.AllOutputs()) producers_[output] = &node;
  }
}

void Rewriter::Apply(Graph& graph, std::initializer_list<Rule> rules) {
  Rewriter rewriter(graph);
  const auto is_read = [&](ValueId id) { return rewriter.uses_[id] > 0; };
  for (const Node& node : graph.nodes) {
    // A replacement has one output.
    if (node.def->control || std::ranges::count_if(node.AllOutputs(), is_read) != 1 ||
        !is_read(node.result()))
      continue;
    rewriter.root_ = &node;
    for (const Rule rule : rules) {
      if (rule(rewriter)) break;
    }
  }
}

const Node* Rewriter::Matchable(ValueId id) const {
  if (id == kNoValue) return nullptr;
  return uses_[id] == 1 || producers_[id] == root_ ? producers_[id] : nullptr;
}

ValueId Rewriter::AddConstant(std::string name, LoDTensor tensor) {
  uses_.push_back(0);
  producers_.push_back(nullptr);
  return graph_.AddConstant(std::move(name), std::move(tensor));
}

void Rewriter::Replace(const Node& node, Node replacement) {
  replacement.outputs[0] = {node.result()};
  RequireSameResult(replacement);
  for (const ValueId input : replacement.AllInputs()) ++uses_[input];
  Node& position = *producers_[node.result()];
  const Node old = std::exchange(position, std::move(replacement));
  for (const ValueId input : old.AllInputs()) Release(input);
}

void Rewriter::RequireSameResult(const Node& node) const {
  const std::optional<TensorMeta>& known = graph_.values[node.result()].meta;
  const auto has_rank = [&](ValueId id) { return graph_.RankOf(id).has_value(); };
  if (!known || !std::ranges::all_of(node.AllInputs(), has_rank)) return;
  AtNode(node, [&] {
    const Application application(graph_, node, [&](ValueId id) {
      return Operand{graph_.values[id].meta.value_or(TensorMeta{})};
    });
    for (const Operand& result : application.outputs()) {
      if (result.dtype == known->dtype && MayBeEqual(result.shape, known->shape)) continue;
      throw std::logic_error(Format("{} gives {}, but replaces a node that gave {}", node.Label(),
                                    ToString(TensorMeta(result)), ToString(*known)));
    }
  });
}

// A weight is freed at once, so that the next one that a rule makes can have its memory.
void Rewriter::Release(ValueId id) {
  if (--uses_[id] > 0) return;
  graph_.values[id].constant = graph_.values[id].resident = std::nullopt;
  Node* producer = producers_[id];
  if (producer == nullptr || producer->def->control ||
      std::ranges::any_of(producer->AllOutputs(), [&](ValueId other) { return uses_[other] > 0; }))
    return;
  producer->outputs.clear();
  for (const ValueId input : producer->AllInputs()) Release(input);
}

}  // namespace skiff
