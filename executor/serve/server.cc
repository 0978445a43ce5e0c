#include "skiff/serve/server.h"

#include <algorithm>
#include <utility>

#include "executor/data/text.h"
#include "executor/serve/http_server.h"
#include "executor/serve/service.h"
#include "framework/check.h"
#include "skiff/memory.h"

namespace skiff::serve {
namespace {

void ValidateName(const std::string& name, std::string_view what) {
  Require(!name.empty() && name.find('/') == std::string::npos && Printable(name) == name,
          "{} is \"{}\", expected printable text with no /", what, name);
}

void Validate(const ServerOptions& options, const std::vector<NamedModel>& models) {
  Require(!models.empty(), "there is no model to serve");
  for (const NamedModel& model : models) {
    ValidateName(model.name,
                 model.name == options.model_name ? "ServerOptions::model_name" : "a model's name");
    Require(std::ranges::count(models, model.name, &NamedModel::name) == 1,
            "two models have the name \"{}\"", model.name);
  }
  Require(options.max_pixels >= 1, "ServerOptions::max_pixels is {}, expected at least 1",
          options.max_pixels);
  Require(options.max_batch >= 1, "ServerOptions::max_batch is {}, expected at least 1",
          options.max_batch);
  Require(options.workers >= 1, "ServerOptions::workers is {}, expected at least 1",
          options.workers);
  Require(options.max_queued >= 0, "ServerOptions::max_queued is {}, expected at least 0",
          options.max_queued);
  Require(options.max_body_bytes >= 1, "ServerOptions::max_body_bytes is 0, expected at least 1");
  // A far later deadline would overflow the clock.
  constexpr std::chrono::milliseconds kMaxTimeout = std::chrono::days(365);
  Require(options.timeout.count() >= 1 && options.timeout <= kMaxTimeout,
          "ServerOptions::timeout is {}, expected at least 1 and at most {}, which is a year",
          options.timeout.count(), kMaxTimeout.count());
}

// The memory for all bodies together. It is enough for a full queue of the largest requests, unless
// that is more than half of the usable memory.
size_t MaxTotalBodyBytes(const ServerOptions& options) {
  const size_t fitting = static_cast<size_t>(UsableMemory()) / 2 / options.max_body_bytes;
  const auto capacity = static_cast<size_t>(options.workers + options.max_queued);
  return options.max_body_bytes * std::clamp<size_t>(fitting, 1, capacity);
}

}  // namespace

struct Server::State {
  State(const ServerOptions& options, std::vector<NamedModel> models)
      : service(options, std::move(models)),
        http(options.host, options.port, options.timeout + std::chrono::seconds(1),
             MaxTotalBodyBytes(options), std::bind_front(&Service::RouteOf, &service)) {}

  Service service;
  HttpServer http;  // It is destroyed first, because its threads call the service.
};

Server::Server(const ServerOptions& options, std::function<Model()> load)
    : Server(options, std::vector<NamedModel>{{options.model_name, std::move(load)}}) {}

Server::Server(const ServerOptions& options, std::vector<NamedModel> models) {
  Validate(options, models);
  state_ = std::make_unique<State>(options, std::move(models));
}

Server::~Server() = default;

const std::string& Server::url() const { return state_->http.url(); }

void Server::Reload() { state_->service.Reload(); }

}  // namespace skiff::serve
