// The command train: its optimisers, files, progress and refusals.

#include "tests/cli/train_test.h"

namespace skiff::cli {
namespace {

// Here no MPI answers, whether or not skiff was built with one.
TEST_F(TrainTest, RefusesToBeOneOfSeveralProcessesThatTrainAlone) {
  const Result result =
      Wait(Spawn(Words{"/usr/bin/env", "SLURM_STEP_NUM_TASKS=2", SKIFF_EXECUTABLE} + fit +
                 Words{"--out=run"}));
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(Contains(result.err, "MPI"));
  EXPECT_TRUE(Contains(result.err, "2 processes"));
  EXPECT_FALSE(fs::exists("run"));
}

TEST_F(TrainTest, TakesUnevenBatchesAndLeavesItsFiles) {
  const Words flags = {"--optimizer=sgd", "--lr=0.125", "--batch_size=2", "--shuffle=false"};
  const Json report = Report(fit + flags + Words{"--out=a"});
  // On x = (1, 2), the loss is 2.5 (w - 3)², so w goes to 2.25. On x = -1 it is (w - 3)².
  EXPECT_EQ(report["steps"], 2);
  EXPECT_EQ(report["first_loss"], 10);
  EXPECT_EQ(report["final_loss"], 0.5625);
  EXPECT_EQ(Read("a/loss.csv"), "step,loss\n1,10\n2,0.5625\n");
  EXPECT_TRUE(Contains(Read("a/loss.svg"), "points='380.0,50.0 690.0,333.1 '"));
  EXPECT_EQ(Compute({"a", "x=x.npy"}), (Floats{2.4375f, 4.875f, -2.4375f}));

  const std::string text = Succeed(fit + flags + Words{"--out=b"});
  EXPECT_TRUE(text.starts_with("step 1/2  loss 10  ")) << text;
  EXPECT_TRUE(Contains(text, "steps/s  0:00 left\nTrained for 2 steps"));
}

TEST_F(TrainTest, EveryOptimiserFitsAnExport) {
  WriteModel("line", Exported(line, "y"), {1, 1}, {1});
  for (const std::string name : {"sgd", "momentum", "adam", "adamw"}) {
    Succeed(fit + Words{"--optimizer=" + name, "--lr=0.05", "--epochs=700", "--weight_decay=0",
                        "--out=" + name});
    EXPECT_NEAR(Slope(name), 3, 1e-3) << name;
  }
  EXPECT_TRUE(Contains(Read("adam/loss.svg"), "means of 2"));
}

TEST_F(TrainTest, ClosedStreamsDoNotSpoilTheLog) {
  ExpectRefusal(fit + Words{"--out=a"}, {"standard output"}, kClosed);
  EXPECT_EQ(Read("a/loss.csv"), "step,loss\n1,8\n");
  EXPECT_GT(Slope("a"), 1);
}

std::string FillOne(const std::string& name, const std::string& value) {
  return Op("fill_constant", Out("Out", name) + R"(attrs { name: "shape" type: LONGS longs: 1 }
      attrs { name: "value" type: FLOAT f: )" +
                                 value + "}");
}

TEST_F(TrainTest, RunsAProgramThatHasItsOwnOptimiser) {
  WriteProgram("startup.pbtxt", Weight("w", "1") + FillOne("w", "5"));
  WriteProgram("own.pbtxt", Var("x", "1") + Weight("w", "1") +
                                Binary("elementwise_mul", "x", "w", "a<b") +
                                FillOne("rate", "0.5") +
                                Op("sgd", In("Param", "w") + In("Grad", "x") +
                                              In("LearningRate", "rate") + Out("ParamOut", "w")));
  const Words own = {"train", "own.pbtxt", "x=y.npy", "--batch_size=1", "--out=a"};
  ExpectRefusal(own + Words{"--loss=a<b"}, {"lacks the weight \"w\"", "--startup"});
  ExpectRefusal(own + Words{"--loss=a<b", "--lr=1"}, {"own optimiser", "--lr"});
  ExpectRefusal(own + Words{"--loss=mse"}, {"own optimiser", "--loss"});
  Succeed(own + Words{"--loss=a<b", "--startup=startup.pbtxt"});
  EXPECT_EQ(Slope("a"), 5 - 0.5 * (3 + 6 - 3));
  EXPECT_TRUE(Contains(Read("a/loss.svg"), ">a&lt;b<"));
}

TEST_F(TrainTest, SetsTheConstantRateOfAProgramsOwnOptimiser) {
  WriteProgram("startup.pbtxt", Weight("w", "1") + Weight("learning_rate_0", "1") +
                                    FillOne("w", "5") + FillOne("learning_rate_0", "0"));
  WriteProgram("own.pbtxt",
               Var("x", "1") + Weight("w", "1") + Weight("learning_rate_0", "1") +
                   Binary("elementwise_mul", "x", "w", "y") +
                   Op("sgd", In("Param", "w") + In("Grad", "x") +
                                 In("LearningRate", "learning_rate_0") + Out("ParamOut", "w")));
  const Words own = {"train",
                     "own.pbtxt",
                     "x=y.npy",
                     "--batch_size=1",
                     "--out=a",
                     "--loss=y",
                     "--startup=startup.pbtxt"};
  ExpectRefusal(own, {"is 0", "--lr"});
  Succeed(own + Words{"--lr=0.5"});
  EXPECT_EQ(Slope("a"), 5 - 0.5 * 6);
  Succeed(own + Words{"--resume", "--epochs=2"});
  EXPECT_EQ(Slope("a"), 5 - 0.5 * 12);
  Succeed(own + Words{"--resume", "--epochs=3", "--lr=0.25"});
  EXPECT_EQ(Slope("a"), 5 - 0.5 * 12 - 0.25 * 6);
}

TEST_F(TrainTest, RefusesAndLosesNothing) {
  const Words to_a = fit + Words{"--out=a"};
  ExpectRefusal(to_a + Words{"--freeze=conv*"}, {"--freeze", "conv*"});
  ExpectRefusal(to_a + Words{"--freeze=w"}, {"nothing to train"});
  ExpectRefusal(to_a + Words{"--optimizer=lion"}, {"lion", "adamw"});
  ExpectRefusal(to_a + Words{"--lr=-1"}, {"--lr is -1"});
  ExpectRefusal(to_a + Words{"--lr=1e60"}, {"--lr is 1e+60"});
  ExpectRefusal(to_a + Words{"--clip_norm=nan"}, {"--clip_norm is nan"});
  ExpectRefusal(to_a + Words{"--batch_size=0"}, {"--batch_size"});
  ExpectRefusal(to_a + Words{"--loss=hinge"}, {"--loss", "hinge", "mse"});
  ExpectRefusal(to_a + Words{"--fetch=nothing"}, {"nothing"});
  ExpectRefusal({"train", "line", "x=x.npy", "--loss=mse", "--out=a"}, {"label=FILE"});
  ExpectRefusal({"train", "line", "x=x.npy", "label:shape=4", "--loss=mse", "--out=a"},
                {"3 rows", "4 rows"});
  ExpectRefusal({"train", "line", "x=x.npy", "label:shape=3x2", "--loss=mse", "--out=a"},
                {"[3, 2]"});
  EXPECT_FALSE(fs::exists("a"));
  ExpectRefusal(fit + Words{"--out=line"}, {"holds a model", "--out"});

  Succeed(to_a);
  const std::string checkpoint = Read("a/checkpoint.skiff");
  ExpectRefusal(to_a, {"earlier run", "--resume"});
  ExpectRefusal(to_a + Words{"--resume", "--batch_size=2"}, {"--batch_size", "32"});
  ExpectRefusal({"train", "a", "x=x.npy", "label=y.npy", "--loss=mse", "--out=a", "--resume"},
                {"the source"});
  EXPECT_EQ(Read("a/checkpoint.skiff"), checkpoint);
  Write("a/checkpoint.skiff", checkpoint.substr(0, 100));
  ExpectRefusal(to_a + Words{"--resume"}, {"checkpoint.skiff", "cut short"});
  EXPECT_EQ(Read("a/loss.csv"), "step,loss\n1,8\n");
}

TEST_F(TrainTest, DrawsABarOnATerminal) {
  const int screen = posix_openpt(O_RDWR | O_NOCTTY);
  if (screen < 0) GTEST_SKIP() << "skipped: there are no pseudo-terminals";
  ASSERT_EQ(unlockpt(screen), 0);
  const int terminal = open(ptsname(screen), O_WRONLY | O_NOCTTY);
  EXPECT_EQ(Skiff(fit + Words{"--epochs=2", "--out=a"}, terminal).status, 0);
  close(terminal);
  std::string shown;
  for (char c = 0; read(screen, &c, 1) == 1;) shown += c;
  close(screen);
  EXPECT_TRUE(Contains(shown, "\r[==========          ] step 1/2  loss 8  "));
  EXPECT_TRUE(Contains(shown, "\r[====================] step 2/2"));
}

}  // namespace
}  // namespace skiff::cli
