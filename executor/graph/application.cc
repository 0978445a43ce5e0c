#include "executor/graph/application.h"

#include <algorithm>
#include <list>
#include <new>
#include <stdexcept>
#include <utility>

#include "executor/graph/emit.h"
#include "executor/graph/widening.h"
#include "framework/check.h"
#include "framework/memory_meter.h"
#include "framework/schema.h"

namespace skiff {
namespace {

// Runs each step as it is emitted, on tensors of its own.
class ImmediateEmitter final : public Emitter {
 public:
  // The operands' addresses must come from `buffers`.
  ImmediateEmitter(const OpContext& inputs, const Operands& outputs,
                   std::vector<std::byte*> buffers)
      : Emitter(inputs, outputs), buffers_(std::move(buffers)) {}

  Operand Scratch(DType dtype, const Dims& dims) override {
    return Constant(LoDTensor(dtype, dims));
  }

  Operand Constant(LoDTensor tensor) override {
    Operand operand{tensor.meta()};
    operand.address = {static_cast<int>(buffers_.size())};
    operand.present = true;
    buffers_.push_back(owned_.emplace_back(std::move(tensor)).bytes().data());
    return operand;
  }

  Typed<int64_t> RandomKey() override {
    Fail(ErrorKind::kValue, "it draws random numbers, but is not declared Random");
  }

  void View(const Operand& output, Address source) override {
    const Frame frame{buffers_.data(), threads_};
    std::copy_n(frame.Pointer<std::byte>(source), output.numel() * SizeOf(output.dtype),
                frame.Pointer<std::byte>(output.address));
  }

  void AllowOverwrite(const Operand& /*output*/, const Operand& /*input*/) override {}
  int workers() const override { return 1; }

 protected:
  void AddStep(Step step) override { step({buffers_.data(), threads_}); }

