#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <chrono>
#include <string>
#include <vector>

#include "executor/serve/request_queue.h"

namespace skiff::serve {

// The counters that /metrics reports for one model. It is thread-safe.
class Metrics {
 public:
  explicit Metrics(const std::string& model);

  void CountRequest(unsigned status, std::chrono::duration<double> time);
  void CountReload(bool succeeded);

  // Appends this model's series to the families of the same names.
  void Collect(RequestQueue::Load load, std::vector<prometheus::MetricFamily>& families);

 private:
  prometheus::Registry registry_;
  prometheus::Labels labels_;
  prometheus::Family<prometheus::Counter>& requests_;
  prometheus::Family<prometheus::Counter>& reloads_;
  prometheus::Histogram& seconds_;
  prometheus::Gauge& working_;
  prometheus::Gauge& waiting_;
};

}  // namespace skiff::serve
