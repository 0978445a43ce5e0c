// `skiff train` under mpirun, against the same command in one process.

#include <chrono>
#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "skiff/op_test.h"
#include "skiff/skiff.h"
#include "tests/cli/colour_model.h"

namespace skiff::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

class MpirunTest : public CliTest {
 protected:
  // A small CNN, and 43 samples: the last batch of 10 has 3, which is too few for four ranks.
  // It has no ReLU: rounding can put a value on either side of that kink, and the runs then part.
  void SetUp() override {
    CliTest::SetUp();
    Program main;
    Program startup;
    Builder net(main, startup);
    const Variable hidden = layers::Tanh(nn::Conv2d(net.Data("x", {-1, 1, 6, 6}), 8, 3));
    const Variable logits = nn::Fc(layers::Tanh(nn::Fc(hidden, 32)), 3);
    Executor executor(CPUPlace{});
    executor.Run(startup);
    Export(main, {logits}, executor.scope(), "net/inference");

    const LoDTensor x = op_test::RandomTensor(DType::kFloat32, {43, 1, 6, 6});
    images.assign(x.data<float>().begin(), x.data<float>().end());
    Write("x.npy", Npy("<f4", "43, 1, 6, 6", Bytes(images)));
    std::vector<int64_t> labels(43);
    for (int64_t i = 0; i < 43; ++i) labels[i] = i * i % 3;
    Write("label.npy", Npy("<i8", "43,", Bytes(labels)));
  }

  static Words Train(const std::string& out, const Words& more = {}) {
    return Words{SKIFF_EXECUTABLE,
                 "train",
                 "net",
                 "x=x.npy",
                 "label=label.npy",
                 "--loss=cross_entropy",
                 "--optimizer=momentum",
                 "--lr=0.02",
                 "--batch_size=10",
                 "--epochs=4",
                 "--json",
                 "--out=" + out} +
           more;
  }

  static Words Mpirun(int ranks) {
    return {SKIFF_MPIRUN, "--allow-run-as-root", "--oversubscribe", "-n", std::to_string(ranks)};
  }

  static Json Report(const Words& command) {
    const Result result = Wait(Spawn(command));
    EXPECT_EQ(result.status, 0) << result.err;
    return Json::parse(result.out);  // which fails if more than one rank prints
  }

  static std::vector<double> Losses(const fs::path& run) {
    std::vector<double> losses;
    std::ifstream log(run / "loss.csv");
    for (std::string line; std::getline(log, line) && log.good();) {
      if (line != "step,loss") losses.push_back(std::stod(line.substr(line.find(',') + 1)));
    }
    return losses;
  }

  static void ExpectSameLosses(const fs::path& run, const fs::path& alone) {
    const std::vector<double> got = Losses(run);
    const std::vector<double> expected = Losses(alone);
    ASSERT_EQ(got.size(), expected.size());
    ASSERT_GE(got.size(), 5U);
    for (size_t i = 0; i < got.size(); ++i) EXPECT_NEAR(got[i], expected[i], 1e-5) << "step " << i;
  }

  // Two ranks that would go on for long, each with its process number in the file rankN.
  static pid_t StartLongRun(const std::string& out) {
    const Words noting = {"sh", "-c", R"(echo $$ >rank$OMPI_COMM_WORLD_RANK; exec "$@")", "sh"};
    const pid_t mpirun =
        Spawn(Mpirun(2) + noting + Train(out, {"--epochs=1000000", "--checkpoint_every=3"}));
    for (int i = 0; i < 6000 && Losses(out).size() < 10; ++i) std::this_thread::sleep_for(5ms);
    return mpirun;
  }

  static void Signal(int rank, int signal) {
    ASSERT_EQ(kill(std::stoi(Read("rank" + std::to_string(rank))), signal), 0);
  }

  std::vector<float> images;
};

TEST_F(MpirunTest, RanksShareEachBatchAndFollowOneProcess) {
  EXPECT_EQ(Report(Train("alone"))["samples_by_rank"], Json({172}));
  EXPECT_EQ(Report(Mpirun(2) + Train("two"))["samples_by_rank"], Json({88, 84}));
  // 10 samples are 3, 2, 3 and 2, and the last 3 are 1, 1, 1 and none.
  EXPECT_EQ(Report(Mpirun(4) + Train("four"))["samples_by_rank"], Json({52, 36, 52, 32}));
  ExpectSameLosses("two", "alone");
  ExpectSameLosses("four", "alone");
  EXPECT_TRUE(Contains(Succeed({"inspect", "two/distributed"}), "c_allreduce_sum"));
  EXPECT_FALSE(Contains(Succeed({"inspect", "two"}), "c_allreduce_sum"));
}

TEST_F(MpirunTest, SequencesAreWeightedByTheirRows) {
  const Words lengths = {"x:lod=9,0,1,2,0,0,14,3,5,1,8", "--batch_size=3", "--shuffle=false"};
  Report(Train("alone", lengths));
  Report(Mpirun(2) + Train("two", lengths));
  ExpectSameLosses("two", "alone");
}

