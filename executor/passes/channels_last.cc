// A converted node reads and writes NHWC "twins" of its values. A transposition after it restores
// the original result, and is pruned if every reader was converted too. The graph stays an ordinary
// one, so nothing later needs to know about layouts.

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "executor/passes/passes.h"
#include "operators/common/strided_copy.h"
#include "operators/conv/fast_conv.h"
#include "operators/elementwise/binary.h"
#include "operators/tensor/reshape.h"
#include "operators/tensor/transpose.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

constexpr int kImageRank = 4;

class Converter {
 public:
  explicit Converter(Graph& graph) : graph_(graph) {}

  void Run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      index_ = node.index;
      const bool converted =
          node.As<ops::Binary>() != nullptr ? ConvertBinary(node) : Convert(node);
      if (!converted) {
        graph_.nodes.push_back(std::move(node));
        continue;
      }
      const ValueId result = node.result();
      const ValueId twin = node.outputs[0][0] = twins_[result] = NewTwin(result);
      born_channels_last_.insert(result);
      graph_.nodes.push_back(std::move(node));
      Append("transpose2", ops::Transpose{ops::ToChannelsFirst(), /*keeps_lod=*/true}, twin,
             result);
    }
  }

 private:
  ValueId NewTwin(ValueId id) { return graph_.Add({graph_.values[id].name + "@NHWC"}); }

  ValueId Append(std::string_view type, std::any attrs, ValueId input, ValueId output) {
    Node& node = graph_.nodes.emplace_back(BuiltinOps().Get(type), std::move(attrs), index_);
    node.inputs[0] = {input};
    node.outputs[0] = {output};
    return output;
  }

  ValueId TwinOf(ValueId id) {
    if (const auto found = twins_.find(id); found != twins_.end()) return found->second;
    return twins_[id] =
               Append("transpose2", ops::Transpose{ops::ToChannelsLast(), /*keeps_lod=*/true}, id,
                      NewTwin(id));
  }

  bool FollowsConverted(std::span<const ValueId> inputs) const {
    return std::ranges::any_of(inputs,
                               [&](ValueId id) { return born_channels_last_.contains(id); });
  }

  bool IsTunedConv(const Node& node) const {
    const auto* conv = node.As<ops::Conv>();
    if (conv == nullptr) return false;
    const std::optional<TensorMeta>& filter = graph_.values[node.In("Filter")].meta;
    return filter && ops::ChooseConvMethod(*conv, filter->dtype, ToDims(filter->shape)) != nullptr;
  }

  bool Convert(Node& node) {
    const OpDef& def = *node.def;
    if (!def.channels_last || !(IsTunedConv(node) || FollowsConverted(node.inputs[0])))
      return false;
    if (!def.channels_last_unless.empty() && node.In(def.channels_last_unless) != kNoValue)
      return false;
    if (!def.channels_last(node.attrs)) return false;
    for (ValueId& input : node.inputs[0]) input = TwinOf(input);
    if (node.As<ops::Conv>() != nullptr && node.In("ResidualData") != kNoValue) {
      node.SetIn("ResidualData", TwinOf(node.In("ResidualData")));
    }
    return true;
  }

  // The axes of length 1 that make an operand of a binary operator an image. Null if none do.
  std::optional<Dims> MissingAxes(ValueId id, int64_t axis) const {
    const std::optional<int> rank = twins_.contains(id) ? kImageRank : graph_.RankOf(id);
    if (!rank) return std::nullopt;
    // Unknown extents stand for the operand's own axes.
    const auto aligned = ops::AlignOperand(Shape(static_cast<size_t>(*rank)), kImageRank, axis);
    if (!aligned) return std::nullopt;
    Dims missing;
    for (int i = 0; i < kImageRank; ++i) {
      if ((*aligned)[static_cast<size_t>(i)].known()) missing.push_back(i);
    }
    return missing;
  }

  bool ConvertBinary(Node& node) {
    const int64_t axis = node.As<ops::Binary>()->axis;
    const std::array operands = {node.In("X"), node.In("Y")};
    const std::array missing = {MissingAxes(operands[0], axis), MissingAxes(operands[1], axis)};
    if (!FollowsConverted(operands) || !missing[0] || !missing[1]) return false;
    for (size_t i = 0; i < operands.size(); ++i) {
      ValueId image = operands[i];
      if (const Dims axes = missing[i].value_or(Dims{}); !axes.empty()) {
        image = Append("unsqueeze2", ops::Unsqueeze{axes}, image,
                       graph_.Add({graph_.values[image].name}));
      }
      node.inputs[i] = {TwinOf(image)};
    }
    node.As<ops::Binary>()->axis = -1;
    return true;
  }

  Graph& graph_;
  size_t index_ = 0;  // of the node in hand
  std::unordered_map<ValueId, ValueId> twins_;
  std::unordered_set<ValueId> born_channels_last_;
};

}  // namespace

void UseChannelsLast(Graph& graph) { Converter(graph).Run(); }

}  // namespace skiff
