#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "skiff/program.h"

namespace skiff {

// How a variable depends on the samples of a batch, which says how the ranks' values combine.
struct LossForm {
  enum class Kind : uint8_t {
    kConstant,   // not at all
    kPerSample,  // no operator has reduced the batch yet
    kSum,
    kMean,   // or a sum divided by something, or several of either added up
    kMixed,  // a sum plus something else
    kOther,  // some function of sums and means
  };

  // What a mean is divided by: the number of a variable's elements, or its value.
  struct Divisor {
    std::string name;
    bool is_value;

    bool operator==(const Divisor&) const = default;
  };

  Kind kind = Kind::kConstant;
  std::vector<Divisor> divisors{};  // of `kMean`, each once
};

// Follows the program from its inputs up to the first operator that writes `loss`.
LossForm FormOf(const Program& program, const std::string& loss);

}  // namespace skiff
