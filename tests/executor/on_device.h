#pragma once

#include "skiff/op_test.h"
#include "skiff/skiff.h"

namespace skiff {

using op_test::Near;
using op_test::RandomTensor;

using Attrs = std::vector<AttrDesc>;
using Ints = std::vector<int32_t>;

inline constexpr DType kF32 = DType::kFloat32;

struct Net {
  Program main, startup;
  Builder net{main, startup};
  Variable x = net.Data("x", {-1});
};

// A program with its feeds and weights.
struct Sample {
  Variable Feed(const LoDTensor& tensor) {
    const std::string name = net.NewName("feed");
    feeds[name] = tensor;
    return net.Data(name, tensor.dims(),
                    {.dtype = tensor.dtype(), .lod_level = tensor.lod().levels()});
  }

  Variable Weight(const LoDTensor& tensor) {
    const Variable weight = net.Parameter(net.NewName("weight"), tensor.dims());
    weights.Set(weight, tensor);
    return weight;
  }

  // The results must also repeat bit for bit, which a race between threads would hardly do.
  void ExpectAsOnCpu(const Place& place, const std::vector<Variable>& results,
                     std::optional<op_test::Tolerance> tolerance = {},
                     const Options& options = {}) {
    const std::vector<std::string> fetches(results.begin(), results.end());
    const auto expected =
        Executor(CPUPlace{}, weights, Options::Reference()).Run(main, feeds, fetches);
    Executor device(place, weights, options);
    const auto first = device.Run(main, feeds, fetches);
    const auto second = device.Run(main, feeds, fetches);
    for (size_t i = 0; i < fetches.size(); ++i) {
      EXPECT_TRUE(Near(first[i], expected[i], tolerance)) << fetches[i];
      EXPECT_TRUE(Near(second[i], first[i], op_test::kExact)) << fetches[i];
    }
  }

  Program main, startup;
  Builder net{main, startup};
  Feeds feeds;
  Scope weights;
};

// Its tests run on the stand-in for a GPU, and on a real one if there is one.
class OnDevice : public testing::TestWithParam<bool>, protected Net {
 protected:
  void SetUp() override {
    if (!GetParam()) return;
    if (const auto reason = op_test::WhyNoGpu()) GTEST_SKIP() << "skipped: " << *reason;
    place = CUDAPlace{0};
  }

  Place place = op_test::TestPlace();
};

}  // namespace skiff
