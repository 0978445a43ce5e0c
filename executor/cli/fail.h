#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "skiff/error.h"

namespace skiff::cli {

// Refuses what the user asked for. `main` prints the message.
template <typename... Args>
[[noreturn]] void Fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorKind::kValue, fmt::format(format, std::forward<Args>(args)...));
}

// Returns `function()`, and names `where` in any error that it throws.
template <typename Function>
auto Within(const std::string& where, const Function& function) {
  try {
    return function();
  } catch (const Error& error) {
    throw error.In(where);
  }
}

}  // namespace skiff::cli
