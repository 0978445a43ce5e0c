#include "executor/plan/plan.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <limits>
#include <unordered_map>
#include <utility>

#include "executor/graph/application.h"
#include "executor/plan/buffer_table.h"
#include "framework/check.h"
#include "framework/device.h"
#include "framework/stamp.h"
#include "operators/common/bodies.h"
#include "skiff/program.h"

namespace skiff {
namespace {

using Storage = Plan::Buffer::Storage;

int64_t BytesOf(const TensorMeta& meta) { return (Numel(meta.shape) * SizeOf(meta.dtype)).value(); }

void CheckFinite(Emitter& emit, const Operand& output) {
  if (!IsFloat(output.dtype)) return;
  emit.Check(kFloatsAndHalf, output.numel(), ops::IsFiniteBody{}, output,
             Format("output {} \"{}\" is NaN or infinite", output.slot, output.name));
}

class Planner {
 public:
  Planner(const Graph& graph, const Options& options, Device* device)
      : graph_(graph), options_(options), device_(device) {}

  Plan Run(const Stage& stage, std::span<const LoDTensor* const> inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      Operand& operand = operands_[stage.inputs[i].id] = {inputs[i]->meta()};
      operand.address = {
          buffers_.Add({Storage::kInput, static_cast<int64_t>(i), BytesOf(operand)})};
      if (stage.inputs[i].keyed) operand.value = inputs[i];
    }
    for (const Stage::Member& member : stage.members) {
      AtNode(*member.node, [&] { PlanNode(*member.node, member.demand); });
      buffers_.Tick();
    }
    for (const ValueId id : stage.outputs) PlanOutput(id, *stage.members.back().node);
    buffers_.Finish(options_.passes.reuse_memory, plan_);
    // A memory check treats every input as read-only.
    std::erase_if(plan_.overwrites, [&](Plan::Overwrite overwrite) {
      return !stage.inputs[overwrite.input].last || device_ != nullptr || options_.check_memory ||
             inputs[overwrite.input]->dtype() != plan_.outputs[overwrite.output].dtype;
    });
    if (device_ != nullptr) UploadConstants();
    plan_.ops.shrink_to_fit();
    plan_.constants.shrink_to_fit();
    plan_.stamp = NewStamp();
    return std::move(plan_);
  }

 private:
  // Records the steps and buffers that one node's kernel emits.
  class Recorder final : public Emitter {
   public:
    Recorder(Planner& planner, const Node& node, const Application& application)
        : Emitter(application.context(), application.output_slots(),
                  {planner.device_, planner.options_.allow_tf32, planner.options_.group}),
          planner_(planner),
          node_(node),
          application_(application) {}

    Operand Scratch(DType dtype, const Dims& dims) override {
      Operand operand{{dtype, ToShape(dims)}};
      operand.address = {planner_.buffers_.AddTemporary(BytesOf(operand))};
      operand.present = true;
      return operand;
    }

    Operand Constant(LoDTensor tensor) override {
      Operand operand = planner_.Keep(std::move(tensor));
      planner_.buffers_.Touch(operand.address.buffer);
      return operand;
    }

    Typed<int64_t> RandomKey() override { return {{planner_.buffers_.Add({Storage::kRandomKey})}}; }

    void View(const Operand& output, Address source) override {
      planner_.buffers_.Discard(output.address.buffer);
      views.emplace_back(output.address.buffer, source);
    }

    void AllowOverwrite(const Operand& output, const Operand& input) override {
      // Another input that is a different part of the same memory would be overwritten too.
      const int buffer = input.address.buffer;
      const auto is_other_part = [&](const Operand& other) {
        return other.address.buffer == buffer &&
               BytesOf(other) != planner_.buffers_.BytesOf(buffer);
      };
      if (std::ranges::any_of(application_.inputs(), is_other_part)) return;
      planner_.buffers_.OfferOverwrite(output.address.buffer, buffer);
    }

    int workers() const override { return planner_.options_.threads; }

    std::vector<Step> steps;
    std::vector<std::pair<int, Address>> views;  // by the buffer that the output was given

   protected:
    void AddStep(Step step) override { steps.push_back(std::move(step)); }

    void AddBody(BodyCall call) override {
      if (planner_.device_ == nullptr) {
        Emitter::AddBody(std::move(call));
      } else if (call.count > 0) {
        AddStep(planner_.LaunchOf(node_, std::make_shared<const BodyCall>(std::move(call))));
      }
    }

   private:
    Planner& planner_;
    const Node& node_;
    const Application& application_;
  };

  Step LaunchOf(const Node& node, const std::shared_ptr<const BodyCall>& call) {
    const void* kernel = device_->FindKernel(*call->signature);
    if (kernel == nullptr) {
      Fail(ErrorKind::kUnsupported, "no CUDA kernel was compiled for {}", call->signature->name());
    }
    const uint64_t check = plan_.checks.size() << RunStatus::kIndexBits;
    if (call->is_check()) plan_.checks.push_back({&node, call});
    return [kernel, call, check](const Frame& frame) {
      frame.stream->Start({kernel, call.get(), call->Locate(frame).data(), check}, frame.status);
    };
  }

