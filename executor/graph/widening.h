// An operator computes on a narrow type that its kernels lack by way of `WideType`.

#pragma once

#include <vector>

#include "skiff/op_context.h"
#include "skiff/op_def.h"

namespace skiff {

// The types that one application of an operator must widen. That then holds for every operand of
// such a type, since a kernel may rely on two of them having the same.
class Widening {
 public:
  Widening(const OpDef& def, const OpContext& inputs);

  void AddOutput(const Operand& output);

  bool IsNeeded() const { return !types_.empty(); }
  bool AppliesTo(DType dtype) const;

 private:
  std::vector<DType> types_;
};

}  // namespace skiff
