#include "executor/serve/metrics.h"

#include <algorithm>

namespace skiff::serve {
namespace {

template <typename Builder>
auto& FamilyOf(Builder builder, const char* name, const char* help,
               const prometheus::Labels& labels, prometheus::Registry& registry) {
  return builder.Name(name).Help(help).Labels(labels).Register(registry);
}

}  // namespace

Metrics::Metrics(const std::string& model)
    : labels_{{"model", model}},
      requests_(FamilyOf(prometheus::BuildCounter(), "skiff_requests_total",
                         "Inference requests, by HTTP status.", labels_, registry_)),
      reloads_(FamilyOf(prometheus::BuildCounter(), "skiff_reloads_total",
                        "Attempts to load the model again.", labels_, registry_)),
      seconds_(
          FamilyOf(
              prometheus::BuildHistogram(), "skiff_request_duration_seconds",
              "From receiving the headers of a successful request until its response is ready.",
              labels_, registry_)
              .Add({}, prometheus::Histogram::BucketBoundaries{.001, .0025, .005, .01, .025, .05,
                                                               .1, .25, .5, 1, 2.5, 10})),
      working_(FamilyOf(prometheus::BuildGauge(), "skiff_requests_running",
                        "Requests that have a worker.", labels_, registry_)
                   .Add({})),
      waiting_(FamilyOf(prometheus::BuildGauge(), "skiff_requests_queued",
                        "Requests that have arrived and wait for a worker.", labels_, registry_)
                   .Add({})) {
  // Each series starts at 0, because Prometheus's rate() misses the event that creates a series.
  for (const char* code : {"200", "400", "413", "499", "500", "503", "504"})
    requests_.Add({{"code", code}});
  for (const char* result : {"ok", "failed"}) reloads_.Add({{"result", result}});
}

void Metrics::CountRequest(unsigned status, std::chrono::duration<double> time) {
  requests_.Add({{"code", std::to_string(status)}}).Increment();
  if (status == 200) seconds_.Observe(time.count());
}

void Metrics::CountReload(bool succeeded) {
  reloads_.Add({{"result", succeeded ? "ok" : "failed"}}).Increment();
}

void Metrics::Collect(RequestQueue::Load load, std::vector<prometheus::MetricFamily>& families) {
  working_.Set(static_cast<double>(load.working));
  waiting_.Set(static_cast<double>(load.waiting));
  for (prometheus::MetricFamily& own : registry_.Collect()) {
    const auto same = std::ranges::find(families, own.name, &prometheus::MetricFamily::name);
    if (same == families.end()) {
      families.push_back(std::move(own));
    } else {
      same->metric.insert(same->metric.end(), own.metric.begin(), own.metric.end());
    }
  }
}

}  // namespace skiff::serve
