// Differentiating programs. Each operator's own gradient is checked with its cases.

#include "skiff/backward.h"

#include "skiff/op_registry.h"
#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/support.h"

namespace skiff {
namespace {

using layers::Add;
using layers::Multiply;
using op_test::Near;

LoDTensor Vector(const Floats& values) {
  return LoDTensor::From<float>({std::ssize(values)}, values);
}

class Backward : public testing::Test {
 protected:
  Names Types() const {
    Names types;
    for (const OpDesc& op : main.global_block().ops) types.push_back(op.type);
    return types;
  }

  Variable Parameter(const std::string& name, float value) {
    return net.Parameter(name, {2}, {.initializer = ConstantInit(value)});
  }

  // At x = [2, -3], with and without the passes.
  void Expect(const Variable& variable, const Floats& values, Feeds feeds = {}) {
    feeds.emplace("x", Vector({2, -3}));
    for (const Options& options : {Options{}, Options::Reference()}) {
      Options with_ops = options;
      with_ops.ops = &ops;
      Executor executor(CPUPlace{}, with_ops);
      executor.Run(startup);
      EXPECT_TRUE(Near(executor.Run(main, feeds, {variable})[0], Vector(values)))
          << variable.name();
    }
  }

  OpRegistry ops = BuiltinOps();
  Program main, startup;
  Builder net{main, startup, ops};
  Variable x = net.Data("x", {-1});
};

// With weights of zero, each gate is 1/2, so one step turns the cell c into c / 2.
TEST_F(Backward, OneOfAListOfOutputsMayHaveNoCotangent) {
  const Variable cell = layers::Reshape(x, {1, 2, 1});
  const Variable zeros = layers::FillConstant(net, {1, 2, 1}, 0);
  const Variable weight = layers::FillConstant(net, {4, 1}, 0);
  const Variable bias = layers::FillConstant(net, {4}, 0);
  net.Append({"rnn",
              {{"Input", {zeros}},
               {"PreState", {zeros, cell}},
               {"WeightList", {weight, weight, bias, bias}}},
              {{"State", {"h", "c"}}},
              {{"mode", "LSTM"}, {"input_size", 1}, {"hidden_size", 1}}});
  Expect(Gradients({net.Var("c")}, {x})[0], {0.5f, 0.5f});
}

TEST_F(Backward, WritesPaddlesOperatorsAndNames) {
  const Variable w = Parameter("w", 5);
  const Variable loss = Add(Multiply(x, w), layers::Relu(w));
  const std::vector<ParameterGradient> pairs = AppendBackward(loss);
  ASSERT_EQ(pairs.size(), 1);
  EXPECT_EQ(pairs[0].gradient.name(), "w@GRAD");
  EXPECT_EQ(main.global_block().FindVar("w@GRAD")->dims, Dims{2});
  Expect(pairs[0].gradient, {3, -2});

  const std::vector<OpDesc>& all = main.global_block().ops;
  ASSERT_EQ(all.size(), 8);
  EXPECT_EQ(all.back().type, "sum");
  EXPECT_EQ(all.back().inputs[0].vars, (Names{"w@GRAD@RENAME@block0@0", "w@GRAD@RENAME@block0@1"}));
  const OpDesc& product = *std::ranges::find(all, "elementwise_mul_grad", &OpDesc::type);
  EXPECT_EQ(product.Input("Out@GRAD")[0], "elementwise_mul_0.tmp_0@GRAD");
  EXPECT_TRUE(product.Output("X@GRAD").empty());
  EXPECT_EQ(*product.FindAttr("op_role"), Attribute(1));
}

TEST_F(Backward, ReachesAnyOrder) {
  const Variable square = Multiply(x, x);
  Variable derivative = Multiply(square, square);
  for (const auto& [name, values] :
       std::vector<std::pair<std::string, Floats>>{{"x@GRAD", {32, -108}},
                                                   {"x@GRAD_2", {48, 108}},
                                                   {"x@GRAD_3", {48, -72}},
                                                   {"x@GRAD_4", {24, 24}}}) {
    derivative = Gradients({derivative}, {x})[0];
    EXPECT_EQ(derivative.name(), name);
    Expect(derivative, values);
  }
}

TEST_F(Backward, WeightsSeveralTargetsAndStopsAtIntermediates) {
  const Variable doubled = layers::Scale(x, 2);
  const Variable square = Multiply(doubled, doubled);
  const Variable weights = net.Data("weights", {2});
  const std::vector<Variable> gradients =
      Gradients({square, doubled}, {doubled, x, x}, {.cotangents = {weights, x}});
  const Feeds feeds = {{"weights", Vector({10, 100})}};
  Expect(gradients[0], {82, -1203}, feeds);
  Expect(gradients[1], {164, -2406}, feeds);
  EXPECT_EQ(gradients[1].name(), gradients[2].name());
}

TEST_F(Backward, GivesATargetItsOwnCotangent) { Expect(Gradients({x}, {x})[0], {1, 1}); }

TEST_F(Backward, LeavesOutWhatIsStoppedOrUnused) {
  const Variable used = Parameter("used", 3);
  const Variable frozen = Parameter("frozen", 4);
  frozen.SetStopGradient();
  layers::Sigmoid(Parameter("unused", 1));
  const Variable detached = layers::Scale(used, 10);
  detached.SetStopGradient();
  const std::vector<ParameterGradient> pairs =
      AppendBackward(Multiply(Multiply(used, frozen), detached));
  ASSERT_EQ(pairs.size(), 1);
  Expect(pairs[0].gradient, {120, 120});
  EXPECT_EQ(std::ranges::count(Types(), "sigmoid_grad") + std::ranges::count(Types(), "scale_grad"),
            0);
}

TEST_F(Backward, AddsNothingWithoutParameters) {
  EXPECT_TRUE(AppendBackward(layers::Relu(x)).empty());
  EXPECT_EQ(Types(), Names{"relu"});
}

TEST_F(Backward, KeepsValuesThatAreOverwritten) {
  const Variable y = Multiply(x, x);
  for (int i = 0; i < 2; ++i) {
    net.Append({"elementwise_mul", {{"X", {y}}, {"Y", {x}}}, {{"Out", {y}}}});
  }
  layers::Assign(layers::Scale(x, 0), x);
  const Variable first = Gradients({y}, {x})[0];
  Expect(y, {16, 81});
  Expect(first, {32, -108});
  Expect(Gradients({first}, {x})[0], {48, 108});
}

TEST_F(Backward, DoesNotTrainRunningStatistics) {
  const Variable images = net.Data("images", {-1, 2});
  const layers::BatchNormOptions norm{Parameter("scale", 1), Parameter("bias", 0),
                                      Parameter("mean", 0), Parameter("variance", 1)};
  layers::BatchNormOptions fixed = norm;
  fixed.is_test = true;
  Names trained;
  for (const auto& pair :
       AppendBackward(layers::BatchNorm(layers::BatchNorm(images, norm), fixed))) {
    trained.push_back(pair.parameter);
  }
  EXPECT_EQ(trained, (Names{"scale", "bias"}));
}

TEST_F(Backward, UsesTheMaskThatDropoutDrew) {
  const Variable ones = layers::FillConstant(net, {1000}, 1);
  const Variable dropped = layers::Dropout(ones, 0.5f);
  const Variable gradient = Gradients({dropped}, {ones})[0];
  const std::vector<LoDTensor> got = Executor(CPUPlace{}).Run(main, {}, {dropped, gradient});
  EXPECT_TRUE(Near(got[1], got[0]));
  EXPECT_NEAR(std::ranges::count(got[0].data<float>(), 0), 500, 100);
}

TEST_F(Backward, LeavesAGapInAListForWhatIsNotWanted) {
  const Variable other = layers::FillConstant(net, {1}, 7);
  const Variable joined = layers::Concat({other, x, other, x});
  Expect(Gradients({Multiply(joined, joined)}, {x})[0], {8, -12});
  const auto& all = main.global_block().ops;
  EXPECT_EQ(std::ranges::find(all, "concat_grad", &OpDesc::type)->Output("X@GRAD")[2], kNoVariable);
  EXPECT_EQ(main.Outputs(), Names{"x@GRAD"});
}

TEST_F(Backward, PassesOverShapes) {
  const Variable same = layers::Reshape(Multiply(x, x), layers::ShapeOf(x));
  Expect(Gradients({same}, {x})[0], {4, -6});
}

TEST_F(Backward, RefusesAnUnreachedInputUnlessAskedForZeros) {
  layers::Exp(x).SetStopGradient();  // which is not in the way
  const Variable blocked = layers::Relu(x);
  blocked.SetStopGradient();
  const Variable y = layers::Sigmoid(blocked);
  EXPECT_TRUE(Throws(ErrorKind::kValue, "reaches \"x\" (\"relu_0.tmp_0\" has stop_gradient)",
                     [&] { Gradients({y}, {x}); }));
  Expect(Gradients({y}, {x}, {.allow_unused = true})[0], {0, 0});
}

TEST_F(Backward, NamesWhatHasNoGradientAndChangesNothing) {
  ops.Define("opaque", "X itself.")
      .In("X")
      .Out("Out")
      .Infer([](const NoAttrs&, InferContext& ctx) { ctx.Output("Out", ctx.In("X")); })
      .Kernel(
          [](const NoAttrs&, Emitter& emit) { emit.View(emit.Out("Out"), emit.In("X").address); });
  const Variable opaque = layers::Relu(net.Append({"opaque", {{"X", {x}}}})[0]);
  const Variable factor = net.Data("factor", {1});
  const Variable scaled = net.Append({"scale", {{"X", {x}}, {"ScaleTensor", {factor}}}})[0];
  const uint64_t stamp = main.stamp();
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "opaque (op 0): it has no gradient for input X \"x\"",
                     [&] { Gradients({opaque}, {x}); }));
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported,
                     "scale (op 2): it has no gradient for input ScaleTensor",
                     [&] { Gradients({scaled}, {factor}); }));
  EXPECT_EQ(main.stamp(), stamp);
}

