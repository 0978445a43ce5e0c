#include "framework/control_groups.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <locale>
#include <string>

namespace skiff {
namespace {

namespace fs = std::filesystem;

std::ifstream OpenPlain(const std::string& file) {
  std::ifstream stream(file);
  stream.imbue(std::locale::classic());
  return stream;
}

// Cgroup version 2 has one file, in which "max" means no quota. Version 1 has two files, and uses
// -1.
std::optional<int> CpuQuotaOf(const std::string& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(OpenPlain(group + "/cpu.max") >> quota >> period)) {
    OpenPlain(group + "/cpu.cfs_quota_us") >> quota;
    OpenPlain(group + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, INT32_MAX));
}

// Version 2 writes "max" for no limit, and version 1 a number beyond any machine's memory.
std::optional<int64_t> MemoryQuotaOf(const std::string& group) {
  for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
    if (int64_t bytes = 0; OpenPlain(group + file) >> bytes && bytes > 0) return bytes;
  }
  return std::nullopt;
}

// Paths are joined as strings, because libstdc++ 12 has a double free if appending to a path runs
// out of memory.
template <typename T>
std::optional<T> TightestQuota(const fs::path& root, const std::string& controller,
                               std::optional<T> (*quota_of)(const std::string& group)) {
  std::optional<T> least;
  std::ifstream groups(root.native() + "/proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    if (!controllers.empty() &&
        (',' + controllers + ',').find(',' + controller + ',') == std::string::npos)
      continue;
    // The limits of all ancestor groups apply too. In a container, the mount point itself may be
    // the process's group.
    const std::string mount =
        root.native() + "/sys/fs/cgroup/" + (controllers.empty() ? "" : controller);
    for (size_t length = path.size(); length != std::string::npos; length = path.rfind('/')) {
      path.resize(length);
      const std::optional<T> quota = quota_of(mount + path);
      if (quota && (!least || *quota < *least)) least = quota;
    }
  }
  return least;
}

}  // namespace

std::optional<int> CpuQuota(const fs::path& root) { return TightestQuota(root, "cpu", CpuQuotaOf); }

std::optional<int64_t> MemoryQuota(const fs::path& root) {
  return TightestQuota(root, "memory", MemoryQuotaOf);
}

}  // namespace skiff
