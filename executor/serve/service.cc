#include "executor/serve/service.h"

#include <fmt/core.h>

#include <exception>
#include <new>
#include <string_view>
#include <utility>

#include "executor/data/text.h"
#include "executor/serve/protocol.h"
#include "skiff/error.h"
#include "skiff/placement.h"

namespace skiff::serve {
namespace {

using SteadyClock = std::chrono::steady_clock;

// Some clients half-close the connection after sending. That counts as giving up only if the
// request has waited at least this long.
constexpr auto kLongWait = std::chrono::milliseconds(100);

Route Always(HttpResponse response) {
  return {[response = std::move(response)](const HttpRequest& /*request*/) { return response; }};
}

Route WrongMethod(const HttpRequest& head, const char* allowed) {
  HttpResponse response = ErrorResponse(405, fmt::format("{} takes {}", head.path, allowed));
  response.headers["Allow"] = allowed;
  return Always(std::move(response));
}

// Removes `part` from the front of `path`, if the path starts with those whole segments.
bool Consume(std::string_view& path, std::string_view part) {
  if (!path.starts_with(part) || (path.size() > part.size() && path[part.size()] != '/'))
    return false;
  path.remove_prefix(part.size());
  return true;
}

unsigned StatusOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kMemory: return 413;
    case ErrorKind::kDeadline: return 504;
    case ErrorKind::kIo:
    case ErrorKind::kDevice: return 500;
    default: return 400;
  }
}

}  // namespace

Service::Service(ServerOptions options, std::function<Model()> load)
    : options_(std::move(options)),
      load_(std::move(load)),
      queue_(options_.workers, options_.max_queued),
      metrics_(options_.model_name),
      model_(load_()) {}

Model Service::CurrentModel() {
  const std::scoped_lock lock(mutex_);
  return model_;
}

void Service::Reload() {
  try {
    Model model = load_();
    const std::scoped_lock lock(mutex_);
    std::swap(model, model_);  // so that the old one is freed outside the lock
  } catch (...) {
    metrics_.CountReload(false);
    throw;
  }
  metrics_.CountReload(true);
}

Route Service::RouteOf(const HttpRequest& head) {
  const auto get = [&](HttpResponse response) {
    const bool reads = head.method == "GET" || head.method == "HEAD";
    return reads ? Always(std::move(response)) : WrongMethod(head, "GET, HEAD");
  };
  std::string_view path = head.path;
  if (path == "/v2") return get(ServerMetadata());
  // Only a new process can use a lost GPU again, so the probes fail in order to cause a restart.
  const auto probe = [&](HttpResponse healthy) {
    return get(lost_gpu_ ? ErrorResponse(503, "the GPU is lost; restart the server")
                         : std::move(healthy));
  };
  if (path == "/v2/health/live") return probe({.body = R"({"live":true})"});
  if (path == "/v2/health/ready") return probe({.body = R"({"ready":true})"});
  if (path == "/metrics") {
    return get({.body = metrics_.Render(queue_.load()),
                .headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}});
  }
  if (path == "/v2/repository/index") {
    // Its body may ask for only the models that are ready, which this one always is.
    return head.method == "POST" ? Always(RepositoryIndex(options_.model_name))
                                 : WrongMethod(head, "POST");
  }
  if (Consume(path, "/v2/models/" + options_.model_name)) {
    Consume(path, fmt::format("/versions/{}", kModelVersion));
    if (path.empty()) return get(ModelMetadata(options_.model_name, CurrentModel()));
    if (path == "/ready") return probe(ModelReady(options_.model_name));
    if (path == "/config") return get(ModelConfig(options_.model_name, CurrentModel()));
    if (path == "/stats") return get({.body = statistics_.Render(options_.model_name)});
    if (path == "/infer") return head.method == "POST" ? InferRoute() : WrongMethod(head, "POST");
  }
  if (head.path == "/v2/models/stats")
    return get({.body = statistics_.Render(options_.model_name)});
  return Always(ErrorResponse(404, fmt::format("there is no {}; the model is at /v2/models/{}",
                                               head.path, options_.model_name)));
}

Route Service::InferRoute() {
  const auto answer = [this, start = SteadyClock::now()](const HttpRequest& request) {
    Statistics::Phases phases;
    HttpResponse response = Infer(request, phases);
    if (response.status == 503) response.headers["Retry-After"] = "1";
    if (response.status == 500 && options_.on_internal_error)
      options_.on_internal_error(response.body);
    if (response.status == 500 && !IsUsable(options_.place)) lost_gpu_ = true;
    const SteadyClock::duration time = SteadyClock::now() - start;
    metrics_.CountRequest(response.status, time);
    response.status == 200 ? statistics_.CountSuccess(time, phases)
                           : statistics_.CountFailure(time);
    return response;
  };
  return {answer, options_.max_body_bytes};
}

HttpResponse Service::Failure(unsigned status, std::string message) const {
  if (options_.rewrite_error) message = options_.rewrite_error(std::move(message));
  return ErrorResponse(status, message);
}

HttpResponse Service::Infer(const HttpRequest& request, Statistics::Phases& phases) try {
  if (request.too_large) {
    return Failure(
        413,
        fmt::format(
            "the body has more than {} bytes; raise the limit with ServerOptions::max_body_bytes",
            options_.max_body_bytes));
  }
  const auto encoding = request.headers.find("content-encoding");
  if (encoding != request.headers.end() && Lowercase(encoding->second) != "identity")
    return Failure(415, "the body may not be compressed");

  if (request.over_budget) return Failure(503, "the server holds too many other large bodies");
  // A request joins the queue only once it has fully arrived, so slow clients cannot fill it.
  const RequestQueue::Token admission = queue_.Admit();
  if (admission == nullptr) return Failure(503, "the queue is full");

  const SteadyClock::time_point arrival = SteadyClock::now();
  const SteadyClock::time_point deadline = arrival + options_.timeout;
  const RequestQueue::Token worker = queue_.AwaitWorker(deadline);
  if (worker == nullptr) return Failure(504, "the request passed its deadline in the queue");
  if (SteadyClock::now() > arrival + kLongWait && request.IsAbandoned())
    return Failure(499, "the client closed the connection while the request waited");
  auto lap = [last = arrival]() mutable {
    const SteadyClock::time_point now = SteadyClock::now();
    return now - std::exchange(last, now);
  };
  phases.queue = lap();
  const Model model = CurrentModel();
  const InferRequest parsed = ParseInferRequest(request, model);
  phases.input = lap();
  const std::vector<LoDTensor> results = model.Run(parsed.feeds, {.deadline = deadline});
  phases.infer = lap();
  HttpResponse response = InferResponse(options_.model_name, model, parsed, results);
  phases.output = lap();
  return response;
} catch (const Error& error) {
  return Failure(StatusOf(error.kind()), error.what());
} catch (const std::bad_alloc&) {
  return Failure(413, "out of memory");
} catch (const std::exception& error) {
  return Failure(500, error.what());
}

}  // namespace skiff::serve
