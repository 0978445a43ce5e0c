#pragma once

#include <cstdint>
#include <string>

#include "skiff/program.h"

namespace skiff::cli {

// What cross-entropy judges the classes by.
struct ClassScores {
  std::string name;  // of a variable with the output's shape
  bool logits;       // or else probabilities
  int64_t axis;      // of the classes, from 0
};

// Looks for a softmax behind `output`, so that none is applied twice, and follows its axis through
// the operators in between. `rank` is that of the output.
ClassScores FindClassScores(const Program& program, const std::string& output, int rank);

}  // namespace skiff::cli
