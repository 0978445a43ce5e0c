// The command's text: its reports, and lists of numbers.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "executor/data/text.h"

namespace skiff::cli {

// Returns three digits and an SI prefix, such as "25.6 M".
std::string Abbreviate(double amount);

using Rows = std::vector<std::vector<std::string>>;

// Returns indented lines with aligned columns. Each cell is made `Printable`.
std::string Table(const Rows& rows);

// Reads finite numbers that commas separate. An error names `option`.
std::vector<float> ParseNumbers(std::string_view option, std::string_view text);

// Writes to standard output, and throws if that fails.
void Print(std::string_view text);

}  // namespace skiff::cli
