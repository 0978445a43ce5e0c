// What makes a program easy to write by hand.

#include "tests/cli/cli_test.h"

namespace skiff::cli {
namespace {

class WritingTest : public CliTest {
 protected:
  void SetUp() override {
    CliTest::SetUp();
    WriteProgram("model/m.pbtxt",
                 Var("x", "2") + Weight("w", "2") +
                     Op("elementwise_mul", In("X", "x") + In("Y", "w") + Out("Out", "y")));
    WriteProgram("startup.pbtxt",
                 Op("fill_constant", Out("Out", "w") + R"(attrs { name: "shape" type: INTS ints: 2 }
                                                          attrs { name: "value" type: FLOAT f: 5 })"));
    WriteProgram("cube.pbtxt",
                 Var("x", "2") + Unary("cube", "x", "cubes") + Unary("mean", "cubes", "y"));
    Write("x.npy", Npy("<f4", "2,", Bytes<float>({1, 2})));
    Write("w.npy", Npy("<f8", "2,", Bytes<double>({3, 4})));
  }

  static Floats Computed(const Words& words, const std::string& name = "y") {
    const Json report = Json::parse(
        Succeed(Words{"run"} + words + Words{"x=x.npy", "--fetch=" + name, "--out=out", "--json"}));
    return ReadValues<float>("out/" + report["outputs"][0]["file"].get<std::string>());
  }

  const std::string ops_ = "--ops=" SKIFF_OP_LIBRARY_FILE;
};

TEST_F(WritingTest, AWeightComesFromAnArrayThenAFileThenTheStartupProgram) {
  EXPECT_EQ(Computed({"model", "--startup=startup.pbtxt"}), (Floats{5, 10}));
  EXPECT_EQ(Computed({"model", "--startup=startup.pbtxt", "w=w.npy"}), (Floats{3, 8}));
  Succeed({"bench", "model", "x=x.npy", "--startup=startup.pbtxt", "--runs=1"});

  Succeed({"convert", "model", "w=w.npy", "--out=given/m.pdmodel"});
  EXPECT_EQ(Computed({"given", "--startup=startup.pbtxt"}), (Floats{3, 8}));
  EXPECT_EQ(Computed({"given", "w=x.npy"}), (Floats{1, 4}));
  Succeed({"convert", "model", "--startup=startup.pbtxt", "--out=started/m.pdmodel"});
  EXPECT_EQ(Computed({"started"}), (Floats{5, 10}));
}

TEST_F(WritingTest, RefusesWeightsThatDoNotFit) {
  Write("long.npy", Npy("<f4", "3,", Bytes<float>({1, 2, 3})));
  ExpectRefusal({"run", "model", "x=x.npy", "w=long.npy"}, {"long.npy", "[3]", "[2]"});
  ExpectRefusal({"run", "model", "x=x.npy", "w=w.npy", "w=w.npy"}, {"twice"});
  ExpectRefusal({"convert", "model", "--startup=startup.pbtxt", "--out=startup.pbtxt"},
                {"the source"});
  ExpectRefusal({"convert", "model", "ww=w.npy", "--out=m.pbtxt"}, {"ww=w.npy"});
  WriteProgram("idle.pbtxt", "");
  ExpectRefusal({"run", "model", "x=x.npy", "--startup=idle.pbtxt"}, {"--startup", "none of"});

  Succeed({"convert", "model", "w=w.npy", "--out=given/m.pdmodel"});
  ExpectRefusal({"convert", "given", "w=x.npy", "--out=given/m.pbtxt"}, {"would change"});
  ExpectRefusal(
      {"convert", "model", "w=x.npy", "--params=given/m.pdiparams", "--out=given/m.pbtxt"},
      {"would change"});
  EXPECT_EQ(Computed({"given"}), (Floats{3, 8}));
}

TEST_F(WritingTest, ConvertDeclaresTheIntermediatesForPaddle) {
  Succeed({"convert", "cube.pbtxt", ops_, "--out=binary/m.pdmodel"});
  const Json report = Json::parse(Succeed({"inspect", "binary", ops_, "--fetch=cubes", "--json"}));
  EXPECT_EQ(report["outputs"][0]["shape"], Json::array({2}));
  EXPECT_EQ(report["unsupported"], Json::array());
}

TEST_F(WritingTest, TheCotangentOfAScalarIsOneUnlessFed) {
  Succeed({"grad", "cube.pbtxt", ops_, "--of=y", "--wrt=x", "--out=slope/m.pdmodel"});
  EXPECT_EQ(Computed({"slope", ops_}, "x@GRAD"), (Floats{1.5, 6}));
  Write("two.npy", Npy("<f4", "1,", Bytes<float>({2})));
  EXPECT_EQ(Computed({"slope", ops_, "y@GRAD=two.npy"}, "x@GRAD"), (Floats{3, 12}));

  Succeed({"grad", "cube.pbtxt", ops_, "--of=cubes", "--wrt=x", "--out=slopes/m.pdmodel"});
  ExpectRefusal({"run", "slopes", ops_, "x=x.npy", "--fetch=x@GRAD"}, {"cubes@GRAD", "missing"});
}

TEST_F(WritingTest, ACotangentHasTheRankThatItsResultReallyHas) {
  WriteProgram("wrong.pbtxt", Var("x", "2") + Var("y", "2, 1") + Unary("square", "x", "y"));
  Succeed({"grad", "wrong.pbtxt", "--of=y", "--wrt=x", "--out=slopes/m.pdmodel"});
  EXPECT_EQ(Computed({"slopes", "y@GRAD=w.npy"}, "x@GRAD"), (Floats{6, 16}));
}

TEST_F(WritingTest, LoadsOperatorsOnlyWhenAsked) {
  EXPECT_EQ(Computed({"cube.pbtxt", ops_}), Floats{4.5});
  EXPECT_TRUE(Contains(Succeed({"ops", "cube", ops_ + "," SKIFF_OP_LIBRARY_FILE}), "X³"));
  ExpectRefusal({"run", "cube.pbtxt", "x=x.npy"}, {"unsupported operator", "cube"});

  ExpectRefusal({"ops", "--ops=libm.so.6"}, {"--ops", "no such file"});
  ExpectRefusal({"ops", "--ops=x.npy"}, {"x.npy", "cannot be loaded"});
  ExpectRefusal({"ops", "--ops=" SKIFF_OLD_OP_LIBRARY_FILE}, {"built for skiff 0.0.1"});
  std::filesystem::copy(SKIFF_OP_LIBRARY_FILE, "copy.so");
  ExpectRefusal({"ops", ops_ + ",copy.so"}, {"copy.so", "cube"});
}

}  // namespace
}  // namespace skiff::cli
