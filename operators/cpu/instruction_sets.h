// Which instructions the tuned kernels use. By default that is the best that the CPU has, and the
// environment variable SKIFF_MAX_ISA can set a limit.

#pragma once

namespace skiff::ops::cpu {

// Applies that limit. Call it before any kernel is chosen. It throws if the value is unknown.
void LimitInstructionSets();

// Whether the instruction vpdpwssd may be used on vectors of 256 and of 512 bits. Highway has no
// target that would say so.
bool UsesAvxVnni();
bool UsesAvx512Vnni();

}  // namespace skiff::ops::cpu
