#pragma once

#include <string_view>
#include <vector>

#include "tests/ptx/kernel.h"

namespace skiff::ptx {

// One of a statement's operands: a register, several in braces, or an address with its offset.
struct Operand {
  std::vector<Register> registers;
  int64_t offset = 0;
};

// The size of a type such as "f32". Throws a `Fault` for another word.
size_t BytesOfType(std::string_view type);

// Any instruction but a branch or a call. Throws a `Fault` if it is unknown.
Instruction Decode(std::string_view opcode, const std::vector<Operand>& operands);

}  // namespace skiff::ptx
