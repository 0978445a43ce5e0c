#include "skiff/op_registry.h"

namespace skiff::ops {

void RegisterMoreA([[maybe_unused]] OpRegistry& ops) {}

}  // namespace skiff::ops
