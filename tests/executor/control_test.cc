// Loops, branches and tensor arrays, with and without passes, and on the test device.

#include <numeric>

#include "skiff/op_registry.h"
#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/op_test/damage.h"
#include "tests/op_test/test_device.h"
#include "tests/support.h"

namespace skiff {
namespace {

using Ops = std::vector<OpDesc>;
using Ints = std::vector<int32_t>;

OpDesc Unary(const char* type, const char* x, const char* out, std::vector<AttrDesc> attrs = {}) {
  return {type, {{"X", {x}}}, {{"Out", {out}}}, std::move(attrs)};
}

OpDesc Binary(const char* type, const char* x, const char* y, const char* out) {
  return {type, {{"X", {x}}, {"Y", {y}}}, {{"Out", {out}}}};
}

OpDesc Fill(const char* out, float value, DType dtype = DType::kInt64) {
  return {"fill_constant",
          {},
          {{"Out", {out}}},
          {{"shape", Ints{1}}, {"value", value}, {"dtype", static_cast<int32_t>(dtype)}}};
}

OpDesc Indexed(const char* type, const char* x, const char* index, const char* out) {
  return {type, {{"X", {x}}, {"I", {index}}}, {{"Out", {out}}}};
}

OpDesc If(const char* condition, int block) {
  return {"conditional_block",
          {{"Cond", {condition}}},
          {},
          {{"sub_block", BlockRef{block}}, {"is_scalar_condition", true}}};
}

OpDesc While(const char* condition, int block) {
  return {"while", {{"Condition", {condition}}}, {}, {{"sub_block", BlockRef{block}}}};
}

// Defines an operator that returns X, and whose constant Y a pass gives to `pack`.
void DefinePacking(OpRegistry& ops,
                   std::optional<LoDTensor> (*pack)(const NoAttrs&, const LoDTensor&)) {
  ops.Define("packing", "X itself.")
      .In("X")
      .In("Y")
      .Out("Out")
      .Infer([](const NoAttrs&, InferContext& ctx) { ctx.Output("Out", ctx.In("X")); })
      .Kernel(
          [](const NoAttrs&, Emitter& emit) { emit.View(emit.Out("Out"), emit.In("X").address); })
      .Fast([](const NoAttrs&, Emitter&) { return false; })
      .Pack("Y", pack);
}

// The inputs are x, a vector, and n, an integer.
class ControlTest : public testing::Test {
 protected:
  ControlTest() {
    desc.blocks[0].vars = {{.name = "x", .dims = {-1}},
                           {.name = "n", .dtype = DType::kInt64, .dims = {1}},
                           {.name = "list", .kind = VarKind::kTensorArray},
                           {.name = "part", .kind = VarKind::kTensorArray}};
    for (const char* name : {"x", "n"}) Add({{"feed", {}, {{"Out", {name}}}}});
  }

  void Add(const Ops& ops, int block = 0) {
    Ops& all = desc.blocks[block].ops;
    all.insert(all.end(), ops.begin(), ops.end());
  }

  int NewBlock(const Ops& ops, int parent = 0) {
    desc.blocks.push_back({.parent = parent, .ops = ops});
    return static_cast<int>(desc.blocks.size()) - 1;
  }

  // for (i = 0; i < n; ++i) body
  int AddLoop(const Ops& body) {
    const int block = NewBlock(body);
    Add({Unary("increment", "i", "i"), Binary("less_than", "i", "n", "more")}, block);
    Add({Fill("i", 0), Binary("less_than", "i", "n", "more"), While("more", block)});
    return block;
  }

  static Feeds FeedsOf(const Floats& x, int64_t n) {
    return {{"x", LoDTensor::From({std::ssize(x)}, x)}, {"n", LoDTensor::From<int64_t>({1}, {n})}};
  }

