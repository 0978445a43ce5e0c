#pragma once

#include <cstdint>

namespace skiff::ops {

struct Concat {
  int64_t axis;
};

}  // namespace skiff::ops
