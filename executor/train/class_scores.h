#pragma once

#include <cstdint>
#include <string>

#include "skiff/program.h"

namespace skiff::train {

// The variable that cross-entropy takes as the scores of the classes.
struct ClassScores {
  std::string name;  // of a variable with the output's shape
  bool logits;       // false if it holds probabilities
  int64_t axis;      // the axis of the classes; never negative
};

// Looks for a softmax behind `output`, so that none is applied twice, and follows its axis through
// the operators in between. `rank` is that of the output.
ClassScores FindClassScores(const Program& program, const std::string& output, int rank);

}  // namespace skiff::train