  // Uploads the constants that were computed while planning. The graph's own constants are already
  // on the device.
  void UploadConstants() {
    for (const Plan::Buffer& buffer : plan_.buffers) {
      if (buffer.storage != Storage::kConstant || !buffer.used) continue;
      LoDTensor& constant = plan_.constants[static_cast<size_t>(buffer.position)];
      if (constant.on_host()) constant = device_->CopyOf(constant);
    }
  }

  Operand Keep(LoDTensor tensor) {
    Operand operand{tensor.meta()};
    operand.address = {
        buffers_.Add({Storage::kConstant, std::ssize(plan_.constants), BytesOf(operand)})};
    operand.value = &known_.emplace_back(tensor);
    operand.present = true;
    plan_.constants.push_back(std::move(tensor));
    return operand;
  }

  const Operand& OperandOf(ValueId id) {
    const auto [entry, is_new] = operands_.try_emplace(id);
    const Value& value = graph_.values[id];
    if (is_new && value.constant && value.meta) {
      entry->second = Keep(*value.constant);
      entry->second.shape = value.meta->shape;
      entry->second.value = graph_.ConstantOf(id);
      entry->second.packed = !value.format.empty();
      if (device_ != nullptr && value.resident) plan_.constants.back() = *value.resident;
    }
    return entry->second;
  }

  void PlanNode(const Node& node, Use demand) {
    Application application(graph_, node, [this](ValueId id) { return OperandOf(id); });
    application.RequireDescribed();
    if (demand == Use::kShape) {
      application.ForEachOutput([&](ValueId id, const Operand& output) { operands_[id] = output; });
    } else if (demand == Use::kValues
                   ? application.CanEvaluate(std::numeric_limits<int64_t>::max())
                   : !options_.check_finite && application.CanEvaluate(kSmallTensor)) {
      for (auto& [id, tensor] : application.Evaluate()) operands_[id] = Keep(std::move(tensor));
    } else {
      PlanSteps(node, application);
    }
  }

  void PlanSteps(const Node& node, Application& application) {
    application.ForEachOutput([&](ValueId /*id*/, Operand& output) {
      output.address = {buffers_.AddTemporary(BytesOf(output))};
    });
    Recorder recorder(*this, node, application);
    const AnyMethod* method = application.Emit(recorder, options_.tuned_kernels);
    application.ForEachOutput([&](ValueId id, Operand& output) {
      for (const auto& [buffer, source] : recorder.views) {
        if (buffer == output.address.buffer) output.address = source;
      }
      operands_[id] = output;
      if (options_.check_finite && graph_.values[id].name != kNoVariable)
        CheckFinite(recorder, output);
    });
    if (recorder.steps.empty()) return;  // A view reads nothing; only its readers do.
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (node.def->inputs[slot].use != Use::kData) continue;
      for (const ValueId id : node.inputs[slot]) buffers_.Touch(operands_[id].address.buffer);
    }
    plan_.ops.push_back({&node, std::move(recorder.steps), operands_[node.result()],
                         application.Flops().value(), method});
  }

  // An output is computed directly in the output's memory if possible. A view of another buffer is
  // copied there by an extra step, unless it can take over an input's memory. If the plan has no
  // operator to add that step to, it is attributed to `last`.
  void PlanOutput(ValueId id, const Node& last) {
    const Operand& output = OperandOf(id);
    const int64_t position = std::ssize(plan_.outputs);
    const int64_t bytes = BytesOf(output);
    plan_.outputs.push_back(output);
    buffers_.Touch(output.address.buffer);
    if (buffers_.MakeOutput(output.address, bytes, position)) return;

    const Address from = output.address;
    const Address to{buffers_.Add({Storage::kOutput, position, bytes})};
    if (buffers_.IsInput(from.buffer)) buffers_.OfferOverwrite(to.buffer, from.buffer);
    if (plan_.ops.empty()) plan_.ops.push_back({&last, {}, output, 0});
    plan_.ops.back().steps.emplace_back([from, to, bytes](const Frame& frame) {
      if (frame.Pointer<void>(to) != frame.Pointer<void>(from)) CopyWithin(frame, to, from, bytes);
    });
  }

  const Graph& graph_;
  const Options& options_;
  Device* device_;
  Plan plan_;
  BufferTable buffers_;
  std::unordered_map<ValueId, Operand> operands_;
  std::deque<LoDTensor> known_;  // what `Operand::value` points to
};

}  // namespace

void WritePlanKey(const Stage& stage, std::span<const LoDTensor* const> inputs,
                  std::vector<int64_t>& key) {
  // Each list follows its length, so no two sets of inputs give the same key.
  const auto append = [&](const std::vector<int64_t>& list) {
    key.push_back(std::ssize(list));
    key.insert(key.end(), list.begin(), list.end());
  };
  key.clear();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const LoDTensor& input = *inputs[i];
    key.push_back(static_cast<int64_t>(input.dtype()));
    append(input.dims());
    key.push_back(input.lod().levels());
    for (const LoD::Level& level : input.lod().offsets()) append(level);
    if (!stage.inputs[i].keyed || input.numel() == 0) continue;
    const size_t start = key.size();
    key.resize(start + input.bytes().size() / sizeof(int64_t) + 1);
    std::memcpy(&key[start], input.bytes().data(), input.bytes().size());
  }
}

Plan MakePlan(const Graph& graph, const Stage& stage, std::span<const LoDTensor* const> inputs,
              const Options& options, Device* device) {
  return Planner(graph, options, device).Run(stage, inputs);
}

}  // namespace skiff
