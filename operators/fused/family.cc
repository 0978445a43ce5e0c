#include "operators/fused/family.h"

#include "operators/fused/fused_lines.h"

namespace skiff::ops {

const OpRegistry& LoweredOps() {
  static const OpRegistry kRegistry = [] {
    OpRegistry ops = BuiltinOps();
    // An operator comes after those whose attributes it adopts.
    RegisterAttention(ops);
    RegisterFusedConv(ops);
    RegisterConvDepthwise(ops);
    RegisterFusedLines(ops);
    RegisterGatedConv(ops);
    RegisterLinear(ops);
    RegisterQuantized(ops);
    return ops;
  }();
  return kRegistry;
}

}  // namespace skiff::ops
