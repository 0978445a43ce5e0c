#pragma once

#include <variant>

#pragma GCC visibility push(default)
namespace skiff {

struct CPUPlace {
  friend bool operator==(CPUPlace, CPUPlace) = default;
};

struct CUDAPlace {
  int device = 0;

  friend bool operator==(CUDAPlace, CUDAPlace) = default;
};

// Where a program runs.
using Place = std::variant<CPUPlace, CUDAPlace>;

}  // namespace skiff
#pragma GCC visibility pop
