#pragma once

#include "proto/pir/syntax.h"
#include "proto/pir/values.h"
#include "proto/pir/writer.h"

namespace skiff::pir {

// Writes an operator that Paddle 2 lacks as several that it has, so that Paddle 2 runs the
// translated program too. The operator's results must be defined. Returns false, having written
// nothing, for any other operator.
bool Decompose(const Op& op, const Bindings& bindings, Writer& out);

}  // namespace skiff::pir
