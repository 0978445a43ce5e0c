#pragma once

#include "proto/pir/writer.h"

namespace skiff::pir {

// Turns what a row of the table gave into an operator that Paddle 2 and 3 both run as it was meant.
// It may first emit others that prepare its inputs.
void Adapt(OpDesc& op, Writer& out);

}  // namespace skiff::pir
