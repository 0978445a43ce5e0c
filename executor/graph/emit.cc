#include "executor/graph/emit.h"

#include <algorithm>
#include <map>
#include <utility>

#include "executor/graph/widening.h"
#include "framework/check.h"
#include "framework/device.h"
#include "framework/memory_meter.h"
#include "framework/schema.h"
#include "operators/elementwise/cast.h"
#include "operators/fused/family.h"

namespace skiff {

// Emits one step of a recipe, or a widened operator, on the account of the whole operator.
class StepEmitter final : public Emitter {
 public:
  StepEmitter(Emitter& whole, const OpContext& inputs, const Operands& outputs)
      : Emitter(inputs, outputs, whole.target()), whole_(whole) {}

  Operand Scratch(DType dtype, const Dims& dims) override { return whole_.Scratch(dtype, dims); }
  Operand Constant(LoDTensor tensor) override { return whole_.Constant(std::move(tensor)); }
  Typed<int64_t> RandomKey() override { return whole_.RandomKey(); }
  int workers() const override { return whole_.workers(); }

  // The planner knows nothing of a step's operands, so they cannot share memory.
  void AllowOverwrite(const Operand& /*output*/, const Operand& /*input*/) override {}
  void View(const Operand& output, Address source) override {
    AddStep([to = output.address, source, bytes = output.numel() * SizeOf(output.dtype)](
                const Frame& frame) { CopyWithin(frame, to, source, bytes); });
  }

 protected:
  void AddStep(Step step) override { whole_.AddStep(std::move(step)); }
  void AddBody(BodyCall call) override { whole_.AddBody(std::move(call)); }

 private:
  Emitter& whole_;
};

namespace {

using Variables = std::map<std::string, Operand, std::less<>>;

// The step's outputs become scratch memory, unless `variables` has them already.
void EmitStep(const OpDesc& step, Emitter& whole, bool tuned, Variables& variables) {
  const OpDef& def = ops::LoweredOps().Get(step.type);
  const std::any attrs = DecodeAttrs(def, step);
  Operands inputs(def.inputs.size());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    for (const std::string& name : step.Input(def.inputs[slot].name))
      inputs[slot].emplace_back(variables.at(name)).slot = def.inputs[slot].name;
  }
  const OutputMetas metas = InferOutputs(def, attrs, inputs, whole.paddle_version());
  Operands outputs(def.outputs.size());
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    for (const std::string& name : step.Output(def.outputs[slot].name)) {
      const TensorMeta& meta = metas[slot].at(outputs[slot].size());
      MemoryMeter::RequireRoom(meta);
      const auto [variable, is_new] = variables.try_emplace(name);
      if (is_new) variable->second = whole.Scratch(meta.dtype, ToDims(meta.shape));
      variable->second.lod = meta.lod;
      outputs[slot].push_back(variable->second);
    }
  }
  StepEmitter emitter(whole, {def, inputs, whole.paddle_version()}, outputs);
  EmitOperator(def, attrs, emitter, tuned);
}

// Each output must be the result of a step, and each step must have a kernel or be fused itself.
void EmitRecipe(const OpDef& def, const std::any& attrs, Emitter& emitter, bool tuned) {
  size_t names = 0;
  const auto new_name = [&] { return std::to_string(names++); };
  Variables variables;
  OpDesc op{.type = def.type};
  for (const SlotDef& slot : def.inputs) {
    op.inputs.push_back({slot.name, {}});
    for (const Operand& input : emitter.InList(slot.name))
      variables.emplace(op.inputs.back().vars.emplace_back(new_name()), input);
  }
  Recipe recipe(ops::LoweredOps(), op, new_name, emitter.paddle_version());
  def.recipe(attrs, recipe);
  for (const SlotDef& slot : def.outputs) {
    if (const Operand& output = emitter.Out(slot.name))
      variables.emplace(recipe.Result(slot.name, 0)->name(), output);
  }
  for (const OpDesc& step : recipe.steps()) EmitStep(step, emitter, tuned, variables);
}

template <typename Predicate>
bool AnyInput(const OpDef& def, const Emitter& emitter, Predicate predicate) {
  return std::ranges::any_of(def.inputs, [&](const SlotDef& slot) {
    return std::ranges::any_of(emitter.InList(slot.name), predicate);
  });
}

