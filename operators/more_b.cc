#include "skiff/op_registry.h"

namespace skiff::ops {

void RegisterPrelu(OpRegistry& ops);
void RegisterRaggedRecurrences(OpRegistry& ops);
void RegisterRegroupings(OpRegistry& ops);
void RegisterRnn(OpRegistry& ops);
void RegisterSequenceExpansions(OpRegistry& ops);
void RegisterViterbi(OpRegistry& ops);

void RegisterMoreB(OpRegistry& ops) {
  RegisterPrelu(ops);
  RegisterRaggedRecurrences(ops);
  RegisterRegroupings(ops);
  RegisterRnn(ops);
  RegisterSequenceExpansions(ops);
  RegisterViterbi(ops);
}

}  // namespace skiff::ops
