// Starts `skiff serve`, and talks to it over the loopback.

#pragma once

#include <httplib.h>

#include <csignal>
#include <thread>

#include "tests/cli/cli_test.h"

namespace skiff::cli {

inline constexpr const char* kInfer = "/v2/models/model/infer";

class ServeTest : public CliTest {
 protected:
  void TearDown() override {
    if (server > 0) {
      kill(server, SIGTERM);
      const Result result = Wait(server);
      EXPECT_EQ(result.status, 0) << result.err;
    }
    CliTest::TearDown();
  }

  // y is x times `factor`. The file is replaced in one step, as a reload may be reading it.
  static void WriteScaling(int factor) {
    WriteProgram("new",
                 Var("x", "-1, 2") +
                     Unary("scale", "x", "y",
                           fmt::format(R"(attrs {{ name: "scale" type: FLOAT f: {} }})", factor)));
    std::filesystem::rename("new", "m.pbtxt");
  }

  static void WriteEndless() {
    Write(
        "m.pbtxt",  // It turns for as long as x is positive, and then repeats x 2²⁰ times.
        "blocks { idx: 0 parent_idx: -1 " + Var("x", "1") + Op("feed", Out("Out", "x")) +
            Unary("scale", "x", "minus", R"(attrs { name: "scale" type: FLOAT f: -1 })") +
            Op("less_than", In("X", "minus") + In("Y", "x") + Out("Out", "go")) +
            Op("while",
               In("Condition", "go") + R"(attrs { name: "sub_block" type: BLOCK block_idx: 1 })") +
            Unary("tile", "x", "y", R"(attrs { name: "repeat_times" type: INTS ints: 1048576 })") +
            Op("fetch", In("X", "y")) + "} blocks { idx: 1 parent_idx: 0 " +
            Unary("sin", "x", "x") + Unary("assign", "go", "go") + "}");
  }

  static void Await(const std::function<bool()>& condition) {
    for (int tries = 0; !condition(); ++tries) {
      ASSERT_LT(tries, 30'000) << Read("stderr");
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

  void Serve(const Words& flags = {}) {
    if (!std::filesystem::exists("m.pbtxt")) WriteScaling(2);
    ServeModels(Words{"m.pbtxt"} + flags);
  }

  void ServeModels(const Words& words) {
    server = Start(Words{"serve", "--port=0"} + words);
    Await([] { return Read("stdout").ends_with('\n'); });
    port = std::stoi(Read("stdout").substr(std::strlen("Serving http://127.0.0.1:")));
  }

  httplib::Client Connect() const {
    httplib::Client client("127.0.0.1", port);
    client.set_keep_alive(true);
    client.set_tcp_nodelay(true);
    client.set_read_timeout(60);
    return client;
  }

  static httplib::Response Answered(const httplib::Result& result) {
    EXPECT_TRUE(result) << httplib::to_string(result.error());
    return result ? *result : httplib::Response();
  }
  httplib::Response Get(const std::string& path) const { return Answered(Connect().Get(path)); }
  httplib::Response Post(const std::string& body, const httplib::Headers& headers = {}) const {
    return Answered(Connect().Post(kInfer, headers, body, "application/json"));
  }

  void AwaitMetric(const std::string& line) const {
    Await([&] { return Get("/metrics").body.find(line + '\n') != std::string::npos; });
  }

  static std::string Request(const std::string& members, const std::string& datatype = "FP32") {
    return fmt::format(R"({{"inputs":[{{"name":"x","datatype":"{}",{}}}]}})", datatype, members);
  }
  static httplib::Headers JsonLength(const std::string& json) {
    return {{"Inference-Header-Content-Length", std::to_string(json.size())}};
  }

  static void ExpectError(const httplib::Response& response, int status, const std::string& cause) {
    EXPECT_EQ(response.status, status) << response.body;
    EXPECT_TRUE(Contains(Json::parse(response.body).value("error", ""), cause));
  }

  const std::string good = Request(R"("shape":[1,2],"data":[1,2.5])");
  pid_t server = 0;
  int port = 0;
};

}  // namespace skiff::cli
