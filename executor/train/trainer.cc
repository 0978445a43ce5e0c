#include "skiff/trainer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <utility>

#include "executor/graph/import.h"
#include "executor/graph/paddle_training.h"
#include "executor/train/data_parallel.h"
#include "framework/check.h"
#include "skiff/executor.h"
#include "skiff/group.h"
#include "skiff/layers.h"
#include "skiff/op_registry.h"

namespace skiff {
namespace {

// 0 × x is 0 unless x is NaN or infinite. With a sum for each lane, the compiler may vectorise it.
template <typename T>
bool AllFinite(std::span<const T> values) {
  std::array<Arithmetic<T>, 16> sums{};
  size_t i = 0;
  for (; i + sums.size() <= values.size(); i += sums.size()) {
#pragma GCC unroll 16
    for (size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += values[i + lane] * 0;
  }
  for (; i < values.size(); ++i) sums[0] += values[i] * 0;
  return std::ranges::count(sums, 0) == std::ssize(sums);
}

bool IsFinite(const LoDTensor& tensor) {
  if (!IsFloat(tensor.dtype())) return true;
  bool finite = true;
  Visit(kFloatsAndHalf, tensor.dtype(),
        [&]<typename T> { finite = AllFinite<T>(tensor.ToHost().data<T>()); });
  return finite;
}

double MeanOf(const LoDTensor& tensor) {
  const LoDTensor wide = tensor.Cast(DType::kFloat64);
  const std::span values = wide.data<double>();
  return std::accumulate(values.begin(), values.end(), 0.0) /
         static_cast<double>(std::max<size_t>(values.size(), 1));
}

// Appends the sum of all updated float weights, and returns its name. It is finite only if they all
// are, so a GPU need not copy them to the host. If it overflows, they are checked one by one.
std::string AppendProbe(Program& main, const OpRegistry& ops) {
  Program startup;
  Builder builder(main, startup, ops);
  std::vector<Variable> sums = {layers::FillConstant(builder, {1}, 0)};
  for (const std::string& name : WrittenWeights(main, ops)) {
    if (!IsFloat(main.global_block().FindVar(name)->dtype)) continue;
    const Variable flat = layers::Reshape(builder.Var(name), {-1});
    sums.push_back(layers::Cast(layers::ReduceSum(flat, {0}, /*keep_dim=*/true), DType::kFloat32));
  }
  return layers::Sum(sums).name();
}

// Counters, batch norm's running statistics and the scales of fake quantisation change without any
// training, so they do not count as updates.
void RequireUpdates(const Program& main, const OpRegistry& ops) {
  std::vector<std::string> written = WrittenWeights(main, ops);
  for (const OpDesc& op : main.global_block().ops) {
    for (const char* slot : {"MeanOut", "VarianceOut", "OutScale", "OutState", "OutAccum"}) {
      for (const std::string& name : op.Output(slot)) std::erase(written, name);
    }
  }
  const auto is_float = [&](const std::string& name) {
    return IsFloat(main.global_block().FindVar(name)->dtype);
  };
  Require(std::ranges::any_of(written, is_float),
          "the program updates no weight: it holds no optimiser, or every weight that the loss "
          "depends on is frozen");
}

}  // namespace

struct Trainer::State {
  State(Program program, std::string loss_name, const TrainerOptions& given)
      : main(std::move(program)),
        loss(std::move(loss_name)),
        place(given.place),
        options(given.execution),
        executor(place, options) {
    const OpRegistry& ops = options.ops != nullptr ? *options.ops : BuiltinOps();
    if (std::optional<Program> adopted = AdoptTrainingProgram(main, ops))
      main = *std::move(adopted);
    RequireUpdates(main, ops);
    if (std::holds_alternative<CUDAPlace>(place)) probe = AppendProbe(main, ops);
    if (options.group != nullptr) distributed = WithSummedGradients(main, loss);
  }

  const Program& program() const { return distributed ? *distributed : main; }

  // Gives every rank the state of rank 0.
  void Synchronize() {
    if (options.group == nullptr) return;
    std::string variables;
    for (const std::string& name : executor.scope().Names())
      variables += Format("{} {}\n", name, executor.scope().Get(name).meta());
    const uint64_t own = std::hash<std::string>()(variables);
    std::array<uint64_t, 3> state = {own, options.seed, static_cast<uint64_t>(steps)};
    options.group->Broadcast({state.data(), std::ssize(state), DType::kInt64}, 0);
    Require(state[0] == own, "its weights have other names or shapes than those of rank 0");
    options.seed = state[1];
    steps = static_cast<int64_t>(state[2]);
    executor.Run(Broadcasting(executor.scope()));
  }

