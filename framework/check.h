// Formatting and throwing, for skiff's own sources.

#pragma once

#include <fmt/core.h>

#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "skiff/error.h"
#include "skiff/log.h"
#include "skiff/shape.h"

namespace skiff {
namespace internal {

// Whatever has a ToString prints through it.
template <typename T>
decltype(auto) Printable(const T& value) {
  if constexpr (!std::is_arithmetic_v<T> && requires { ToString(value); }) {
    return ToString(value);
  } else {
    return (value);  // NOLINT(readability-redundant-parentheses): they make it a reference
  }
}

template <typename... Args>
using FormatString = fmt::format_string<decltype(Printable(std::declval<const Args&>()))...>;

}  // namespace internal

template <typename... Args>
std::string Format(internal::FormatString<Args...> format, const Args&... args) {
  return fmt::format(format, internal::Printable(args)...);
}

template <typename... Args>
[[noreturn, gnu::cold]] void Fail(ErrorKind kind, internal::FormatString<Args...> format,
                                  const Args&... args) {
  throw Error(kind, Format<Args...>(format, args...));
}

// Throws `ErrorKind::kValue`.
template <typename... Args>
[[noreturn, gnu::cold]] void Fail(internal::FormatString<Args...> format, const Args&... args) {
  Fail<Args...>(ErrorKind::kValue, format, args...);
}

// Throws `ErrorKind::kValue` unless `condition` holds. Only then are the arguments formatted.
template <typename... Args>
void Require(bool condition, internal::FormatString<Args...> format, const Args&... args) {
  if (!condition) Fail<Args...>(ErrorKind::kValue, format, args...);
}

// Returns `function()`. If that throws an `Error`, "`where`: " is put in front of its message.
template <typename Function>
auto Within(const std::string& where, const Function& function) {
  try {
    return function();
  } catch (const Error& error) {
    throw error.In(where);
  }
}

#pragma GCC visibility push(default)  // for the toolkit and the command

// "a, b, c".
std::string Join(std::span<const std::string> parts, std::string_view separator = ", ");

// "a, b or c".
std::string JoinAlternatives(std::span<const std::string> parts);

// Sends a message to the host's sink.
void Log(Severity severity, std::string_view message);

#pragma GCC visibility pop

}  // namespace skiff