TEST_F(Backward, RefusesAGradientThroughSavedStatistics) {
  const Variable rows = net.Data("rows", {3, 2});
  net.Append({"layer_norm", {{"X", {rows}}}, {{"Mean", {"mean"}}}});
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "no gradient through output Mean \"mean\"",
                     [&] { Gradients({net.Var("mean")}, {rows}); }));
}

TEST_F(Backward, RefusesIntegersAndCotangentsThatDoNotFit) {
  const Variable y = layers::Relu(x);
  EXPECT_TRUE(
      Throws(ErrorKind::kType, "only floats", [&] { Gradients({layers::ShapeOf(x)}, {x}); }));
  const Variable matrix = net.Data("matrix", {2, 2});
  EXPECT_TRUE(Throws(ErrorKind::kValue, "the cotangent \"matrix\" is float32[2, 2]",
                     [&] { Gradients({y}, {x}, {.cotangents = {matrix}}); }));

  // Where only a run can tell, a cotangent is never broadcast.
  const Variable weights = net.Data("weights", {-1});
  const Variable gradient = Gradients({Multiply(x, x)}, {x}, {.cotangents = {weights}})[0];
  EXPECT_TRUE(Throws(ErrorKind::kValue, "has the shape [1]", [&] {
    Executor(CPUPlace{}).Run(main, {{"x", Vector({1, 2})}, {"weights", Vector({1})}}, {gradient});
  }));
}

