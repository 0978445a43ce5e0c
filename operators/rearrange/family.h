#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterChannelGroups(OpRegistry& ops);
void RegisterChannelShuffles(OpRegistry& ops);
void RegisterCrops(OpRegistry& ops);
void RegisterFrames(OpRegistry& ops);
void RegisterPads(OpRegistry& ops);
void RegisterPixelShuffles(OpRegistry& ops);
void RegisterReorgs(OpRegistry& ops);
void RegisterRepeats(OpRegistry& ops);
void RegisterUnfolds(OpRegistry& ops);

inline void RegisterRearrangeFamily(OpRegistry& ops) {
  RegisterChannelGroups(ops);
  RegisterChannelShuffles(ops);
  RegisterCrops(ops);
  RegisterFrames(ops);
  RegisterPads(ops);
  RegisterPixelShuffles(ops);
  RegisterReorgs(ops);
  RegisterRepeats(ops);
  RegisterUnfolds(ops);
}

}  // namespace skiff::ops
