#include "executor/graph/widening.h"

#include <algorithm>

namespace skiff {

Widening::Widening(const OpDef& def, const OpContext& inputs) {
  for (const SlotDef& slot : def.inputs) {
    for (const Operand& input : inputs.InList(slot.name)) {
      if (!def.TypesOf(slot).contains(input.dtype)) types_.push_back(input.dtype);
    }
  }
}

// An attribute may name the type of an output, as that of fill_constant does.
void Widening::AddOutput(const Operand& output) {
  if (!DTypeSet(kAllTypes).contains(output.dtype)) types_.push_back(output.dtype);
}

bool Widening::AppliesTo(DType dtype) const { return std::ranges::count(types_, dtype) > 0; }

}  // namespace skiff
