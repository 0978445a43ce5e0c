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

// Whether the CPU works on 512 bits as two halves in turn, as Zen 4 does.
bool SplitsWideVectors();

}  // namespace skiff::ops::cpu
