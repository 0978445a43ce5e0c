// The rate and the latency of a running server, beside those of the same model in this process.
// The input is x, of 1 × 3 × 48 × 192. benchmarks/serve starts both.
//
//   serve_rate MODEL URL

#include <httplib.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <thread>

#include "skiff/skiff.h"
#include "skiff/threads.h"

namespace {

using Clock = std::chrono::steady_clock;

struct Rate {
  double per_second, median_ms, p99_ms;
};

// Each caller makes its next call as soon as it has an answer.
Rate Measure(int callers, const std::function<void(int caller)>& call) {
  constexpr std::chrono::duration<double> kLength(2);
  std::vector<std::vector<double>> each(callers);
  const Clock::time_point start = Clock::now();
  {
    std::vector<std::jthread> threads;
    threads.reserve(each.size());
    for (int caller = 0; caller < callers; ++caller) {
      threads.emplace_back([&, caller] {
        for (Clock::time_point from; (from = Clock::now()) < start + kLength;) {
          call(caller);
          each[caller].push_back(
              std::chrono::duration<double, std::milli>(Clock::now() - from).count());
        }
      });
    }
  }
  const std::chrono::duration<double> length = Clock::now() - start;
  std::vector<double> all;
  for (const std::vector<double>& times : each) all.insert(all.end(), times.begin(), times.end());
  std::ranges::sort(all);
  return {static_cast<double>(all.size()) / length.count(), all[all.size() / 2],
          all[all.size() * 99 / 100]};
}

struct Contender {
  std::string name;
  int callers;
  std::function<void(int)> call;
  std::vector<Rate> rounds{};

  double Median(const std::function<double(size_t round)>& figure) const {
    std::vector<double> figures(rounds.size());
    for (size_t i = 0; i < rounds.size(); ++i) figures[i] = figure(i);
    std::ranges::sort(figures);
    return figures[figures.size() / 2];
  }
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: serve_rate MODEL URL");
  const skiff::Model model = skiff::Model::Load(argv[1], {.execution = {.threads = 1}});
  std::vector<float> pixels(3 * 48 * 192);
  std::string numbers;
  for (size_t i = 0; i < pixels.size(); ++i) {
    const std::string text = std::to_string(static_cast<double>(i % 251) / 251);
    pixels[i] = std::stof(text);
    numbers += (i > 0 ? "," : "") + text;
  }
  const skiff::LoDTensor x = skiff::LoDTensor::From({1, 3, 48, 192}, pixels);
  const auto bytes_of = [](const skiff::LoDTensor& tensor) {
    return std::string(static_cast<const char*>(tensor.address()), tensor.bytes().size());
  };
  const std::string expected = bytes_of(model.Run({{"x", x}})[0]);

  std::vector<httplib::Client> clients;
  for (int i = 0; i < 32; ++i) {
    clients.emplace_back(argv[2]).set_keep_alive(true);
    clients.back().set_tcp_nodelay(true);
  }
  const auto poster = [&](const std::string& members, const std::string& tail) {
    const std::string json = R"({"parameters":{"binary_data_output":true},"inputs":[{"name":"x",)"
                             R"("datatype":"FP32","shape":[1,3,48,192],)" +
                             members + "}]}";
    return [&, length = std::to_string(json.size()), body = json + tail](int caller) {
      const httplib::Result result = clients[caller].Post(
          "/v2/models/model/infer", {{"Inference-Header-Content-Length", length}}, body,
          "application/octet-stream");
      if (!result || !result->body.ends_with(expected)) throw std::runtime_error("a wrong answer");
    };
  };
  const auto binary = poster(R"("parameters":{"binary_data_size":110592})", bytes_of(x));
  const int cpus = skiff::Threads::Resolve(0);
  std::vector<Contender> contenders = {
      {"in process", cpus, [&](int) { model.Run({{"x", x}}); }},
      {"HTTP, binary", std::min(cpus, 32), binary},
      {"HTTP, binary", 32, binary},
      {"HTTP, JSON", 32, poster(R"("data":[)" + numbers + ']', "")}};
  for (int round = 0; round < 5; ++round) {
    for (Contender& c : contenders) c.rounds.push_back(Measure(c.callers, c.call));
  }
  std::puts("| way | callers | requests/s | of in process | median ms | p99 ms |");
  for (const Contender& c : contenders) {
    std::printf("| %s | %d | %.0f | %.2f | %.2f | %.2f |\n", c.name.c_str(), c.callers,
                c.Median([&](size_t i) { return c.rounds[i].per_second; }), c.Median([&](size_t i) {
                  return c.rounds[i].per_second / contenders[0].rounds[i].per_second;
                }),
                c.Median([&](size_t i) { return c.rounds[i].median_ms; }),
                c.Median([&](size_t i) { return c.rounds[i].p99_ms; }));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
