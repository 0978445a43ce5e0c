// How train cuts its inputs into batches.

#include "tests/cli/train_test.h"

namespace skiff::cli {
namespace {

TEST_F(TrainTest, CutsBySequence) {
  // Each box lies inside its image, whose pixels are all alike.
  WriteModel("pool",
             Var("x", "-1, 1, 2, 2") + Var("rois", "-1, 4") + Weight("w", "1, 1") +
                 Op("prroi_pool", In("X", "x") + In("ROIs", "rois") + Out("Out", "p")) +
                 Binary("mul", "p", "w", "y"),
             {1, 1}, {1});
  WriteFloats("x.npy", "3, 1, 2, 2", {1, 1, 1, 1, 5, 5, 5, 5, 2, 2, 2, 2});
  WriteFloats("rois.npy", "4, 4", {0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1});
  WriteFloats("y.npy", "4,", {3, 15, 15, 6});
  const Json report = Report({"train", "pool", "x=x.npy", "rois=rois.npy", "rois:lod=1,2,1",
                              "label=y.npy", "--loss=mse", "--batch_size=2", "--epochs=60",
                              "--optimizer=sgd", "--lr=0.02", "--out=a"});
  EXPECT_EQ(report["steps"], 120);
  EXPECT_NEAR(Slope("a"), 3, 1e-4);
  EXPECT_EQ(report["not_in_paddle"], Json::array({"prroi_pool"}));
}

TEST_F(TrainTest, PassesOverABatchOfEmptySequences) {
  const Words flags = {"x:lod=2,0,1", "--batch_size=1", "--shuffle=false", "--optimizer=sgd",
                       "--lr=0.125"};
  Succeed(fit + flags + Words{"label:lod=2,0,1", "--out=a"});
  EXPECT_EQ(Read("a/loss.csv"), "step,loss\n1,10\n2,0\n3,0.5625\n");
  EXPECT_EQ(Slope("a"), 2.4375f);
  // Three labels may be for the three rows, or for the three sequences.
  ExpectRefusal(fit + flags + Words{"--out=b"}, {"give label:lod="});
  Succeed(fit + Words{"x:lod=1,1,1", "--out=b"});
  // They may also follow either of two inputs.
  WriteModel("line", Var("a", "-1") + line, {1, 1}, {1});
  ExpectRefusal(fit + Words{"a:shape=3", "a:lod=1,2", "x:lod=2,1", "--out=c"}, {"give label:lod="});
}

TEST_F(TrainTest, CutsAPlainInputLikeAnyLevelOfAnyLoD) {
  WriteModel("line", Var("a", "-1") + line, {1, 1}, {1});
  const Words run =
      fit + Words{"--batch_size=1", "--shuffle=false", "--optimizer=sgd", "--lr=0.125"};
  Succeed(run + Words{"a:shape=5", "a:lod=1,4", "x:lod=2,1", "--out=second_input"});
  Succeed(run + Words{"a:shape=7", "a:lod=2,1/3,2,2", "--out=inner_level"});
  for (const fs::path folder : {"second_input", "inner_level"}) {
    EXPECT_EQ(Read(folder / "loss.csv"), "step,loss\n1,10\n2,0.5625\n");
  }
}

}  // namespace
}  // namespace skiff::cli
