#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "skiff/options.h"
#include "skiff/place.h"
#include "skiff/program.h"
#include "skiff/scope.h"

#pragma GCC visibility push(default)
namespace skiff {

struct ModelOptions {
  Place place = CPUPlace{};
  // The variables to compute. Empty means the program's outputs.
  std::vector<std::string> fetches{};
  Options execution{};
};

// How long one operator of the compiled program took in one run.
struct OpTiming {
  std::string type;
  std::string output;  // the variable that it computes
  TensorMeta meta;     // of that variable
  int64_t flops = 0;   // 0 unless it is a convolution or a matrix product
  std::chrono::steady_clock::time_point start;
  std::chrono::nanoseconds duration{};
  std::string method{};  // the tuned kernel that ran, such as "winograd"; empty for the reference
};

struct RunOptions {
  // Host memory to compute outputs in, by their names. Each tensor has its output's type and at
  // least as many elements, in any shape, and overlaps no feed. A failed run may have written to
  // it.
  Feeds into{};
  // Once either is due, the run throws `kDeadline` or `kCancelled` before its next operator. On a
  // GPU, the operators of a stage are queued as one.
  std::optional<std::chrono::steady_clock::time_point> deadline{};
  std::stop_token stop{};
  // If it is set, a timing for each operator is appended to it.
  std::vector<OpTiming>* profile = nullptr;
};

// A compiled program with its weights, which never change. Copies share them, and any number of
// threads may call one model at once.
class Model {
 public:
  // `path` is as for `FindModel`.
  static Model Load(const std::filesystem::path& path, const ModelOptions& options = {});

  // Shares the elements of weights that it does not rearrange. If they are moved in, the others are
  // freed one by one, which halves the peak memory of loading.
  Model(const Program& program, Scope weights, const ModelOptions& options = {});

  // Returns a tensor for each of `outputs()`, which the caller owns. An input that they do not
  // depend on may be left out.
  std::vector<LoDTensor> Run(const Feeds& feeds, const RunOptions& options = {}) const;

  // Frees the plans and the working memory that earlier runs left for later ones. Runs in progress
  // go on undisturbed.
  void ReleaseMemory() const;

  // The inputs, as the program declares them.
  const std::vector<VarDesc>& inputs() const;
  // With the types and dims that hold for any feeds, or where the rank is open, as declared.
  const std::vector<VarDesc>& outputs() const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

// The operators and variables that a `Model` with these arguments has after the passes. It needs no
// GPU. The result is for reading, not for running. It has fused operators that no registry has, and
// memcpy_d2h and memcpy_h2d stand where a value moves in the middle of a run. An operator that has
// a weight has the attributes "@method", "@precision" and "@weight_format", which say how it runs.
Program Optimized(const Program& program, const Scope& weights, const ModelOptions& options = {});

}  // namespace skiff
#pragma GCC visibility pop
