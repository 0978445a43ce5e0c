#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "skiff/place.h"
#include "skiff/tensor.h"

#pragma GCC visibility push(default)
namespace skiff {

class Group;
class OpRegistry;

// Inputs by variable name. A run reads them in place and never writes to them.
using Feeds = std::map<std::string, LoDTensor, std::less<>>;

// The compiler's passes. Switching one off changes speed, memory and rounding, and nothing else.
struct Passes {
  bool remove_identities = true;
  bool fold_constants = true;  // and moves what does not change out of loops
  bool fold_affine = true;     // batch norm, bias and scaling into the weights before them
  bool fuse = true;
  bool channels_last = true;
  bool pack_weights = true;
  bool reuse_memory = true;
  bool replay = true;  // on a GPU, a repeated run as one CUDA graph

  static constexpr Passes None() {
    return {false, false, false, false, false, false, false, false};
  }
};

// The type that convolutions and matrix products compute in, where the program says float32.
enum class Precision : uint8_t {
  kFloat32,
  // For inference on a GPU. Sums stay in float32, and so do the inputs and outputs (docs/cuda.md).
  kFloat16,
  // For inference on the CPU. Operands are scaled and rounded as they are multiplied, and every
  // tensor stays float32 (docs/precision.md).
  kInt16,
};

// From the spellings of the command line, such as "cuda:1" and "int16". They throw on any other.
Place ParsePlace(std::string_view text);
Precision ParsePrecision(std::string_view text);

struct Options {
  // Per run, counting the caller's. Zero is as many as the process may use.
  int threads = 0;
  Passes passes{};
  bool tuned_kernels = true;
  // On a GPU: leaves the results there, in place of copying them to the host.
  bool device_outputs = false;
  // On a GPU: lets products and convolutions round float32 operands to 10 bits, for tensor cores.
  bool allow_tf32 = false;
  // For testing kernels: gives each buffer poisoned memory of its own between guard bytes, and
  // throws `std::logic_error` if a run changes a guard or an input.
  bool check_memory = false;
  // For finding where a NaN comes from: a run fails at the first operator that computes one, or an
  // infinity. With passes, that may be several of the program's operators merged.
  bool check_finite = false;
  // The most bytes that one run may hold in its outputs and intermediate tensors on the host, and
  // in any one tensor on a GPU. A run that needs more throws `ErrorKind::kMemory` before it takes
  // them. Zero is a default that grows with the weights and the inputs, up to `UsableMemory()`,
  // all of which training may take. Loading may take a few times the weights more (docs/safety.md).
  int64_t memory_limit = 0;
  // The maximum number of iterations of all the loops in one run together.
  int64_t loop_limit = 1'000'000;
  // Starts the sequence that random operators draw from.
  uint64_t seed = 0;
  // Null means `BuiltinOps()`. It must outlive what is made with these options.
  const OpRegistry* ops = nullptr;
  // The ranks that collective operators join, and that a `Trainer` trains with. Null is this
  // process alone. It must outlive what is made with these options.
  Group* group = nullptr;
  Precision precision = Precision::kFloat32;

  // No pass and no tuned kernel. It is slow, and everything else is tested against it.
  static constexpr Options Reference() {
    return {.passes = Passes::None(), .tuned_kernels = false};
  }
};

}  // namespace skiff
#pragma GCC visibility pop
