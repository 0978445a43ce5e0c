#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterAnchors(OpRegistry& ops);
void RegisterBoxCoders(OpRegistry& ops);
void RegisterFpn(OpRegistry& ops);
void RegisterNms(OpRegistry& ops);
void RegisterProposals(OpRegistry& ops);

inline void RegisterDetectionFamily(OpRegistry& ops) {
  RegisterAnchors(ops);
  RegisterBoxCoders(ops);
  RegisterFpn(ops);
  RegisterNms(ops);
  RegisterProposals(ops);
}

}  // namespace skiff::ops
