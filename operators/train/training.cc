#include "operators/families.h"

namespace skiff::ops {

void RegisterTraining(OpRegistry& /*ops*/) {}

}  // namespace skiff::ops
