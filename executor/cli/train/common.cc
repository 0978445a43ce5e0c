#include "train/common.h"

#include <atomic>
#include <csignal>
#include <limits>

#include "flags.h"
#include "framework/check.h"
#include "logging.h"
#include "text.h"

namespace skiff::cli {
namespace {

// A signal handler sets this on any thread, so it must be lock-free.
std::atomic<bool> stop_requested = false;

}  // namespace

std::function<bool()> CatchStopRequests() {
  const auto request_stop = [](int) { stop_requested = true; };
  std::signal(SIGINT, request_stop);
  std::signal(SIGTERM, request_stop);
  // Under nohup, the run is meant to outlive its terminal.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) std::signal(SIGHUP, request_stop);
  return [] { return stop_requested.load(); };
}

float NonNegativeFloat(std::string_view flag, double value) {
  if (value >= 0 && value <= std::numeric_limits<float>::max()) return static_cast<float>(value);
  Fail("--{} is {}, expected at least 0 and within the range of float32", flag, value);
}

Optimizer OptimizerFromFlags(const LearningRate& rate) {
  const Regularization regularization{
      .clip_global_norm = NonNegativeFloat("clip_norm", FLAGS_clip_norm),
      .weight_decay = NonNegativeFloat("weight_decay", FLAGS_weight_decay)};
  if (FLAGS_optimizer == "sgd") return Sgd(rate, regularization);
  if (FLAGS_optimizer == "momentum") return Momentum(rate, regularization);
  if (FLAGS_optimizer == "adam") return Adam(rate, regularization);
  if (FLAGS_optimizer == "adamw") return AdamW(rate, regularization);
  Fail("--optimizer is \"{}\", expected sgd, momentum, adam or adamw", FLAGS_optimizer);
}

std::vector<std::string> ParsePatterns(const std::string& list) {
  const std::vector<std::string_view> patterns = Split(list, ',');
  return {patterns.begin(), patterns.end()};
}

train::RunRecordOptions RecordOptionsFor(const Settings& settings) {
  const auto check_notes = [settings](const Settings& earlier) {
    RequireResumable(earlier, settings);
    if (HaveSameData(earlier, settings)) return;
    Warn(train::RunFolder::CheckpointIn(FLAGS_out).string() +
         ": the checksum of the data is not that of the earlier run");
  };
  return {.checkpoint_every = FLAGS_checkpoint_every,
          .title = FLAGS_loss,
          .notes = settings,
          .check_notes = check_notes};
}

ProgressOptions StepProgress(int64_t done, int64_t total) {
  return {.unit = "step",
          .done = done,
          .total = total,
          .stream = FLAGS_json ? stderr : stdout,
          .only_on_terminal = FLAGS_json};
}

std::string Describe(const train::Validation& validation) {
  std::string score = fmt::format("{:.1f}%", 100 * validation.score);
  if (!validation.character_error) return score;
  return fmt::format("{} ({:.2f}% character errors)", score, 100 * *validation.character_error);
}

std::string Describe(const TrainReport& report) {
  std::string text = report.steps < report.planned_steps
                         ? fmt::format("Stopped after step {} of {}; --resume continues from there",
                                       report.steps, report.planned_steps)
                         : "Trained for " + Count(report.steps, "step");
  if (report.loop.samples_by_rank.size() > 1)
    text += " on " + Count(std::ssize(report.loop.samples_by_rank), "rank");
  Rows rows;
  if (report.first_loss && report.final_loss) {
    rows.push_back({"loss", fmt::format("{:.5g} at first, {:.5g} at last", *report.first_loss,
                                        *report.final_loss)});
  }
  if (report.validation) {
    const auto& [metric, before, best] = *report.validation;
    rows.push_back({metric, best.epoch > 0
                                ? fmt::format("{} before, {} after epoch {}, which is exported",
                                              Describe(before), Describe(best), best.epoch)
                                : Describe(before) + " before. No epoch beat that, so the export "
                                                     "has the weights that it started from"});
  }
  rows.insert(rows.end(), {{"program", report.saved.program},
                           {"weights", report.saved.weights},
                           {"checkpoint", report.checkpoint},
                           {"log", report.log},
                           {"curve", report.curve}});
  if (!report.not_in_paddle.empty()) {
    rows.push_back({"note", "Paddle 2.6 cannot run it, as it lacks " + Join(report.not_in_paddle)});
  }
  return text + ":\n" + Table(rows);
}

}  // namespace skiff::cli
