// A test of the passes states which operators they leave. It also holds their results to the
// reference kernels' with every pass on, with each alone, and with each left out.

#pragma once

#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/support.h"

namespace skiff {

using namespace layers;  // NOLINT(google-build-using-namespace)
using op_test::RandomTensor;

class PassesTest : public testing::Test {
 protected:
  Variable Input(const Dims& dims) {
    const std::string name = "input" + std::to_string(feeds.size());
    feeds[name] = RandomTensor(DType::kFloat32, dims, ++seed);
    return net.Data(name, dims);
  }

  Variable Weight(const Dims& dims, double low = -0.5, double high = 0.5) {
    const std::string name = "weight" + std::to_string(++seed);
    weights.Set(name, RandomTensor(DType::kFloat32, dims, seed, low, high));
    return net.Parameter(name, dims);
  }

  Variable Pointwise(const Variable& x, int64_t inputs, int64_t outputs) {
    return Conv2d(x, Weight({outputs, inputs, 1, 1}));
  }

  Variable FixedNorm(const Variable& x, int64_t channels) {
    return BatchNorm(x, {Weight({channels}), Weight({channels}), Weight({channels}),
                         Weight({channels}, 0.5, 2), /*is_test=*/true});
  }

  // An operator that has no function among the layers.
  Variable Apply(const std::string& type, const Variable& x,
                 const std::vector<AttrDesc>& attrs = {}) {
    const std::string name = net.NewName(type);
    net.Append({type, {{"X", {x}}}, {{"Out", {name}}}, attrs});
    return net.Var(name);
  }

  // The types of the operators that are left, in order.
  std::string Optimized(const Names& fetches) {
    const auto expected =
        Model(main, weights, {.fetches = fetches, .execution = Options::Reference()}).Run(feeds);
    const auto check = [&](const std::string& way, const Options& options) {
      const auto got = Model(main, weights, {.fetches = fetches, .execution = options}).Run(feeds);
      for (size_t i = 0; i < got.size(); ++i) {
        // The error of Winograd's transforms, on sums of a few hundred terms of size 1.
        EXPECT_TRUE(op_test::Near(got[i], expected[i], op_test::Tolerance{1e-4, 1e-4})) << way;
      }
    };
    op_test::ForEachInstructionSet([&](const std::string& name) {
      check(name, {});
      check(name + ", checking memory", {.check_memory = true});
    });
    check("with reference kernels", {.tuned_kernels = false});
    for (bool Passes::* pass :
         {&Passes::remove_identities, &Passes::fold_constants, &Passes::fold_affine, &Passes::fuse,
          &Passes::channels_last, &Passes::pack_weights, &Passes::reuse_memory}) {
      Passes alone = Passes::None();
      Passes others;
      std::swap(alone.*pass, others.*pass);
      check("one pass alone", {.passes = alone});
      check("all passes but one", {.passes = others});
    }

    std::string types;
    const Program optimized = skiff::Optimized(main, weights, {.fetches = fetches});
    for (const OpDesc& op : optimized.global_block().ops) {
      if (!op.IsFeedOrFetch()) types += (types.empty() ? "" : " ") + op.type;
    }
    return types;
  }

  Program main, startup;
  Builder net{main, startup};
  Scope weights;
  Feeds feeds;
  uint32_t seed = 0;
};

inline constexpr const char* kOneConv = "transpose2 fused_conv transpose2";

}  // namespace skiff
