#include "logging.h"

#include <glog/logging.h>

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "executor/data/files.h"
#include "skiff/log.h"
#include "text.h"

namespace skiff::cli {
namespace {

struct Warnings {
  std::mutex mutex;
  std::set<std::string> seen;
  std::vector<std::string> waiting;
} warnings;

}  // namespace

void StartLogging() {
  if (!FLAGS_log_dir.empty()) CreateFolder(FLAGS_log_dir);
  FLAGS_logtostderr = FLAGS_log_dir.empty();
  FLAGS_alsologtostderr = true;
  google::InitGoogleLogging("skiff");
  SetLogSink([](Severity severity, std::string_view message) {
    if (severity == Severity::kWarning) {
      Warn(message);
    } else {
      VLOG(1) << Printable(message);
    }
  });
}

void Warn(std::string_view message) {
  const std::scoped_lock lock(warnings.mutex);
  if (warnings.seen.emplace(message).second) warnings.waiting.emplace_back(message);
}

void LogWarnings(size_t max_count) {
  const std::scoped_lock lock(warnings.mutex);
  if (warnings.waiting.size() > max_count) warnings.waiting.resize(max_count);
  for (const std::string& message : warnings.waiting) LOG(WARNING) << Printable(message);
  warnings.waiting.clear();
}

}  // namespace skiff::cli
