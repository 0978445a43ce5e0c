#pragma once

#include "framework/activity.h"
#include "framework/backward_program.h"

namespace skiff {

// Goes back through the operators on a tape, and appends to `out` the steps that pass the gradients
// of their outputs on to their active inputs. Throws if one that is on the way has no gradient.
void SweepBackward(Draft& draft, Tape& tape, Activity& activity, BackwardProgram& out);

}  // namespace skiff
