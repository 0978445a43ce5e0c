#include "executor/graph/widening.h"

#include <algorithm>
#include <optional>

namespace skiff {

Widening::Widening(const OpDef& def, const OpContext& inputs) {
  std::optional<DType> shared;  // by the slots that have the operator's element type
  for (const SlotDef& slot : def.inputs) {
    for (const Operand& input : inputs.InList(slot.name)) {
      if (!def.TypesOf(slot).contains(input.dtype)) types_.push_back(input.dtype);
      if (!slot.types.empty()) continue;
      if (shared && shared != input.dtype) {
        for (const DType dtype : {*shared, input.dtype}) {
          if (IsHalf(dtype)) types_.push_back(dtype);
        }
      }
      shared = input.dtype;
    }
  }
}

// An attribute may name the type of an output, as that of fill_constant does.
void Widening::AddOutput(const Operand& output) {
  if (!DTypeSet(kAllTypes).contains(output.dtype)) types_.push_back(output.dtype);
}

bool Widening::AppliesTo(DType dtype) const { return std::ranges::count(types_, dtype) > 0; }

}  // namespace skiff
