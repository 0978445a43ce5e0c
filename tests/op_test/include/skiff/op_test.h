// OpTest: holds an operator to expected results, on GoogleTest. It serves skiff's operators and
// yours alike; link the CMake target skiff::op_test.
//
//   TEST(Relu, ClampsNegatives) {
//     EXPECT_TRUE(CheckOutput({.type = "relu",
//                              .inputs = {{"X", LoDTensor::From<float>({2}, {-1, 3})}},
//                              .outputs = {{"Out", LoDTensor::From<float>({2}, {0, 3})}}}));
//   }

#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/builder.h"
#include "skiff/error.h"
#include "skiff/op_def.h"
#include "skiff/program.h"
#include "skiff/tensor.h"

namespace skiff::op_test {

// An element passes if |got - expected| <= absolute + relative × |expected|.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

inline constexpr Tolerance kExact;

// 8e-3 for bfloat16, 1e-3 for float16, 1e-5 for float32 and 1e-12 for float64, both ways. Other
// types are exact.
Tolerance DefaultTolerance(DType dtype);

struct SlotValue {
  std::string slot;  // repeated for each tensor of a list
  LoDTensor tensor;
};

struct OpCase {
  std::string type;
  std::vector<SlotValue> inputs{};
  std::vector<AttrDesc> attrs{};
  // From a formula of the test's own. Types, dims and LoDs must match exactly.
  std::vector<SlotValue> outputs{};
  std::optional<Tolerance> tolerance{};
  int64_t paddle_version = 0;  // as in `ProgramDesc`

  // For a case on a kink, where differences cannot say: the gradients that it must have, for the
  // differentiable inputs in their order. The cotangent is the first output's, by default ones.
  std::vector<SlotValue> gradients{};
  std::optional<LoDTensor> cotangent{};
  // By default twice the type's, with the absolute part scaled by the gradient's largest element.
  std::optional<Tolerance> gradient_tolerance{};
  // For an operator whose gradient is deliberately not its slope, such as the straight-through
  // estimator of a quantiser. The first order is then compared with `gradients` alone.
  bool surrogate_gradient = false;

  // The tuned kernel that must compute the case on the CPU, when every input but the first is a
  // weight. Otherwise a case also passes if all of them decline. That of `Fast` is called "tuned".
  std::string method{};
};

// Checks the outputs in every way that the operator can come to run:
//  - the reference kernel, and the tuned one on each instruction set that this CPU has, in poisoned
//    memory between guard bytes;
//  - with the passes, on all threads, and again from the cached plan;
//  - with inputs as weights, which the passes pack or fold;
//  - after a convolution, which the passes turn channels-last and fuse it with;
//  - after saving and loading the program, as text, and as binary with its defaults spelt out;
//  - on `TestPlace`, and on cuda:0 if there is one: reference and tuned, and replayed.
// It also checks that the shape rule, with each dim hidden in turn, never contradicts them. And
// it damages the case in seeded ways, each of which must end in a result or an `Error`, and some of
// which must get past the shape rule and reach a kernel.
::testing::AssertionResult CheckOutput(const OpCase& test, const OpRegistry& ops = BuiltinOps());

// Whether the operator has a gradient to check: a gradient operator, a `Backward` recipe, or a
// recipe that can be differentiated step by step. The recipes of a gradient operator do not count,
// because `CheckDoubleGrad` of its forward operator covers them.
bool IsDifferentiable(const OpDef& def);

// Checks the derivative of an order, from 1 on, for every input that has a gradient. The results of
// the order below are weighted at random, and the gradient must agree with central differences in
// float64: for each element of a small input, and along random directions of a large one. Then the
// case's own type must give that gradient in the ways of `CheckOutput`.
//
// Where differences meet a kink or a number that is not finite, they are taken again a little way
// off. `OpCase::gradients` is checked on the spot itself.
//
// An operator without a gradient operator is differentiated through the outputs that the case
// names.
::testing::AssertionResult CheckGradOfOrder(const OpCase& test, int order,
                                            const OpRegistry& ops = BuiltinOps());

inline ::testing::AssertionResult CheckGrad(const OpCase& test,
                                            const OpRegistry& ops = BuiltinOps()) {
  return CheckGradOfOrder(test, 1, ops);
}

// This covers the gradient's dependence on the cotangent too.
inline ::testing::AssertionResult CheckDoubleGrad(const OpCase& test,
                                                  const OpRegistry& ops = BuiltinOps()) {
  return CheckGradOfOrder(test, 2, ops);
}

// In place of those, for a recipe with a step that has no gradient: checks that asking for one
// fails.
::testing::AssertionResult CheckGradRefused(const OpCase& test,
                                            const OpRegistry& ops = BuiltinOps());

// Checks that building or running the case, with and without passes, throws an error of `kind`
// whose message names the operator and contains `fragment`.
::testing::AssertionResult CheckRefused(const OpCase& test, ErrorKind kind,
                                        std::string_view fragment,
                                        const OpRegistry& ops = BuiltinOps());

// Makes this test program fail, when it runs unfiltered, unless `CheckOutput` saw every operator of
// `ops`, and `CheckGrad` every gradient operator and every operator that `IsDifferentiable`.
// Control flow is exempt, and so is the gradient of a recipe that is constant or takes no floats.
// Call it before RUN_ALL_TESTS.
void RequireCasesForAll(const OpRegistry& ops);

// Compares types, dims, LoDs and elements. NaN equals NaN.
::testing::AssertionResult Near(const LoDTensor& got, const LoDTensor& expected,
                                std::optional<Tolerance> tolerance = {});

// A stand-in for a GPU, with memory of its own, that needs no driver.
CUDAPlace TestPlace();

// Null if cuda:0 can be used. If the environment has SKIFF_REQUIRE_GPU, it throws the reason.
std::optional<std::string> WhyNoGpu();

// Calls `function(name)` with the tuned kernels switched to each instruction set that this CPU has.
// What was compiled under one must not be run under another.
void ForEachInstructionSet(const std::function<void(const std::string&)>& function);

// Uniform in [low, high), and the same for the same arguments.
LoDTensor RandomTensor(DType dtype, const Dims& dims, uint32_t seed = 0, double low = -1,
                       double high = 1);

// For writing formulas: the tensor whose element at each index is `formula(index)`, and one
// element.
LoDTensor Tabulate(DType dtype, const Dims& dims,
                   const std::function<double(const Dims&)>& formula);
double At(const LoDTensor& tensor, const Dims& index);

}  // namespace skiff::op_test
