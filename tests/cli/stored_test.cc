// The commands, flags and JSON of skiff 0.1, on the files that it wrote. Later releases must pass
// this with no edit.

#include <nlohmann/json.hpp>

#include "tests/cli/cli_test.h"

namespace skiff::cli {
namespace {

class Release01Test : public CliTest {
 protected:
  void SetUp() override {
    CliTest::SetUp();
    std::filesystem::copy(SKIFF_SOURCE_DIR "/tests/stored/0.1", ".",
                          std::filesystem::copy_options::recursive);
    Write("x.npy", Npy("<f4", "1, 1", Bytes<float>({1})));
    Write("y.npy", Npy("<f4", "1, 1", Bytes<float>({3})));
  }

  static nlohmann::json Report(const Words& words, const Words& keys) {
    const auto report = nlohmann::json::parse(Succeed(words + Words{"--json"}));
    for (const std::string& key : keys) EXPECT_TRUE(report.contains(key)) << key;
    return report;
  }

  static float Predict(const std::string& model) {
    const auto report = Report({"run", model, "x=x.npy", "--out=out", "--threads=1"}, {"outputs"});
    return ReadValues<float>("out/" + report["outputs"][0]["file"].get<std::string>()).at(0);
  }
};

TEST_F(Release01Test, ARunResumes) {
  EXPECT_FLOAT_EQ(Predict("run"), 1.4f);
  const auto report =
      Report({"train", "line", "x=x.npy", "label=y.npy", "--loss=mse", "--optimizer=momentum",
              "--lr=0.1", "--epochs=2", "--resume", "--out=run"},
             {"steps", "interrupted", "program", "weights", "checkpoint", "log", "curve",
              "not_in_paddle", "samples_by_rank"});
  EXPECT_EQ(report["first_loss"], 4);
  EXPECT_NEAR(report["final_loss"].get<double>(), 2.56, 1e-5);
  EXPECT_FLOAT_EQ(Predict("run"), 2.08f);
}

TEST_F(Release01Test, TheOtherCommandsKeepTheirReports) {
  Report({"inspect", "line", "x:shape=2x1"},
         {"program", "inputs", "outputs", "operators", "unsupported", "weights", "flops"});
  Report({"bench", "line", "x:shape=2x1", "--runs=2", "--warmup=0"},
         {"threads", "runs", "load_ms", "first_run_ms", "min_ms", "median_ms", "mean_ms", "p90_ms",
          "p99_ms", "peak_rss_mb"});
  Report({"convert", "line", "--out=text/net.pbtxt"}, {"program", "weights"});
  EXPECT_EQ(Predict("text"), 1);
  Report({"grad", "line", "--of=y", "--wrt=x", "--out=slope/net.pdmodel"}, {"inputs", "outputs"});
  Report({"ops", "relu"}, {"operators"});
}

}  // namespace
}  // namespace skiff::cli
