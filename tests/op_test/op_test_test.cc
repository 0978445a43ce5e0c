// The harness on an operator from outside the library: the one in docs/adding-an-operator.md. Each
// test after the first plants a fault that the harness must find.

#include "skiff/op_test.h"

#include <algorithm>

#include "framework/poison.h"
#include "skiff/op_registry.h"
#include "tests/op_test/damage.h"
#include "tests/op_test/trial.h"

namespace skiff::op_test {
namespace {

struct LeakyRelu {
  float alpha;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, T* out) const {
    out[i] = x[i] < 0 ? alpha * x[i] : x[i];
  }
};

void InferLeakyRelu(const LeakyRelu& /*attrs*/, InferContext& ctx) {
  ctx.Output("Out", ctx.In("X"));
}

void EmitLeakyRelu(const LeakyRelu& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  emit.Map(kFloats, x.numel(), attrs, x, emit.Out("Out"));
}

void LeakyReluGrad(const LeakyRelu& attrs, Recipe& r) {
  const Term d = r.In("Out@GRAD");
  const Term above = r.Apply("relu_grad", {{"Out", r.In("X")}, {"Out@GRAD", d}});
  r.Output("X@GRAD", above + (d - above) * attrs.alpha);
}

testing::AssertionResult Mentions(const testing::AssertionResult& result, std::string_view fault) {
  if (!result && std::string_view(result.message()).find(fault) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << (result ? "the case passed" : result.message());
}

class Harness : public testing::Test {
 protected:
  testing::AssertionResult Finds(std::string_view fault) const {
    return Mentions(CheckOutput(test, ops), fault);
  }

  OpDefiner<LeakyRelu> Grad() { return definition.Grad({.of = {"X"}, .reads = {"X"}}); }

  OpRegistry ops = BuiltinOps();
  OpDefiner<LeakyRelu> definition =
      ops.Define<LeakyRelu>("my_leaky_relu", "X, or alpha × X where X is negative.")
          .Types(kFloats)
          .In("X")
          .Out("Out")
          .Attr("alpha", &LeakyRelu::alpha, 0.02f, AtLeast(0))
          .Infer(InferLeakyRelu)
          .Kernel(EmitLeakyRelu);
  OpCase test{.type = "my_leaky_relu",
              .inputs = {{"X", LoDTensor::From<float>({1, 2, 1, 2}, {-2, 3, -4, 5})}},
              .attrs = {{"alpha", 0.5f}},
              .outputs = {{"Out", LoDTensor::From<float>({1, 2, 1, 2}, {-1, 3, -2, 5})}}};
};

TEST_F(Harness, PassesACorrectOperator) {
  EXPECT_TRUE(CheckOutput(test, ops));
  EXPECT_FALSE(CheckRefused(test, ErrorKind::kValue, "", ops));
  test.attrs = {{"alpha", -1.0f}};
  EXPECT_TRUE(CheckRefused(test, ErrorKind::kValue, "at least 0", ops));
  EXPECT_FALSE(CheckRefused(test, ErrorKind::kType, "at least 0", ops));
}

TEST_F(Harness, FindsAWrongValueOrLoD) {
  test.attrs.clear();
  EXPECT_TRUE(Finds("reference: Out: element [0, 0, 0, 0] is -0.0399"));
  test.inputs[0].tensor = test.inputs[0].tensor.WithLengths({1});
  EXPECT_TRUE(Finds("with the LoD [[1]]"));
}

TEST_F(Harness, FindsAnElementThatATunedKernelSkips) {
  definition.Fast([](const LeakyRelu& attrs, Emitter& emit) {
    emit.Map(kFloats, emit.In("X").numel() - 1, attrs, emit.In("X"), emit.Out("Out"));
    return true;
  });
  EXPECT_TRUE(Finds("tuned for"));
}

TEST_F(Harness, FindsThatTheNamedKernelDeclines) {
  definition.Fast([](const LeakyRelu& /*attrs*/, Emitter& /*emit*/) { return false; });
  EXPECT_TRUE(CheckOutput(test, ops));
  test.method = "tuned";
  EXPECT_TRUE(Finds("expected the method tuned, but no tuned kernel ran"));
  definition.Fast([](const LeakyRelu& attrs, Emitter& emit) {
    EmitLeakyRelu(attrs, emit);
    return true;
  });
  EXPECT_TRUE(CheckOutput(test, ops));
}

TEST_F(Harness, FindsAWritePastTheEnd) {
  definition.Fast([](const LeakyRelu& /*attrs*/, Emitter& emit) {
    emit.Host<float>([](Threads& /*threads*/, float* out) { out[4] = 0; }, emit.Out("Out"));
    return true;
  });
#ifdef ASAN_POISON_MEMORY_REGION
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(Finds(""), "use-after-poison");  // The sanitizer sees it first.
#else
  EXPECT_TRUE(Finds("outside its buffer"));
#endif
}

TEST_F(Harness, FindsAWriteToAnInput) {
  definition.Fast([](const LeakyRelu& attrs, Emitter& emit) {
    EmitLeakyRelu(attrs, emit);
    emit.Map(kFloats, 1, attrs, emit.In("X"), emit.In("X"));
    return true;
  });
  EXPECT_TRUE(Finds("wrote to an input"));
}

TEST_F(Harness, FindsAWrongChangeOfLayout) {
  definition.ChannelsLast([](LeakyRelu& attrs) {
    attrs.alpha = 0;
    return true;
  });
  EXPECT_TRUE(Finds("after a convolution"));
}

TEST_F(Harness, FindsARuleThatGuesses) {
  definition.Infer([](const LeakyRelu& /*attrs*/, InferContext& ctx) {
    TensorMeta meta = ctx.In("X");
    meta.shape[1] = meta.shape[1].Or(1);
    ctx.Output("Out", meta);
  });
  EXPECT_TRUE(Finds("with every dim hidden"));
}

TEST_F(Harness, PassesACorrectGradient) {
  EXPECT_TRUE(Mentions(CheckGrad(test, ops), "no gradient"));
  Grad().Recipe(LeakyReluGrad);
  EXPECT_TRUE(CheckGrad(test, ops));
  EXPECT_TRUE(CheckDoubleGrad(test, ops));
}

TEST_F(Harness, FindsAGradientThatIsSlightlyWrong) {
  Grad().Recipe(
      [](const LeakyRelu& attrs, Recipe& r) { LeakyReluGrad({attrs.alpha * 1.0001f}, r); });
  EXPECT_TRUE(Mentions(CheckGrad(test, ops), "at element 0"));
  test.inputs[0].tensor = RandomTensor(DType::kFloat32, {100});
  EXPECT_TRUE(Mentions(CheckGrad(test, ops), "along direction"));
  test.inputs[0].tensor = LoDTensor::From<float>({8}, std::vector<float>(8));  // all on the kink
  EXPECT_TRUE(Mentions(CheckGrad(test, ops), "but differences give"));
}

// The mean of a softmax is constant, so only uneven weights can tell.
TEST_F(Harness, FindsAGradientOfZeros) {
  ops.Define("my_softmax", "softmax.")
      .In("X")
      .Out("Out")
      .Recipe([](const NoAttrs&, Recipe& r) { r.Output("Out", r.In("X").Then("softmax")); })
      .Grad({.of = {"X"}})
      .Recipe([](const NoAttrs&, Recipe& r) { r.Output("X@GRAD", FullLike(r.In("Out@GRAD"), 0)); });
  const OpCase softmax{"my_softmax", {{"X", RandomTensor(DType::kFloat32, {2, 3})}}};
  EXPECT_TRUE(Mentions(CheckGrad(softmax, ops), "is 0.000000, but differences give"));
}

class RecipeHarness : public testing::Test {
 protected:
  OpRegistry ops = BuiltinOps();
  OpDefiner<NoAttrs> definition =
      ops.Define("my_round", "round.").In("X").Out("Out").Recipe([](const NoAttrs&, Recipe& r) {
        r.Output("Out", (r.In("X") + 0.5f).Then("floor"));
      });
  OpCase test{"my_round", {{"X", LoDTensor::From<float>({2}, {0.25f, 1.75f})}}};
};

TEST_F(RecipeHarness, ChecksAGradientThatComesFromTheRecipe) {
  const auto is_unchecked = [&] {
    return std::ranges::count(Coverage::Global().Gaps(ops),
                              "no case checks the gradient of the operator my_round") > 0;
  };
  Coverage::Global() = {};
  test.outputs = {{"Out", LoDTensor::From<float>({2}, {0, 2})}};
  EXPECT_TRUE(CheckOutput(test, ops));
  EXPECT_TRUE(is_unchecked());
  EXPECT_TRUE(CheckGrad(test, ops));
  EXPECT_FALSE(is_unchecked());
  EXPECT_TRUE(CheckDoubleGrad(test, ops));
}

TEST_F(RecipeHarness, AcceptsASurrogateGradientOnlyIfTheCaseGivesIt) {
  definition.Backward([](const NoAttrs&, Recipe& r) { r.Output("X@GRAD", r.In("Out@GRAD")); });
  EXPECT_TRUE(Mentions(CheckGrad(test, ops), "but differences give"));
  test.surrogate_gradient = true;
  EXPECT_TRUE(Mentions(CheckGrad(test, ops), "must give the expected gradients"));
  test.gradients = {{"X", LoDTensor::From<float>({2}, {1, 0})}};
  EXPECT_TRUE(Mentions(CheckGrad(test, ops), "element [1] is 1, expected 0"));
  test.gradients = {{"X", LoDTensor::From<float>({2}, {1, 1})}};
  EXPECT_TRUE(CheckGrad(test, ops));
  EXPECT_TRUE(CheckDoubleGrad(test, ops));
}

TEST_F(Harness, FindsThatNoDamagedCaseReachesAKernel) {
  const Trial trial({test}, ops);
  Specimen specimen{trial.program, trial.feeds, trial.fetches};
  EXPECT_TRUE(SurvivesDamage(specimen, 4, ops));
  definition.Infer([](const LeakyRelu& /*attrs*/, InferContext& /*ctx*/) {
    throw Error(ErrorKind::kValue, "this rule refuses everything");
  });
  EXPECT_TRUE(Mentions(SurvivesDamage(specimen, 4, ops), "only 0 of 200 damaged cases"));
  specimen.may_be_invalid = true;
  EXPECT_TRUE(SurvivesDamage(specimen, 4, ops));
}

TEST_F(Harness, FindsAWrongSecondOrder) {
  Grad().Recipe(LeakyReluGrad).Backward([](const LeakyRelu&, Recipe& r) {
    r.Output("X@GRAD", {});
    r.Output("Out@GRAD@GRAD", r.In("X@GRAD@GRAD"));
  });
  EXPECT_TRUE(CheckGrad(test, ops));
  EXPECT_TRUE(Mentions(CheckDoubleGrad(test, ops), "order 2"));
}

TEST_F(Harness, FindsAWrongTunedGradient) {
  Grad()
      .Kernel([](const LeakyRelu&, Emitter& emit) {
        emit.View(emit.Out("X@GRAD"), emit.In("Out@GRAD").address);
      })
      .Fast([](const LeakyRelu&, Emitter& emit) {
        emit.View(emit.Out("X@GRAD"), emit.In("X").address);
        return true;
      });
  test.attrs = {{"alpha", 1.0f}};
  EXPECT_TRUE(Mentions(CheckGrad(test, ops), "tuned for"));
}

TEST_F(Harness, HoldsAKinkToTheGradientThatTheCaseGives) {
  Grad().Recipe(LeakyReluGrad);
  test.inputs[0].tensor = LoDTensor::From<float>({1}, {0});
  test.gradients = {{"X", LoDTensor::From<float>({1}, {0.5f})}};
  EXPECT_TRUE(CheckGrad(test, ops));
  test.gradients = {{"X", LoDTensor::From<float>({1}, {1})}};
  EXPECT_TRUE(Mentions(CheckGrad(test, ops), "X@GRAD: element [0] is 0.5, expected 1"));
}

}  // namespace
}  // namespace skiff::op_test
