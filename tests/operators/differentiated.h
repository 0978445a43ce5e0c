// For tests of how a gradient runs, rather than of its values.

#pragma once

#include "skiff/skiff.h"
#include "tests/operators/cases.h"

namespace skiff::op_test {

// A program of one case's operator and its gradients, for the sum of its first output.
struct Differentiated {
  explicit Differentiated(const OpCase& test) {
    Program startup;
    Builder net(program, startup);
    OpDesc op{.type = test.type, .attrs = test.attrs};
    std::vector<Variable> floats;
    for (const auto& [slot, tensor] : test.inputs) {
      const Variable input =
          net.Data(net.NewName(slot), tensor.dims(),
                   {.dtype = tensor.dtype(), .lod_level = tensor.lod().levels()});
      feeds[input.name()] = tensor;
      if (op.Input(slot).empty()) op.inputs.push_back({slot, {}});
      std::ranges::find(op.inputs, slot, &SlotDesc::name)->vars.push_back(input);
      if (IsFloat(tensor.dtype())) floats.push_back(input);
    }
    const Variable out = net.Append(op).front();
    fetches = {out};
    for (const Variable& gradient : Gradients({out}, floats)) fetches.push_back(gradient);
  }

  Program program;
  Feeds feeds;
  std::vector<std::string> fetches;  // the output, and then the gradients
};

// The gradient operator must run by its tuned kernel, and give the same bits on any threads.
inline void ExpectTunedGradient(const OpCase& test) {
  const Differentiated net(test);
  std::vector<OpTiming> profile;
  const auto run = [&](int threads) {
    return Model(net.program, {}, {.fetches = net.fetches, .execution = {.threads = threads}})
        .Run(net.feeds, {.profile = &profile});
  };
  const std::vector<LoDTensor> alone = run(1);
  const auto timing = std::ranges::find(profile, test.type + "_grad", &OpTiming::type);
  ASSERT_NE(timing, profile.end());
  EXPECT_EQ(timing->method, "tuned");
  for (const int threads : {2, 5}) {
    for (size_t i = 0; const LoDTensor& result : run(threads)) {
      EXPECT_TRUE(Near(result, alone[i++], kExact)) << test.type << " on " << threads;
    }
  }
}

}  // namespace skiff::op_test
