#include "executor/run/workspace.h"

#include <algorithm>
#include <functional>

#include "executor/run/memory_check.h"
#include "executor/run/run_steps.h"

namespace skiff {

Workspace::Workspace(const Options& options, Device* device)
    : check_memory_(options.check_memory), threads_(options.threads), random_(options.seed) {
  if (device != nullptr) device_.emplace(*device, options);
}

std::vector<LoDTensor> Workspace::Run(const Graph& graph, const Stage& stage, const Plan& plan,
                                      std::span<const LoDTensor* const> inputs,
                                      std::span<std::optional<LoDTensor>> placed,
                                      const RunOptions& run) {
  if (device_ && stage.on_device) return device_->Run(graph, plan, inputs, random_, run);
  std::vector<LoDTensor> outputs;
  outputs.reserve(plan.outputs.size());
  for (const TensorMeta& meta : plan.outputs) {
    std::optional<LoDTensor> given =
        placed.empty() ? std::nullopt : std::move(placed[outputs.size()]);
    outputs.push_back(given ? std::move(*given)
                            : LoDTensor(meta.dtype, ToDims(meta.shape)).WithLoD(meta.lod));
  }
  Bind(plan, inputs, outputs);
  std::optional<MemoryCheck> check;
  if (check_memory_) check.emplace(plan, pointers_);
  const auto run_steps = [&] { RunSteps(graph, plan, {pointers_.data(), threads_}, run); };
  threads_.Enter(&plan, std::cref(run_steps));
  if (check) check->Finish();
  return outputs;
}

void Workspace::Download(std::span<LoDTensor> tensors) {
  if (std::ranges::all_of(tensors, &LoDTensor::on_host)) return;
  if (device_) {
    device_->Download(tensors);
  } else {
    for (LoDTensor& tensor : tensors) tensor = tensor.ToHost();
  }
}

void Workspace::Bind(const Plan& plan, std::span<const LoDTensor* const> inputs,
                     std::span<LoDTensor> outputs) {
  const std::byte* arena = arena_.Reserve(plan.arena_bytes);
  pointers_.resize(plan.buffers.size());
  random_keys_.resize(plan.buffers.size());
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const auto position = static_cast<size_t>(plan.buffers[i].position);
    const void* memory = nullptr;
    switch (plan.buffers[i].storage) {
      using enum Plan::Buffer::Storage;
      case kArena: memory = arena + position; break;
      case kConstant: memory = plan.constants[position].bytes().data(); break;
      case kInput: memory = inputs[position]->bytes().data(); break;
      case kOutput: memory = outputs[position].bytes().data(); break;
      case kRandomKey: memory = &(random_keys_[i] = random_()); break;
    }
    // Steps write only to the arena and the outputs.
    pointers_[i] = static_cast<std::byte*>(const_cast<void*>(memory));
  }
}

}  // namespace skiff
