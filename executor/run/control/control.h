// Runs the control-flow and tensor-array operators that operators/control/ declares.

#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "executor/graph/graph.h"
#include "executor/run/control/runtime_value.h"
#include "operators/control/control.h"

namespace skiff {

// A node, with the values of its inputs in the current run.
struct ControlCall {
  // These return the value, the name and the integer value of the first variable in a slot.
  RuntimeValue& In(std::string_view slot) { return inputs[node.def->InputIndex(slot)].front(); }
  const std::string& Name(std::string_view slot) const { return graph.values[node.In(slot)].name; }
  int64_t Integer(std::string_view slot) { return In(slot).Integer(Name(slot)); }

  const Graph& graph;
  const Node& node;
  std::vector<std::vector<RuntimeValue>> inputs;  // in the order of `Node::inputs`
};

// Runs the node's region on values for its feeds, and returns its outputs.
using RunRegion = std::function<std::vector<RuntimeValue>(std::vector<RuntimeValue>)>;

// These return a value for each of the node's outputs, possibly followed by unused ones.
std::vector<RuntimeValue> RunControl(ControlCall call, const RunRegion& run_region);
std::vector<RuntimeValue> RunArrayOperator(ControlCall& call);
std::vector<RuntimeValue> Regroup(const ops::Regrouping& attrs, ControlCall& call);
std::vector<RuntimeValue> RunGradient(ControlCall& call);

// Returns the item at the call's input I, adding empty items up to it. Throws if that would be more
// than `max_gap` before it.
RuntimeValue& GrowTo(RuntimeValue::Array& items, ControlCall& call, int64_t max_gap);

// The items [first, last) that a slice takes from an array of `length` items. A dense slice has
// only `first`, which may be out of range.
struct ItemRange {
  int64_t first, last;
};
ItemRange RangeOf(const ops::SliceArray& attrs, ControlCall& call, int64_t length);

// Returns an item of the array `name`. Throws if the index is out of range or the item was never
// written.
const RuntimeValue& ItemAt(const RuntimeValue::Array& items, int64_t index,
                           const std::string& name);

}  // namespace skiff
