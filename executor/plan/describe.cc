#include "executor/plan/describe.h"

#include <map>
#include <unordered_map>
#include <utility>

#include "executor/graph/inference.h"
#include "framework/check.h"
#include "framework/schema.h"

namespace skiff {
namespace {

// The operator's own, and then what `Lower` chose.
std::vector<AttrDesc> AttrsOf(const Graph& graph, const Node& node) {
  std::vector<AttrDesc> attrs = EncodeAttrs(*node.def, node.attrs);
  if (!node.lowering) return attrs;
  std::vector<std::string> formats;
  for (const ValueId id : node.AllInputs()) {
    if (!graph.values[id].format.empty()) formats.emplace_back(graph.values[id].format);
  }
  const auto& [method, weight_type] = *node.lowering;
  attrs.push_back({"@method", method->name});
  attrs.push_back(
      {"@precision", method->backend == Backend::kCpuInt16 ? "int16" : ToString(weight_type)});
  attrs.push_back({"@weight_format", Join(formats)});
  return attrs;
}

// Declared extents are only hints, and the program may refuse them.
void InferFromDeclarations(Graph& graph, const std::vector<VarDesc>& inputs) {
  // A compiled region no longer has the feeds that inference expects, so its results stay as they
  // were inferred for any extents.
  Graph any_extents = graph;
  std::erase_if(any_extents.nodes, [](const Node& node) { return node.region != nullptr; });
  Graph declared = any_extents;
  for (const ValueId id : declared.feeds) {
    Value& value = declared.values[id];
    value.meta = DeclaredMeta(*std::ranges::find(inputs, value.name, &VarDesc::name));
  }
  try {
    InferGraph(declared);
    graph.values = std::move(declared.values);
  } catch (const Error&) {
    InferGraph(any_extents);
    graph.values = std::move(any_extents.values);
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
                           slots_of(node.def->outputs, node.outputs), AttrsOf(graph, node)});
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
