#pragma once

#include "skiff/shape.h"

namespace skiff::ops {

struct Assign {};

struct Unsqueeze {
  Dims axes;
};

}  // namespace skiff::ops
