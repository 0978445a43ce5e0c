// Training programs in the form that Paddle writes. comparisons/training/ has real ones.

#include "skiff/analysis.h"
#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/support.h"

namespace skiff {
namespace {

// The weights a and b start at 2 and 3, the rate is 1/8, and a reader supplies x.
class PaddleProgram : public testing::Test {
 protected:
  static constexpr int32_t kBackward = 1;
  static constexpr int32_t kOptimize = 2;
  static constexpr int32_t kStartOfBackward = 257;

  PaddleProgram() {
    constexpr auto kReader = static_cast<VarKind>(15);
    desc.blocks[0].vars = {{.name = "x", .dims = {1}},
                           {.name = "reader", .kind = kReader, .persistable = true}};
    desc.blocks[0].ops = {
        {"create_py_reader", {{"blocking_queue", {"queue"}}}, {{"Out", {"reader"}}}},
        {"read", {{"Reader", {"reader"}}}, {{"Out", {"x"}}}}};
    for (const auto& [name, value] : {std::pair("a", 2.0f), {"b", 3.0f}, {"rate", 0.125f}})
      AddWeight(name, value);
  }

  void AddWeight(const std::string& name, float value) {
    desc.blocks[0].vars.push_back({.name = name, .dims = {1}, .persistable = true});
    weights.Set(name, LoDTensor::From<float>({1}, {value}));
  }

  void Add(OpDesc op, int32_t role = 0, size_t block = 0) {
    op.SetAttr("op_role", role);
    desc.blocks[block].ops.push_back(std::move(op));
  }

  void Multiply(const char* x, const char* y, const char* out, size_t block = 0) {
    Add({"elementwise_mul", {{"X", {x}}, {"Y", {y}}}, {{"Out", {out}}}}, 0, block);
    desc.blocks[0].vars.push_back({.name = out, .dims = {1}});
  }

  void StartBackward() {
    Add({"fill_constant", {}, {{"Out", {"loss@GRAD"}}}, {{"shape", Dims{1}}, {"value", 1.0f}}},
        kStartOfBackward);
  }

  // An operator that skiff lacks, which says no more than where gradients go.
  void AddForeignGradient(const Names& gradients) {
    Add({"foreign_grad", {{"Out@GRAD", {"loss@GRAD"}}}, {{"X@GRAD", gradients}}}, kBackward);
  }

  // Marks the backward pass as one that goes through a block.
  void AddGradientOfBlock() {
    const auto block = static_cast<int32_t>(desc.blocks.size());
    desc.blocks.push_back({.parent = 0});
    Add({"while_grad", {}, {}, {{"sub_block", BlockRef{block}}}}, kBackward);
  }

  void Descend(const std::string& name) {
    Add({"sgd",
         {{"Param", {name}}, {"Grad", {GradName(name)}}, {"LearningRate", {"rate"}}},
         {{"ParamOut", {name}}}},
        kOptimize);
  }

  // Returns a and b after one step on x = 1.
  Floats Step() {
    Trainer trainer(Program(desc), {}, "loss", {.weights = weights});
    trainer.Step({{"x", LoDTensor::From<float>({1}, {1})}});
    return {Elements(trainer.scope().Get("a"))[0], Elements(trainer.scope().Get("b"))[0]};
  }

