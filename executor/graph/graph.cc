#include "executor/graph/graph.h"

#include <utility>

#include "framework/schema.h"

namespace skiff {

Node::Node(const OpDef& definition, std::any attributes, size_t position)
    : def(&definition),
      attrs(std::move(attributes)),
      inputs(definition.inputs.size()),
      outputs(definition.outputs.size()),
      index(position) {}

ValueId Node::In(std::string_view slot) const {
  const std::vector<ValueId>& values = inputs[def->InputIndex(slot)];
  return values.empty() ? kNoValue : values.front();
}

void Node::SetIn(std::string_view slot, ValueId value) { inputs[def->InputIndex(slot)] = {value}; }

bool Node::IsPlain() const {
  return std::ranges::distance(AllOutputs()) == 1 && !inputs.empty() &&
         std::ranges::distance(AllInputs()) == std::ssize(inputs[0]);
}

std::string Node::Label() const {
  if (written_out_of == nullptr) return OpLabel(def->type, index);
  return OpLabel(written_out_of->type, index) + ": " + def->type;
}

ValueId Graph::Add(Value value) {
  values.push_back(std::move(value));
  return values.size() - 1;
}

ValueId Graph::AddConstant(std::string name, LoDTensor tensor) {
  TensorMeta meta = tensor.meta();
  return Add({std::move(name), std::move(meta), std::move(tensor)});
}

const LoDTensor* Graph::ConstantOf(ValueId id) const {
  if (id == kNoValue) return nullptr;
  const Value& value = values[id];
  return value.constant && value.format.empty() ? &*value.constant : nullptr;
}

std::optional<int> Graph::RankOf(ValueId id) const {
  const std::optional<TensorMeta>& meta = values[id].meta;
  return meta ? std::optional(meta->rank()) : std::nullopt;
}

std::vector<int> Graph::CountUses() const {
  std::vector<int> uses(values.size());
  for (const Node& node : nodes) {
    for (const ValueId input : node.AllInputs()) ++uses[input];
  }
  for (const ValueId output : outputs) ++uses[output];
  return uses;
}

std::vector<bool> Graph::FindVarying() const {
  std::vector<bool> varying(values.size());
  for (const ValueId id : feeds) varying[id] = values[id].varies;
  for (const Node& node : nodes) {
    bool varies = false;
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (node.def->inputs[slot].use == Use::kShape) continue;
      for (const ValueId id : node.inputs[slot]) varies |= varying[id];
    }
    for (const ValueId id : node.AllOutputs()) varying[id] = varies;
  }
  return varying;
}

}  // namespace skiff
