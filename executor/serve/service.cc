#include "executor/serve/service.h"

#include <fmt/core.h>
#include <prometheus/text_serializer.h>

#include <exception>
#include <new>
#include <string_view>
#include <utility>

#include "executor/data/text.h"
#include "executor/serve/protocol.h"
#include "framework/check.h"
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

Route Get(const HttpRequest& head, HttpResponse response) {
  const bool reads = head.method == "GET" || head.method == "HEAD";
  return reads ? Always(std::move(response)) : WrongMethod(head, "GET, HEAD");
}

HttpResponse StatisticsOf(const std::vector<std::string>& models) {
  return {.body = R"({"model_stats":[)" + Join(models, ",") + "]}"};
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

Service::Service(ServerOptions options, std::vector<NamedModel> models)
    : options_(std::move(options)), queue_(options_.workers, options_.max_queued) {
  for (NamedModel& model : models) {
    names_.push_back(model.name);
    endpoints_.emplace_back(std::move(model), options_);
  }
}

void Service::Reload() {
  std::exception_ptr first_failure;
  for (Endpoint& endpoint : endpoints_) {
    try {
      endpoint.Reload();
    } catch (...) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

Route Service::RouteOf(const HttpRequest& head) {
  const std::string& path = head.path;
  if (path == "/v2") return Get(head, ServerMetadata());
  if (path == "/v2/health/live") return Probe(head, {.body = R"({"live":true})"});
  if (path == "/v2/health/ready") return Probe(head, {.body = R"({"ready":true})"});
  if (path == "/metrics") return Get(head, RenderMetrics());
  // Its body may ask for only the models that are ready, which all of them always are.
  if (path == "/v2/repository/index")
    return head.method == "POST" ? Always(RepositoryIndex(names_)) : WrongMethod(head, "POST");
  for (Endpoint& endpoint : endpoints_) {
    std::string_view rest = path;
    if (!Consume(rest, "/v2/models/" + endpoint.name)) continue;
    if (std::optional<Route> route = ModelRoute(head, rest, endpoint)) return *std::move(route);
  }
  if (path == "/v2/models/stats") {
    std::vector<std::string> models;
    models.reserve(endpoints_.size());
    for (const Endpoint& one : endpoints_) models.push_back(one.statistics.Render(one.name));
    return Get(head, StatisticsOf(models));
  }
  return Always(ErrorResponse(404, fmt::format("there is no {}; the {} at /v2/models/{}", path,
                                               names_.size() == 1 ? "model is" : "models are",
                                               Join(names_, ", /v2/models/"))));
}

std::optional<Route> Service::ModelRoute(const HttpRequest& head, std::string_view rest,
                                         Endpoint& endpoint) {
  const std::string& name = endpoint.name;
  Consume(rest, fmt::format("/versions/{}", kModelVersion));
  if (rest.empty()) return Get(head, ModelMetadata(name, endpoint.Current()->interface()));
  if (rest == "/ready") return Probe(head, ModelReady(name));
  if (rest == "/config") return Get(head, ModelConfig(name, endpoint.Current()->interface()));
  if (rest == "/stats") return Get(head, StatisticsOf({endpoint.statistics.Render(name)}));
  if (rest != "/infer") return std::nullopt;
  return head.method == "POST" ? InferRoute(endpoint) : WrongMethod(head, "POST");
}

// Only a new process can use a lost GPU again, so the probes fail in order to cause a restart.
Route Service::Probe(const HttpRequest& head, HttpResponse healthy) const {
  return Get(head, lost_gpu_ ? ErrorResponse(503, "the GPU is lost; restart the server")
                             : std::move(healthy));
}

HttpResponse Service::RenderMetrics() {
  std::vector<prometheus::MetricFamily> families;
  for (Endpoint& one : endpoints_)
    one.metrics.Collect({one.counts.running, one.counts.waiting}, families);
  return {.body = prometheus::TextSerializer().Serialize(families),
          .headers = {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
}

Route Service::InferRoute(Endpoint& endpoint) {
  const auto answer = [this, &endpoint, start = SteadyClock::now()](const HttpRequest& request) {
    Statistics::Phases phases;
    HttpResponse response = Infer(request, endpoint, phases);
    if (response.status == 503) response.headers["Retry-After"] = "1";
    if (response.status == 500 && options_.on_internal_error)
      options_.on_internal_error(response.body);
    if (response.status == 500 && !IsUsable(options_.place)) lost_gpu_ = true;
    const SteadyClock::duration time = SteadyClock::now() - start;
    endpoint.metrics.CountRequest(response.status, time);
    response.status == 200 ? endpoint.statistics.CountSuccess(time, phases)
                           : endpoint.statistics.CountFailure(time);
    return response;
  };
  return {answer, options_.max_body_bytes};
}

HttpResponse Service::Failure(unsigned status, std::string message) const {
  if (options_.rewrite_error) message = options_.rewrite_error(std::move(message));
  return ErrorResponse(status, message);
}

HttpResponse Service::Infer(const HttpRequest& request, Endpoint& endpoint,
                            Statistics::Phases& phases) try {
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
  Turn turn(queue_, endpoint.counts, arrival + options_.timeout);
  if (SteadyClock::now() > arrival + kLongWait && request.IsAbandoned())
    return Failure(499, "the client closed the connection while the request waited");
  auto lap = [last = arrival]() mutable {
    const SteadyClock::time_point now = SteadyClock::now();
    return now - std::exchange(last, now);
  };
  phases.queue = lap();
  const std::shared_ptr<Deployment> deployment = endpoint.Current();
  const InferRequest parsed = ParseInferRequest(request, deployment->interface());
  phases.input = lap();
  const std::vector<Value> results = deployment->Answer(parsed, turn);
  phases.infer = lap();
  phases.joined_batch = turn.joined_batch;
  HttpResponse response = InferResponse(endpoint.name, parsed, results);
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