TEST_F(MpirunTest, TheSameHoldsOverTcpBetweenTwoHosts) {
  Report(Train("alone"));
  for (const int ranks : {2, 4}) {
    const std::string out = "on" + std::to_string(ranks);
    const Result result =
        Wait(Spawn(Words{SKIFF_SOURCE_DIR "/tests/mpi/on_two_hosts"} + Mpirun(ranks) + Train(out)));
    if (result.status == 77) GTEST_SKIP() << "network namespaces are not allowed here";
    ASSERT_EQ(result.status, 0) << result.err;
    ExpectSameLosses(out, "alone");
    // Each of 20 steps sends the gradient of a layer of 128 × 32, at least.
    EXPECT_GT(std::stoll(Read("received")), 20 * 128 * 32 * 4);
  }
}

TEST_F(MpirunTest, TheDeathOfARankEndsAllAndAnyNumberResumes) {
  for (const int victim : {0, 1}) {
    const std::string out = "run" + std::to_string(victim);
    const pid_t mpirun = StartLongRun(out);
    Signal(victim, SIGKILL);
    const Result result = Wait(mpirun);
    EXPECT_NE(result.status, 0);
    EXPECT_TRUE(Contains(result.err, "rank " + std::to_string(victim)));
    EXPECT_TRUE(Contains(result.err, "signal 9"));

    const int64_t saved = LoadCheckpoint(out + "/checkpoint.skiff").steps;
    EXPECT_GE(saved, 9);
    const Words epochs = {"--epochs=" + std::to_string(saved / 5 + 2)};
    Report((victim == 0 ? Words{} : Mpirun(3)) + Train(out, epochs + Words{"--resume"}));
    Report(Train(out + "-alone", epochs));
    ExpectSameLosses(out, out + "-alone");
  }
}

TEST_F(MpirunTest, EveryRankResumesWithTheSettingsOfTheCheckpoint) {
  Report(Train("alone"));
  Report(Train("run", {"--epochs=1"}));
  Report(Mpirun(2) +
         Words{SKIFF_EXECUTABLE, "train", "net", "--resume", "--epochs=4", "--json", "--out=run"});
  ExpectSameLosses("run", "alone");
}

TEST_F(MpirunTest, ARequestToOneRankStopsAllWithACheckpoint) {
  const pid_t mpirun = StartLongRun("run");
  Signal(1, SIGTERM);
  const Result result = Wait(mpirun);
  ASSERT_EQ(result.status, 0) << result.err;
  const Json report = Json::parse(result.out);
  EXPECT_EQ(report["interrupted"], true);
  EXPECT_EQ(report["steps"], LoadCheckpoint("run/checkpoint.skiff").steps);
}

TEST_F(MpirunTest, AnErrorOfOneRankEndsAllWithItsCause) {
  const Result result = Wait(
      Spawn(Mpirun(1) + Train("run") + Words{":", "-n", "1"} + Train("run", {"--params=gone"})));
  EXPECT_NE(result.status, 0);
  EXPECT_TRUE(Contains(result.err, "skiff: rank 1: --params: gone: no such file"));
}

TEST_F(MpirunTest, RanksWithOtherSettingsAreRefused) {
  const Result result =
      Wait(Spawn(Mpirun(1) + Train("run") + Words{":", "-n", "1"} + Train("run", {"--seed=5"})));
  EXPECT_NE(result.status, 0);
  EXPECT_TRUE(Contains(result.err, "differs between rank 0 and rank 1"));
  EXPECT_FALSE(fs::exists("run"));
}

TEST_F(MpirunTest, AStepThatIsNotFiniteIsReportedOnceAndLeavesACheckpoint) {
  images[size_t{36} * 19] = NAN;  // in rank 1's half of the second batch
  Write("x.npy", Npy("<f4", "43, 1, 6, 6", Bytes(images)));
  const Result result = Wait(Spawn(Mpirun(2) + Train("run", {"--shuffle=false"})));
  EXPECT_NE(result.status, 0);
  EXPECT_TRUE(Contains(result.err, "skiff: step 2 left"));
  EXPECT_TRUE(Contains(result.err, "another rank"));
  EXPECT_EQ(result.err.find("skiff: "), result.err.rfind("skiff: "));
  EXPECT_EQ(LoadCheckpoint("run/checkpoint.skiff").steps, 1);
}

TEST_F(MpirunTest, RanksShareThePicturesOfABatchAndOfAValidation) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const Variable logits = nn::Fc(layers::ReduceMean(net.Data("x", {-1, 3, 4, 4}), {2, 3}), 4);
  Executor executor(CPUPlace{});
  executor.Run(startup);
  Export(main, {logits}, executor.scope(), "colours/inference");
  for (uint8_t i = 0; i < 7; ++i) {
    Write(fmt::format("data/red/{}.png", i), Swatch(200 + i, 0, 9 * i));
    Write(fmt::format("data/blue/{}.png", i), Swatch(9 * i, 0, 200 + i));
  }
  const Words train = {SKIFF_EXECUTABLE, "train",           "colours", "--data=data",
                       "--batch_size=5", "--optimizer=sgd", "--json"};
  const Json alone = Report(train + Words{"--out=alone", "--epochs=3"});
  Report(Mpirun(3) + train + Words{"--out=shared", "--epochs=1"});
  const Json shared = Report(Mpirun(3) + train + Words{"--out=shared", "--epochs=3", "--resume"});
  EXPECT_EQ(shared["samples_by_rank"], Json({10, 10, 4}));
  EXPECT_EQ(shared["validation"], alone["validation"]);
  ASSERT_EQ(Losses("shared").size(), 9);
  for (size_t step = 0; step < 9; ++step)
    EXPECT_NEAR(Losses("shared")[step], Losses("alone")[step], 1e-5);
}

}  // namespace
}  // namespace skiff::cli
