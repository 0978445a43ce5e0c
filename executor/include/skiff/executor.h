#pragma once

#include <memory>
#include <string>
#include <vector>

#include "skiff/options.h"
#include "skiff/place.h"
#include "skiff/program.h"
#include "skiff/scope.h"

#pragma GCC visibility push(default)
namespace skiff {

// Runs programs against a scope, which they may change. It keeps what it compiles, so running the
// same program again costs only the computation. It is for one thread at a time; to share a program
// between threads, use `Model`.
class Executor {
 public:
  // With a scope of its own.
  explicit Executor(Place place, const Options& options = {});
  // `scope` must outlive the executor.
  Executor(Place place, Scope& scope, const Options& options = {});
  Executor(Executor&&) noexcept;
  Executor& operator=(Executor&&) noexcept;
  ~Executor();

  // Computes the variables named in `fetches`, and stores in the scope each persistable variable
  // that the program writes. The caller owns the results. If it throws, the scope is unchanged.
  // On a GPU, what it stores stays there.
  std::vector<LoDTensor> Run(const Program& program, const Feeds& feeds = {},
                             const std::vector<std::string>& fetches = {});

  // Restarts the sequence that random operators draw from, as `Options::seed` starts it.
  void Reseed(uint64_t seed);

  Scope& scope();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace skiff
#pragma GCC visibility pop
