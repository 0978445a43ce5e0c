#include "skiff/log.h"

#include <mutex>
#include <utility>

#include "framework/check.h"

namespace skiff {
namespace {

struct Logger {
  std::mutex mutex;
  LogSink sink;
};

Logger& TheLogger() {
  static Logger logger;
  return logger;
}

}  // namespace

void SetLogSink(LogSink sink) {
  const std::scoped_lock lock(TheLogger().mutex);
  TheLogger().sink = std::move(sink);
}

void Log(Severity severity, std::string_view message) {
  const std::scoped_lock lock(TheLogger().mutex);
  if (TheLogger().sink) TheLogger().sink(severity, message);
}

}  // namespace skiff
