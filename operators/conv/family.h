#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterConv3d(OpRegistry& ops);
void RegisterConvolutions(OpRegistry& ops);
void RegisterDeformableConvolutions(OpRegistry& ops);

inline void RegisterConvFamily(OpRegistry& ops) {
  RegisterConv3d(ops);
  RegisterConvolutions(ops);
  RegisterDeformableConvolutions(ops);
}

}  // namespace skiff::ops
