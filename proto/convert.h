// Between the wire messages and the framework's plain structs.

#pragma once

#include "skiff/framework.pb.h"
#include "skiff/program.h"

namespace skiff {

// It takes `message` apart. `ToWire` gives back what that was.
ProgramDesc FromWire(wire::ProgramDesc& message);
wire::ProgramDesc ToWire(const ProgramDesc& program);

}  // namespace skiff
