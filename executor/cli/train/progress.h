#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>

namespace skiff::cli {

// Shows how a run is going: as a bar on a terminal, and otherwise as a line every few seconds. A
// write that fails does not stop the run.
class Progress {
 public:
  // `done` is the number of steps that earlier runs took. Progress goes to standard output, or with
  // `keep_stdout_clean` to standard error, and then only if that is a terminal.
  Progress(int64_t done, int64_t total, bool keep_stdout_clean);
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
  // The sum of the losses since the last update of the display, and their number.
  double losses_ = 0;
  int64_t unshown_ = 0;
};

}  // namespace skiff::cli
