#pragma once

#include <cstdint>
#include <string>

#include "skiff/program.h"

namespace skiff {

// How a variable depends on the samples of a batch, which says how the ranks' values combine.
struct LossForm {
  enum class Kind : uint8_t {
    kConstant,   // not at all
    kPerSample,  // no operator has reduced the batch yet
    kSum,
    kMean,      // over the elements of `count`
    kQuotient,  // a sum divided by `count`
    kMixed,     // a sum plus something else
    kOther,     // some function of sums and means
  };

  Kind kind = Kind::kConstant;
  std::string count{};
};

// Follows the program from its inputs up to the first operator that writes `loss`.
LossForm FormOf(const Program& program, const std::string& loss);

}  // namespace skiff
