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
  const std::vector<BlockDesc>& blocks = (adopted ? *adopted : program).desc().blocks;
  // Paddle leaves blocks behind that nothing runs.
  std::set<int32_t> seen = {0};
  for (std::vector<int32_t> left = {0}; !left.empty();) {
    const BlockDesc& block = blocks[static_cast<size_t>(left.back())];
    left.pop_back();
    for (const OpDesc& op : block.ops) {
      if (!op.IsFeedOrFetch() && !IsReader(op) && ops.Find(op.type) == nullptr)
        types.insert(op.type);
      const auto* inner = std::get_if<BlockRef>(op.FindAttr("sub_block"));
      if (inner != nullptr && inner->index > 0 && inner->index < std::ssize(blocks) &&
          seen.insert(inner->index).second)
        left.push_back(inner->index);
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
