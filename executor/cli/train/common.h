// What training on arrays and on pictures share.

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "progress.h"
#include "reports.h"
#include "skiff/optimizer.h"
#include "train/settings.h"

namespace skiff::cli {

// From here on, Ctrl-C, a request to terminate and the loss of the terminal do not end the process.
// The result says whether one has come.
std::function<bool()> CatchStopRequests();

float NonNegativeFloat(std::string_view flag, double value);
Optimizer OptimizerFromFlags(const LearningRate& rate);
std::vector<std::string> ParsePatterns(const std::string& list);

// They refuse to resume a run whose settings do not fit these.
train::RunRecordOptions RecordOptionsFor(const Settings& settings);

ProgressOptions StepProgress(int64_t done, int64_t total);

std::string Describe(const train::Validation& validation);
std::string Describe(const TrainReport& report);

}  // namespace skiff::cli
