// What the passes that change a node's element type share. A *twin* of a value is the same in
// another type.

#pragma once

#include <utility>

#include "executor/graph/graph.h"
#include "operators/elementwise/cast.h"
#include "skiff/op_registry.h"

namespace skiff {

inline ValueId AddTwin(Graph& graph, ValueId id, DType dtype) {
  Value twin{graph.values[id].name + "@" + ToString(dtype), graph.values[id].meta};
  if (twin.meta) twin.meta->dtype = dtype;
  return graph.Add(std::move(twin));
}

inline Node CastNode(ValueId from, ValueId to, DType dtype, size_t index) {
  Node cast(BuiltinOps().Get("cast"), ops::Cast{static_cast<int64_t>(dtype)}, index);
  cast.inputs[0] = {from};
  cast.outputs[0] = {to};
  return cast;
}

}  // namespace skiff
