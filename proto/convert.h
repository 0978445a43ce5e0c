// Converts between the protobuf messages and the framework's plain structs.

#pragma once

#include "skiff/framework.pb.h"
#include "skiff/program.h"

namespace skiff {

// Moves the contents out of `message`. `ToWire` of the result gives the original message back.
ProgramDesc FromWire(wire::ProgramDesc& message);
wire::ProgramDesc ToWire(const ProgramDesc& program);

}  // namespace skiff