bool Suits(const AnyMethod& method, const std::any& attrs, Backend backend,
           const TensorMeta& weight) {
  return method.backend == backend && method.emit && (!method.suits || method.suits(attrs, weight));
}

bool HasNoElement(const Operand& operand) { return operand.numel() == 0; }

// Scratch memory that stands in for the operand.
Operand WideTwin(Emitter& emitter, Operand operand, Use use = Use::kData) {
  operand.dtype = WideType(operand.dtype);
  if (use != Use::kData) return operand;
  Require(!operand.packed, "{} is packed for operands of its own type", operand);
  MemoryMeter::RequireRoom(operand);
  operand.address = emitter.Scratch(operand.dtype, operand.sizes()).address;
  operand.value = nullptr;
  return operand;
}

const AnyMethod* EmitWidened(const OpDef& def, const std::any& attrs, Emitter& emitter, bool tuned,
                             const AnyMethod* lowered, const Widening& widening) {
  Operands inputs;
  for (const SlotDef& slot : def.inputs) {
    inputs.emplace_back();
    for (const Operand& input : emitter.InList(slot.name)) {
      const bool widens = widening.AppliesTo(input.dtype);
      inputs.back().push_back(widens ? WideTwin(emitter, input, slot.use) : input);
      if (widens && slot.use == Use::kData)
        ops::EmitConversion(emitter, input, inputs.back().back());
    }
  }
  Operands outputs;
  std::vector<std::pair<Operand, Operand>> narrowed;
  for (const SlotDef& slot : def.outputs) {
    outputs.emplace_back();
    for (const Operand& output : emitter.OutList(slot.name)) {
      const bool widens = widening.AppliesTo(output.dtype);
      outputs.back().push_back(widens ? WideTwin(emitter, output) : output);
      if (widens) narrowed.emplace_back(outputs.back().back(), output);
    }
  }
  StepEmitter wide(emitter, {def, inputs, emitter.paddle_version()}, outputs);
  const AnyMethod* method = EmitOperator(def, attrs, wide, tuned, lowered);
  for (const auto& [twin, output] : narrowed) ops::EmitConversion(emitter, twin, output);
  return method;
}

}  // namespace

const AnyMethod* ChooseMethod(const OpDef& def, const std::any& attrs, Backend backend,
                              const TensorMeta& weight) {
  for (const AnyMethod& method : def.methods) {
    if (Suits(method, attrs, backend, weight)) return &method;
  }
  return nullptr;
}

const AnyMethod* EmitOperator(const OpDef& def, const std::any& attrs, Emitter& emitter, bool tuned,
                              const AnyMethod* lowered) {
  const auto is_empty = [&](const SlotDef& slot) {
    return std::ranges::all_of(emitter.OutList(slot.name), HasNoElement);
  };
  if (std::ranges::all_of(def.outputs, is_empty)) return nullptr;

  Widening widening(def, emitter);
  for (const SlotDef& slot : def.outputs) {
    for (const Operand& output : emitter.OutList(slot.name)) widening.AddOutput(output);
  }
  if (widening.IsNeeded()) return EmitWidened(def, attrs, emitter, tuned, lowered, widening);

  if (tuned && !def.methods.empty() && !AnyInput(def, emitter, HasNoElement)) {
    if (lowered != nullptr && lowered->emit(attrs, emitter)) return lowered;
    Require(!AnyInput(def, emitter, &Operand::packed), "its tuned kernel declined a packed input");
    const Backend backend = emitter.target().device != nullptr ? Backend::kGpu : Backend::kCpu;
    const Operand none;
    const Operand& weight = def.weight_slot.empty() ? none : emitter.In(def.weight_slot);
    for (const AnyMethod& method : def.methods) {
      if (&method != lowered && Suits(method, attrs, backend, weight) &&
          method.emit(attrs, emitter))
        return &method;
    }
  }
  Require(lowered == nullptr || !AnyInput(def, emitter, &Operand::packed),
          "its tuned kernel takes no empty input, and its weight is packed");
  def.kernel ? def.kernel(attrs, emitter) : EmitRecipe(def, attrs, emitter, tuned);
  return nullptr;
}

}  // namespace skiff
