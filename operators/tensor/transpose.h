#pragma once

#include "skiff/shape.h"

namespace skiff::ops {

struct Transpose {
  Dims order;
  // Paddle's operator drops the LoD. A change of layout that a pass inserts must not.
  bool keeps_lod = false;
};

}  // namespace skiff::ops
