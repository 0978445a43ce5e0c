#include "executor/describe.h"

#include <array>
#include <map>
#include <unordered_map>
#include <utility>

#include "executor/inference.h"
#include "framework/check.h"
#include "framework/schema.h"
#include "operators/conv/conv.h"
#include "operators/matmul/matmul.h"

namespace skiff {
namespace {

std::vector<AttrDesc> FusedAttrs(const Node& node) {
  static constexpr std::array kForms = {"", "relu", "clamp", "x * clamp", "sigmoid", "x * sigmoid"};
  ops::Activation activation;
  if (const auto* conv = node.As<ops::Conv>()) activation = conv->fusion.activation;
  if (const auto* matmul = node.As<ops::MatMul>()) activation = matmul->fusion.activation;
  if (activation.IsIdentity()) return {};
  return {{"fuse_activation", std::string(kForms.at(static_cast<size_t>(activation.form)))}};
}

// Declared extents are only hints, and the program may refuse them.
void InferFromDeclarations(Graph& graph, const std::vector<VarDesc>& inputs) {
  Graph declared = graph;
  for (const ValueId id : declared.feeds) {
    Value& value = declared.values[id];
    value.meta = DeclaredMeta(*std::ranges::find(inputs, value.name, &VarDesc::name));
  }
  try {
    InferGraph(declared);
    graph = std::move(declared);
  } catch (const Error&) {
    InferGraph(graph);
  }
}

}  // namespace

Program Describe(Graph graph, std::span<const Stage> stages, const std::vector<VarDesc>& inputs) {
  InferFromDeclarations(graph, inputs);
  ProgramDesc program;
  BlockDesc& block = program.blocks[0];

  // Values that share a variable's name get a number after it.
  std::unordered_map<ValueId, std::string> names;
  std::map<std::string, int> counts;
  const auto name_of = [&](ValueId id) -> const std::string& {
    const auto [entry, is_new] = names.try_emplace(id);
    if (!is_new) return entry->second;
    const Value& value = graph.values[id];
    const int earlier = counts[value.name]++;
    entry->second = earlier == 0 ? value.name : Format("{}#{}", value.name, earlier);
    block.vars.push_back(DeclarationOf(entry->second, value.meta));
    block.vars.back().persistable = value.constant.has_value();
    return entry->second;
  };
  const auto slots_of = [&](const std::vector<SlotDef>& defs,
                            const std::vector<std::vector<ValueId>>& ids) {
    std::vector<SlotDesc> slots;
    for (size_t i = 0; i < defs.size(); ++i) {
      if (!ids[i].empty()) slots.push_back({defs[i].name, {}});
      for (const ValueId id : ids[i]) slots.back().vars.push_back(name_of(id));
    }
    return slots;
  };

  for (const ValueId id : graph.feeds) name_of(id);
  std::unordered_map<ValueId, bool> on_device;  // for the results of the stages so far
  for (const Stage& stage : stages) {
    for (const auto [id, keyed, last] : stage.inputs) {
      const auto from = on_device.find(id);
      const bool to_device = stage.on_device && !keyed;
      if (from == on_device.end() || from->second == to_device) continue;
      block.ops.push_back({to_device ? "memcpy_h2d" : "memcpy_d2h",
                           {{"X", {name_of(id)}}},
                           {{"Out", {name_of(id)}}}});
    }
    for (const Stage::Member& member : stage.members) {
      const Node& node = *member.node;
      block.ops.push_back({node.def->type, slots_of(node.def->inputs, node.inputs),
                           slots_of(node.def->outputs, node.outputs), FusedAttrs(node)});
    }
    for (const ValueId id : stage.outputs) on_device[id] = stage.on_device;
  }
  int32_t col = 0;
  for (const ValueId id : graph.outputs) {
    block.ops.push_back({"fetch", {{"X", {name_of(id)}}}, {}, {{"col", col++}}});
  }
  return Program(std::move(program));
}

}  // namespace skiff