TEST_F(Backward, HoldsTheCotangentOfARecipeToItsShape) {
  const Variable d = net.Data("d", {-1});
  net.Append({"sigmoid_grad", {{"Out", {x}}, {"Out@GRAD", {d}}}, {{"X@GRAD", {"a"}}}});
  net.Append({"sin_grad", {{"X", {x}}, {"Out@GRAD", {d}}}, {{"X@GRAD", {"b"}}}});
  for (const auto& [name, label] :
       {std::pair("a", "sigmoid_grad (op 0)"), std::pair("b", "sin_grad (op 1)")}) {
    EXPECT_TRUE(Throws(
        ErrorKind::kValue,
        label + std::string(": assign_grad: input Out@GRAD \"d\" has the shape [1], expected [2]"),
        [&] {
          Executor(CPUPlace{}).Run(main, {{"x", Vector({1, 2})}, {"d", Vector({1})}}, {name});
        }));
  }
}

TEST_F(Backward, RefusesSlotsThatDoNotFitAGradientOperator) {
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "no gradient of an output", [&] {
    net.Append({"huber_loss_grad", {{"Residual", {x}}}, {{"X@GRAD", {"g"}}}, {{"delta", 1.0f}}});
  }));
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "input Mask is missing", [&] {
    net.Append({"dropout_grad", {{"Out@GRAD", {x}}}, {{"X@GRAD", {"g"}}}});
  }));
  net.Append({"concat_grad", {{"X", {x}}, {"Out@GRAD", {x}}}, {{"X@GRAD", {"a", "b"}}}});
  EXPECT_TRUE(Throws(ErrorKind::kValue, "X@GRAD has more variables than X",
                     [&] { Gradients({net.Var("b")}, {x}); }));
  EXPECT_TRUE(
      Throws(ErrorKind::kValue, "shape of output X@GRAD", [&] { Expect(net.Var("a"), {}); }));
}

