#include "operators/families.h"

namespace skiff::ops {

void RegisterLosses(OpRegistry& /*ops*/) {}

}  // namespace skiff::ops
