#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace skiff::cli {

// An empty text has no parts.
std::vector<std::string_view> Split(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& parts, std::string_view separator = ", ");

// Changes ASCII letters only.
std::string Lowercase(std::string text);

// Null unless all of `text` is one number that T can hold.
template <typename T>
std::optional<T> ParseNumber(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// The bytes in the first character of `text`, or 0 if it is a control character or not UTF-8.
size_t PrintableLength(std::string_view text);

// One line of valid UTF-8 that cannot steer a terminal: every other byte becomes \xNN.
std::string Printable(std::string_view text);

// "1 input", "2 inputs".
std::string Count(int64_t count, std::string_view noun);

// "25.6 M".
std::string Abbreviate(double amount);

using Rows = std::vector<std::vector<std::string>>;

// Indented lines of `Printable` cells in aligned columns.
std::string Table(const Rows& rows);

}  // namespace skiff::cli
