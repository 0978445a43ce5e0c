#include "executor/run/device_runner.h"

#include <algorithm>
#include <map>

#include "executor/run/run_steps.h"
#include "framework/check.h"

namespace skiff {
namespace {

using Storage = Plan::Buffer::Storage;

// Training alternates between two sets of addresses for each shape.
constexpr size_t kMaxRepeats = 2 * kPlansPerDeviceStage;
// A recording fails if another thread synchronises the whole device meanwhile, so it is retried.
constexpr int kMaxFailedRecordings = 3;

// Calls `enqueue` and waits for the stream. It waits even if `enqueue` throws, because the memory
// that the queued work uses is about to be freed.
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
      pool_(device.OpenPool()),
      repeats_(kMaxRepeats) {}

// On a thread that has not entered a device, destroying the stream would open the first GPU.
DeviceRunner::~DeviceRunner() {
  std::shared_ptr<void> current;
  try {
    current = device_.Enter();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a lost GPU is cleaned up too.
  }
  repeats_.Clear();
  stream_.reset();
  device_.ClosePool(pool_);
}

std::vector<LoDTensor> DeviceRunner::Run(const Graph& graph, const Plan& plan,
                                         std::span<const LoDTensor* const> inputs,
                                         std::mt19937_64& random, const RunOptions& run) {
  const std::shared_ptr<void> current = device_.Enter();
  temporaries_.clear();
  std::vector<LoDTensor> outputs;
  outputs.reserve(plan.outputs.size());
  for (const TensorMeta& meta : plan.outputs) outputs.push_back(device_.NewTensor(meta, pool_));

  uint64_t status = RunStatus::kFine;
  EnqueueAndWait(*stream_, [&] {
    Bind(plan, inputs, outputs, random);
    Enqueue(graph, plan, run);
    if (!plan.checks.empty()) stream_->Download(&status, status_, sizeof(status));
  });
  temporaries_.clear();
  if (status == RunStatus::kFine) return outputs;
  const Plan::Check& check = plan.checks.at(status >> RunStatus::kIndexBits);
  const auto index = static_cast<int64_t>(status % (uint64_t{1} << RunStatus::kIndexBits));
  throw check.call->FailureAt(index).In(check.node->Label());
}

void* DeviceRunner::AllocateForRun(int64_t bytes) {
  return temporaries_.emplace_back(device_.Allocate(bytes, pool_)).get();
}

// Returns the tensor's address on the device, and copies the tensor if needed. The caller's device
// memory may be aligned only to its element size, which is too little for cuDNN.
void* DeviceRunner::AddressOnDevice(const LoDTensor& tensor) {
  const bool here = device_.Holds(tensor);
  if (here && reinterpret_cast<uintptr_t>(tensor.address()) % LibraryCall::kAlignment == 0) {
    return tensor.address();
  }
  void* memory = AllocateForRun(tensor.size_bytes());
  if (here) {
    stream_->Copy(memory, tensor.address(), tensor.size_bytes(), Direction::kOnDevice);
  } else {
    const auto source = std::make_shared<LoDTensor>(tensor.ToHost());
    temporaries_.push_back(source);
    stream_->Upload(memory, source->address(), tensor.size_bytes());
  }
  return memory;
}

void DeviceRunner::Bind(const Plan& plan, std::span<const LoDTensor* const> inputs,
                        std::span<const LoDTensor> outputs, std::mt19937_64& random) {
  if (!check_memory_ && (arena_.on_host() || arena_.numel() < plan.arena_bytes)) {
    arena_ = {};  // Freeing the old arena first lets the new one reuse its memory.
    arena_ = device_.NewTensor({DType::kUint8, {plan.arena_bytes}}, pool_);
  }
  // The status word and the random keys are uploaded in one copy.
  std::vector<uint64_t> words(plan.checks.empty() ? 0 : 1, RunStatus::kFine);
  const int64_t keys =
      std::ranges::count(plan.buffers, Storage::kRandomKey, &Plan::Buffer::storage);
  const int64_t word_bytes = (std::ssize(words) + keys) * int64_t{sizeof(uint64_t)};
  auto* device_words = static_cast<uint64_t*>(AllocateForRun(word_bytes));
  status_ = plan.checks.empty() ? nullptr : device_words;

  // A memory checker detects overruns of an allocation but not of a part of the arena, so with
  // `check_memory` each buffer gets its own allocation.
  std::map<std::pair<int64_t, int64_t>, void*> separate;
  const auto in_arena = [&](const Plan::Buffer& buffer) -> void* {
    if (!check_memory_) return static_cast<std::byte*>(arena_.address()) + buffer.position;
    void*& memory = separate[{buffer.position, buffer.bytes}];
    return memory != nullptr ? memory : memory = AllocateForRun(buffer.bytes);
  };

  pointers_.clear();
  for (const Plan::Buffer& buffer : plan.buffers) {
    const auto position = static_cast<size_t>(buffer.position);
    void* memory = nullptr;
    switch (buffer.storage) {
      case Storage::kArena: memory = in_arena(buffer); break;
      case Storage::kOutput: memory = outputs[position].address(); break;
      case Storage::kConstant:
        if (buffer.used) memory = plan.constants[position].address();
        break;
      case Storage::kInput:
        if (buffer.used) memory = AddressOnDevice(*inputs[position]);
        break;
      case Storage::kRandomKey:
        memory = device_words + words.size();
        words.push_back(random());
        break;
    }
    pointers_.push_back(static_cast<std::byte*>(memory));
  }
  stream_->Upload(device_words, words.data(), word_bytes);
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
  Repeat* repeat = repeats_.Find(key);
  if (repeat == nullptr) {
    run_steps();
    repeats_.Put(key, {});
    return;
  }
  try {
    if (repeat->recording == nullptr && repeat->failed_recordings < kMaxFailedRecordings)
      repeat->recording = stream_->Record(run_steps);
  } catch (const Error& error) {
    // Recording runs nothing, so the steps can still run one by one below.
    if (++repeat->failed_recordings == kMaxFailedRecordings) {
      Log(Severity::kWarning,
          Format("a run will not be replayed, as recording it failed: {}", error.what()));
    }
  }
  repeat->recording != nullptr ? stream_->Replay(*repeat->recording) : run_steps();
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
