// The harness on an operator from outside the library: the one in docs/adding-an-operator.md. Each
// test after the first plants a fault that the harness must find.

#include "skiff/op_test.h"

#include "skiff/op_registry.h"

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

class Harness : public testing::Test {
 protected:
  testing::AssertionResult Finds(std::string_view fault) const {
    const testing::AssertionResult result = CheckOutput(test, ops);
    if (!result && std::string_view(result.message()).find(fault) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << (result ? "the case passed" : result.message());
  }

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

TEST_F(Harness, FindsAWritePastTheEnd) {
  definition.Fast([](const LeakyRelu& /*attrs*/, Emitter& emit) {
    emit.Host<float>([](Threads& /*threads*/, float* out) { out[4] = 0; }, emit.Out("Out"));
    return true;
  });
  EXPECT_TRUE(Finds("outside its buffer"));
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

}  // namespace
}  // namespace skiff::op_test
