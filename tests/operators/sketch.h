// For the tests of gradients that take more than one operator's case can say.

#pragma once

#include <string>
#include <vector>

#include "skiff/backward.h"
#include "skiff/executor.h"
#include "tests/operators/cases.h"

namespace skiff::op_test {

// A program, together with its feeds.
class Sketch {
 public:
  Variable Feed(const std::string& name, const LoDTensor& tensor) {
    feeds_.emplace(name, tensor);
    return net_.Data(name, tensor.dims(), {tensor.dtype(), tensor.lod().levels()});
  }

  Variable Var(const std::string& name) { return net_.Var(name); }

  std::vector<Variable> Append(const OpDesc& op) { return net_.Append(op); }

  // Feeds each input under the name of its slot.
  std::vector<Variable> Apply(const std::string& type, const Inputs& inputs, const Attrs& attrs) {
    OpDesc op{.type = type, .attrs = attrs};
    for (const auto& [slot, tensor] : inputs) op.inputs.push_back({slot, {Feed(slot, tensor)}});
    return Append(op);
  }

  std::vector<LoDTensor> Run(const std::vector<Variable>& fetches, const Options& options = {}) {
    return Executor(CPUPlace{}, options).Run(main_, feeds_, {fetches.begin(), fetches.end()});
  }

 private:
  Program main_, startup_;
  Builder net_{main_, startup_};
  Feeds feeds_;
};

// Checks that the gradients for `slots` have the same bits in every run, on any number of threads.
// The case must be large enough for them to share.
inline void ExpectReproducible(const std::string& type, const Inputs& inputs, const Attrs& attrs,
                               const std::vector<std::string>& slots, bool tuned) {
  Sketch sketch;
  const Variable out = sketch.Apply(type, inputs, attrs).front();
  const Variable cotangent = sketch.Feed("c", RandomTensor(kF32, sketch.Run({out})[0].dims(), 9));
  std::vector<Variable> variables;
  variables.reserve(slots.size());
  for (const std::string& slot : slots) variables.push_back(sketch.Var(slot));
  const std::vector<Variable> gradients = Gradients({out}, variables, {{cotangent}});

  const std::vector<LoDTensor> first =
      sketch.Run(gradients, {.threads = 1, .tuned_kernels = tuned});
  for (const int threads : {1, 2, 0}) {
    const std::vector<LoDTensor> again =
        sketch.Run(gradients, {.threads = threads, .tuned_kernels = tuned});
    for (size_t i = 0; i < slots.size(); ++i) {
      EXPECT_TRUE(std::ranges::equal(again[i].bytes(), first[i].bytes()))
          << type << ", " << slots[i] << ", threads " << threads << (tuned ? ", tuned" : "");
    }
  }
}

}  // namespace skiff::op_test
