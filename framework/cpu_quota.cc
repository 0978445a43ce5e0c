#include "framework/cpu_quota.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <locale>
#include <string>

namespace skiff {
namespace {

namespace fs = std::filesystem;

std::ifstream OpenPlain(const fs::path& file) {
  std::ifstream stream(file);
  stream.imbue(std::locale::classic());
  return stream;
}

// Version 2 has one file, where "max" is no quota. Version 1 has two, and -1.
std::optional<int> QuotaOfGroup(const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(OpenPlain(group / "cpu.max") >> quota >> period)) {
    OpenPlain(group / "cpu.cfs_quota_us") >> quota;
    OpenPlain(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, INT32_MAX));
}

}  // namespace

std::optional<int> CpuQuota(const fs::path& root) {
  std::optional<int> least;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos)
      continue;
    // Each group above binds too. In a container, the mount itself may be the process's group.
    const fs::path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      const std::optional<int> quota = QuotaOfGroup(mount / group);
      if (quota && (!least || *quota < *least)) least = quota;
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace skiff
