// The server as a library, on the loopback interface. tests/cli/serve_test.cc covers the protocol.

#include "skiff/serve/server.h"

#include <gtest/gtest.h>
#include <httplib.h>

#include <atomic>

#include "skiff/skiff.h"
#include "tests/op_test/test_device.h"
#include "tests/support.h"

namespace skiff::serve {
namespace {

// Computes x + `addend`.
Model Adder(float addend, const Place& place = CPUPlace{}) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const Variable y = net.Data("x", {-1}) + addend;
  return {main, {}, {.place = place, .fetches = {y}, .execution = {.threads = 1}}};
}

// Sends x = [1] to the model "m".
httplib::Response Infer(const Server& server) {
  const httplib::Result result =
      httplib::Client(server.url())
          .Post("/v2/models/m/infer",
                R"({"inputs": [{"name": "x", "datatype": "FP32", "shape": [1], "data": [1]}]})",
                "application/json");
  return result ? *result : httplib::Response();
}

TEST(Server, AnswersAndReloads) {
  float addend = 1;
  Server server({.port = 0, .model_name = "m"}, [&] {
    if (addend < 0) throw Error(ErrorKind::kIo, "the model is gone");
    return Adder(addend);
  });
  EXPECT_TRUE(server.url().starts_with("http://127.0.0.1:"));
  EXPECT_TRUE(Infer(server).body.ends_with(R"("data":[2]}]})"));

  addend = 5;
  server.Reload();
  EXPECT_TRUE(Infer(server).body.ends_with(R"("data":[6]}]})"));

  addend = -1;
  EXPECT_TRUE(Throws(ErrorKind::kIo, "the model is gone", [&] { server.Reload(); }));
  EXPECT_TRUE(Infer(server).body.ends_with(R"("data":[6]}]})"));
}

TEST(Server, ErrorsNameTheOption) {
  const auto load = [] { return Adder(1); };
  const auto refuses = [&](const ServerOptions& options, const char* message) {
    return Throws(ErrorKind::kValue, message, [&] { const Server server(options, load); });
  };
  EXPECT_TRUE(refuses({.port = 0, .model_name = "a/b"}, "ServerOptions::model_name"));
  EXPECT_TRUE(refuses({.port = 0, .workers = 0}, "ServerOptions::workers"));
  EXPECT_TRUE(refuses({.port = 0, .max_queued = -1}, "ServerOptions::max_queued"));
  EXPECT_TRUE(refuses({.port = 0, .max_body_bytes = 0}, "ServerOptions::max_body_bytes"));
  EXPECT_TRUE(refuses({.port = 0, .timeout = {}}, "ServerOptions::timeout"));

  ServerOptions options{.port = 0, .model_name = "m", .max_body_bytes = 10};
  const httplib::Response response = Infer(Server(options, load));
  EXPECT_EQ(response.status, 413);
  EXPECT_TRUE(response.body.ends_with(R"(ServerOptions::max_body_bytes"})")) << response.body;
  options.rewrite_error = [](const std::string& message) { return message.substr(0, 8); };
  EXPECT_EQ(Infer(Server(options, load)).body, R"({"error":"the body"})");
}

TEST(Server, FailsItsProbesOnceTheGpuIsLost) {
  op_test::TestDevice& device = op_test::TestDevice::Add();
  std::atomic<int> internal_errors = 0;
  const Server server({.port = 0,
                       .model_name = "m",
                       .place = device.place(),
                       .on_internal_error = [&](std::string_view) { ++internal_errors; }},
                      [&] { return Adder(1, device.place()); });
  const auto probes = [&] {
    std::vector<int> statuses;
    for (const char* path : {"/v2/health/live", "/v2/health/ready", "/v2/models/m/ready"}) {
      const httplib::Result result = httplib::Client(server.url()).Get(path);
      statuses.push_back(result ? result->status : -1);
    }
    return statuses;
  };

  device.capacity = 0;
  EXPECT_EQ(Infer(server).status, 413);
  device.capacity = 1000;
  EXPECT_EQ(Infer(server).status, 200);
  EXPECT_EQ(probes(), std::vector(3, 200));
  EXPECT_EQ(internal_errors, 0);

  device.is_lost = true;
  EXPECT_EQ(Infer(server).status, 500);
  EXPECT_EQ(probes(), std::vector(3, 503));
  EXPECT_EQ(internal_errors, 1);
}

}  // namespace
}  // namespace skiff::serve
