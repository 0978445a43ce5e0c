// What the commands find out. Each puts its report into words itself; json.cc is the one file that
// includes the JSON library, which is slow to compile.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/model.h"
#include "skiff/op_def.h"
#include "skiff/tasks/results.h"
#include "skiff/train/fine_tuner.h"

namespace skiff::cli {

// The time spent in the operators of one type.
struct ProfileRow {
  std::string type;
  std::string method;  // empty for the reference kernel
  int64_t calls = 0;
  double ms = 0;
  double flops = 0;
};

struct Output {
  std::string name;
  LoDTensor tensor;
  // Relative to --out, and empty without it.
  std::string file{};
  std::vector<std::string> pictures{};
};

struct RunReport {
  std::vector<Output> outputs;
  std::vector<ProfileRow> profile;
};

struct BenchReport {
  int threads = 0;
  int64_t runs = 0;
  double load_ms = 0;
  double first_run_ms = 0;
  double min_ms = 0;
  double median_ms = 0;
  double mean_ms = 0;
  double p90_ms = 0;
  double p99_ms = 0;
  double peak_rss_mb = 0;
  std::vector<ProfileRow> profile{};
};

// An input or output of a program.
struct Port {
  std::string name;
  std::optional<VarDesc> declaration;
};

struct WeightSummary {
  int64_t tensors = 0;
  int64_t elements = 0;
  int64_t present = 0;  // the tensors that could be read
  std::string note{};   // where they are, or what is wrong with them
};

struct FlopCount {
  std::optional<int64_t> count;
  std::string note;  // the shapes that it holds for, or why there is none
};

// How some operators of one type are computed after the passes.
struct Lowered {
  std::string type, method, precision;
  std::string weight_format;  // empty if the weights are not packed

  auto operator<=>(const Lowered&) const = default;
};

struct InspectReport {
  std::string program;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, int64_t> operators;
  std::map<Lowered, int64_t> methods;
  std::vector<std::string> unsupported;
  WeightSummary weights;
  FlopCount flops;
};

struct SavedModel {
  std::string program;
  std::string weights;  // empty if the result has no weights file
};

// A variable, and the one that holds its gradient.
struct GradientName {
  std::string of, name;
};

struct GradReport {
  SavedModel saved;
  std::vector<GradientName> inputs, outputs;
};

struct TrainReport {
  struct Scores {
    std::string metric;
    train::Validation before, best;
  };

  int64_t steps = 0;  // with those of the runs that it resumed
  int64_t planned_steps = 0;
  std::optional<double> first_loss{}, final_loss{};
  SavedModel saved{};
  std::string checkpoint{}, log{}, curve{};
  std::vector<std::string> not_in_paddle{};
  train::LoopResult loop{};
  std::optional<Scores> validation{};
};

struct PictureReport {
  std::string file;
  std::optional<int64_t> page{};  // from 1, in a file that has several
  std::optional<tasks::Result> result{};
  std::string error{};            // why there is no result
  std::string drawing{}, mask{};  // the files that were written
};

// Each is one line. A byte that is not UTF-8 becomes U+FFFD.
std::string ToJson(const RunReport& report);
std::string ToJson(const BenchReport& report);
std::string ToJson(const InspectReport& report);
std::string ToJson(const SavedModel& saved);
std::string ToJson(const GradReport& report);
std::string ToJson(const TrainReport& report);
std::string ToJson(const PictureReport& report);
std::string ToJson(std::span<const OpDef> schemas);

// In the Trace Event format that Perfetto and chrome://tracing open.
std::string ToChromeTrace(std::span<const OpTiming> timings);

}  // namespace skiff::cli
