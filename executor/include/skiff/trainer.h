#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "skiff/checkpoint.h"
#include "skiff/options.h"
#include "skiff/place.h"
#include "skiff/program.h"
#include "skiff/scope.h"

#pragma GCC visibility push(default)
namespace skiff {

struct TrainerOptions {
  Place place = CPUPlace{};
  // These replace what the startup program gives. Their elements are shared, and never changed.
  Scope weights{};
  Options execution{};
};

struct StepResult {
  double loss = 0;  // the mean of its elements
  std::vector<LoDTensor> fetched{};
};

// Takes the steps of a program that holds its optimiser. Each either happens wholly or throws. What
// random operators draw depends on the seed and the number of the step alone, so that a restored
// run goes on bit for bit. It is for one thread at a time.
//
// With an `Options::group`, each rank feeds its own share of a batch, and all take the step that
// one process would on the whole. They start from rank 0's weights. The constructor, `Step`,
// `Follow` and `Restore` are then collective, and after an error the ranks are out of step and must
// end.
class Trainer {
 public:
  // Copies `main`, and runs `startup`. Throws if `main` updates no weight.
  Trainer(const Program& main, const Program& startup, const std::string& loss,
          const TrainerOptions& options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  // If the loss or a new weight is NaN or infinite, it throws `ErrorKind::kValue` and names the
  // input or the first operator that such a value came from.
  StepResult Step(const Feeds& feeds, const std::vector<std::string>& fetches = {});

  // In place of `Step`, for a rank whose share of the batch is empty. It computes on `stand_in`,
  // which may be any samples, and adds nothing to the loss or the gradients.
  StepResult Follow(const Feeds& stand_in);

  // What a step runs. With a group, that includes the collective operators.
  const Program& program() const;
  int64_t steps() const;  // taken so far
  // The weights as they stand, for a `Model` or `Export`. On a GPU, they are there.
  const Scope& scope() const;

  // It copies no elements, and later steps leave it as it is.
  Checkpoint Snapshot() const;
  // Takes the seed too. Throws, and changes nothing, if the checkpoint has other variables than the
  // programs, or other types or dims. In a group, only rank 0's counts, and the others may pass
  // their `Snapshot()`.
  void Restore(const Checkpoint& checkpoint);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace skiff
#pragma GCC visibility pop
