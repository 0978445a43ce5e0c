#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>

#include "skiff/train/loss_curve.h"

#pragma GCC visibility push(default)
namespace skiff::train {

// A CSV file with the loss of each step, which stays open while this object exists. Only one thread
// at a time may use it.
class LossLog {
 public:
  // Keeps the rows of an existing file up to the step `last_kept`, and appends after them.
  LossLog(std::filesystem::path file, int64_t last_kept);

  // Appends a row and flushes it.
  void Add(int64_t step, double loss);

  // The losses of step 1 and of the latest step, if the log has them.
  std::optional<double> first() const { return first_; }
  std::optional<double> last() const { return last_; }
  const LossCurve& curve() const { return curve_; }

 private:
  // Reads the existing rows, and returns the number of bytes to keep.
  uintmax_t Replay(int64_t last_kept);
  void Remember(int64_t step, double loss);
  void Write(const std::string& line);

  std::filesystem::path file_;
  std::ofstream stream_;
  std::optional<double> first_, last_;
  int64_t last_step_ = 0;
  LossCurve curve_;
};

}  // namespace skiff::train
#pragma GCC visibility pop
