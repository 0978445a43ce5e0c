// The command grad.

#include "tests/cli/train_test.h"

namespace skiff::cli {
namespace {

TEST_F(TrainTest, GradNestsAndNamesItsResults) {
  // z = (x w)² y, with y = x w and w = 2, is 8 x³.
  const std::string cube =
      line + Unary("square", "y", "s") + Binary("elementwise_mul", "s", "y", "z");
  WriteModel("cube", Exported(cube, "z"), {1, 1}, {2});
  WriteFloats("ones.npy", "3, 1", {1, 1, 1});
  EXPECT_TRUE(
      Contains(Succeed({"grad", "cube", "--of=z", "--wrt=x,w", "--out=d1/net.pdmodel"}), "w@GRAD"));
  const Words inputs = {"x=x.npy", "z@GRAD=ones.npy"};
  EXPECT_EQ(Compute(Words{"d1"} + inputs, 0), (Floats{8, 64, -8}));
  EXPECT_EQ(Compute(Words{"d1"} + inputs, 1), (Floats{24, 96, 24}));
  EXPECT_EQ(Compute(Words{"d1"} + inputs, 2), Floats{3 * 4 * (1 + 8 - 1)});

  const Json second = Report({"grad", "d1", "--of=x@GRAD", "--wrt=x", "--out=d2/net.pbtxt"});
  EXPECT_EQ(second["inputs"][0]["name"], "x@GRAD@GRAD");
  EXPECT_EQ(second["outputs"][0]["name"], "x@GRAD_2");
  EXPECT_EQ(Compute(Words{"d2", "x@GRAD@GRAD=ones.npy"} + inputs, 3), (Floats{48, 96, -48}));
  EXPECT_EQ(Report({"grad", "d1", "--of=z", "--wrt=x", "--out=d3/net.pbtxt"})["inputs"][0]["name"],
            "z@GRAD_2");
}

TEST_F(TrainTest, GradLetsOnlyAHigherOrderVanish) {
  Succeed({"grad", "line", "--of=y", "--wrt=x", "--out=d1/net.pdmodel"});
  Succeed({"grad", "d1", "--of=x@GRAD", "--wrt=x", "--out=d2/net.pdmodel"});
  EXPECT_EQ(Compute({"d2", "x=x.npy", "y@GRAD=x.npy", "x@GRAD@GRAD=x.npy", "--fetch=x@GRAD_2"}),
            Floats(3));

  ExpectRefusal({"grad", "line", "--of=w", "--wrt=x", "--out=no.pdmodel"},
                {"no gradient", "\"x\""});
  ExpectRefusal({"grad", "line", "--of=y", "--wrt=q", "--out=no.pdmodel"}, {"--wrt", "\"q\""});
  ExpectRefusal({"grad", "line", "--of=y", "--wrt=x,x", "--out=no.pdmodel"}, {"twice"});
  ExpectRefusal({"grad", "line", "--of=y", "--wrt=x", "--out=line/net.pbtxt"}, {"the source"});
  ExpectRefusal({"grad", "line", "--of=y"}, {"--wrt"});
  EXPECT_FALSE(fs::exists("no.pdmodel"));
}

}  // namespace
}  // namespace skiff::cli
