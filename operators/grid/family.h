#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterAffineGrids(OpRegistry& ops);
void RegisterGridSampler(OpRegistry& ops);

inline void RegisterGridFamily(OpRegistry& ops) {
  RegisterAffineGrids(ops);
  RegisterGridSampler(ops);
}

}  // namespace skiff::ops
