#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterCtcAlign(OpRegistry& ops);
void RegisterPaddedSequences(OpRegistry& ops);
void RegisterRegroupings(OpRegistry& ops);
void RegisterSequenceConv(OpRegistry& ops);
void RegisterSequenceExpansions(OpRegistry& ops);
void RegisterSequencePooling(OpRegistry& ops);
void RegisterSequenceReorderings(OpRegistry& ops);

inline void RegisterSequenceFamily(OpRegistry& ops) {
  RegisterCtcAlign(ops);
  RegisterPaddedSequences(ops);
  RegisterRegroupings(ops);
  RegisterSequenceConv(ops);
  RegisterSequenceExpansions(ops);
  RegisterSequencePooling(ops);
  RegisterSequenceReorderings(ops);
}

}  // namespace skiff::ops
