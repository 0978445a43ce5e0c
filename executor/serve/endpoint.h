#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "executor/serve/deployment.h"
#include "executor/serve/metrics.h"
#include "executor/serve/statistics.h"

namespace skiff::serve {

// One name in the routes, with what outlasts a reload. It is thread-safe.
class Endpoint {
 public:
  // `options` must outlive it.
  Endpoint(NamedModel model, const ServerOptions& options)
      : name(std::move(model.name)), load_(std::move(model.load)), options_(options) {}

  std::shared_ptr<Deployment> Current() const {
    const std::scoped_lock lock(mutex_);
    return current_;
  }

  void Reload() {
    try {
      std::shared_ptr<Deployment> other = Load();
      const std::scoped_lock lock(mutex_);
      std::swap(other, current_);  // so that the old one is freed outside the lock
    } catch (...) {
      metrics.CountReload(false);
      throw;
    }
    metrics.CountReload(true);
  }

  const std::string name;
  Metrics metrics{name};
  Statistics statistics;
  Turn::Counts counts;

 private:
  std::shared_ptr<Deployment> Load() const {
    return std::make_shared<Deployment>(load_(), options_);
  }

  const std::function<Served()> load_;
  const ServerOptions& options_;
  mutable std::mutex mutex_;
  std::shared_ptr<Deployment> current_ = Load();
};

}  // namespace skiff::serve
