#include "skiff/op_registry.h"

namespace skiff::ops {

void RegisterMoreB([[maybe_unused]] OpRegistry& ops) {}

}  // namespace skiff::ops
