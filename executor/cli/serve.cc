#include <glog/logging.h>
#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <exception>

#include "command.h"
#include "flags.h"
#include "framework/check.h"
#include "logging.h"
#include "served.h"
#include "skiff/serve/server.h"
#include "skiff/threads.h"
#include "text.h"

namespace skiff::cli {
namespace {

serve::ServerOptions ServerOptionsFromFlags() {
  if (FLAGS_port > UINT16_MAX) Fail("--port is {}, expected at most {}", FLAGS_port, UINT16_MAX);
  const int64_t fitting = std::max(1, Threads::Resolve(0) / Threads::Resolve(FLAGS_threads));
  return {.host = FLAGS_host,
          .port = static_cast<uint16_t>(FLAGS_port),
          .model_name = FLAGS_name,
          .workers = FLAGS_workers > 0 ? FLAGS_workers : fitting,
          .max_queued = FLAGS_queue,
          .max_body_bytes = size_t{FLAGS_max_body_mb} << 20,
          .timeout = std::chrono::milliseconds(FLAGS_timeout_ms),
          .place = PlaceFromFlags(),
          .rewrite_error = WithFlagNames,
          .on_internal_error = [](std::string_view body) { LOG(ERROR) << Printable(body); },
          .max_pixels = FLAGS_max_pixels,
          .max_batch = FLAGS_max_batch,
          .batch_tensors = FLAGS_batch_tensors};
}

// The server derives its limit on idle connections from this one.
void RaiseOpenFileLimit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

void TryToReload(serve::Server& server) {
  try {
    server.Reload();
    LOG(INFO) << "reloaded the model";
  } catch (const std::exception& error) {
    LOG(ERROR) << "kept the old model: " << Printable(WithFlagNames(error.what()));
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
  if (!IsGiven("threads")) FLAGS_threads = 1;
  if (!IsGiven("max_pixels")) FLAGS_max_pixels = serve::ServerOptions().max_pixels;
  // These are blocked before any other thread starts, so that only `sigwait` below receives them.
  const sigset_t handled = SetOf({SIGHUP, SIGINT, SIGTERM});
  pthread_sigmask(SIG_BLOCK, &handled, nullptr);

  // Otherwise a connection's thread would call it, under a lock that ThreadSanitizer cannot see.
  tzset();
  const serve::ServerOptions options = ServerOptionsFromFlags();
#ifdef __GLIBC__
  // Each connection's thread would get a heap of its own, which keeps what it has freed.
  mallopt(M_ARENA_MAX, static_cast<int>(std::min<int64_t>(options.workers, Threads::Resolve(0))));
#endif
  RaiseOpenFileLimit();
  const std::vector<serve::NamedModel> models = ServedFromFlags(arguments);
  serve::Server server(options, models);
  LogWarnings();
  std::string routes;
  for (const serve::NamedModel& model : models)
    routes += fmt::format("Serving {}/v2/models/{}\n", server.url(), model.name);
  Print(routes);

  for (int signal = 0; sigwait(&handled, &signal) == 0 && signal == SIGHUP;) TryToReload(server);
  LOG(INFO) << "draining";
  // While the server drains, a second signal ends the process at once.
  const sigset_t fatal = SetOf({SIGINT, SIGTERM});
  pthread_sigmask(SIG_UNBLOCK, &fatal, nullptr);
  return "";
}

}  // namespace

Command ServeCommand() {
  return {
      .name = "serve",
      .usage = "[NAME=]MODEL [WEIGHT=FILE.npy]... [[NAME=]MODEL...]",
      .summary = "Answers the Open Inference Protocol v2 over HTTP.",
      .details =
          "\nA MODEL that has its toolkit's file takes an encoded picture as well as tensors.\n"
          "--det and --rec serve OCR under the name ocr, and NAME=ocr:DET,REC[,CLS] under any "
          "name.\n"
          "SIGHUP loads the models again. SIGTERM finishes the requests in progress, and exits.\n"
          "Unless --threads is given, each request has one thread.\n",
      .example = "skiff serve ppocr_v4_rec --name=rec --port=8000",
      .flags = WithModelFlags(
          {{"host=ADDRESS"},
           {"port=N"},
           {"name=NAME", "the name in routes, if there is one model"},
           {"det=MODEL"},
           {"rec=MODEL"},
           {"cls=MODEL"},
           {"alphabet=FILE"},
           {"min_score=X"},
           {"det_scale=X"},
           {"top_k=N"},
           {"threshold=X"},
           {"max_batch=N"},
           {"batch_tensors"},
           {"max_pixels=N", "a larger picture is refused; here the default is 40000000"},
           {"workers=N"},
           {"queue=N"},
           {"max_body_mb=N"},
           {"timeout_ms=N"}}),
      .execute = Serve};
}

}  // namespace skiff::cli
