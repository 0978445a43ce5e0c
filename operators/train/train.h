// The parts of `RegisterTraining`.

#pragma once

#include "skiff/op_registry.h"

namespace skiff::ops {

void RegisterNorms(OpRegistry& ops);
void RegisterRandom(OpRegistry& ops);
void RegisterUpdates(OpRegistry& ops);

}  // namespace skiff::ops