  // Runs in every way, which must all agree.
  Floats Run(const std::string& fetch, const Floats& x, int64_t n) {
    const Program program(desc);
    const auto run = [&](const Program& which, const Place& place, const Options& options) {
      const Model model(which, weights, {place, {fetch}, options});
      Feeds feeds = FeedsOf(x, n);
      if (which.Inputs().size() == 1) feeds.erase("n");  // An export drops it if it is unused.
      return Elements(model.Run(feeds)[0].Cast(DType::kFloat32));
    };
    Floats result = run(program, CPUPlace{}, Options::Reference());
    EXPECT_EQ(run(program, CPUPlace{}, {}), result);
    EXPECT_EQ(run(program, CPUPlace{}, {.check_memory = true}), result);
    EXPECT_EQ(run(program, op_test::TestPlace(), {}), result);
    EXPECT_EQ(run(ParseProgram(SerializeProgram(ForInference(program, {fetch}))), CPUPlace{}, {}),
              result);
    Feeds all = FeedsOf(x, n);
    for (const std::string& name : weights.Names()) all[name] = weights.Get(name);
    EXPECT_TRUE(op_test::SurvivesDamage({program, all, {fetch}}, 20, BuiltinOps()));
    return result;
  }

  testing::AssertionResult Refuses(const std::string& fetch, int64_t n, std::string_view fragment,
                                   ErrorKind kind = ErrorKind::kValue) {
    return Throws(kind, fragment, [&] { Run(fetch, {1, 2}, n); });
  }

  ProgramDesc desc;
  Scope weights;
};

TEST_F(ControlTest, OnADeviceALoopCountsOnTheHostAndWaitsOnceForEachIteration) {
  Add({Unary("assign", "x", "y")});
  AddLoop({Binary("elementwise_add", "y", "x", "y")});
  op_test::TestDevice& device = op_test::TestDevice::Add();
  const Model model(Program(desc), {}, {device.place(), {"y"}});
  const auto traffic = [&](int64_t n) {
    device.counts.waits = device.counts.bytes_to_host = 0;
    EXPECT_EQ(Elements(model.Run(FeedsOf({1}, n))[0]), Floats{static_cast<float>(n + 1)});
    return std::pair(device.counts.waits.load(), device.counts.bytes_to_host.load());
  };
  const auto [waits, bytes] = traffic(10);
  EXPECT_EQ(traffic(30), std::pair(waits + 20, bytes));
}

// to = from, with to[i] = value
OpDesc SetItem(const char* from, const char* value, const char* to) {
  return {"set_value",
          {{"Input", {from}},
           {"ValueTensor", {value}},
           {"StartsTensorList", {"i"}},
           {"EndsTensorList", {"next"}}},
          {{"Out", {to}}},
          {{"axes", Ints{0}}}};
}

// Loops that set y[i] = i, where y starts as -x.
class UpdateTest : public ControlTest {
 protected:
  void AddUpdates(Ops body) {
    Add({Unary("scale", "x", "y", {{"scale", -1.0f}})});
    body.insert(body.begin(), {Unary("increment", "i", "next"),
                               Unary("cast", "i", "item",
                                     {{"out_dtype", static_cast<int32_t>(DType::kFloat32)}})});
    AddLoop(body);
  }

