// Programs, the builder and the layer functions.

#include "skiff/op_registry.h"
#include "skiff/skiff.h"
#include "tests/support.h"

namespace skiff {
namespace {

std::string MetaOf(const Variable& variable) {
  const std::optional<TensorMeta>& meta = variable.meta();
  return meta ? ToString(*meta) : "unknown";
}

Names NamesOf(const std::vector<VarDesc>& vars) {
  Names names;
  for (const VarDesc& var : vars) names.push_back(var.name);
  return names;
}

class BuilderTest : public testing::Test {
 protected:
  void AppendPrRoiPool(AttrDesc attr) {
    net.Append({.type = "prroi_pool",
                .inputs = {{"X", {x}}, {"ROIs", {rois}}},
                .attrs = {std::move(attr)}});
  }
  void AppendRepeat(Attribute repeats) {
    net.Append(
        {.type = "repeat", .inputs = {{"X", {x}}}, .attrs = {{"repeats", std::move(repeats)}}});
  }

  Program main, startup;
  Builder net{main, startup};
  Variable x = net.Data("X", {-1, 12, 6, 4});
  Variable rois = net.Data("ROIs", {-1, 4}, {.lod_level = 1});
};

TEST_F(BuilderTest, DeclaresWhatItInfers) {
  const Variable pooled =
      layers::PrRoiPool(x, rois, {.spatial_scale = 0.25f, .pooled_height = 2, .pooled_width = 3});
  EXPECT_EQ(main.global_block().FindVar(pooled.name())->dims, (Dims{-1, 12, 2, 3}));
  EXPECT_EQ(main.global_block().FindVar(layers::Relu(rois).name())->lod_level, 1);
  EXPECT_EQ(NamesOf(main.Inputs()), (Names{"X", "ROIs"}));
  EXPECT_EQ(main.Outputs(), (Names{"prroi_pool_0.tmp_0", "relu_0.tmp_0"}));
}

TEST_F(BuilderTest, TellsAWrongTypeFromAWrongValue) {
  EXPECT_TRUE(Throws(ErrorKind::kType,
                     "repeat (op 0): attribute repeats has the type STRING, expected INTS",
                     [&] { AppendRepeat("2"); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue,
                     "repeat (op 0): attribute repeats holds -1, expected at least 0",
                     [&] { AppendRepeat(layers::Ints{-1}); }));
}

TEST_F(BuilderTest, RefusesPrRoiPoolAttributesOfTheWrongTypeAtOnce) {
  EXPECT_TRUE(
      Throws(ErrorKind::kType, "spatial_scale", [&] { AppendPrRoiPool({"spatial_scale", 2}); }));
  EXPECT_TRUE(
      Throws(ErrorKind::kType, "pooled_height", [&] { AppendPrRoiPool({"pooled_height", 7.0f}); }));
  EXPECT_TRUE(
      Throws(ErrorKind::kType, "pooled_width", [&] { AppendPrRoiPool({"pooled_width", 7.0}); }));
  EXPECT_TRUE(main.global_block().ops.empty());
  EXPECT_EQ(main.global_block().vars.size(), 2U);
}

TEST_F(BuilderTest, NamesTheOperatorAndTheVariable) {
  EXPECT_TRUE(Throws(ErrorKind::kValue,
                     "pixel_shuffle (op 0): input X \"X\" has 12 channels, which upscale_factor² = "
                     "9 does not divide",
                     [&] { layers::PixelShuffle(x, 3); }));
}

TEST_F(BuilderTest, ChecksSlots) {
  const auto relu_of = [&](const std::vector<SlotDesc>& inputs) {
    return [this, inputs] { net.Append({.type = "relu", .inputs = inputs}); };
  };
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "input X is missing", relu_of({{"X", {}}})));
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "unknown input Y; it takes X", relu_of({{"Y", {x}}})));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "has 2 variables", relu_of({{"X", {x, x}}})));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "given twice", relu_of({{"X", {x}}, {"X", {x}}})));
  EXPECT_TRUE(
      Throws(ErrorKind::kNotFound, "\"nothing\" is not declared", relu_of({{"X", {"nothing"}}})));
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "rilu", [&] { net.Append({.type = "rilu"}); }));
  EXPECT_TRUE(Throws(ErrorKind::kValue, "declared already", [&] { net.Data("X", {1}); }));
}

TEST_F(BuilderTest, AnUnknownAttributeIsRefusedInAnExportToo) {
  const OpDesc op{.type = "swish",
                  .inputs = {{"X", {x}}},
                  .attrs = {{"op_role", 0}, {"use_mkldnn", true}, {"betta", 2.0f}}};
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "unknown attribute betta; it takes beta",
                     [&] { net.Append(op); }));
}

TEST_F(BuilderTest, LeavesARankOpenUntilRunTime) {
  const Variable squeezed = layers::Relu(layers::Squeeze(x));
  EXPECT_EQ(MetaOf(squeezed), "unknown");
  Executor executor{CPUPlace{}};
  const auto dims_for = [&](int64_t batch) {
    return executor
        .Run(main, {{"X", LoDTensor::From({batch, 12, 6, 4}, Floats(batch * 288))}}, {squeezed})[0]
        .dims();
  };
  EXPECT_EQ(dims_for(1), (Dims{12, 6, 4}));
  EXPECT_EQ(dims_for(2), (Dims{2, 12, 6, 4}));
}

