#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include "command.h"
#include "executor/data/files.h"
#include "flags.h"
#include "framework/check.h"
#include "inputs.h"
#include "profile.h"
#include "reports.h"
#include "skiff/threads.h"
#include "text.h"

namespace skiff::cli {
namespace {

using Clock = std::chrono::steady_clock;

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double TimeRun(const Model& model, const Feeds& feeds) {
  const Clock::time_point start = Clock::now();
  const std::vector<LoDTensor> outputs = model.Run(feeds);  // freed after the clock is read
  return MillisecondsSince(start);
}

// Interpolates between the nearest two, as numpy.percentile does.
double Percentile(std::span<const double> sorted, double percent) {
  const double position = percent / 100 * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - static_cast<double>(below));
}

// getrusage is not used, because its peak starts from that of the parent process.
double PeakResidentMiB() {
  constexpr std::string_view kLabel = "\nVmHWM:";
  const std::string status = ReadFile("/proc/self/status");
  const size_t at = status.find(kLabel);
  if (at == std::string::npos) Fail("/proc/self/status does not report the peak memory");
  return std::stod(status.substr(at + kLabel.size())) / 1024;
}

std::string Describe(const BenchReport& report) {
  const auto ms = [](double time) { return fmt::format("{:10.3f} ms", time); };
  return fmt::format("{} on {}:\n", Count(report.runs, "run"), Count(report.threads, "thread")) +
         Table({{"load", ms(report.load_ms)},
                {"first run", ms(report.first_run_ms)},
                {"fastest", ms(report.min_ms)},
                {"median", ms(report.median_ms)},
                {"mean", ms(report.mean_ms)},
                {"p90", ms(report.p90_ms)},
                {"p99", ms(report.p99_ms)},
                {"peak memory", fmt::format("{:10.1f} MiB", report.peak_rss_mb)}}) +
         DescribeProfile(report.profile);
}

std::string Bench(Arguments arguments) {
  if (FLAGS_runs == 0) Fail("--runs is 0, expected at least 1");
  const Clock::time_point start = Clock::now();
  const auto [model, inputs] = LoadModelFromFlags(arguments);
  const double load_ms = MillisecondsSince(start);
  const std::vector<Feeds> sets = ReadFeeds(inputs, model.inputs(), ValueOptionsFromFlags());

  const double first_run_ms = TimeRun(model, sets.front());
  for (uint32_t i = 0; i < FLAGS_warmup; ++i) {
    for (const Feeds& feeds : sets) model.Run(feeds);
  }
  std::vector<double> times(FLAGS_runs);
  for (size_t i = 0; i < times.size(); ++i) times[i] = TimeRun(model, sets[i % sets.size()]);
  std::ranges::sort(times);

  BenchReport report{.threads = Threads::Resolve(FLAGS_threads),
                     .runs = FLAGS_runs,
                     .load_ms = load_ms,
                     .first_run_ms = first_run_ms,
                     .min_ms = times.front(),
                     .median_ms = Percentile(times, 50),
                     .mean_ms = std::reduce(times.begin(), times.end()) / FLAGS_runs,
                     .p90_ms = Percentile(times, 90),
                     .p99_ms = Percentile(times, 99),
                     .peak_rss_mb = PeakResidentMiB()};
  // Profiling gets runs of its own, so that it changes none of the figures above.
  if (!FLAGS_profile.empty()) {
    std::vector<OpTiming> timings;
    for (const Feeds& feeds : sets) model.Run(feeds, {.profile = &timings});
    report.profile = SaveProfile(timings, FLAGS_profile);
  }
  return FLAGS_json ? ToJson(report) : Describe(report);
}

}  // namespace

Command BenchCommand() {
  return {.name = "bench",
          .usage = "MODEL INPUT...",
          .summary = "Times a model's runs, cycling through the shapes of NAME:shape=A,B.",
          .details = kInputHelp,
          .example = "skiff bench recognizer x:shape=1x3x48x320,1x3x48x640 --threads=1",
          .flags = WithModelFlags({{"runs=N"}, {"warmup=N"}, {"profile=FILE"}, {"json"}}),
          .execute = Bench};
}

}  // namespace skiff::cli
