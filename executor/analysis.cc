#include "skiff/analysis.h"

#include <set>

#include "executor/graph/import.h"
#include "executor/graph/inference.h"
#include "executor/graph/paddle_training.h"
#include "framework/memory_meter.h"
#include "framework/readers.h"

namespace skiff {

std::vector<std::string> UnsupportedOps(const Program& program, const OpRegistry& ops) {
  std::set<std::string> types;
  const std::optional<Program> adopted = AdoptTrainingProgram(program, ops);
  for (const BlockDesc& block : (adopted ? *adopted : program).desc().blocks) {
    for (const OpDesc& op : block.ops) {
      if (!op.IsFeedOrFetch() && !IsReader(op) && ops.Find(op.type) == nullptr)
        types.insert(op.type);
    }
  }
  return {types.begin(), types.end()};
}

std::optional<int64_t> CountFlops(const Program& program,
                                  const std::map<std::string, Dims, std::less<>>& shapes,
                                  const OpRegistry& ops) {
  Graph graph = Import(program, program.Outputs(), ops);
  for (const ValueId id : graph.feeds) {
    Value& feed = graph.values[id];
    TensorMeta meta = feed.meta.value_or(TensorMeta{});
    const auto given = shapes.find(feed.name);
    if (given != shapes.end()) meta.shape = ToShape(given->second);
    meta.lod = LoD::Unknown(1);
    if (feed.meta || given != shapes.end()) feed.meta = meta;
  }
  const MemoryMeter meter(DefaultMemoryLimit());
  const Dim flops = InferGraph(graph);
  return flops.known() ? std::optional(flops.value()) : std::nullopt;
}

}  // namespace skiff
