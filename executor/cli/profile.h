#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "reports.h"

namespace skiff::cli {

// Writes the trace, and returns the totals by operator type, the slowest first.
std::vector<ProfileRow> SaveProfile(std::span<const OpTiming> timings,
                                    const std::filesystem::path& file);

// Returns a table, or an empty string if there are no rows.
std::string DescribeProfile(std::span<const ProfileRow> profile);

}  // namespace skiff::cli
