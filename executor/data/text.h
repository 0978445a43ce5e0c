// Text helpers that the toolkit and the command share.

#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)  // for the command
namespace skiff {

// The parts point into `text`. An empty text has no parts.
std::vector<std::string_view> Split(std::string_view text, char separator);

// Changes ASCII letters only.
std::string Lowercase(std::string text);

// Returns null unless all of `text` is one number that T can hold.
template <typename T>
std::optional<T> ParseNumber(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// Returns the length in bytes of the first character, or 0 if that is a control character or is
// not valid UTF-8.
size_t PrintableLength(std::string_view text);

// Escapes control characters and invalid UTF-8 as \xNN, so that the result is one line that is safe
// to print on a terminal.
std::string Printable(std::string_view text);

// Returns a count with its noun, such as "1 input" or "2 inputs".
std::string Count(int64_t count, std::string_view noun);

}  // namespace skiff
#pragma GCC visibility pop
