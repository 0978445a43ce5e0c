#include "room.h"

#include "fail.h"
#include "flags.h"

namespace skiff::cli {

void RequireRoomFor(std::string_view what, int64_t bytes, int64_t file_bytes) {
  // That admits a blank page at 600 dpi, whose file is tiny.
  constexpr int64_t kUsualBytes = int64_t{1} << 30;
  const int64_t limit = FLAGS_memory_limit_mb > 0 ? int64_t{FLAGS_memory_limit_mb} << 20
                                                  : kUsualBytes + 1024 * file_bytes;
  if (bytes <= limit) return;
  Fail("{} would take {} bytes, but the memory limit is {}; raise it with --memory_limit_mb", what,
       bytes, limit);
}

}  // namespace skiff::cli
