#include "executor/workspace.h"

#include <sys/mman.h>

#include <chrono>
#include <memory>

#include "executor/memory_check.h"

namespace skiff {
namespace {

// Layers stream through megabytes of arena. Pages of 2 MB spare them most TLB misses, and the first
// run most page faults. It is only advice, which the kernel may ignore.
void AskForHugePages(std::span<std::byte> memory) {
  constexpr size_t kHugePage = size_t{2} << 20;
  void* start = memory.data();
  size_t size = memory.size();
  if (std::align(kHugePage, kHugePage, start, size) != nullptr) {
    madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
}

}  // namespace

Workspace::Workspace(const Options& options)
    : check_memory_(options.check_memory), threads_(options.threads), random_(options.seed) {}

std::vector<LoDTensor> Workspace::Run(const Graph& graph, const Plan& plan,
                                      std::span<const LoDTensor* const> inputs,
                                      std::vector<OpTiming>* profile) {
  std::vector<LoDTensor> outputs;
  outputs.reserve(plan.outputs.size());
  for (const TensorMeta& meta : plan.outputs) {
    outputs.push_back(LoDTensor(meta.dtype, ToDims(meta.shape)).WithLoD(meta.lod));
  }
  Bind(plan, inputs, outputs);
  if (check_memory_) {
    const MemoryCheck check(plan, pointers_);
    RunSteps(graph, plan, profile);
    check.Finish();
  } else {
    RunSteps(graph, plan, profile);
  }
  return outputs;
}

void Workspace::Bind(const Plan& plan, std::span<const LoDTensor* const> inputs,
                     std::span<LoDTensor> outputs) {
  if (arena_.numel() < plan.arena_bytes) {
    arena_ = {};  // first, so that the two never exist together
    arena_ = LoDTensor(DType::kUint8, {plan.arena_bytes});
    AskForHugePages(arena_.bytes());
  }
  const std::byte* arena = arena_.bytes().data();
  pointers_.resize(plan.buffers.size());
  random_keys_.resize(plan.buffers.size());
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const auto position = static_cast<size_t>(plan.buffers[i].position);
    const void* memory = nullptr;
    switch (plan.buffers[i].home) {
      using enum Plan::Buffer::Home;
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

void Workspace::RunSteps(const Graph& graph, const Plan& plan, std::vector<OpTiming>* profile) {
  using Clock = std::chrono::steady_clock;
  const auto run_all = [&] {
    const Frame frame{pointers_.data(), threads_};
    for (const Plan::Op& op : plan.ops) {
      const Clock::time_point start = profile != nullptr ? Clock::now() : Clock::time_point();
      try {
        for (const Step& step : op.steps) step(frame);
      } catch (const Error& error) {
        throw error.In(op.node->Label());
      }
      if (profile == nullptr) continue;
      const Clock::duration duration = Clock::now() - start;
      profile->push_back({op.node->def->type, graph.values[op.node->result()].name, op.result,
                          op.flops, start, duration});
    }
  };
  threads_.Enter(&plan, std::cref(run_all));
}

}  // namespace skiff
