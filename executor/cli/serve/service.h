#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <mutex>
#include <string>

#include "serve/http_server.h"
#include "serve/metrics.h"
#include "serve/request_queue.h"
#include "serve/statistics.h"
#include "skiff/model.h"

namespace skiff::cli {

struct ServiceOptions {
  std::string name;  // the model's, in routes
  int64_t workers;
  int64_t queue;
  size_t max_body;
  std::chrono::milliseconds timeout;
};

// The routes of one model. Any thread may call it.
class Service {
 public:
  Service(ServiceOptions options, std::function<Model()> load);

  Route RouteOf(const HttpRequest& head);

  // Requests in hand finish on the old model. If this throws, the old one stays.
  void Reload();

 private:
  Route InferRoute();
  HttpResponse Infer(const HttpRequest& request, Statistics::Phases& phases);
  Model CurrentModel();

  const ServiceOptions options_;
  const std::function<Model()> load_;
  RequestQueue queue_;
  Metrics metrics_;
  Statistics statistics_;
  std::mutex mutex_;
  Model model_;
};

}  // namespace skiff::cli
