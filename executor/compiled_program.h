#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "executor/compiled_graph.h"
#include "skiff/place.h"
#include "skiff/program.h"
#include "skiff/scope.h"

namespace skiff {

// Fills in the options' defaults, and switches off what is for another kind of place.
Options ResolveOptions(const Place& place, Options options);

// A program with its weights, from named feeds to results. Any number of threads may run it, each
// with a workspace of its own.
class CompiledProgram {
 public:
  // Computes the variables `wanted`. Weights become constants, with the values that `scope` has
  // now, except that those in `changing`, which is sorted, are read in each run. `options` must be
  // resolved.
  CompiledProgram(const Program& program, std::span<const std::string> wanted, Scope scope,
                  std::span<const std::string> changing, const Options& options,
                  const Place& place);

  // Puts the constants on the device of that place, which must happen before a run there. Null is
  // the CPU.
  void Load(Device* device);

  // Returns a tensor of the caller's own for each of `wanted`. The first `fetches` are where the
  // options say, and the others where they were computed. `destinations` stands for `run.into`.
  std::vector<LoDTensor> Run(const Feeds& feeds, const Scope& scope, size_t fetches,
                             Workspace& workspace, const RunOptions& run = {},
                             std::span<const Destination* const> destinations = {}) const;

  // What is known of the variables `wanted` before any run. Both are the constructor's arguments.
  std::vector<VarDesc> DescribeOutputs(const Program& program,
                                       std::span<const std::string> wanted) const;

  // Whether `scope` still holds the constants that it was compiled with, and changing weights of
  // the same shapes.
  bool IsCurrent(const Scope& scope) const;

  const CompiledGraph& main() const { return *main_; }
  const std::vector<VarDesc>& inputs() const { return inputs_; }

 private:
  void BindWeights(Graph& graph, const Scope& scope, std::span<const std::string> changing);

  void CheckFeeds(const Feeds& feeds) const;
  void WarnOfLayouts(const Feeds& feeds) const;
  int64_t MemoryLimitFor(const Feeds& feeds) const;
  int64_t MemoryLimitForCompiling() const;
  std::vector<LoDTensor> RunWithinLimits(const Feeds& feeds, const Scope& scope, size_t fetches,
                                         Workspace& workspace, const RunOptions& run,
                                         std::span<const Destination* const> destinations) const;
  [[noreturn]] void Explain(const Error& error, const Feeds& feeds) const;

  Options options_;
  int64_t usable_memory_;
  bool writes_weights_;
  int64_t weight_bytes_ = 0;
  mutable std::atomic_flag warned_;
  Device* device_ = nullptr;
  std::vector<VarDesc> inputs_;
  std::vector<std::pair<std::string, uint64_t>> constant_versions_;
  std::vector<std::pair<std::string, TensorMeta>> changing_metas_;
  Graph source_;  // before the passes and without large weights, for wording errors
  std::unique_ptr<CompiledGraph> main_;
};

}  // namespace skiff
