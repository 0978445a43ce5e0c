#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterAnchors(OpRegistry& ops);
void RegisterBoxCoders(OpRegistry& ops);
void RegisterFocalLoss(OpRegistry& ops);
void RegisterFpn(OpRegistry& ops);
void RegisterMatching(OpRegistry& ops);
void RegisterNms(OpRegistry& ops);
void RegisterProposals(OpRegistry& ops);
void RegisterYoloLoss(OpRegistry& ops);

inline void RegisterDetectionFamily(OpRegistry& ops) {
  RegisterAnchors(ops);
  RegisterBoxCoders(ops);
  RegisterFocalLoss(ops);
  RegisterFpn(ops);
  RegisterMatching(ops);
  RegisterNms(ops);
  RegisterProposals(ops);
  RegisterYoloLoss(ops);
}

}  // namespace skiff::ops
