#include "room.h"

#include <algorithm>

#include "fail.h"
#include "flags.h"
#include "skiff/memory.h"

namespace skiff::cli {
namespace {

int64_t DefaultRoom(int64_t file_bytes) {
  // That admits a blank page at 600 dpi, whose file is tiny.
  constexpr int64_t kUsualBytes = int64_t{1} << 30;
  static const int64_t kUsable = UsableMemory();
  const bool trains = !FLAGS_loss.empty();
  return trains ? kUsable : std::min(kUsualBytes + 1024 * file_bytes, kUsable);
}

}  // namespace

void RequireRoomFor(std::string_view what, int64_t bytes, int64_t file_bytes) {
  const int64_t limit =
      FLAGS_memory_limit_mb > 0 ? int64_t{FLAGS_memory_limit_mb} << 20 : DefaultRoom(file_bytes);
  if (bytes <= limit) return;
  Fail("{} would take {} bytes, but the memory limit is {}; raise it with --memory_limit_mb", what,
       bytes, limit);
}

}  // namespace skiff::cli
