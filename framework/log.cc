#include "skiff/log.h"

#include <pthread.h>

#include <memory>
#include <mutex>
#include <utility>

#include "framework/check.h"

namespace skiff {
namespace {

constinit std::mutex sink_mutex;

LogSink& TheSink() {
  static LogSink sink;
  return sink;
}

// fork() cannot wait for this mutex, because a sink may itself be waiting for the thread that
// forks.
[[gnu::constructor]] void FreeSinkMutexInChildren() {
  pthread_atfork(nullptr, nullptr, [] { std::construct_at(&sink_mutex); });
}

}  // namespace

void SetLogSink(LogSink sink) {
  const std::scoped_lock lock(sink_mutex);
  TheSink() = std::move(sink);
}

void Log(Severity severity, std::string_view message) {
  const std::scoped_lock lock(sink_mutex);
  if (TheSink()) TheSink()(severity, message);
}

}  // namespace skiff
