#include "executor/serve/json_numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>

namespace skiff::serve {
namespace {

// The length of the string at the start of `json`, with both quotes.
size_t StringLength(std::string_view json) {
  size_t end = 1;
  while (end < json.size() && json[end] != '"') end += json[end] == '\\' ? 2 : 1;
  return std::min(end + 1, json.size());
}

template <typename T>
bool IsOutOfRange(std::string_view word) {
  T value{};
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  return end == word.end() && error == std::errc::result_out_of_range;
}

void AppendRespelled(std::string& text, std::string_view word) {
  // A number is also out of range if it is too close to zero, which simdjson takes.
  if (IsOutOfRange<double>(word) && std::isinf(std::strtod(std::string(word).c_str(), nullptr)))
    word = word.starts_with('-') ? "-Infinity" : "Infinity";
  if (word == "NaN" || word == "Infinity" || word == "-Infinity") {
    text.append("\"").append(word).append("\"");
  } else {
    text.append(word).append(IsOutOfRange<int64_t>(word) ? ".0" : "");
  }
}

}  // namespace

std::string RespellNumbers(std::string_view json) {
  std::string text;
  text.reserve(json.size());
  for (size_t length = 0; !json.empty(); json.remove_prefix(length)) {
    length = std::min(json.find_first_of("\"{}[]:, \t\r\n"), json.size());
    if (length > 0) {
      AppendRespelled(text, json.substr(0, length));
    } else {
      length = json.front() == '"' ? StringLength(json) : 1;
      text += json.substr(0, length);
    }
  }
  return text;
}

}  // namespace skiff::serve
