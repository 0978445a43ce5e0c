// The syntax tree of a Paddle 3 program in JSON: operators on numbered values, each of which is
// assigned once (SSA form).

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "framework/check.h"
#include "skiff/program.h"

namespace skiff::pir {

// The ID of an optional operand that is left out.
inline constexpr int64_t kAbsent = 0;

struct Value {
  int64_t id = kAbsent;
  // There is one item, unless the value is a list. The items have no names yet.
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
  // Numbers are stored in the widest type of their kind. An element type is stored as its number,
  // or -1 for none.
  std::vector<AttrDesc> attrs{};
  std::vector<Block> blocks{};
};

struct Module {
  Block block;             // the outermost one
  int64_t paddle_version;  // the first release that wrote this version of the format
};

// A weight is a "builtin.parameter" with the attribute "name".
Module ParseJson(std::string_view text);

// These throw if the operator lacks the part.
template <typename T>
const T& At(const std::vector<T>& list, size_t position, const char* what) {
  if (position >= list.size()) Fail(ErrorKind::kFormat, "it has too few {}", what);
  return list[position];
}
inline int64_t OperandOf(const Op& op, size_t position) {
  return At(op.operands, position, "operands");
}
inline const Value& ResultOf(const Op& op) { return At(op.results, 0, "results"); }
inline const VarDesc& TypeOf(const Op& op) { return At(ResultOf(op).items, 0, "results"); }
const Attribute& AttrOf(const Op& op, std::string_view name);

}  // namespace skiff::pir
