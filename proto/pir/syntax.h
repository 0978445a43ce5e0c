// A program of Paddle 3 as its JSON has it: operators on numbered values, each assigned once.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/program.h"

namespace skiff::pir {

// As an operand: an optional one that is left out.
inline constexpr int64_t kAbsent = 0;

struct Value {
  int64_t id = kAbsent;
  // One, unless the value is a list. They have no names yet.
  std::vector<VarDesc> items{};
};

struct Op;

struct Block {
  std::vector<Value> arguments;
  std::vector<Op> ops;
};

struct Op {
  std::string name;  // with its dialect, as in "pd_op.add"
  std::vector<int64_t> operands{};
  std::vector<Value> results{};
  // In the widest of their types. An element type is its number, or -1 for none.
  std::vector<AttrDesc> attrs{};
  std::vector<Block> blocks{};
};

// Returns the outermost block. A weight is a "builtin.parameter" with the attribute "name".
Block ParseJson(std::string_view text);

}  // namespace skiff::pir
