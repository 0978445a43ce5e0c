#include <glog/logging.h>
#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <exception>
#include <functional>

#include "command.h"
#include "fail.h"
#include "files.h"
#include "flags.h"
#include "loading.h"
#include "logging.h"
#include "serve/http_server.h"
#include "serve/service.h"
#include "skiff/memory.h"
#include "skiff/threads.h"
#include "text.h"

namespace skiff::cli {
namespace {

ServiceOptions ServiceOptionsFromFlags() {
  if (FLAGS_name.find('/') != std::string::npos || Printable(FLAGS_name) != FLAGS_name)
    Fail("--name is \"{}\", expected printable text with no /", FLAGS_name);
  if (FLAGS_max_body_mb == 0) Fail("--max_body_mb is 0, expected at least 1");
  if (FLAGS_timeout_ms == 0) Fail("--timeout_ms is 0, expected at least 1");
  const int64_t fitting = std::max(1, Threads::Resolve(0) / Threads::Resolve(FLAGS_threads));
  return {.name = FLAGS_name,
          .workers = FLAGS_workers > 0 ? FLAGS_workers : fitting,
          .queue = FLAGS_queue,
          .max_body = size_t{FLAGS_max_body_mb} << 20,
          .timeout = std::chrono::milliseconds(FLAGS_timeout_ms)};
}

// A link to the model's folder is followed once, so that both files come from the same one.
Model LoadFromOneFolder(Arguments arguments) {
  namespace fs = std::filesystem;
  if (arguments.empty()) return LoadModel(arguments);
  const fs::path path = arguments.front();
  std::error_code error;
  const fs::path resolved = fs::is_directory(path, error)
                                ? fs::canonical(path, error)
                                : fs::canonical(path.parent_path(), error) / path.filename();
  return LoadModel(std::vector{error ? path.string() : resolved.string()});
}

// Enough for a full queue of the largest requests, unless that is more than half of the memory.
size_t MaxBodies(const ServiceOptions& options) {
  const size_t fitting = static_cast<size_t>(UsableMemory()) / 2 / options.max_body;
  return options.max_body *
         std::clamp<size_t>(fitting, 1, static_cast<size_t>(options.workers + options.queue));
}

void TryToReload(Service& service) {
  try {
    service.Reload();
    LOG(INFO) << "reloaded the model";
  } catch (const std::exception& error) {
    LOG(ERROR) << "kept the old model: " << Printable(error.what());
  }
  LogWarnings();
}

sigset_t SetOf(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

std::string Serve(Arguments arguments) {
  if (arguments.size() > 1) Fail("serve takes a MODEL, and no input such as \"{}\"", arguments[1]);
  if (FLAGS_port > UINT16_MAX) Fail("--port is {}, expected at most {}", FLAGS_port, UINT16_MAX);
  if (!IsGiven("threads")) FLAGS_threads = 1;
  // Before any other thread starts, so that each leaves these to this one.
  const sigset_t handled = SetOf({SIGHUP, SIGINT, SIGTERM});
  pthread_sigmask(SIG_BLOCK, &handled, nullptr);

  tzset();  // Otherwise a connection's thread does, under a lock that ThreadSanitizer cannot see.
  const ServiceOptions options = ServiceOptionsFromFlags();
#ifdef __GLIBC__
  // Each connection's thread would get a heap of its own, which keeps what it has freed.
  mallopt(M_ARENA_MAX, static_cast<int>(std::min<int64_t>(options.workers, Threads::Resolve(0))));
#endif
  Service service(options, [&] { return LoadFromOneFolder(arguments); });
  const HttpServer server(FLAGS_host, static_cast<uint16_t>(FLAGS_port),
                          options.timeout + std::chrono::seconds(1), MaxBodies(options),
                          std::bind_front(&Service::RouteOf, &service));
  LogWarnings();
  Print(fmt::format("Serving {}/v2/models/{}\n", server.url(), FLAGS_name));

  for (int signal = 0; sigwait(&handled, &signal) == 0 && signal == SIGHUP;) TryToReload(service);
  LOG(INFO) << "draining";
  const sigset_t fatal = SetOf({SIGINT, SIGTERM});  // a second time
  pthread_sigmask(SIG_UNBLOCK, &fatal, nullptr);
  return "";
}

}  // namespace

Command ServeCommand() {
  return {.name = "serve",
          .usage = "MODEL",
          .summary = "Answers the Open Inference Protocol v2 over HTTP.",
          .details =
              "\nSIGHUP loads the model again. SIGTERM finishes the requests in hand, and ends.\n"
              "Unless --threads is given, each request has one thread.\n",
          .example = "skiff serve ppocr_v4_rec --name=rec --port=8000",
          .flags = WithModelFlags({{"host=ADDRESS"},
                                   {"port=N"},
                                   {"name=NAME"},
                                   {"workers=N"},
                                   {"queue=N"},
                                   {"max_body_mb=N"},
                                   {"timeout_ms=N"}}),
          .execute = Serve};
}

}  // namespace skiff::cli
