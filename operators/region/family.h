#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterPrRoiPool(OpRegistry& ops);
void RegisterRegionPooling(OpRegistry& ops);
void RegisterRegionWarps(OpRegistry& ops);

inline void RegisterRegionFamily(OpRegistry& ops) {
  RegisterPrRoiPool(ops);
  RegisterRegionPooling(ops);
  RegisterRegionWarps(ops);
}

}  // namespace skiff::ops
