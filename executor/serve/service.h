#pragma once

#include <atomic>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "executor/serve/endpoint.h"
#include "executor/serve/http_server.h"
#include "executor/serve/request_queue.h"
#include "skiff/serve/server.h"

namespace skiff::serve {

// Routes the requests to the models, and takes them through the queue. It is thread-safe.
class Service {
 public:
  Service(ServerOptions options, std::vector<NamedModel> models);

  Route RouteOf(const HttpRequest& head);

  // See `Server::Reload`.
  void Reload();

 private:
  // `rest` is the path after the model's name.
  std::optional<Route> ModelRoute(const HttpRequest& head, std::string_view rest,
                                  Endpoint& endpoint);
  Route Probe(const HttpRequest& head, HttpResponse healthy) const;
  Route InferRoute(Endpoint& endpoint);
  HttpResponse Infer(const HttpRequest& request, Endpoint& endpoint, Statistics::Phases& phases);
  // The response to a failed inference request.
  HttpResponse Failure(unsigned status, std::string message) const;
  HttpResponse RenderMetrics();

  const ServerOptions options_;
  RequestQueue queue_;
  std::deque<Endpoint> endpoints_;
  std::vector<std::string> names_;
  std::atomic<bool> lost_gpu_ = false;
};

}  // namespace skiff::serve
