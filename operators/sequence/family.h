#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterAlignmentLosses(OpRegistry& ops);
void RegisterCtcAlign(OpRegistry& ops);
void RegisterPaddedSequences(OpRegistry& ops);
void RegisterRegroupings(OpRegistry& ops);
void RegisterRowConv(OpRegistry& ops);
void RegisterSequenceConv(OpRegistry& ops);
void RegisterSequenceExpansions(OpRegistry& ops);
void RegisterSequenceIndexing(OpRegistry& ops);
void RegisterSequencePooling(OpRegistry& ops);
void RegisterSequenceReorderings(OpRegistry& ops);
void RegisterTokenOperators(OpRegistry& ops);

inline void RegisterSequenceFamily(OpRegistry& ops) {
  RegisterAlignmentLosses(ops);
  RegisterCtcAlign(ops);
  RegisterPaddedSequences(ops);
  RegisterRegroupings(ops);
  RegisterRowConv(ops);
  RegisterSequenceConv(ops);
  RegisterSequenceExpansions(ops);
  RegisterSequenceIndexing(ops);
  RegisterSequencePooling(ops);
  RegisterSequenceReorderings(ops);
  RegisterTokenOperators(ops);
}

}  // namespace skiff::ops
