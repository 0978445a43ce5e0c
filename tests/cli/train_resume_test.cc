// How train stops, and resumes from a checkpoint.

#include <csignal>

#include "tests/cli/train_test.h"

namespace skiff::cli {
namespace {

TEST_F(TrainTest, AResumedRunKeepsWhatIsNotGivenAgain) {
  WriteModel("line", line + Unary("relu", "y", "z"), {1, 1}, {1});
  const Words run =
      fit + Words{"--optimizer=adamw", "--lr=0.03", "--weight_decay=0.3", "--clip_norm=0.7",
                  "--batch_size=2",    "--seed=4",  "--fetch=y",          "--checkpoint_every=1"};
  Succeed(run + Words{"--epochs=5", "--out=whole"});
  Succeed(run + Words{"--epochs=2", "--out=broken"});
  fs::copy("broken", "changed");
  Succeed({"train", "line", "--resume", "--epochs=5", "--out=broken"});
  for (const char* file :
       {"checkpoint.skiff", "inference.pdmodel", "inference.pdiparams", "loss.csv"})
    EXPECT_TRUE(Read(fs::path("broken") / file) == Read(fs::path("whole") / file)) << file;

  // A setting that is given replaces the kept one, for later runs too.
  const float slope = Slope("changed");
  Succeed({"train", "line", "--resume", "--epochs=3", "--lr=0", "--out=changed"});
  EXPECT_EQ(Report({"train", "line", "--resume", "--epochs=4", "--out=changed"})["steps"], 8);
  EXPECT_EQ(Slope("changed"), slope);
}

TEST_F(TrainTest, ACheckpointOfTheFirstReleaseKeepsItsSettings) {
  fs::copy(SKIFF_SOURCE_DIR "/tests/stored/0.1", "old", fs::copy_options::recursive);
  WriteFloats("x.npy", "1, 1", {1});
  WriteFloats("y.npy", "1, 1", {3});
  Succeed(
      {"train", "old/line", "x=x.npy", "label=y.npy", "--epochs=2", "--resume", "--out=old/run"});
  EXPECT_FLOAT_EQ(Slope("old/run"), 2.08f);  // as its README derives
}

TEST_F(TrainTest, AResumedRunNamesWhatChanged) {
  const Words run = fit + Words{"--out=a", "--resume"};
  Succeed(run + Words{"--lr=0.5"});
  Write("a/loss.csv", "\xEF\xBB\xBFstep,loss\r\n1,8\r\n");
  const Result same = Skiff(run + Words{"--lr=0.5", "--epochs=2", "--json"});
  EXPECT_EQ(same.err, "");
  EXPECT_EQ(Json::parse(same.out)["first_loss"], 8);

  WriteFloats("y.npy", "3,", {6, 3, -3});
  fs::remove("a/loss.csv");
  const Result other = Skiff(run + Words{"--epochs=3"});
  EXPECT_EQ(other.status, 0);
  for (const char* part : {"of the data", "lacks the steps from 1 to 2"}) {
    EXPECT_TRUE(Contains(other.err, part));
  }
}

TEST_F(TrainTest, NaNStopsTheRunAndKeepsTheCheckpoint) {
  // The root falls by about a half in each step, until w is negative.
  WriteModel("root", Exported(line + Unary("sqrt", "y", "r"), "r"), {1, 1}, {9});
  WriteFloats("x.npy", "1, 1", {1});
  const Words root = {"train",           "root",   "x=x.npy",    "--loss=r",
                      "--optimizer=sgd", "--lr=8", "--epochs=99"};
  ExpectRefusal(root + Words{"--checkpoint_every=4", "--out=a", "--json"},
                {"step 7", "sqrt (op 2)", "holds step 4"});
  ExpectRefusal(root + Words{"--out=b", "--json"}, {"holds step 6"});
  EXPECT_FALSE(fs::exists("a/inference.pdmodel"));
  EXPECT_EQ(Report({"train", "root", "--out=a", "--resume", "--lr=0"})["steps"], 99);
  EXPECT_GT(Slope("a"), 0);
}

TEST_F(TrainTest, AStoppedOrKilledRunResumesBitForBit) {
  WriteModel("line",
             Var("x", "-1, 1") + Weight("w", "1, 1") + Unary("dropout", "x", "d") +
                 Binary("mul", "d", "w", "y"),
             {1, 1}, {1});
  const Words run = fit + Words{"--batch_size=2", "--checkpoint_every=50", "--seed=3"};
  std::signal(SIGHUP, SIG_DFL);  // The child would inherit what nohup sets.
  for (const int signal : {SIGINT, SIGHUP, SIGKILL}) {
    const fs::path broken = fmt::format("broken{}", signal);
    const Words to_broken = run + Words{"--out=" + broken.string()};
    const pid_t child = Start(to_broken + Words{"--epochs=1000000"});
    for (int waited = 0; waited < 30'000 && !fs::exists(broken / "checkpoint.skiff"); ++waited)
      usleep(1000);
    ExpectRefusal(to_broken, {"another run"});
    kill(child, signal);
    const Result result = Wait(child);
    if (signal != SIGKILL) {
      EXPECT_EQ(result.status, 0) << result.err;
      EXPECT_TRUE(Contains(result.out, "Stopped after step"));
    }

    const std::string epochs =
        fmt::format("--epochs={}", std::ranges::count(Read(broken / "loss.csv"), '\n'));
    Succeed(to_broken + Words{epochs, "--resume"});
    const fs::path whole = fmt::format("whole{}", signal);
    Succeed(run + Words{epochs, "--out=" + whole.string()});
    for (const char* file : {"checkpoint.skiff", "inference.pdiparams", "loss.csv", "loss.svg"}) {
      EXPECT_TRUE(Read(broken / file) == Read(whole / file)) << signal << file;
    }
  }
}

}  // namespace
}  // namespace skiff::cli
