#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "skiff/program.h"

// What libFuzzer calls. It hands the bytes to `Fuzz`, and takes a `skiff::Error` for an answer.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace skiff::fuzz {

// Each target defines it.
void Fuzz(std::string_view bytes);

// Counts, compiles and runs a program, on small inputs and weights that follow its declarations.
// `variant` chooses between the reference and the passes.
void Exercise(const Program& program, size_t variant);

}  // namespace skiff::fuzz
