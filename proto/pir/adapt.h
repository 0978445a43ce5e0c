#pragma once

#include "proto/pir/writer.h"

namespace skiff::pir {

// Adjusts an operator that came from a row of the table, so that Paddle 2 and Paddle 3 both run it
// with its original meaning. It may first emit operators that prepare its inputs.
void Adapt(OpDesc& op, Writer& out);

}  // namespace skiff::pir
