#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <optional>

namespace skiff::cli {

struct ProgressOptions {
  const char* unit;  // such as "step"
  int64_t done = 0;  // by earlier runs
  int64_t total = 0;
  std::FILE* stream = stderr;
  bool only_on_terminal = false;
};

// Shows how a run is going: as a bar on a terminal, and otherwise as a line every few seconds. A
// write that fails does not stop the run.
class Progress {
 public:
  explicit Progress(const ProgressOptions& options);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();  // ends the bar's line

  // The first loss is shown at once. Without losses, a short run shows nothing.
  void Step(std::optional<double> loss = {});
  // Takes the bar off the terminal until the next step, so that other text can be printed.
  void Hide();

 private:
  using Clock = std::chrono::steady_clock;

  void Show();

  ProgressOptions options_;
  bool terminal_;
  int64_t done_;
  Clock::time_point start_ = Clock::now();
  std::optional<Clock::time_point> shown_;
  bool hidden_ = false;
  // The sum of the losses since the last update of the display, and their number.
  std::optional<double> losses_;
  int64_t unshown_ = 0;
};

}  // namespace skiff::cli
