// Replaces the parts of a backward pass of Paddle's that skiff cannot run with its own. Each
// function returns null if there is nothing that it can replace, and warns of what it had to leave.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "skiff/op_registry.h"
#include "skiff/program.h"

namespace skiff {

// Replaces each whole pass that goes through a loop, a branch or an array.
std::optional<Program> DerivePassesWithControlFlow(const Program& program, const OpRegistry& ops);

// Replaces single gradient operators that skiff lacks, or has in another form.
std::optional<Program> DeriveMissingGradients(const Program& program, const OpRegistry& ops);

inline bool IsGradientName(std::string_view name) {
  return name.find("@GRAD") != std::string_view::npos;
}

// The variable that a gradient, or a part of one, belongs to. In a second pass over the same
// variables, Paddle starts their gradients' names with "grad/".
inline std::string VariableOfGradient(std::string_view name) {
  constexpr std::string_view kAgain = "grad/";
  while (name.starts_with(kAgain)) name.remove_prefix(kAgain.size());
  return std::string(name.substr(0, name.rfind("@GRAD")));
}

}  // namespace skiff