  StepResult Step(const Feeds& feeds, std::vector<std::string> wanted, bool takes_part) {
    const size_t fetches = wanted.size();
    wanted.push_back(distributed ? kGlobalLoss : loss);
    const bool compares_shares =
        distributed && distributed->global_block().FindVar(kShareGap) != nullptr;
    if (compares_shares) wanted.emplace_back(kShareGap);
    if (!probe.empty()) wanted.push_back(probe);
    Feeds fed = feeds;
    if (distributed) fed[kTakesPart] = LoDTensor::From<double>({1}, {takes_part ? 1.0 : 0.0});

    // A run replaces tensors and never changes one, so this copy of their handles can undo it.
    Scope before = executor.scope();
    std::string culprit;
    try {
      executor.Reseed(StepSeed());
      std::vector<LoDTensor> results = executor.Run(program(), fed, wanted);
      if (compares_shares) RequireEqualShares(MeanOf(results[fetches + 1]), loss);
      const double mean = MeanOf(results[fetches]);
      const bool known_finite = !probe.empty() && std::isfinite(mean) && IsFinite(results.back());
      const std::string* name = known_finite ? nullptr : FindNotFinite(mean, before);
      if (name == nullptr) {
        results.resize(fetches);
        ++steps;
        return {mean, std::move(results)};
      }
      culprit = *name;
    } catch (...) {
      executor.scope() = std::move(before);
      throw;
    }
    executor.scope() = std::move(before);
    Fail(ErrorKind::kValue, "step {} left \"{}\" not finite, and was undone{}", steps + 1, culprit,
         FindCause(feeds));
  }

  // An odd multiplier gives each step and rank its own seed, which is never the startup program's.
  uint64_t StepSeed() const {
    const auto rank = static_cast<uint64_t>(options.group != nullptr ? options.group->rank() : 0);
    return options.seed + (static_cast<uint64_t>(steps) + 1 + (rank << 40)) * 0x9E3779B97F4A7C15;
  }

  // Returns the name of the loss or of an updated weight that is not finite, or else null.
  const std::string* FindNotFinite(double mean_loss, const Scope& before) {
    if (!std::isfinite(mean_loss)) return &loss;
    const Scope& now = executor.scope();
    const auto found = std::ranges::find_if(weights, [&](const std::string& name) {
      return now.Version(name) != before.Version(name) && !IsFinite(now.Get(name));
    });
    return found == weights.end() ? nullptr : &*found;
  }

  // Finds the cause of a NaN or an infinity. It repeats the step on a copy of the scope, without
  // passes or other ranks, and checks the result of every operator.
  std::string FindCause(const Feeds& feeds) {
    std::string inputs;
    for (const auto& [name, tensor] : feeds) {
      if (!IsFinite(tensor)) inputs += Format("; the input \"{}\" holds NaN or infinity", name);
    }
    Options checking = options;
    checking.passes = Passes::None();
    checking.passes.reuse_memory = true;
    checking.check_finite = true;
    checking.seed = StepSeed();
    Scope copy = executor.scope();
    try {
      Executor(place, copy, checking).Run(main, feeds, {loss});
    } catch (const Error& error) {
      return Format(": {}{}", error.what(), inputs);
    }
    return distributed && inputs.empty() ? "; it came from the samples of another rank" : inputs;
  }

  Program main;
  std::optional<Program> distributed;
  std::string loss;
  std::string probe;  // the result of `AppendProbe`; empty on the CPU
  Place place;
  Options options;
  Executor executor;
  std::vector<std::string> weights;
  int64_t steps = 0;
};

Trainer::Trainer(const Program& main, const Program& startup, const std::string& loss,
                 const TrainerOptions& options)
    : state_(std::make_unique<State>(main, loss, options)) {
  for (const VarDesc& var : main.Weights()) state_->weights.push_back(var.name);
  const auto set_given = [&] {
    for (const std::string& name : state_->weights) {
      if (const LoDTensor* given = options.weights.Find(name))
        state_->executor.scope().Set(name, *given);
    }
  };
  // The weights are also set before the startup program runs, because its default memory limit
  // grows with them, and must allow for the optimiser's state.
  set_given();
  state_->executor.Run(startup);
  set_given();
  state_->Synchronize();
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

StepResult Trainer::Step(const Feeds& feeds, const std::vector<std::string>& fetches) {
  return state_->Step(feeds, fetches, /*takes_part=*/true);
}

StepResult Trainer::Follow(const Feeds& stand_in) {
  Require(state_->distributed.has_value(), "only a rank of a group can follow a step");
  return state_->Step(stand_in, {}, /*takes_part=*/false);
}

const Program& Trainer::program() const { return state_->program(); }

int64_t Trainer::steps() const { return state_->steps; }

const Scope& Trainer::scope() const { return state_->executor.scope(); }

Checkpoint Trainer::Snapshot() const { return {steps(), state_->options.seed, scope()}; }

void Trainer::Restore(const Checkpoint& checkpoint) {
  constexpr std::string_view kHint = "is it from another model or optimiser?";
  for (const std::string& name : scope().Names()) {
    const LoDTensor& own = scope().Get(name);
    const LoDTensor* saved = checkpoint.variables.Find(name);
    if (saved == nullptr) {
      Fail(ErrorKind::kNotFound, "the checkpoint lacks \"{}\"; {}", name, kHint);
    }
    Require(saved->dtype() == own.dtype() && saved->dims() == own.dims(),
            "the checkpoint's \"{}\" is {}, expected {}; {}", name, saved->meta(), own.meta(),
            kHint);
  }
  for (const std::string& name : checkpoint.variables.Names()) {
    Require(scope().Find(name) != nullptr || std::ranges::binary_search(state_->weights, name),
            "the checkpoint has \"{}\", which the program lacks; {}", name, kHint);
  }
  state_->executor.scope() = Scope(checkpoint.variables);
  state_->steps = checkpoint.steps;
  state_->options.seed = checkpoint.seed;
  state_->Synchronize();
}

}  // namespace skiff
