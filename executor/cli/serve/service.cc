#include "serve/service.h"

#include <fmt/core.h>
#include <glog/logging.h>

#include <exception>
#include <new>
#include <string_view>
#include <utility>

#include "serve/protocol.h"
#include "skiff/error.h"
#include "text.h"

namespace skiff::cli {
namespace {

using SteadyClock = std::chrono::steady_clock;

// Only after such a wait does a half-closed connection count as a client that gave up.
constexpr auto kLongWait = std::chrono::milliseconds(100);

Route Always(HttpResponse response) {
  return {[response = std::move(response)](const HttpRequest& /*request*/) { return response; }};
}

Route WrongMethod(const HttpRequest& head, const char* allowed) {
  HttpResponse response = ErrorResponse(405, fmt::format("{} takes {}", head.path, allowed));
  response.headers["Allow"] = allowed;
  return Always(std::move(response));
}

// Takes `part` off the front of `path`, if it is there as whole segments.
bool Consume(std::string_view& path, std::string_view part) {
  if (!path.starts_with(part) || (path.size() > part.size() && path[part.size()] != '/'))
    return false;
  path.remove_prefix(part.size());
  return true;
}

HttpResponse FailureInHand() {
  try {
    throw;
  } catch (const Error& error) {
    switch (error.kind()) {
      case ErrorKind::kMemory: return ErrorResponse(413, error.what());
      case ErrorKind::kDeadline: return ErrorResponse(504, error.what());
      case ErrorKind::kIo:
      case ErrorKind::kDevice: return ErrorResponse(500, error.what());
      default: return ErrorResponse(400, error.what());
    }
  } catch (const std::bad_alloc&) {
    return ErrorResponse(413, "out of memory");
  } catch (const std::exception& error) {
    return ErrorResponse(500, error.what());
  }
}

}  // namespace

Service::Service(ServiceOptions options, std::function<Model()> load)
    : options_(std::move(options)),
      load_(std::move(load)),
      queue_(options_.workers, options_.queue),
      metrics_(options_.name),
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
  if (path == "/v2/health/live") return get({.body = R"({"live":true})"});
  if (path == "/v2/health/ready") return get({.body = R"({"ready":true})"});
  if (path == "/metrics") {
    return get({.body = metrics_.Render(queue_.load()),
                .headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}});
  }
  if (path == "/v2/repository/index") {
    // Its body may ask for only the models that are ready, which this one always is.
    return head.method == "POST" ? Always(RepositoryIndex(options_.name))
                                 : WrongMethod(head, "POST");
  }
  if (Consume(path, "/v2/models/" + options_.name)) {
    Consume(path, fmt::format("/versions/{}", kModelVersion));
    if (path.empty()) return get(ModelMetadata(options_.name, CurrentModel()));
    if (path == "/ready") return get(ModelReady(options_.name));
    if (path == "/config") return get(ModelConfig(options_.name, CurrentModel()));
    if (path == "/stats") return get({.body = statistics_.Render(options_.name)});
    if (path == "/infer") return head.method == "POST" ? InferRoute() : WrongMethod(head, "POST");
  }
  if (head.path == "/v2/models/stats") return get({.body = statistics_.Render(options_.name)});
  return Always(ErrorResponse(
      404, fmt::format("there is no {}; the model is at /v2/models/{}", head.path, options_.name)));
}

Route Service::InferRoute() {
  const auto answer = [this, start = SteadyClock::now()](const HttpRequest& request) {
    Statistics::Phases phases;
    HttpResponse response = Infer(request, phases);
    if (response.status == 503) response.headers["Retry-After"] = "1";
    LOG_IF(ERROR, response.status == 500) << Printable(response.body);
    const SteadyClock::duration time = SteadyClock::now() - start;
    metrics_.CountRequest(response.status, time);
    response.status == 200 ? statistics_.CountSuccess(time, phases)
                           : statistics_.CountFailure(time);
    return response;
  };
  return {answer, options_.max_body};
}

HttpResponse Service::Infer(const HttpRequest& request, Statistics::Phases& phases) try {
  if (request.too_large) {
    return ErrorResponse(413,
                         fmt::format("the body has more than {} bytes; --max_body_mb raises that",
                                     options_.max_body));
  }
  const auto encoding = request.headers.find("content-encoding");
  if (encoding != request.headers.end() && Lowercase(encoding->second) != "identity")
    return ErrorResponse(415, "the body may not be compressed");

  if (request.no_room) return ErrorResponse(503, "the server holds too many other large bodies");
  // Only a request that has arrived whole takes a place, so a slow client cannot fill the queue.
  const RequestQueue::Token place = queue_.Admit();
  if (place == nullptr) return ErrorResponse(503, "the queue is full");

  const SteadyClock::time_point arrival = SteadyClock::now();
  const SteadyClock::time_point deadline = arrival + options_.timeout;
  const RequestQueue::Token turn = queue_.AwaitTurn(deadline);
  if (turn == nullptr) return ErrorResponse(504, "the request passed its deadline in the queue");
  if (SteadyClock::now() > arrival + kLongWait && request.IsAbandoned())
    return ErrorResponse(499, "the client closed the connection while the request waited");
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
  HttpResponse response = InferResponse(options_.name, model, parsed, results);
  phases.output = lap();
  return response;
} catch (const std::exception&) {
  return FailureInHand();
}

}  // namespace skiff::cli
