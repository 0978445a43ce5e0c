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
#include "operators/fused/attrs.h"
#include "operators/fused/quantized.h"
#include "operators/tensor/reshape.h"
#include "operators/tensor/transpose.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

constexpr int kImageRank = 4;

// Images are in the first input and output of a forward operator, their gradients, and a residual.
bool HoldsImages(const OpDef& def, const SlotDef& slot) {
  const OpDef& forward = def.forward != nullptr ? *def.forward : def;
  const std::string name = slot.name.substr(0, slot.name.find('@'));
  return name == forward.inputs[0].name || name == forward.outputs[0].name ||
         name == "ResidualData";
}

class Converter {
 public:
  explicit Converter(Graph& graph) : graph_(graph) {}

  void Run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      index_ = node.index;
      if (node.As<ops::Binary>() != nullptr || node.AsGradOf<ops::Binary>() != nullptr) {
        ConvertBinary(node);
      } else {
        Convert(node);
      }
      graph_.nodes.push_back(std::move(node));
      std::ranges::move(std::exchange(restoring_, {}), std::back_inserter(graph_.nodes));
    }
  }

 private:
  ValueId NewTwin(ValueId id) {
    Value twin{.name = graph_.values[id].name + "@NHWC", .channels_last = true};
    if (const auto& meta = graph_.values[id].meta; meta && meta->rank() == kImageRank) {
      const Shape& shape = meta->shape;
      twin.meta = {meta->dtype, {shape[0], shape[2], shape[3], shape[1]}, meta->lod};
    }
    return graph_.Add(std::move(twin));
  }

  Node Unary(std::string_view type, std::any attrs, ValueId input, ValueId output) const {
    Node node(BuiltinOps().Get(type), std::move(attrs), index_);
    node.inputs[0] = {input};
    node.outputs[0] = {output};
    return node;
  }

  Node Transposition(Dims order, ValueId input, ValueId output) const {
    return Unary("transpose2", ops::Transpose{std::move(order), /*keeps_lod=*/true}, input, output);
  }

  ValueId TwinOf(ValueId id) {
    if (const auto found = twins_.find(id); found != twins_.end()) return found->second;
    const ValueId twin = twins_[id] = NewTwin(id);
    graph_.nodes.push_back(Transposition(ops::ToChannelsLast(), id, twin));
    return twin;
  }

  // Makes the current node write the twin of `output` in its place.
  void WriteTwin(ValueId& output) {
    const ValueId result = output;
    output = twins_[result] = NewTwin(result);
    born_channels_last_.insert(result);
    restoring_.push_back(Transposition(ops::ToChannelsFirst(), output, result));
  }

  bool FollowsConverted(std::span<const ValueId> inputs) const {
    return std::ranges::any_of(inputs,
                               [&](ValueId id) { return born_channels_last_.contains(id); });
  }

  // Whether it is a convolution with a tuned method, or the gradient of one. Those methods work
  // channels-last, and would otherwise have to transpose.
  bool IsTunedConv(const Node& node) const {
    const auto* fused = node.As<ops::FusedConv>();
    const auto* conv = fused != nullptr ? &fused->conv : std::any_cast<ops::Conv>(&node.attrs);
    if (conv == nullptr) return false;
    const std::optional<TensorMeta>& filter = graph_.values[node.In("Filter")].meta;
    return filter &&
           ops::ChooseConvAlgorithm(*conv, filter->dtype, ToDims(filter->shape)) != nullptr;
  }

  void Convert(Node& node) {
    const OpDef& def = *node.def;
    if (!def.channels_last) return;
    if (!def.channels_last_unless.empty() && node.In(def.channels_last_unless) != kNoValue) return;
    // A quantised convolution takes over the rounding of its input, if no transposition is between.
    bool gains = IsTunedConv(node) || (node.As<ops::RoundToLevels>() != nullptr &&
                                       graph_.RankOf(node.result()) == kImageRank);
    for (size_t slot = 0; slot < def.inputs.size(); ++slot) {
      gains |= HoldsImages(def, def.inputs[slot]) && FollowsConverted(node.inputs[slot]);
    }
    if (!gains || !def.channels_last(node.attrs)) return;
    for (size_t slot = 0; slot < def.inputs.size(); ++slot) {
      if (!HoldsImages(def, def.inputs[slot])) continue;
      for (ValueId& input : node.inputs[slot]) input = TwinOf(input);
    }
    for (size_t slot = 0; slot < def.outputs.size(); ++slot) {
      if (!HoldsImages(def, def.outputs[slot])) continue;
      for (ValueId& output : node.outputs[slot]) WriteTwin(output);
    }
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

  // This also converts the gradient of an addition, whose outputs have the shapes of X and Y.
  void ConvertBinary(Node& node) {
    int64_t& axis = std::any_cast<ops::Binary&>(node.attrs).axis;
    const bool is_grad = node.def->forward != nullptr;
    const std::array operands = {node.In("X"), node.In("Y")};
    const std::array missing = {MissingAxes(operands[0], axis), MissingAxes(operands[1], axis)};
    const bool gains =
        is_grad ? FollowsConverted(std::array{node.In("Out@GRAD")}) : FollowsConverted(operands);
    if (!gains || !missing[0] || !missing[1]) return;
    axis = -1;
    for (size_t i = 0; i < operands.size(); ++i) {
      ValueId* gradient = is_grad && !node.outputs[i].empty() ? node.outputs[i].data() : nullptr;
      const Dims axes = missing[i].value_or(Dims{});
      if (axes.empty()) {
        node.inputs[i] = {TwinOf(operands[i])};
        if (gradient != nullptr) WriteTwin(*gradient);
        continue;
      }
      const auto [image, record] = Unsqueeze(operands[i], axes);
      node.inputs[i] = {TwinOf(image)};
      if (gradient != nullptr) WriteSqueezedTwin(*gradient, record);
    }
    if (is_grad) {
      node.SetIn("Out@GRAD", TwinOf(node.In("Out@GRAD")));
    } else {
      WriteTwin(node.outputs[0][0]);
    }
  }

  // Returns its Out and its XShape.
  std::pair<ValueId, ValueId> Unsqueeze(ValueId id, const Dims& axes) {
    const ValueId image = graph_.Add({graph_.values[id].name});
    const ValueId record = graph_.Add({graph_.values[id].name + "@XShape"});
    graph_.nodes.push_back(Unary("unsqueeze2", ops::Unsqueeze{axes}, id, image));
    graph_.nodes.back().outputs[1] = {record};
    return {image, record};
  }

  // The same as `WriteTwin`, for the gradient of an operand that `Unsqueeze` made an image of.
  void WriteSqueezedTwin(ValueId& output, ValueId record) {
    const ValueId image = graph_.Add({graph_.values[output].name});
    Node squeeze(BuiltinOps().Get("unsqueeze2_grad"), ops::Unsqueeze{}, index_);
    squeeze.SetIn("XShape", record);
    squeeze.SetIn("Out@GRAD", image);
    squeeze.outputs[0] = {std::exchange(output, image)};
    WriteTwin(output);
    restoring_.push_back(std::move(squeeze));
  }

  Graph& graph_;
  size_t index_ = 0;             // of the current node
  std::vector<Node> restoring_;  // the nodes that restore its outputs from their twins
  std::unordered_map<ValueId, ValueId> twins_;
  std::unordered_set<ValueId> born_channels_last_;
};

}  // namespace

void UseChannelsLast(Graph& graph) { Converter(graph).Run(); }

}  // namespace skiff
