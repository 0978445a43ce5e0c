#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>

namespace skiff::cli {

// Shows how a run is going: as a bar on a terminal, and otherwise as a line every few seconds. It
// uses standard output, or with --json standard error if that is a terminal. A write that fails
// does not stop the run.
class Progress {
 public:
  // `done` of the steps were taken before.
  Progress(int64_t done, int64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();  // ends the bar's line

  void Step(double loss);

 private:
  using Clock = std::chrono::steady_clock;

  void Show();

  std::FILE* stream_;
  bool terminal_;
  int64_t first_, done_, total_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point shown_{};
  // Of the steps since then.
  double losses_ = 0;
  int64_t unshown_ = 0;
};

}  // namespace skiff::cli
