#include "text.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <system_error>

#include "framework/check.h"

namespace skiff::cli {

std::string Abbreviate(double amount) {
  if (amount < 1000) return fmt::format("{:.0f}", amount);
  for (const char prefix : {'k', 'M', 'G', 'T'}) {
    amount /= 1000;
    if (amount < 999.5) return fmt::format("{:.3g} {}", amount, prefix);
  }
  return fmt::format("{:.0f} T", amount);
}

std::string Table(const Rows& rows) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], Printable(row[i]).size());
    }
  }
  std::string table;
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += fmt::format("  {:{}}", Printable(row[i]), widths[i]);
    }
    table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

std::vector<float> ParseNumbers(std::string_view option, std::string_view text) {
  std::vector<float> values;
  for (const std::string_view part : Split(text, ',')) {
    values.push_back(ParseNumber<float>(part).value_or(NAN));
    if (!std::isfinite(values.back())) Fail("{} has \"{}\", expected a number", option, part);
  }
  return values;
}

void Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    Fail(ErrorKind::kIo, "cannot write to standard output: {}",
         std::generic_category().message(errno));
  }
}

}  // namespace skiff::cli
