#pragma once

#include "operators/common/definition.h"  // IWYU pragma: export

namespace skiff::ops {

void RegisterSpecialFamily(OpRegistry& ops);

}  // namespace skiff::ops
