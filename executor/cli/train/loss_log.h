#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>

#include "train/loss_curve.h"

namespace skiff::cli {

// A CSV file with the loss of each step.
class LossLog {
 public:
  // Keeps the file's rows up to the step `last_kept`, and goes on from there.
  LossLog(std::filesystem::path file, int64_t last_kept);

  // The row is in the file when it returns.
  void Add(int64_t step, double loss);

  std::optional<double> first() const { return first_; }
  std::optional<double> last() const { return last_; }
  const LossCurve& curve() const { return curve_; }

 private:
  // Returns the number of bytes to keep.
  uintmax_t Replay(int64_t last_kept);
  void Remember(int64_t step, double loss);
  void Write(const std::string& line);

  std::filesystem::path file_;
  std::ofstream stream_;
  std::optional<double> first_, last_;
  int64_t last_step_ = 0;
  LossCurve curve_;
};

}  // namespace skiff::cli