 private:
  std::vector<std::byte*> buffers_;
  std::vector<LoDTensor> owned_;
  Threads threads_{1};
};

bool IsConcrete(const TensorMeta& meta) {
  return std::ranges::all_of(meta.shape, &Dim::known) && (meta.lod.empty() || meta.lod.known());
}

}  // namespace

Application::Application(const Graph& graph, const Node& node,
                         const std::function<Operand(ValueId)>& operand_of)
    : node_(node),
      attrs_(node.attrs),
      paddle_version_(graph.paddle_version),
      inputs_(node.inputs.size()),
      outputs_(node.outputs.size()) {
  const auto place = [&](Operand operand, const SlotDef& slot, ValueId id) {
    operand.slot = slot.name;
    operand.name = graph.values[id].name;
    operand.present = true;
    return operand;
  };
  for (size_t slot = 0; slot < inputs_.size(); ++slot) {
    for (const ValueId id : node.inputs[slot]) {
      inputs_[slot].push_back(place(operand_of(id), node.def->inputs[slot], id));
    }
  }
  described_ = DecodeVariableAttrs(*node.def, inputs_, attrs_);
  if (!described_) return;
  const auto metas = InferOutputs(*node.def, attrs_, inputs_, paddle_version_);
  for (size_t slot = 0; slot < outputs_.size(); ++slot) {
    for (const ValueId id : node.outputs[slot]) {
      const std::optional<TensorMeta> meta = MetaAt(metas[slot], outputs_[slot].size());
      described_ &= meta.has_value();
      if (meta) outputs_[slot].push_back(place({*meta}, node.def->outputs[slot], id));
    }
  }
}

bool Application::IsDescribed(bool concretely) const {
  return described_ && (!concretely || std::ranges::all_of(outputs(), IsConcrete));
}

void Application::RequireDescribed() const {
  for (size_t slot = 0; slot < outputs_.size(); ++slot) {
    Require(outputs_[slot].size() == node_.outputs[slot].size() &&
                std::ranges::all_of(outputs_[slot], IsConcrete),
            "its inputs do not give the shape of output {}", node_.def->outputs[slot].name);
  }
  RequireRoom();
}

// This is checked before any kernel is called, since a kernel may build a table as long as an axis.
void Application::RequireRoom() const {
  for (const Operand& output : outputs()) MemoryMeter::RequireRoom(output);
}

Dim Application::Flops() const {
  if (!node_.def->flops) return 0;
  return node_.def->flops(attrs_, InferContext(*node_.def, inputs_, paddle_version_),
                          outputs().front());
}

bool Application::CanEvaluate(int64_t most) const {
  if (node_.def->random || node_.def->compute || !IsDescribed(/*concretely=*/true)) return false;
  for (size_t slot = 0; slot < inputs_.size(); ++slot) {
    const bool shape_only = node_.def->inputs[slot].use == Use::kShape;
    for (const Operand& input : inputs_[slot]) {
      if (shape_only ? !std::ranges::all_of(input.shape, &Dim::known) : input.value == nullptr)
        return false;
    }
  }
  return std::ranges::all_of(outputs(), [most](const Operand& out) { return out.numel() <= most; });
}

std::vector<std::pair<ValueId, LoDTensor>> Application::Evaluate(bool tuned) const {
  RequireRoom();
  Application now = *this;
  std::vector<std::byte*> buffers;
  const auto bind = [&](Operand& operand, const LoDTensor& tensor) {
    operand.address = {static_cast<int>(buffers.size())};
    buffers.push_back(const_cast<std::byte*>(tensor.bytes().data()));
  };
  for (Operand& input : std::views::join(now.inputs_)) {
    input.address = {};
    if (input.value != nullptr) bind(input, *input.value);
  }
  std::vector<std::pair<ValueId, LoDTensor>> results;
  now.ForEachOutput([&](ValueId id, Operand& output) {
    results.emplace_back(id, LoDTensor(output.dtype, output.sizes()).WithLoD(output.lod));
    bind(output, results.back().second);
  });
  ImmediateEmitter emitter(now.context(), now.outputs_, std::move(buffers));
  now.Emit(emitter, tuned);
  return results;
}

std::vector<std::pair<ValueId, LoDTensor>> Application::Compute() const {
  RequireRoom();
  const Widening widening(*node_.def, this->context());
  Operands inputs = inputs_;
  std::list<LoDTensor> widened;
  for (Operand& input : std::views::join(inputs)) {
    if (!widening.AppliesTo(input.dtype)) continue;
    input.dtype = WideType(input.dtype);
    if (input.value != nullptr) input.value = &widened.emplace_back(input.value->Cast(input.dtype));
  }
  ComputeContext context(*node_.def, inputs, paddle_version_);
  node_.def->compute(attrs_, context);
  std::vector<std::vector<LoDTensor>> tensors = context.TakeOutputs();
  std::vector<std::pair<ValueId, LoDTensor>> results;
  for (size_t slot = 0; slot < tensors.size(); ++slot) {
    const std::vector<ValueId>& ids = node_.outputs[slot];
    Require(ids.empty() || ids.size() == tensors[slot].size(),
            "output {} has {} variables, expected {}", node_.def->outputs[slot].name, ids.size(),
            tensors[slot].size());
    for (size_t i = 0; i < ids.size(); ++i) {
      LoDTensor& tensor = tensors[slot][i];
      if (i < outputs_[slot].size() && widening.AppliesTo(outputs_[slot][i].dtype))
        tensor = tensor.Cast(outputs_[slot][i].dtype);
      results.emplace_back(ids[i], std::move(tensor));
    }
  }
  return results;
}

const AnyMethod* Application::Emit(Emitter& emitter, bool tuned) const {
  return EmitOperator(*node_.def, attrs_, emitter, tuned,
                      node_.lowering ? node_.lowering->method : nullptr);
}

void AtNode(const Node& node, const std::function<void()>& function) {
  try {
    function();
  } catch (const Error& error) {
    throw error.In(node.Label());
  } catch (const std::bad_alloc&) {
    Fail(ErrorKind::kMemory, "{}: out of memory", node.Label());
  } catch (const std::length_error&) {
    Fail(ErrorKind::kMemory, "{}: out of memory", node.Label());
  }
}

}  // namespace skiff
