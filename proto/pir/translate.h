#pragma once

#include "proto/pir/syntax.h"

namespace skiff::pir {

// The same computation in the operators of Paddle 2. The value 12 becomes the variable "%12". An
// operator with no translation keeps its full name, such as "pd_op.fft_c2c", and is refused by that
// name when something needs it.
ProgramDesc Translate(const Module& module);

}  // namespace skiff::pir
