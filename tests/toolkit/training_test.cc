// A training run with no command line.

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "skiff/data/data_set.h"
#include "skiff/skiff.h"
#include "skiff/train/objective.h"
#include "skiff/train/run_record.h"
#include "tests/support.h"

namespace skiff::train {
namespace {

// The model computes y = x w + b, and the data follow y = 3 x.
class TrainingRun : public testing::Test {
 protected:
  void SetUp() override {
    Builder net(model, startup);
    output = nn::Fc(net.Data("x", {-1, 1}), 1).name();
  }

  void TearDown() override { std::filesystem::remove_all(path); }

  // Trains until `steps` steps have been taken in all, and returns how many this call took.
  int64_t Train(int64_t steps, bool resume, const RunRecordOptions& options = {}) {
    const Objective objective =
        BuildObjective(model, feeds, {.loss = "mse", .optimizer = Sgd(0.1f), .startup = startup});
    data::DataSet batches(feeds, {.batch_size = 2});
    Trainer trainer(objective.main, objective.startup, objective.loss);
    RunRecord record(RunFolder({.path = path, .resume = resume}), trainer, options);
    const int64_t before = trainer.steps();
    while (trainer.steps() < steps) record.Add(trainer.Step(batches.Batch(trainer.steps())).loss);
    record.End();
    Export(model, {output}, trainer.scope(), record.folder().prefix());
    record.folder().CopyCompanionFiles();
    return steps - before;
  }

  const std::filesystem::path path = testing::TempDir() + "skiff-run-" + std::to_string(getpid());
  Program model, startup;
  std::string output;
  Feeds feeds = {{"x", LoDTensor::From<float>({3, 1}, {1, 2, -1})},
                 {"label", LoDTensor::From<float>({3}, {3, 6, -3})}};
};

TEST_F(TrainingRun, ResumesAndExports) {
  EXPECT_EQ(Train(10, /*resume=*/false, {.notes = {{"data", "line"}}}), 10);
  Notes seen;
  EXPECT_EQ(Train(200, /*resume=*/true, {.check_notes = [&](const Notes& notes) { seen = notes; }}),
            190);
  EXPECT_EQ(seen, (Notes{{"data", "line"}}));
  EXPECT_TRUE(std::filesystem::exists(path / "loss.svg"));
  const Feeds ten = {{"x", LoDTensor::From<float>({1, 1}, {10})}};
  EXPECT_NEAR(Model::Load(path).Run(ten)[0].data<float>()[0], 30, 1e-3);
}

TEST_F(TrainingRun, TheFolderIsLockedWhileItIsInUse) {
  const auto open = [&] { return RunFolder({.path = path}); };
  {
    const RunFolder folder = open();
    EXPECT_TRUE(Throws(ErrorKind::kValue, "another run", open));
  }
  EXPECT_NO_THROW(open());
}

TEST_F(TrainingRun, ErrorsNameTheOption) {
  Train(1, /*resume=*/false);
  EXPECT_TRUE(Throws(ErrorKind::kValue, "RunFolderOptions::resume", [&] { Train(2, false); }));

  const auto refuses = [&](const ObjectiveOptions& options, const char* message) {
    return Throws(ErrorKind::kValue, message, [&] { BuildObjective(model, feeds, options); });
  };
  EXPECT_TRUE(refuses({.loss = "hinge"}, "ObjectiveOptions::loss is \"hinge\""));
  const Objective objective = BuildObjective(model, feeds, {.loss = "mse", .startup = startup});
  model = objective.main;
  EXPECT_TRUE(
      refuses({.loss = objective.loss, .optimizer = Sgd(1)}, "ObjectiveOptions::optimizer"));
  EXPECT_TRUE(refuses({.loss = objective.loss, .freeze = {"*"}}, "ObjectiveOptions::freeze"));
}

}  // namespace
}  // namespace skiff::train
