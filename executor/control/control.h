// Carrying out the operators of operators/control/.

#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "executor/control/held.h"
#include "executor/graph.h"
#include "operators/control/control.h"

namespace skiff {

// A node with what its inputs hold in one run.
struct ControlCall {
  // Of the first variable in a slot.
  Held& In(std::string_view slot) { return inputs[node.def->InputIndex(slot)].front(); }
  const std::string& Name(std::string_view slot) const { return graph.values[node.In(slot)].name; }
  int64_t Integer(std::string_view slot) { return In(slot).Integer(Name(slot)); }

  const Graph& graph;
  const Node& node;
  std::vector<std::vector<Held>> inputs;  // as the node's
};

// From the feeds of the node's region to its outputs.
using RunRegion = std::function<std::vector<Held>(std::vector<Held>)>;

// Returns a value for each of the node's outputs, and maybe more after those.
std::vector<Held> RunControl(ControlCall call, const RunRegion& run_region);
std::vector<Held> RunArrayOperator(ControlCall& call);
std::vector<Held> Regroup(const ops::Regrouping& attrs, ControlCall& call);

// Throws unless the array `name` has such an item.
const Held& ItemAt(const Held::Array& items, int64_t index, const std::string& name);

}  // namespace skiff
