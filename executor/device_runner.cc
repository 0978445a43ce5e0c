#include "executor/device_runner.h"

#include <algorithm>
#include <map>

#include "executor/run_steps.h"
#include "framework/check.h"

namespace skiff {
namespace {

using Home = Plan::Buffer::Home;

// Training alternates between two sets of addresses for each shape.
constexpr size_t kRecordings = 64;

// Calls `enqueue`, and waits for the stream even if that throws, as its memory is about to go.
void EnqueueAndWait(Stream& stream, const std::function<void()>& enqueue) {
  try {
    enqueue();
  } catch (...) {
    stream.Wait();
    throw;
  }
  stream.Wait();
}

}  // namespace

DeviceRunner::DeviceRunner(Device& device, const Options& options)
    : device_(device),
      check_memory_(options.check_memory),
      replays_(options.passes.replay),
      stream_(device.NewStream()),
      recordings_(kRecordings) {}

std::vector<LoDTensor> DeviceRunner::Run(const Graph& graph, const Plan& plan,
                                         std::span<const LoDTensor* const> inputs,
                                         std::mt19937_64& random, const RunOptions& run) {
  const std::shared_ptr<void> current = device_.Enter();
  borrowed_.clear();
  std::vector<LoDTensor> outputs;
  outputs.reserve(plan.outputs.size());
  for (const TensorMeta& meta : plan.outputs) outputs.push_back(device_.NewTensor(meta));

  uint64_t status = RunStatus::kFine;
  EnqueueAndWait(*stream_, [&] {
    Bind(plan, inputs, outputs, random);
    Enqueue(graph, plan, run);
    if (!plan.checks.empty()) stream_->Download(&status, status_, sizeof(status));
  });
  borrowed_.clear();
  if (status == RunStatus::kFine) return outputs;
  const Plan::Check& check = plan.checks.at(status >> RunStatus::kIndexBits);
  const auto index = static_cast<int64_t>(status % (uint64_t{1} << RunStatus::kIndexBits));
  throw check.call->FailureAt(index).In(check.node->Label());
}

void* DeviceRunner::Borrow(int64_t bytes) {
  return borrowed_.emplace_back(device_.Allocate(bytes)).get();
}

// Lent memory may be aligned only for its elements, which is too little for cuDNN.
void* DeviceRunner::Bring(const LoDTensor& tensor) {
  const bool here = device_.Holds(tensor);
  if (here && reinterpret_cast<uintptr_t>(tensor.address()) % LibraryConv::kAlignment == 0) {
    return tensor.address();
  }
  void* memory = Borrow(tensor.size_bytes());
  if (here) {
    stream_->Copy(memory, tensor.address(), tensor.size_bytes(), Direction::kOnDevice);
  } else {
    stream_->Upload(memory, tensor.ToHost().address(), tensor.size_bytes());
  }
  return memory;
}

void DeviceRunner::Bind(const Plan& plan, std::span<const LoDTensor* const> inputs,
                        std::span<const LoDTensor> outputs, std::mt19937_64& random) {
  if (!check_memory_ && (arena_.on_host() || arena_.numel() < plan.arena_bytes)) {
    arena_ = {};  // first, so that its memory can serve
    arena_ = device_.NewTensor({DType::kUint8, {plan.arena_bytes}});
  }
  // The status and the random keys go up together.
  std::vector<uint64_t> words = {RunStatus::kFine};
  const int64_t keys = std::ranges::count(plan.buffers, Home::kRandomKey, &Plan::Buffer::home);
  const int64_t word_bytes = (1 + keys) * int64_t{sizeof(uint64_t)};
  status_ = static_cast<uint64_t*>(Borrow(word_bytes));

  // A memory checker can tell allocations apart, and not the parts of an arena.
  std::map<std::pair<int64_t, int64_t>, void*> apart;
  const auto in_arena = [&](const Plan::Buffer& buffer) -> void* {
    if (!check_memory_) return static_cast<std::byte*>(arena_.address()) + buffer.position;
    void*& memory = apart[{buffer.position, buffer.bytes}];
    return memory != nullptr ? memory : memory = Borrow(buffer.bytes);
  };

  pointers_.clear();
  for (const Plan::Buffer& buffer : plan.buffers) {
    const auto position = static_cast<size_t>(buffer.position);
    void* memory = nullptr;
    switch (buffer.home) {
      case Home::kArena: memory = in_arena(buffer); break;
      case Home::kOutput: memory = outputs[position].address(); break;
      case Home::kConstant:
        if (buffer.used) memory = plan.constants[position].address();
        break;
      case Home::kInput:
        if (buffer.used) memory = Bring(*inputs[position]);
        break;
      case Home::kRandomKey:
        memory = status_ + words.size();
        words.push_back(random());
        break;
    }
    pointers_.push_back(static_cast<std::byte*>(memory));
  }
  stream_->Upload(status_, words.data(), word_bytes);
}

// The first run of a plan at some addresses goes step by step, which also lets libraries set
// themselves up. The second is recorded, and from then on a run is a single launch.
void DeviceRunner::Enqueue(const Graph& graph, const Plan& plan, const RunOptions& run) {
  const Frame frame{pointers_.data(), threads_, stream_.get(), status_};
  const auto run_steps = [&] { RunSteps(graph, plan, frame, run); };
  if (!replays_ || run.profile != nullptr) {
    run_steps();
    return;
  }
  std::vector<uintptr_t> key = {plan.stamp, device_.generation(),
                                reinterpret_cast<uintptr_t>(status_)};
  for (const std::byte* pointer : pointers_) key.push_back(reinterpret_cast<uintptr_t>(pointer));
  std::unique_ptr<Recording>* recording = recordings_.Find(key);
  if (recording == nullptr) {
    run_steps();
    recordings_.Put(key, nullptr);
    return;
  }
  try {
    if (*recording == nullptr) *recording = stream_->Record(run_steps);
  } catch (const Error& error) {
    // Another thread that waits for the whole device is enough to spoil it. Nothing has run yet.
    Log(Severity::kWarning,
        Format("runs will not be replayed, as recording failed: {}", error.what()));
    replays_ = false;
    run_steps();
    return;
  }
  stream_->Replay(**recording);
}

void DeviceRunner::Download(std::span<LoDTensor> tensors) {
  const std::shared_ptr<void> current = device_.Enter();
  std::vector<LoDTensor> copies;
  copies.reserve(tensors.size());
  EnqueueAndWait(*stream_, [&] {
    for (const LoDTensor& tensor : tensors) {
      if (!device_.Holds(tensor)) {
        copies.push_back(tensor.ToHost());
        continue;
      }
      copies.push_back(LoDTensor(tensor.dtype(), tensor.dims()).WithLoD(tensor.lod()));
      stream_->Download(copies.back().address(), tensor.address(), tensor.size_bytes());
    }
  });
  std::ranges::move(copies, tensors.begin());
}

}  // namespace skiff