  ProgramDesc desc;
  Scope weights;
};

TEST_F(PaddleProgram, AReadersOutputsAreInputs) {
  Multiply("x", "a", "loss");
  const Program program(desc);
  ASSERT_EQ(program.Inputs().size(), 1);
  EXPECT_EQ(program.Inputs()[0].name, "x");
  EXPECT_EQ(program.Outputs(), Names{"loss"});
  EXPECT_EQ(UnsupportedOps(program), Names{});
  for (const Program& form : {program, ForInference(program, {"loss"})})
    EXPECT_EQ(Elements(Model(form, weights).Run({{"x", LoDTensor::From<float>({1}, {5})}})[0]),
              Floats{10});
}

TEST_F(PaddleProgram, TheGradientOfABranchIsDerivedAnew) {
  Multiply("x", "a", "h");
  Add({"less_than", {{"X", {"x"}}, {"Y", {"a"}}}, {{"Out", {"yes"}}}});
  desc.blocks.resize(3, {.parent = 0});
  Multiply("h", "b", "loss", 1);
  Add({"conditional_block",
       {{"Cond", {"yes"}}},
       {{"Out", {"loss"}}},
       {{"sub_block", BlockRef{1}}, {"is_scalar_condition", true}}});
  StartBackward();
  Add({"conditional_block_grad",
       {},
       {{"Input@GRAD", {"h@GRAD", "b@GRAD"}}},
       {{"sub_block", BlockRef{2}}}},
      kBackward);
  Add({"foreign_grad", {}, {{"X@GRAD", {"h@GRAD", "b@GRAD"}}}}, kBackward, 2);
  AddForeignGradient({"a@GRAD"});
  Descend("a");
  Descend("b");
  EXPECT_EQ(UnsupportedOps(Program(desc)), Names{});
  EXPECT_EQ(Step(), (Floats{2 - 3.0f / 8, 3 - 2.0f / 8}));

  const Model model(Program(desc), weights, {.fetches = {"b@GRAD"}});
  EXPECT_EQ(Elements(model.Run({{"x", LoDTensor::From<float>({1}, {-4})}})[0]), Floats{-8});
}

TEST_F(PaddleProgram, GradientsStopWherePaddleStoppedThem) {
  Multiply("a", "a", "detached");
  Multiply("detached", "a", "loss");
  StartBackward();
  Add({"fill_zeros_like", {{"X", {"detached"}}}, {{"Out", {"detached@GRAD"}}}}, kBackward);
  AddGradientOfBlock();
  AddForeignGradient({"a@GRAD"});
  Descend("a");
  EXPECT_EQ(Step(), (Floats{2 - 4.0f / 8, 3}));
}

TEST_F(PaddleProgram, APassThatAltersAGradientIsNotReplaced) {
  Multiply("x", "a", "loss");
  StartBackward();
  AddGradientOfBlock();
  AddForeignGradient({"a@GRAD"});
  const ProgramDesc unaltered = desc;
  for (const OpDesc& alteration :
       {OpDesc{"elementwise_mul", {{"X", {"a@GRAD"}}, {"Y", {"b"}}}, {{"Out", {"a@GRAD"}}}},
        OpDesc{
            "relu_grad", {{"X", {"b"}}, {"Out@GRAD", {"loss@GRAD"}}}, {{"X@GRAD", {"a@GRAD"}}}}}) {
    desc = unaltered;
    Add(alteration, kBackward);
    Descend("a");
    EXPECT_EQ(UnsupportedOps(Program(desc)), (Names{"foreign_grad", "while_grad"}));
  }
}

// The loss is a + b (x - a). The gradients go where the operator says, here each to the other
// weight.
TEST_F(PaddleProgram, AMissingGradientIsDerivedFromItsForwardOperator) {
  Add({"lerp", {{"X", {"a"}}, {"Y", {"x"}}, {"Weight", {"b"}}}, {{"Out", {"loss"}}}});
  StartBackward();
  Add({"lerp_grad",
       {{"Weight", {"b"}}, {"Out@GRAD", {"grad/loss@GRAD"}}},
       {{"X@GRAD", {"b@GRAD"}}, {"Weight@GRAD", {"a@GRAD"}}}},
      kBackward);
  std::prev(desc.blocks[0].ops.end(), 2)->SetOutput("Out", {"grad/loss@GRAD"});
  Descend("a");
  Descend("b");
  EXPECT_EQ(Step(), (Floats{2 - (1 - 2.0f) / 8, 3 - (1 - 3.0f) / 8}));

  desc.blocks[0].ops.insert(desc.blocks[0].ops.end() - 3,
                            {"relu", {{"X", {"x"}}}, {{"Out", {"a"}}}});
  EXPECT_EQ(UnsupportedOps(Program(desc)), Names{"lerp_grad"});
}

TEST_F(PaddleProgram, AnOutputAfterTheOptimiserIsExportedWithoutIt) {
  Multiply("x", "a", "a@GRAD");
  Descend("a");
  Multiply("a", "b", "y");
  const Program model = ForInference(Program(desc), {"y"});
  EXPECT_EQ(Elements(Model(model, weights).Run({})[0]), Floats{6});
}

TEST_F(PaddleProgram, AMergedOptimiserUpdatesEachWeightInItsOwnWay) {
  Multiply("x", "a", "loss");
  AddWeight("va", 1);
  AddWeight("vb", 0);
  Add({"merged_momentum",
       {{"Param", {"a", "b"}},
        {"Grad", {"x", "x"}},
        {"Velocity", {"va", "vb"}},
        {"LearningRate", {"rate"}}},
       {{"ParamOut", {"a", "b"}}, {"VelocityOut", {"va", "vb"}}},
       {{"mu", 0.5f},
        {"regularization_method", Names{"", "l2_decay"}},
        {"regularization_coeff", Floats{0, 2}}}},
      kOptimize);
  EXPECT_EQ(Step(), (Floats{2 - 1.5f / 8, 3 - 7.0f / 8}));
}

TEST_F(PaddleProgram, FtrlRefusesASparseGradient) {
  Multiply("x", "a", "loss");
  desc.blocks[0].vars.push_back({.name = "a@GRAD", .kind = static_cast<VarKind>(8)});
  Add({"ftrl", {{"Param", {"a"}}, {"Grad", {"a@GRAD"}}}, {{"ParamOut", {"a"}}}}, kOptimize);
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "sparse gradient", [&] { Step(); }));
}

}  // namespace
}  // namespace skiff
