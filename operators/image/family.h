#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterInterpolation(OpRegistry& ops);
void RegisterPool3d(OpRegistry& ops);
void RegisterPooling(OpRegistry& ops);
void RegisterPoolingWithIndex(OpRegistry& ops);
void RegisterPrelu(OpRegistry& ops);
void RegisterUnpooling(OpRegistry& ops);

inline void RegisterImageFamily(OpRegistry& ops) {
  RegisterInterpolation(ops);
  RegisterPool3d(ops);
  RegisterPooling(ops);
  RegisterPoolingWithIndex(ops);
  RegisterPrelu(ops);
  RegisterUnpooling(ops);
}

}  // namespace skiff::ops
