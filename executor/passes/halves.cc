// The CPU has no arithmetic in float16 or bfloat16. So a node reads and writes float32 twins of
// such values, on which the other passes and the tuned kernels then work. A cast after it restores
// the original result, and is pruned if every reader was converted too.

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "executor/graph/application.h"
#include "executor/passes/passes.h"
#include "executor/passes/twins.h"

namespace skiff {
namespace {

DType Float32IfHalf(DType dtype) { return IsHalf(dtype) ? DType::kFloat32 : dtype; }

class HalfWidener {
 public:
  explicit HalfWidener(Graph& graph) : graph_(graph) {}

  void Run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      if (ShouldConvert(node)) {
        Convert(std::move(node));
      } else {
        graph_.nodes.push_back(std::move(node));
      }
    }
  }

 private:
  bool HoldsHalves(ValueId id) const {
    const std::optional<TensorMeta>& meta = graph_.values[id].meta;
    return meta && IsHalf(meta->dtype);
  }

  // The results must follow the type of the inputs. An operator that gives no half, such as a
  // comparison, reads rounded values, or else it would see two values for one variable.
  bool ShouldConvert(const Node& node) const {
    const auto has_meta = [this](ValueId id) { return graph_.values[id].meta.has_value(); };
    const auto holds_halves = [this](ValueId id) { return HoldsHalves(id); };
    if (node.def->control || std::ranges::none_of(node.AllOutputs(), holds_halves) ||
        !std::ranges::all_of(node.AllInputs(), has_meta) ||
        std::ranges::none_of(node.AllInputs(), holds_halves))
      return false;
    Application wide(graph_, node, [this](ValueId id) {
      Operand operand{graph_.values[id].meta.value_or(TensorMeta{})};
      operand.dtype = Float32IfHalf(operand.dtype);
      if (!HoldsHalves(id)) operand.value = graph_.ConstantOf(id);
      return operand;
    });
    if (!wide.IsDescribed(/*concretely=*/false)) return false;
    bool follows = true;
    wide.ForEachOutput([&](ValueId id, const Operand& output) {
      const std::optional<TensorMeta>& meta = graph_.values[id].meta;
      follows &= meta && output.dtype == Float32IfHalf(meta->dtype);
    });
    return follows;
  }

  void Convert(Node node) {
    for (ValueId& input : node.AllInputs()) {
      if (!HoldsHalves(input)) continue;
      if (!twins_.contains(input))
        graph_.nodes.push_back(CastNode(input, NewTwin(input), DType::kFloat32, node.index));
      input = twins_.at(input);
    }
    std::vector<Node> restoring;
    for (ValueId& output : std::views::join(node.outputs)) {
      if (!HoldsHalves(output)) continue;
      const DType half = graph_.values[output].meta.value_or(TensorMeta{}).dtype;
      const ValueId original = std::exchange(output, NewTwin(output));
      restoring.push_back(CastNode(output, original, half, node.index));
    }
    graph_.nodes.push_back(std::move(node));
    std::ranges::move(restoring, std::back_inserter(graph_.nodes));
  }

  ValueId NewTwin(ValueId id) { return twins_[id] = AddTwin(graph_, id, DType::kFloat32); }

  Graph& graph_;
  std::unordered_map<ValueId, ValueId> twins_;
};

}  // namespace

void WidenHalves(Graph& graph) { HalfWidener(graph).Run(); }

}  // namespace skiff
