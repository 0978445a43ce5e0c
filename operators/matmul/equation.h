// The equation of einsum, such as "...ij,...jk->...ik".

#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "skiff/op_context.h"

namespace skiff::ops {

// With a label for every axis. Those that an ellipsis stands for are digits, counted from its end.
struct Equation {
  // Throws unless the operands fit it. Without an arrow, the result has the ellipsis, and then the
  // letters that occur once, in order.
  Equation(std::string_view text, std::span<const Operand> operands);

  std::vector<std::string> inputs;
  std::string output;
  std::map<char, Dim> extents;  // broadcast
};

// The same equation for its two operands in the other order.
std::string SwapOperands(const std::string& text);

}  // namespace skiff::ops
