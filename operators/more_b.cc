#include "skiff/op_registry.h"

namespace skiff::ops {

void RegisterAcrossChannels(OpRegistry& ops);
void RegisterChannelShuffles(OpRegistry& ops);
void RegisterCtcAlign(OpRegistry& ops);
void RegisterDeformableConvolutions(OpRegistry& ops);
void RegisterGroupNorms(OpRegistry& ops);
void RegisterPaddedSequences(OpRegistry& ops);
void RegisterPads(OpRegistry& ops);
void RegisterPool3d(OpRegistry& ops);
void RegisterPrelu(OpRegistry& ops);
void RegisterRaggedRecurrences(OpRegistry& ops);
void RegisterRegroupings(OpRegistry& ops);
void RegisterRnn(OpRegistry& ops);
void RegisterSequenceConv(OpRegistry& ops);
void RegisterSequenceExpansions(OpRegistry& ops);
void RegisterSequencePooling(OpRegistry& ops);
void RegisterSequenceReorderings(OpRegistry& ops);
void RegisterUnfolds(OpRegistry& ops);
void RegisterViterbi(OpRegistry& ops);

void RegisterMoreB(OpRegistry& ops) {
  RegisterAcrossChannels(ops);
  RegisterChannelShuffles(ops);
  RegisterCtcAlign(ops);
  RegisterDeformableConvolutions(ops);
  RegisterGroupNorms(ops);
  RegisterPaddedSequences(ops);
  RegisterPads(ops);
  RegisterPool3d(ops);
  RegisterPrelu(ops);
  RegisterRaggedRecurrences(ops);
  RegisterRegroupings(ops);
  RegisterRnn(ops);
  RegisterSequenceConv(ops);
  RegisterSequenceExpansions(ops);
  RegisterSequencePooling(ops);
  RegisterSequenceReorderings(ops);
  RegisterUnfolds(ops);
  RegisterViterbi(ops);
}

}  // namespace skiff::ops
