#include "skiff/memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "framework/control_groups.h"

namespace skiff {

int64_t UsableMemory() {
  int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  bytes = std::min(bytes, MemoryQuota().value_or(bytes));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0 && std::cmp_less(limit.rlim_cur, bytes))
      bytes = static_cast<int64_t>(limit.rlim_cur);
  }
  return bytes / 10 * 9;  // The rest is for code, stacks, page tables and the system.
}

}  // namespace skiff
