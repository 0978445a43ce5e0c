#include "profile.h"

#include <fmt/core.h>

#include <algorithm>

#include "executor/data/files.h"
#include "text.h"

namespace skiff::cli {

std::vector<ProfileRow> SaveProfile(std::span<const OpTiming> timings,
                                    const std::filesystem::path& file) {
  WriteFile(file, ToChromeTrace(timings));
  std::vector<ProfileRow> rows;
  for (const OpTiming& timing : timings) {
    auto row = std::ranges::find_if(rows, [&](const ProfileRow& each) {
      return each.type == timing.type && each.method == timing.method;
    });
    if (row == rows.end()) row = rows.insert(row, {timing.type, timing.method});
    ++row->calls;
    row->ms += std::chrono::duration<double, std::milli>(timing.duration).count();
    row->flops += static_cast<double>(timing.flops);
  }
  std::ranges::sort(rows, std::greater(), &ProfileRow::ms);
  return rows;
}

std::string DescribeProfile(std::span<const ProfileRow> profile) {
  if (profile.empty()) return {};
  double total_ms = 0;
  for (const ProfileRow& row : profile) total_ms += row.ms;

  Rows rows = {{"operator", "method", "calls", "        ms", " share", "GFLOP/s"}};
  for (const ProfileRow& row : profile) {
    rows.push_back({row.type, row.method, fmt::format("{:5}", row.calls),
                    fmt::format("{:10.3f}", row.ms),
                    fmt::format("{:5.1f}%", 100 * row.ms / total_ms),
                    row.flops > 0 ? fmt::format("{:7.1f}", row.flops / row.ms / 1e6) : ""});
  }
  return "\nTime by operator:\n" + Table(rows);
}

}  // namespace skiff::cli
