#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "skiff/program.h"

namespace skiff {

// How a variable depends on the samples of a batch, which decides how the ranks' values combine.
struct LossForm {
  enum class Kind : uint8_t {
    kConstant,   // It does not depend on them.
    kPerSample,  // No operator has reduced the batch yet.
    kSum,        // It is a sum over the batch.
    kMean,       // It is a mean, a sum divided by a count, or a sum of such terms.
    kMixed,      // It is a sum over the batch plus something else.
    kOther,      // It is any other function of sums and means.
  };

  // What a mean is divided by: the number of a variable's elements, or its value.
  struct Divisor {
    std::string name;
    bool is_value;

    bool operator==(const Divisor&) const = default;
  };

  Kind kind = Kind::kConstant;
  std::vector<Divisor> divisors{};  // the distinct ones of a `kMean`, or that of each sample
};

// Follows the program from its inputs up to the first operator that writes `loss`.
LossForm FormOf(const Program& program, const std::string& loss);

}  // namespace skiff
