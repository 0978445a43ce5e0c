#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>

#include "executor/serve/http_server.h"
#include "executor/serve/metrics.h"
#include "executor/serve/request_queue.h"
#include "executor/serve/statistics.h"
#include "skiff/model.h"
#include "skiff/serve/server.h"

namespace skiff::serve {

// Answers the requests for one model. It is thread-safe.
class Service {
 public:
  Service(ServerOptions options, std::function<Model()> load);

  Route RouteOf(const HttpRequest& head);

  // See `Server::Reload`.
  void Reload();

 private:
  Route InferRoute();
  HttpResponse Infer(const HttpRequest& request, Statistics::Phases& phases);
  // The response to a failed inference request.
  HttpResponse Failure(unsigned status, std::string message) const;
  Model CurrentModel();

  const ServerOptions options_;
  const std::function<Model()> load_;
  RequestQueue queue_;
  Metrics metrics_;
  Statistics statistics_;
  std::mutex mutex_;
  Model model_;
  std::atomic<bool> lost_gpu_ = false;
};

}  // namespace skiff::serve
