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
class Trainer {
 public:
  // Copies `main`, and runs `startup`.
  Trainer(const Program& main, const Program& startup, const std::string& loss,
          const TrainerOptions& options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  // If the loss or a new weight is NaN or infinite, it throws `ErrorKind::kValue` and names the
  // input or the first operator that such a value came from.
  StepResult Step(const Feeds& feeds, const std::vector<std::string>& fetches = {});

  int64_t steps() const;  // taken so far
  // The weights as they stand, for a `Model` or `Export`. On a GPU, they are there.
  const Scope& scope() const;

  // It copies no elements, and later steps leave it as it is.
  Checkpoint Snapshot() const;
  // Takes the seed too. Throws, and changes nothing, if the checkpoint has other variables than the
  // programs, or other types or dims.
  void Restore(const Checkpoint& checkpoint);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace skiff
#pragma GCC visibility pop
