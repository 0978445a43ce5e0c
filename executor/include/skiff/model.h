#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "skiff/options.h"
#include "skiff/place.h"
#include "skiff/program.h"
#include "skiff/scope.h"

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
};

// A compiled program with its weights, which never change. Copies share them, and any number of
// threads may call one model at once.
class Model {
 public:
  // `path` is as for `FindModel`.
  static Model Load(const std::filesystem::path& path, const ModelOptions& options = {});

  // Keeps neither argument, but shares the elements of weights that it does not rearrange.
  Model(const Program& program, const Scope& weights, const ModelOptions& options = {});

  // Returns a tensor for each of `outputs()`, which the caller owns. An input that they do not
  // depend on may be left out. With `profile`, appends a timing for each operator.
  std::vector<LoDTensor> Run(const Feeds& feeds, std::vector<OpTiming>* profile = nullptr) const;

  // As the program declares them.
  const std::vector<VarDesc>& inputs() const;
  const std::vector<std::string>& outputs() const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

// The operators and variables that a `Model` with these arguments has after the passes. It needs no
// GPU. The result is for reading, not for running: its attributes only say what was fused, and
// memcpy_d2h and memcpy_h2d stand where a value moves in the middle of a run.
Program Optimized(const Program& program, const Scope& weights, const ModelOptions& options = {});

}  // namespace skiff