TEST_F(Backward, TakesIntegersAsConstantsWhereTypesAreNotKnown) {
  const Variable unranked = layers::Squeeze(x);
  ASSERT_FALSE(unranked.meta());
  const Variable whole = layers::Cast(layers::Cast(unranked, DType::kInt32), DType::kFloat32);
  Expect(Gradients({unranked - whole}, {x})[0], {1, 1});
}

TEST_F(Backward, FollowsALoadedVariableThatChangesItsTypeAndRank) {
  net.Append({"cast", {{"X", {x}}}, {{"Out", {"t"}}}, {{"out_dtype", 2}}});
  net.Append({"square", {{"X", {x}}}, {{"Out", {"t"}}}});
  net.Append({"unsqueeze2", {{"X", {"t"}}}, {{"Out", {"t"}}}, {{"axes", Dims{0}}}});
  Builder loaded(main, startup);
  EXPECT_EQ(loaded.Var("t").meta(), net.Var("t").meta());
  Expect(Gradients({loaded.Var("t")}, {loaded.Var("x")})[0], {4, -6});
}

TEST_F(Backward, NamesAFaultyOperatorOfALoadedProgram) {
  main.Edit([](ProgramDesc& desc) {
    desc.blocks[0].ops.push_back({"pool2d", {{"Input", {"x"}}}, {{"Out", {"y"}}}});
  });
  Builder loaded(main, startup);
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "pool2d (op 0): unknown input Input",
                     [&] { Gradients({loaded.Var("y")}, {loaded.Var("x")}); }));
}

TEST_F(Backward, RunsPaddlesGradientOfAFrozenBatchNorm) {
  const std::vector<SlotDesc> unwritten = {{"SavedMean", {"mean"}}, {"SavedVariance", {"inverse"}}};
  const Variable row = layers::Reshape(x, {1, 2});
  const Variable four = Parameter("four", 4);
  OpDesc op{"batch_norm",
            {{"X", {row}}, {"Mean", {four}}, {"Variance", {four}}},
            unwritten,
            {{"use_global_stats", true}, {"epsilon", 0.0f}}};
  net.Append(op);
  op.type = "batch_norm_grad";
  op.inputs.insert(op.inputs.end(), {unwritten[0], unwritten[1], {"Y@GRAD", {row}}});
  op.outputs = {{"X@GRAD", {"gradient"}}};
  Expect(layers::Flatten(net.Append(op)[0], 0), {1, -1.5});
}

}  // namespace
}  // namespace skiff
