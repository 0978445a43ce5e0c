#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "executor/run/compiled_graph.h"
#include "skiff/place.h"
#include "skiff/program.h"
#include "skiff/scope.h"

namespace skiff {

// Fills in the defaults of `options`, and turns off those that do not apply. Throws if one is
// invalid.
Options ResolveOptions(const Place& place, Options options);

// A compiled program with its weights, which computes results from named feeds. Any number of
// threads may run it, each with a workspace of its own.
class CompiledProgram {
 public:
  // Compiles the part of `program` that computes the variables `wanted`. Weights become constants
  // with the values that `scope` has now, except for those in the sorted list `changing`, which are
  // read in each run. `options` must come from `ResolveOptions`.
  CompiledProgram(const Program& program, std::span<const std::string> wanted, Scope scope,
                  std::span<const std::string> changing, const Options& options,
                  const Place& place);

  // Uploads the constants to the device, which must happen before a run there. A null `device`
  // means the CPU.
  void Load(Device* device);

  // Returns a tensor for each of `wanted`, which the caller owns. The first `fetches` of them are
  // on the host, or on the device if `Options::device_outputs` is set. The others stay where they
  // were computed. `destinations` is `run.into`, in the order of the outputs.
  std::vector<LoDTensor> Run(const Feeds& feeds, const Scope& scope, size_t fetches,
                             Workspace& workspace, const RunOptions& run = {},
                             std::span<const Destination* const> destinations = {}) const;

  // Returns the types and shapes of the outputs, as far as they are known before a run. `program`
  // and `wanted` must be those that the constructor got.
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
  [[noreturn]] void RethrowWithHints(const Error& error, const Feeds& feeds) const;

  Options options_;
  int64_t usable_memory_;
  bool writes_weights_;
  int64_t weight_bytes_ = 0;
  mutable std::atomic_flag warned_;
  Device* device_ = nullptr;
  std::vector<VarDesc> inputs_;
  Feeds default_feeds_;
  std::vector<std::pair<std::string, uint64_t>> constant_versions_;
  std::vector<std::pair<std::string, TensorMeta>> changing_metas_;
  Graph source_;  // the unoptimised graph without large weights, for error messages
  std::unique_ptr<CompiledGraph> main_;
};

}  // namespace skiff