  // The memory limit has no room for a second y, so no iteration can have copied it.
  void ExpectUpdatesInPlace() {
    EXPECT_EQ(Run("y", {5, 6, 7, 8}, 3), (Floats{0, 1, 2, -8}));
    const Model model(Program(desc), {},
                      {.fetches = {"y"}, .execution = {.memory_limit = 600'000}});
    const Feeds feeds = FeedsOf(Floats(100'000, 9), 3);
    Floats expected(100'000, -9);
    std::iota(expected.begin(), expected.begin() + 3, 0.0f);
    EXPECT_EQ(Elements(model.Run(feeds)[0]), expected);
    EXPECT_EQ(Elements(feeds.at("x")), Floats(100'000, 9));
  }
};

TEST_F(UpdateTest, SetValueIsInPlace) {
  AddUpdates({SetItem("y", "item", "y")});
  ExpectUpdatesInPlace();
}

TEST_F(UpdateTest, ScattersAreInPlace) {
  AddUpdates({{"scatter", {{"X", {"y"}}, {"Ids", {"i"}}, {"Updates", {"item"}}}, {{"Out", {"y"}}}},
              {"put_along_axis",
               {{"Input", {"y"}}, {"Index", {"i"}}, {"Value", {"item"}}},
               {{"Result", {"y"}}},
               {{"Axis", 0}}}});
  ExpectUpdatesInPlace();
}

// As Paddle writes y[indices] = item.
TEST_F(UpdateTest, IndexPutIsInPlace) {
  AddUpdates(
      {{"index_put", {{"x", {"y"}}, {"indices", {"i"}}, {"value", {"item"}}}, {{"out", {"put"}}}},
       Unary("transpose2", "put", "turned", {{"axis", Ints{0}}}),
       {"set_value", {{"Input", {"y"}}, {"ValueTensor", {"turned"}}}, {{"Out", {"y"}}}}});
  ExpectUpdatesInPlace();
}

TEST_F(UpdateTest, AnUpdateThroughAReshapeIsInPlace) {
  AddUpdates({Unary("reshape2", "y", "column", {{"shape", Ints{-1, 1}}}),
              SetItem("column", "item", "column"),
              Unary("reshape2", "column", "y", {{"shape", Ints{-1}}})});
  ExpectUpdatesInPlace();
}

TEST_F(UpdateTest, AnUpdateInOneBranchIsInPlace) {
  const int update = NewBlock({SetItem("y", "item", "updated")}, /*parent=*/3);
  const int keep = NewBlock({Unary("assign", "y", "kept")}, /*parent=*/3);
  AddUpdates(
      {Fill("three", 3),
       Binary("less_than", "i", "three", "early"),
       Unary("logical_not", "early", "late"),
       If("early", update),
       If("late", keep),
       Unary("cast", "early", "mask", {{"out_dtype", static_cast<int32_t>(DType::kInt32)}}),
       {"select_input", {{"X", {"kept", "updated"}}, {"Mask", {"mask"}}}, {{"Out", {"y"}}}}});
  ExpectUpdatesInPlace();
  EXPECT_EQ(Run("y", {5, 6, 7, 8, 9}, 5), (Floats{0, 1, 2, -8, -9}));
  // The last update outlives the iterations that make none.
  EXPECT_EQ(Run("updated", {5, 6, 7, 8, 9}, 5), (Floats{0, 1, 2, -8, -9}));
}

// Each branch's result is declared outside the loop, and holds y while the other branch updates it.
TEST_F(UpdateTest, UpdatesInAlternateBranchesAreInPlace) {
  const int first =
      NewBlock({SetItem("y", "item", "a"), Unary("assign", "a", "result")}, /*parent=*/3);
  const int second =
      NewBlock({SetItem("y", "item", "b"), Unary("assign", "b", "result")}, /*parent=*/3);
  AddUpdates({Fill("one", 1), Binary("equal", "i", "one", "odd"),
              Unary("logical_not", "odd", "even"), If("odd", first), If("even", second),
              Unary("assign", "result", "y")});
  ExpectUpdatesInPlace();
}

TEST_F(UpdateTest, AnOldValueThatIsStillReadIsNotOverwritten) {
  AddUpdates({Indexed("write_to_array", "y", "i", "list"), SetItem("y", "item", "y")});
  Add({Unary("tensor_array_to_tensor", "list", "history", {{"axis", 0}})});
  EXPECT_EQ(Run("history", {5, 6, 7}, 3), (Floats{-5, -6, -7, 0, -6, -7, 0, 1, -7}));
}

TEST_F(UpdateTest, ATensorCanBeAssignedToItselfInReverse) {
  AddUpdates(
      {{"set_value",
        {{"Input", {"y"}}, {"ValueTensor", {"y"}}},
        {{"Out", {"y"}}},
        {{"axes", Ints{0}}, {"starts", Ints{-1}}, {"ends", Ints{-100}}, {"steps", Ints{-1}}}}});
  EXPECT_EQ(Run("y", {5, 6, 7, 8}, 3), (Floats{-8, -7, -6, -5}));
}

TEST_F(ControlTest, ALoopCarriesItsVariables) {
  desc.blocks[0].vars.push_back({.name = "w", .dims = {2}, .persistable = true});
  weights.Set("w", LoDTensor::From<float>({2}, {2, 3}));
  Add({Unary("assign", "x", "y")});
  AddLoop({Binary("elementwise_mul", "y", "w", "y"), Unary("assign", "x", "x")});
  EXPECT_EQ(Run("y", {1, 10}, 3), (Floats{8, 270}));
  EXPECT_EQ(Run("y", {1, 10}, 0), (Floats{1, 10}));
  EXPECT_EQ(Run("x", {1, 10}, 2), (Floats{1, 10}));
}

TEST_F(ControlTest, AnAssertionRunsThoughNoResultDependsOnIt) {
  Add({Fill("limit", 3),
       Binary("less_than", "n", "limit", "fits"),
       {"assert", {{"Cond", {"fits"}}, {"Data", {"x"}}}},
       Unary("relu", "x", "y"),
       Unary("assign", "n", "count")});
  EXPECT_EQ(Run("y", {-1, 2}, 2), (Floats{0, 2}));
  EXPECT_TRUE(Refuses("y", 3, "assert (op 4): the assertion failed"));
  const Model exported(ForInference(Program(desc), {"y", "count"}), weights);
  EXPECT_TRUE(Throws(ErrorKind::kValue, "assertion", [&] { exported.Run(FeedsOf({1}, 3)); }));
}

TEST_F(ControlTest, AnAssertionInABlockRunsWhenTheBlockDoes) {
  // for (i = 0; i < n; ++i) if (2 < i) assert(false)
  Add({Unary("relu", "x", "y"), Fill("two", 2), Fill("no", 0, DType::kBool)});
  const int loop = AddLoop({Binary("less_than", "two", "i", "late")});
  Add({If("late", NewBlock({{"assert", {{"Cond", {"no"}}}}}, loop))}, loop);
  EXPECT_EQ(Run("y", {-1, 2}, 3), (Floats{0, 2}));
  EXPECT_TRUE(Refuses("y", 4, "the assertion failed"));
}

TEST_F(ControlTest, AStaticRnnStepsThroughItsInputEitherWay) {
  // sum += step, where the block's own x and sums are one step of the outer ones.
  const int block = NewBlock(
      {Binary("elementwise_add", "old", "rows", "new"), Unary("rnn_memory_helper", "new", "sums")});
  desc.blocks[block].vars = {{.name = "rows"}, {.name = "old"}, {.name = "new"}, {.name = "sums"}};
  Add({Unary("reshape2", "x", "rows", {{"shape", Ints{-1, 1}}}),
       Fill("first", 100, DType::kFloat32),
       {"recurrent",
        {{"inputs", {"rows"}}, {"initial_states", {"first"}}},
        {{"outputs", {"sums"}}},
        {{"sub_block", BlockRef{block}}, {"ex_states", Names{"old"}}, {"states", Names{"new"}}}}});
  EXPECT_EQ(Run("sums", {1, 2, 4}, 0), (Floats{101, 103, 107}));
  desc.blocks[0].ops.back().SetAttr("reverse", true);
  EXPECT_EQ(Run("sums", {1, 2, 4}, 0), (Floats{107, 106, 104}));
  desc.blocks[0].ops.back().SetAttr("states", Names{});
  EXPECT_TRUE(Refuses("sums", 0, "1 initial_states, 1 ex_states and 0 states"));
}

TEST_F(ControlTest, ADynamicRnnRunsEachSequenceForItsOwnLength) {
  const auto with_table = [](const char* type, const char* x, const char* out) {
    return OpDesc{type, {{"X", {x}}, {"RankTable", {"table"}}}, {{"Out", {out}}}};
  };
  OpDesc shrink = with_table("shrink_rnn_memory", "sum", "sum");
  shrink.inputs.push_back({"I", {"i"}});
  Add({Unary("lod_reset", "x", "ragged", {{"target_lod", Ints{0, 1, 1, 4, 6}}}),
       Unary("lod_rank_table", "ragged", "table"),
       {"max_sequence_len", {{"RankTable", {"table"}}}, {{"Out", {"n"}}}},
       with_table("lod_tensor_to_array", "ragged", "list"),
       {"assign_value",
        {},
        {{"Out", {"first"}}},
        {{"shape", Ints{4}}, {"fp32_values", Floats{100, 200, 300, 400}}}},
       with_table("reorder_lod_tensor_by_rank", "first", "sum")});
  AddLoop({Indexed("read_from_array", "list", "i", "step"), shrink,
           Binary("elementwise_add", "sum", "step", "sum"),
           Indexed("write_to_array", "sum", "i", "part")});
  Add({with_table("array_to_lod_tensor", "part", "sums"),
       Unary("sequence_pool", "sums", "last", {{"pooltype", "LAST"}})});
  EXPECT_EQ(Run("sums", {1, 2, 3, 4, 5, 6}, 0), (Floats{101, 302, 305, 309, 405, 411}));
  EXPECT_EQ(Run("last", {1, 2, 3, 4, 5, 6}, 0), (Floats{101, 0, 309, 411}));
  Add({Unary("lod_rank_table", "x", "none"), Unary("assign", "x", "table"),
       with_table("reorder_lod_tensor_by_rank", "x", "wrong")});
  EXPECT_TRUE(Refuses("none", 0, "has no LoD level 0"));
  EXPECT_TRUE(Refuses("wrong", 0, "is not a result of lod_rank_table"));
}

TEST_F(ControlTest, IfElseSplitsRowsAndMergesThemAgain) {
  Add({Fill("zero", 0, DType::kFloat32),
       Binary("less_than", "x", "zero", "mask"),
       {"split_lod_tensor",
        {{"X", {"x"}}, {"Mask", {"mask"}}},
        {{"OutTrue", {"below"}}, {"OutFalse", {"above"}}}},
       Unary("scale", "below", "scaled", {{"scale", 10.0f}}),
       {"merge_lod_tensor",
        {{"X", {"x"}}, {"Mask", {"mask"}}, {"InTrue", {"scaled"}}, {"InFalse", {"above"}}},
        {{"Out", {"y"}}}}});
  EXPECT_EQ(Run("y", {1, -2, -3, 4}, 0), (Floats{1, -20, -30, 4}));
  EXPECT_EQ(Run("y", {1, 2}, 0), (Floats{1, 2}));
}

TEST_F(ControlTest, ACarriedVariableMayChangeItsShapeRankAndType) {
  Add({Unary("assign", "x", "y"), Fill("z", 7)});
  AddLoop({{"concat", {{"X", {"y", "x"}}}, {{"Out", {"y"}}}},
           Unary("unsqueeze2", "y", "z", {{"axes", Ints{0}}})});
  Add({Unary("scale", "z", "out", {{"scale", 2.0f}})});
  EXPECT_EQ(Run("out", {1, 2}, 2), (Floats{2, 4, 2, 4, 2, 4}));
  EXPECT_EQ(Run("out", {1, 2}, 0), (Floats{14}));
}

TEST_F(ControlTest, ABlocksOwnVariableHidesAnOuterOne) {
  Add({Unary("assign", "x", "t"), Unary("assign", "x", "y")});
  const int body = AddLoop({Binary("elementwise_add", "y", "y", "t"), Unary("assign", "t", "y")});
  desc.blocks[body].vars = {{.name = "t"}};
  Add({Binary("elementwise_sub", "y", "t", "out")});
  EXPECT_EQ(Run("out", {1}, 3), (Floats{7}));
}

TEST_F(ControlTest, ACounterThatSetsBoundsLeavesTheRestOfTheBodyOnePlan) {
  Add({Fill("sum", 0, DType::kFloat32)});
  AddLoop({Unary("increment", "i", "next"),
           {"slice",
            {{"Input", {"x"}}, {"StartsTensor", {"i"}}, {"EndsTensor", {"next"}}},
            {{"Out", {"item"}}},
            {{"axes", Ints{0}}}},
           Binary("elementwise_add", "sum", "item", "sum")});
  const Floats hundred(100, 0.5);
  EXPECT_EQ(Run("sum", hundred, 100), (Floats{50}));

  int larger_plans = 0;
  SetLogSink([&](Severity /*severity*/, std::string_view message) {
    const bool is_slice = message.starts_with("planned stage 1:");
    larger_plans += message.starts_with("planned") && !is_slice ? 1 : 0;
  });
  Model(Program(desc), weights, {.fetches = {"sum"}}).Run(FeedsOf(hundred, 100));
  SetLogSink(nullptr);
  EXPECT_LE(larger_plans, 4);
}

TEST_F(ControlTest, WhatIsTheSameInEveryTurnIsComputedOnceOrNever) {
  Add({Unary("assign", "x", "y")});
  AddLoop({Unary("sigmoid", "x", "same"), Binary("elementwise_add", "y", "same", "y")});
  EXPECT_EQ(Run("y", {0}, 4), (Floats{2}));
  const Model model(Program(desc), weights, {.fetches = {"y"}});
  for (const int turns : {0, 4}) {
    std::vector<OpTiming> profile;
    model.Run(FeedsOf({0}, turns), {.profile = &profile});
    EXPECT_EQ(std::ranges::count(profile, "sigmoid", &OpTiming::type), std::min(turns, 1));
    EXPECT_EQ(std::ranges::count(profile, "elementwise_add", &OpTiming::type), turns);
  }
}

TEST_F(ControlTest, SelectInputTakesTheBranchThatRan) {
  Add({Fill("zero", 0),
       Binary("less_than", "zero", "n", "positive"),
       If("positive", NewBlock({Unary("scale", "x", "doubled", {{"scale", 2.0f}})})),
       Unary("logical_not", "positive", "other"),
       If("other", NewBlock({Unary("relu", "x", "clipped")})),
       Unary("cast", "positive", "mask", {{"in_dtype", 0}, {"out_dtype", 2}}),
       {"select_input", {{"X", {"clipped", "doubled"}}, {"Mask", {"mask"}}}, {{"Out", {"y"}}}},
       {"select_input", {{"X", {"x"}}, {"Mask", {"n"}}}, {{"Out", {"wild"}}}}});
  EXPECT_EQ(Run("y", {-1, 2}, 1), (Floats{-2, 4}));
  EXPECT_EQ(Run("y", {-1, 2}, 0), (Floats{0, 2}));
  EXPECT_TRUE(Refuses("doubled", 0, "\"doubled\" has no value", ErrorKind::kNotFound));
  EXPECT_TRUE(Refuses("wild", 1, "input Mask \"n\" is 1, but X has 1 variables"));
}

TEST_F(ControlTest, ABranchInALoopLeavesItsVariablesAloneWhenNotTaken) {
  Add({Unary("assign", "x", "y"), Fill("two", 2)});
  const int branch = NewBlock({Unary("scale", "y", "y", {{"scale", 10.0f}})}, 2);
  AddLoop({Binary("less_than", "i", "two", "early"), If("early", branch)});
  EXPECT_EQ(Run("y", {3}, 5), (Floats{300}));
}

TEST_F(ControlTest, AFaultInABranchWaitsUntilTheBranchRuns) {
  Add({Fill("zero", 0), Unary("assign", "x", "y"), Binary("less_than", "zero", "n", "taken"),
       If("taken", NewBlock({Fill("one", 1), Binary("elementwise_div", "one", "zero", "y")}))});
  EXPECT_EQ(Run("y", {4}, 0), (Floats{4}));
  EXPECT_TRUE(Refuses("y", 1, "conditional_block (op 5): elementwise_div (op 1)"));
}

// The tensors are too large for shape inference to compute, so only constant folding meets the
// fault.
TEST_F(ControlTest, AFailedFoldWaitsAndLeavesThePassesOn) {
  static int packs = 0;
  OpRegistry ops = BuiltinOps();
  DefinePacking(ops, [](const NoAttrs&, const LoDTensor&) -> std::optional<LoDTensor> {
    ++packs;
    return std::nullopt;
  });
  OpDesc zeros = Fill("zeros", 0);
  zeros.SetAttr("shape", Ints{1000});
  const int branch = NewBlock({zeros, Binary("elementwise_div", "zeros", "zeros", "quotient"),
                               Fill("w", 1, DType::kFloat32), Binary("packing", "x", "w", "y")});
  Add({Fill("zero", 0), Fill("quotient", 0), Unary("assign", "x", "y"),
       Binary("less_than", "zero", "n", "taken"), If("taken", branch)});
  packs = 0;
  const Model model(Program(desc), {}, {.fetches = {"y", "quotient"}, .execution = {.ops = &ops}});
  EXPECT_EQ(packs, 1);
  EXPECT_EQ(Elements(model.Run(FeedsOf({4}, 0))[0]), (Floats{4}));
  EXPECT_TRUE(
      Throws(ErrorKind::kValue, "elementwise_div (op 1)", [&] { model.Run(FeedsOf({4}, 1)); }));
}

TEST_F(ControlTest, AFoldThatIsTooLargeWaitsOnlyInABranch) {
  OpDesc huge = Fill("huge", 1, DType::kFloat32);
  huge.SetAttr("shape", Ints{0, 1'000'000, 1'000'000});
  Add({Fill("zero", 0), Unary("assign", "x", "y"), Binary("less_than", "zero", "n", "taken"),
       If("taken", NewBlock({huge, Unary("assign", "huge", "y")}))});
  EXPECT_EQ(Run("y", {4}, 0), (Floats{4}));
  EXPECT_TRUE(Refuses("y", 1, "fill_constant", ErrorKind::kMemory));
}

TEST_F(ControlTest, TheOptimizedProgramDescribesALoopThatReadsAConstant) {
  Add({Unary("assign", "x", "y"), Fill("w", 2, DType::kFloat32)});
  AddLoop({Binary("elementwise_mul", "y", "w", "y")});
  const Program optimized = Optimized(Program(desc), {}, {.fetches = {"y"}});
  EXPECT_EQ(std::ranges::count(optimized.global_block().ops, "while", &OpDesc::type), 1);
  EXPECT_EQ(optimized.global_block().FindVar(optimized.Outputs()[0])->dims, Dims{-1});
}

TEST_F(ControlTest, AnErrorOfAPassInABranchIsReported) {
  OpRegistry ops = BuiltinOps();
  DefinePacking(ops, [](const NoAttrs&, const LoDTensor&) -> std::optional<LoDTensor> {
    throw Error(ErrorKind::kValue, "packing went wrong");
  });
  Add({Fill("zero", 0), Unary("assign", "x", "y"), Binary("less_than", "zero", "n", "taken"),
       If("taken", NewBlock({Fill("w", 1, DType::kFloat32), Binary("packing", "x", "w", "y")}))});
  EXPECT_TRUE(Throws(ErrorKind::kValue, "packing went wrong", [&] {
    const Model model(Program(desc), {}, {.fetches = {"y"}, .execution = {.ops = &ops}});
  }));
}

TEST_F(ControlTest, ABranchWithoutAScalarConditionRunsUnlessAnInputIsEmpty) {
  Add({Fill("y", 1),
       {"conditional_block",
        {{"Cond", {"n"}}, {"Input", {"x"}}},
        {},
        {{"sub_block", BlockRef{NewBlock({Fill("y", 2)})}}}}});
  EXPECT_EQ(Run("y", {0}, 0), (Floats{2}));
  EXPECT_EQ(Run("y", {}, 1), (Floats{1}));
}

TEST_F(ControlTest, ArraysGrowAndAreReadSlicedAndJoined) {
  AddLoop({Binary("elementwise_add", "x", "x", "x"), Indexed("write_to_array", "x", "i", "list"),
           Unary("assign", "list", "list")});
  const auto slice = [](const char* out, int start) {
    return OpDesc{"slice",
                  {{"Input", {"list"}}},
                  {{"Out", {out}}},
                  {{"axes", Ints{0}}, {"starts", Ints{start}}, {"ends", Ints{100}}}};
  };
  Add({Unary("lod_array_length", "list", "length"), Fill("one", 1),
       Indexed("read_from_array", "list", "one", "second"), slice("last", -1), slice("part", 1),
       Unary("tensor_array_to_tensor", "part", "joined"),
       Unary("tensor_array_to_tensor", "list", "stacked", {{"axis", 1}, {"use_stack", true}})});
  EXPECT_EQ(Run("length", {1, 3}, 3), (Floats{3}));
  EXPECT_EQ(Run("length", {1, 3}, 0), (Floats{0}));
  EXPECT_EQ(Run("second", {1, 3}, 3), (Floats{4, 12}));
  EXPECT_EQ(Run("last", {1, 3}, 3), (Floats{8, 24}));
  EXPECT_EQ(Run("joined", {1, 3}, 3), (Floats{4, 12, 8, 24}));
  EXPECT_EQ(Run("stacked", {1, 3}, 3), (Floats{2, 4, 8, 6, 12, 24}));

  EXPECT_TRUE(Refuses("second", 1, "the array \"list\" has 1 items, and none at 1"));
  EXPECT_TRUE(Refuses("stacked", 0, "has 0 items"));
  EXPECT_TRUE(Refuses("list", 1, "is an array, expected a tensor", ErrorKind::kType));
}

TEST_F(ControlTest, AWriteToAnArrayLeavesItsCopyAlone) {
  Add({Indexed("write_to_array", "x", "n", "list"), Unary("assign", "list", "part"),
       Unary("relu", "x", "y"), Indexed("write_to_array", "y", "n", "list"),
       Indexed("read_from_array", "part", "n", "old"),
       Indexed("read_from_array", "list", "n", "new"),
       Binary("elementwise_sub", "new", "old", "change"),
       Unary("tensor_array_to_tensor", "list", "joined")});
  EXPECT_EQ(Run("change", {-5, 2}, 3), (Floats{5, 0}));
  EXPECT_TRUE(Refuses("joined", 1, "item 0 of the array \"list\" was never written"));
  for (const int64_t index : {int64_t{-1}, int64_t{1} << 40})
    EXPECT_TRUE(Refuses("new", index, "out of reach"));
}

TEST_F(ControlTest, AResultThatPassesThroughIsTheCallersOwn) {
  Add({Unary("assign", "x", "y")});
  AddLoop({Unary("relu", "y", "y")});
  const Feeds feeds = FeedsOf({1}, 0);
  const std::vector<LoDTensor> results =
      Model(Program(desc), weights, {.fetches = {"y", "y"}}).Run(feeds);
  EXPECT_NE(results[0].address(), feeds.at("x").address());
  EXPECT_NE(results[0].address(), results[1].address());
}

TEST_F(ControlTest, ABranchUpdatesAWeightAndAnExportDropsItsBlock) {
  desc.blocks[0].vars.push_back({.name = "rate", .dims = {1}, .persistable = true});
  weights.Set("rate", LoDTensor::From<float>({1}, {8}));
  Add({Fill("zero", 0), Binary("less_than", "zero", "n", "late"),
       If("late", NewBlock({Unary("scale", "rate", "rate", {{"scale", 0.5f}})})),
       Unary("assign", "x", "y")});
  AddLoop({Unary("relu", "y", "y")});
  const Program program(desc);
  Executor executor(CPUPlace{}, weights);
  for (const int n : {0, 1, 0, 1}) executor.Run(program, FeedsOf({}, n));
  EXPECT_EQ(Elements(weights.Get("rate")), (Floats{2}));
  EXPECT_EQ(ForInference(program, {"y"}).desc().blocks.size(), 2);
  EXPECT_EQ(Run("y", {-1}, 1), (Floats{0}));
}

TEST_F(ControlTest, BlocksMustFormATreeAndALoopMustBeAbleToEnd) {
  Add({Binary("less_than", "n", "n", "go"), While("go", NewBlock({Fill("y", 1)}))});
  EXPECT_TRUE(Refuses("y", 0, "never assigns the condition \"go\""));
  Add({If("go", 1)}, 1);
  EXPECT_TRUE(Refuses("y", 0, "its block 1 is also run by another operator"));
  desc.blocks[1].ops.back() = If("go", 7);
  EXPECT_TRUE(Refuses("y", 0, "sub_block is 7, but the program has 2 blocks"));
  desc.blocks[1].ops.back().attrs.clear();
  EXPECT_TRUE(Refuses("y", 0, "sub_block is missing", ErrorKind::kNotFound));
}

TEST_F(ControlTest, AGradientPassesThroughALoopThatListsNoVariables) {
  Add({Unary("relu", "x", "y")});
  AddLoop({Binary("elementwise_mul", "y", "x", "y")});
  Program main(desc);
  Program startup;
  Builder net(main, startup);
  const std::string slope = Gradients({net.Var("y")}, {net.Var("x")})[0];
  desc = main.desc();
  EXPECT_EQ(Run(slope, {2, -3}, 3), (Floats{32, 0}));
}

}  // namespace
}  // namespace skiff
