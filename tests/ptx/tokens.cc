#include "tests/ptx/tokens.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "tests/ptx/kernel.h"

namespace skiff::ptx {

void Tokens::Advance() {
  const auto skip_to = [&](size_t position) {
    rest_.remove_prefix(std::min(position, rest_.size()));
  };
  skip_to(rest_.find_first_not_of(" \t\r\n"));
  while (rest_.starts_with("//")) {
    skip_to(rest_.find('\n'));
    skip_to(rest_.find_first_not_of(" \t\r\n"));
  }
  const auto in_word = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '%' || c == '$';
  };
  const auto length = static_cast<size_t>(std::ranges::find_if_not(rest_, in_word) - rest_.begin());
  next_ = rest_.substr(0, std::max<size_t>(length, 1));
  skip_to(next_.size());
}

std::string_view Tokens::Take() {
  const std::string_view token = next_;
  if (token.empty()) throw Fault("the PTX ends too early");
  Advance();
  return token;
}

bool Tokens::Accept(std::string_view token) {
  if (next_ != token) return false;
  Advance();
  return true;
}

void Tokens::Expect(std::string_view token) {
  if (!Accept(token)) throw Fault(fmt::format("the PTX has {}, expected {}", next_, token));
}

void Tokens::SkipPast(std::string_view token) {
  while (Take() != token) {
  }
}

bool Tokens::AtNumber() const {
  return next_ == "-" || (!next_.empty() && next_[0] >= '0' && next_[0] <= '9');
}

uint64_t Tokens::TakeNumber() {
  const bool negative = Accept("-");
  const std::string_view token = Take();
  std::string_view digits = token.substr(0, token.size() - (token.ends_with('U') ? 1 : 0));
  const bool hexadecimal =
      digits.size() > 2 && std::isalpha(static_cast<unsigned char>(digits[1])) != 0;
  if (hexadecimal) digits.remove_prefix(2);
  uint64_t bits = 0;
  const char* end = std::to_address(digits.end());
  const auto [stop, error] =
      std::from_chars(std::to_address(digits.begin()), end, bits, hexadecimal ? 16 : 10);
  if (error != std::errc() || stop != end)
    throw Fault(fmt::format("the PTX has {}, expected a number", token));
  return negative ? -bits : bits;
}

}  // namespace skiff::ptx