TEST_F(BuilderTest, LayersPassTheirOptionsOn) {
  using namespace layers;  // NOLINT(google-build-using-namespace)
  const Variable counts = net.Data("counts", {-1}, {.dtype = DType::kInt32});
  const Variable size = net.Data("size", {4}, {.dtype = DType::kInt32});
  const Variable theta = net.Data("theta", {-1, 2, 3});
  const Variable filter = net.Parameter("filter", {12, 4, 3, 1});
  const Variable vector = net.Parameter("vector", {12});
  const std::vector<std::pair<Variable, std::string>> cases = {
      {RoiAlign(x, rois, {.pooled_width = 5, .counts = counts}), "[?, 12, 1, 5]"},
      {RoiPool(x, rois, {.pooled_height = 2}), "[?, 12, 2, 1]"},
      {PsRoiPool(x, rois, 3, {.pooled_height = 2, .pooled_width = 2}), "[?, 3, 2, 2]"},
      {Reorg(x, 2), "[?, 48, 3, 2]"},
      {SpaceToDepth(x, 2), "[?, 48, 3, 2]"},
      {PixelShuffle(x, 2, "NHWC"), "[?, 24, 12, 1]"},
      {PixelUnshuffle(x, 2), "[?, 48, 3, 2]"},
      {Repeat(x, {1, 0, 2, 3}, -1), "[?, 12, 6, 6]"},
      {RepeatInterleave(x, 3, 2), "[?, 12, 18, 4]"},
      {RepeatInterleave(x, counts, 1), "[?, ?, 6, 4]"},
      {AffineGrid(theta, size), "[?, ?, ?, 2]"},
      {SpatialTransformerGrid(theta, 5, 6), "[?, 2, 5, 6]"},
      {GridSampler(x, AffineGrid(theta, {1, 1, 7, 8})), "[?, 12, 7, 8]"},
      {ResizeNearest(x, 1.5f), "[?, 12, 9, 6]"},
      {Conv2d(x, filter, {.strides = {1, 2}, .groups = 3}), "[?, 12, 4, 2]"},
      {Conv2dTranspose(x, filter, {.paddings = {0, 1}, .dilations = {2, 1}}), "[?, 4, 10, 2]"},
      {Pool2d(x, {.ksize = {3, 3}, .strides = {2, 2}, .ceil_mode = true}), "[?, 12, 3, 2]"},
      {BatchNorm(x, {vector, vector, vector, vector, /*is_test=*/true}), "[?, 12, 6, 4]"},
      {Softmax(LayerNorm(Dropout(x, 0.1f))), "[?, 12, 6, 4]"},
      {MatMul(x, x, {.transpose_y = true}), "[?, 12, 6, 6]"},
      {Divide(Multiply(Subtract(Add(x, vector, 1), x), x), x), "[?, 12, 6, 4]"},
      {Relu6(Sigmoid(HardSigmoid(Swish(HardSwish(Scale(x, 2)))))), "[?, 12, 6, 4]"},
      {Reshape(x, {0, 8, 36}), "[?, 8, 36]"},
      {Reshape(x, ShapeOf(theta)), "[?, ?, ?]"},
      {Unsqueeze(Flatten(x, 1), {0}), "[1, ?, 288]"},
      {Transpose(x, {3, 0, 2, 1}), "[4, ?, 6, 12]"},
      {Concat({x, Slice(x, {1}, {2}, {-3})}, 1), "[?, 19, 6, 4]"},
      {FillConstant(net, {2, 3}, 1), "[2, 3]"},
  };
  for (const auto& [variable, shape] : cases) {
    EXPECT_EQ(MetaOf(variable), "float32" + shape) << variable.name();
  }
}

TEST(Program, OrdersFeedsAndFetchesByPosition) {
  ProgramDesc desc;
  desc.blocks[0].vars = {{.name = "a"}, {.name = "b"}, {.name = "unused"}};
  desc.blocks[0].ops = {{"feed", {}, {{"Out", {"b"}}}, {{"col", 1}}},
                        {"feed", {}, {{"Out", {"a"}}}, {{"col", 0}}},
                        {"fetch", {{"X", {"a"}}}, {}, {{"col", 1}}},
                        {"fetch", {{"X", {"b"}}}, {}, {{"col", 0}}}};
  const Program program(desc);
  EXPECT_EQ(NamesOf(program.Inputs()), (Names{"a", "b"}));
  EXPECT_EQ(program.Outputs(), (Names{"b", "a"}));
}

TEST(Program, AVariableThatIsOverwrittenIsBothInputAndOutput) {
  ProgramDesc desc;
  desc.blocks[0].vars = {{.name = "x"}};
  desc.blocks[0].ops = {{"relu", {{"X", {"x"}}}, {{"Out", {"x"}}}}};
  const Program program(desc);
  EXPECT_EQ(NamesOf(program.Inputs()), Names{"x"});
  EXPECT_EQ(program.Outputs(), Names{"x"});
}

TEST(OpRegistry, IsAValueThatHostsExtend) {
  OpRegistry ops = BuiltinOps();
  ops.Define("mine", "");
  EXPECT_NE(ops.Find("mine"), nullptr);
  EXPECT_EQ(BuiltinOps().Find("mine"), nullptr);
  EXPECT_TRUE(
      Throws(ErrorKind::kValue, "relu is defined already", [&] { ops.Define("relu", ""); }));
}

}  // namespace
}  // namespace skiff
