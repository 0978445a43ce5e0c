#include "memory_limit.h"

#include <algorithm>

#include "framework/check.h"
#include "skiff/memory.h"

namespace skiff::cli {

void MemoryLimit::Check(std::string_view what, int64_t needed, int64_t file_bytes) const {
  // This is enough for a blank page at 600 dpi, whose file is tiny.
  constexpr int64_t kBaseBytes = int64_t{1} << 30;
  static const int64_t kUsable = UsableMemory();
  const int64_t by_default =
      for_training ? kUsable : std::min(kBaseBytes + 1024 * file_bytes, kUsable);
  const int64_t limit = bytes > 0 ? bytes : by_default;
  if (needed <= limit) return;
  Fail("{} would take {} bytes, but the memory limit is {}; raise it with --memory_limit_mb", what,
       needed, limit);
}

}  // namespace skiff::cli
