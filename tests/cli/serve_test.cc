// `skiff serve`, over the loopback. comparisons/embedding/ tries it with Triton's own client.

#include "tests/cli/serve_test.h"

#include <arpa/inet.h>
#include <httplib.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <csignal>
#include <deque>
#include <nlohmann/json.hpp>
#include <thread>

namespace skiff::cli {
namespace {

// For what an HTTP client will not do, such as to stop in the middle of a request.
class RawConnection {
 public:
  explicit RawConnection(int port) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<uint16_t>(port));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    connected = connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
  }
  RawConnection(const RawConnection&) = delete;
  RawConnection& operator=(const RawConnection&) = delete;
  ~RawConnection() { close(socket_); }

  void Send(const std::string& bytes) const {
    send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  void SendHead(uint64_t length, const std::string& headers = "") const {
    Send(fmt::format(
        "POST {} HTTP/1.1\r\nHost: h\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n", kInfer,
        length, headers));
  }

  // Returns once the server has the head, and waits for the body.
  void BeginUpload(uint64_t length) const {
    SendHead(length, "Expect: 100-continue\r\n");
    std::string reply;
    for (char next = 0; !reply.ends_with("\r\n\r\n") && read(socket_, &next, 1) == 1;)
      reply += next;
    EXPECT_TRUE(Contains(reply, "100 Continue"));
  }

  std::string ReadToEnd() const {
    std::string text;
    std::array<char, 4096> part{};
    for (ssize_t size = 0; (size = read(socket_, part.data(), part.size())) > 0;)
      text.append(part.data(), static_cast<size_t>(size));
    return text;
  }

  bool connected;

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

TEST_F(ServeTest, DescribesItselfAndItsModel) {
  Serve({"--name=a \"b\" 中"});
  const std::string model = "/v2/models/a%20%22b%22%20%E4%B8%AD";
  for (const std::string& path : {std::string("/v2/health/live"), std::string("/v2/health/ready"),
                                  model + "/ready", model + "/versions/1/ready"})
    EXPECT_EQ(Get(path).status, 200) << path;
  EXPECT_EQ(Json::parse(Get("/v2").body)["extensions"],
            Json::array({"binary_tensor_data", "model_configuration", "statistics"}));
  EXPECT_EQ(Json::parse(Get(model).body), Json::parse(R"({
      "name": "a \"b\" 中", "versions": ["1"], "platform": "paddle",
      "inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, 2]}],
      "outputs": [{"name": "y", "datatype": "FP32", "shape": [-1, -1]}]})"));
  EXPECT_TRUE(Contains(Get("/metrics").body, R"(model="a \"b\" 中")"));
  ExpectError(Get(model + "x"), 404, "the model is at");
  ExpectError(Get(model + "/versions/2"), 404, "there is no");
  ExpectError(Get(model + "/infer"), 405, "takes POST");
}

TEST_F(ServeTest, TakesJsonFlatOrNestedAndPassesALoD) {
  Serve();
  const Json expected = Json::parse(R"({"model_name": "model", "model_version": "1", "id": "a\"1",
      "outputs": [{"name": "y", "datatype": "FP32", "shape": [3, 2], "data": [2, 0.2, -6, 8, 10, 6e37],
                   "parameters": {"lod": "2/1,2"}}]})");
  for (const std::string data : {"[1,0.1,-3,4,5,3e37]", "[[1,0.1],[-3,4],[5,3e37]]"}) {
    std::string body = Request(R"("shape":[3,2],"parameters":{"lod":"2/1,2"},"data":)" + data);
    body.replace(0, 1, "\xEF\xBB\xBF{\r\n\"id\":\"a\\\"1\",");
    EXPECT_EQ(Json::parse(Post(body).body), expected);
  }
  EXPECT_EQ(Json::parse(Post(Request(R"("shape":[0,2],"data":[])")).body)["outputs"][0]["data"],
            Json::array());
}

TEST_F(ServeTest, PassesInfinitiesNaNAndLongIntegersInJson) {
  Serve();
  std::string body =
      Request(R"("shape":[6,2],"data":[Infinity,-Infinity,NaN,null,2e308,-1e999,3e38,)"
              R"("-Infinity",100000000000000000000,-10000000000000000000,1e-999,1])");
  body.insert(1, R"("id":"\" NaN",)");
  const std::string answer = Post(body).body;
  EXPECT_TRUE(
      Contains(answer, "[2e308,-2e308,null,null,2e308,-2e308,2e308,-2e308,2e+20,-2e+19,0,2]"));
  EXPECT_TRUE(Contains(answer, R"("id":"\" NaN")"));
  ExpectError(Post(Request(R"("shape":[1,2],"data":[1,NaN])", "INT64")), 400,
              "expected an integer");
  ExpectError(Post(Request(R"("shape":[1,2],"data":[1,Nan])")), 400, "not valid JSON");
}

TEST_F(ServeTest, TakesARawTensorWithNoJson) {
  Serve();
  const httplib::Response response = Post(Bytes<float>({1, 2, 3, 4}), JsonLength(""));
  const size_t length = std::stoul(response.get_header_value("Inference-Header-Content-Length"));
  EXPECT_EQ(Json::parse(response.body.substr(0, length))["outputs"][0]["shape"], Json({2, 2}));
  EXPECT_EQ(response.body.substr(length), Bytes<float>({2, 4, 6, 8}));
  ExpectError(Post(Bytes<float>({1, 2, 3}), JsonLength("")), 400,
              "12 bytes, expected a multiple of 8");
}

TEST_F(ServeTest, GivesTritonsConfigurationStatisticsAndIndex) {
  WriteProgram("m.pbtxt", Var("x", "") + Unary("relu", "x", "y"));
  Serve();
  EXPECT_EQ(Json::parse(Get("/v2/models/model").body)["inputs"],
            Json::parse(
                R"([{"name":"x","datatype":"FP32","shape":[-1],"parameters":{"any_rank":true}}])"));
  EXPECT_EQ(Json::parse(Get("/v2/models/model/config").body)["output"],
            Json::parse(R"([{"name":"y","data_type":"TYPE_FP32","dims":[-1]}])"));
  EXPECT_EQ(Json::parse(Answered(Connect().Post("/v2/repository/index", "{}", "")).body),
            Json::parse(R"([{"name":"model","version":"1","state":"READY"}])"));
  for (const std::string& body : {good, good, std::string("{")}) Post(body);
  for (const char* path : {"/v2/models/stats", "/v2/models/model/versions/1/stats"}) {
    const Json stats = Json::parse(Get(path).body)["model_stats"][0];
    EXPECT_EQ(stats["inference_count"], 2);
    EXPECT_EQ(stats["inference_stats"]["fail"]["count"], 1);
    EXPECT_GT(stats["inference_stats"]["success"]["ns"],
              stats["inference_stats"]["compute_infer"]["ns"]);
  }
}

TEST_F(ServeTest, TakesAndGivesBinaryTensors) {
  Serve();
  std::string json = Request(R"("shape":[1,2],"parameters":{"binary_data_size":8})");
  json.insert(1, R"("outputs":[{"name":"y","parameters":{"binary_data":true}}],)");
  const httplib::Response response = Post(json + Bytes<float>({1, 2.5}), JsonLength(json));
  const size_t length = std::stoul(response.get_header_value("Inference-Header-Content-Length"));
  EXPECT_EQ(
      Json::parse(response.body.substr(0, length))["outputs"][0]["parameters"]["binary_data_size"],
      8);
  EXPECT_EQ(response.body.substr(length), Bytes<float>({2, 5}));

  ExpectError(Post(json + "1234", JsonLength(json)), 400, "only 4 bytes left");
  ExpectError(Post(json + "123456789", JsonLength(json)), 400, "1 bytes that no input takes");
  ExpectError(Post("{}", JsonLength(json)), 400, "the body has 2 bytes");
}

TEST_F(ServeTest, NamesTheCauseOfABadRequest) {
  Serve();
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "not valid JSON"},
      {std::string(100'000, '['), "not valid JSON"},
      {"[]", "expected an object"},
      {"{}", "inputs is missing"},
      {R"({"inputs":[]})", "\"x\" is missing"},
      {R"({"inputs":[],"outputs":[{"name":"z"}]})", "no output \"z\""},
      {R"({"inputs":[],"outputs":[{"name":"y"},{"name":"y"}]})", "twice"},
      {R"({"inputs":[],"outputs":[{"name":"y","parameters":{"classification":1}}]})", "classif"},
      {Request(R"("shape":[1,2])"), "data is missing"},
      {Request(R"("shape":[1,2],"data":[1])"), "1 elements, where the shape takes 2"},
      {Request(R"("shape":[2,2],"data":[[1,2],[3]])"), "1 elements"},
      {Request(R"("shape":[2,2],"data":[[1,2]])"), "1 rows"},
      {Request(R"("shape":[1,2],"data":[1,"2"])"), "is \"2\", expected a number"},
      {Request(R"("shape":[1,2],"data":[1,1e300])"), "does not fit"},
      {Request(R"("shape":[-1,2],"data":[])"), "extent -1"},
      {Request(R"("shape":[1000000000000,2],"data":[])"), "0 elements"},
      {Request(R"("shape":[4611686018427387904,4],"data":[])"), "input \"x\""},
      {Request(R"("shape":[2],"data":[1,2])"), "expected rank 2"},
      {Request(R"("shape":[1,2],"data":[1,2],"parameters":{"lod":"3"})"), "add up to 3"},
      {Request(R"("shape":[1,2],"data":[1,2],"parameters":{"lod":"a.npy"})"), "expected lengths"},
      {Request(R"("shape":[1,2],"data":[1,2],"parameters":{"lod":[[1]]})"), "expected a string"},
      {Request(R"("shape":[1,2],"parameters":{"binary_data_size":-8})"), "takes 8 bytes"},
      {Request(R"("shape":[1,2],"data":[1,2])", "INT64"), "is int64, expected float32"},
      {Request(R"("shape":[1,2],"data":[1,256])", "UINT8"), "256 does not fit"},
      {Request(R"("shape":[1,2],"data":[1,2])", "UINT16"), "expected one of FP16, BF16, FP32"},
      {Request(R"("shape":[1,2],"data":[1,2])", "BYTES"), "takes no picture or other BYTES"}};
  for (const auto& [body, cause] : cases) ExpectError(Post(body), 400, cause);
  ExpectError(Post(good, {{"Content-Encoding", "gzip"}}), 415, "compressed");
  EXPECT_EQ(Post(good).status, 200);
  AwaitMetric(fmt::format(R"(skiff_requests_total{{model="model",code="400"}} {})", cases.size()));
  AwaitMetric(R"(skiff_request_duration_seconds_count{model="model"} 1)");
}

TEST_F(ServeTest, LimitsTheBodyHoweverItComes) {
  Serve({"--max_body_mb=1"});
  const std::string largest = good + std::string((1 << 20) - good.size(), ' ');
  EXPECT_EQ(Post(largest).status, 200);
  ExpectError(Post(largest + ' '), 413, "--max_body_mb");
  const auto in_chunks = [&](size_t /*offset*/, httplib::DataSink& sink) {
    for (int i = 0; i < 3; ++i) sink.write(largest.data(), largest.size());
    sink.done();
    return true;
  };
  ExpectError(Answered(Connect().Post(kInfer, in_chunks, "application/json")), 413, "more than");
  const RawConnection huge(port);
  huge.SendHead(uint64_t{1} << 40);
  EXPECT_TRUE(Contains(huge.ReadToEnd(), "HTTP/1.1 413"));
}

TEST_F(ServeTest, LimitsTheMemoryAndTheTimeOfARun) {
  WriteEndless();
  Serve({"--memory_limit_mb=1", "--timeout_ms=2000", "--workers=1", "--loop_limit=1000000000"});
  const auto endless = [&] {
    ExpectError(Post(Request(R"("shape":[1],"data":[1])")), 504, "deadline");
  };
  {
    const std::jthread first(endless), second(endless);
  }
  {
    const std::jthread busy(endless);
    AwaitMetric(R"(skiff_requests_running{model="model"} 1)");
    std::this_thread::sleep_for(std::chrono::milliseconds(200));  // so that its deadline is later
    const RawConnection leaving(port);
    leaving.SendHead(2);
    leaving.Send("{}");
    AwaitMetric(R"(skiff_requests_queued{model="model"} 1)");
  }
  AwaitMetric(R"(skiff_requests_total{model="model",code="499"} 1)");
  ExpectError(Post(Request(R"("shape":[1],"data":[-1])")), 413, "memory limit is 1048576");
}

TEST_F(ServeTest, Answers503WhileItsQueueIsFull) {
  WriteEndless();
  Serve({"--workers=1", "--queue=1", "--loop_limit=1000000000"});
  const std::string endless = Request(R"("shape":[1],"data":[1])");
  const RawConnection first(port), second(port);
  for (const RawConnection* client : {&first, &second}) {
    client->SendHead(endless.size());
    client->Send(endless);
  }
  AwaitMetric(R"(skiff_requests_running{model="model"} 1)");
  AwaitMetric(R"(skiff_requests_queued{model="model"} 1)");
  const httplib::Response refused = Post(endless + std::string(5'000'000, ' '));
  ExpectError(refused, 503, "queue is full");
  EXPECT_EQ(refused.get_header_value("Retry-After"), "1");
  EXPECT_EQ(Get("/v2/health/live").status, 200);
  kill(server, SIGKILL);
  waitpid(std::exchange(server, 0), nullptr, 0);
}

TEST_F(ServeTest, GivesStalledUploadsNoPlaceInTheQueue) {
  Serve({"--workers=1", "--queue=0"});
  std::deque<RawConnection> stalled;
  for (int i = 0; i < 70; ++i) {
    stalled.emplace_back(port).BeginUpload(good.size());
    stalled.back().Send("{");
  }
  EXPECT_EQ(Post(good).status, 200);
  stalled.front().Send(good.substr(1));
  EXPECT_TRUE(Contains(stalled.front().ReadToEnd(), "[2,5]"));
}

TEST_F(ServeTest, TakesTheMemoryOfAStalledUploadForAGoodOne) {
  Serve({"--workers=1", "--queue=0", "--max_body_mb=32"});
  const RawConnection stalled(port);
  stalled.BeginUpload(32 << 20);
  stalled.Send(Bytes(std::vector<float>(8'000'000)));  // more than the sockets' buffers take
  EXPECT_EQ(Post(good).status, 200);
  const std::string large = good + std::string(30 << 20, ' ');
  Await([&] { return Post(large).status == 200; });
  EXPECT_EQ(stalled.ReadToEnd(), "");
}

TEST_F(ServeTest, ClosesTheOldestIdleConnectionsToMakeRoom) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  if (setrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur < 2000)
    GTEST_SKIP() << "too few files may be open";
  Serve();
  std::deque<RawConnection> idle;
  for (int i = 0; i < 1100; ++i) {
    idle.emplace_back(port);
    if (i % 2 == 1) idle.back().Send("POST /v2/mod");
  }
  EXPECT_EQ(Get("/v2/health/live").status, 200);
  EXPECT_EQ(Post(good).status, 200);
  EXPECT_EQ(idle.front().ReadToEnd(), "");
  const RawConnection& recent = idle[idle.size() - 2];
  recent.SendHead(good.size());
  recent.Send(good);
  EXPECT_TRUE(Contains(recent.ReadToEnd(), "[2,5]"));
}

TEST_F(ServeTest, ReloadsOnSighupAndKeepsTheOldModelIfTheNewIsBad) {
  Serve();
  Write("m.pbtxt", "blocks { damaged");
  kill(server, SIGHUP);
  AwaitMetric(R"(skiff_reloads_total{model="model",result="failed"} 1)");
  EXPECT_TRUE(Contains(Post(good).body, "[2,5]"));
  WriteScaling(4);
  kill(server, SIGHUP);
  AwaitMetric(R"(skiff_reloads_total{model="model",result="ok"} 1)");
  EXPECT_TRUE(Contains(Post(good).body, "[4,10]"));
  EXPECT_TRUE(Contains(Read("stderr"), "kept the old model: m.pbtxt"));
}

TEST_F(ServeTest, DrainsOnSigterm) {
  Serve();
  const RawConnection idle(port);
  const RawConnection slow(port);
  slow.BeginUpload(good.size());
  kill(server, SIGTERM);
  Await([&] { return !RawConnection(port).connected; });
  slow.Send(good);
  EXPECT_TRUE(Contains(slow.ReadToEnd(), "[2,5]"));
  EXPECT_EQ(Wait(std::exchange(server, 0)).status, 0);
}

TEST_F(ServeTest, DoesNotDrainForEver) {
  Serve({"--timeout_ms=1"});
  const RawConnection stalled(port);
  stalled.BeginUpload(1 << 20);
  kill(server, SIGTERM);
  Await([&] {
    stalled.Send(" ");
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return waitpid(server, nullptr, WNOHANG) == server;
  });
  server = 0;
}

TEST_F(ServeTest, ASlowReaderHoldsUpNoOtherClient) {
  Serve({"--workers=1", "--queue=0", "--max_body_mb=32"});
  std::string json = Request(R"("shape":[4000000,2],"parameters":{"binary_data_size":32000000})");
  json.insert(1, R"("parameters":{"binary_data_output":true},)");
  const auto ask = [&](const RawConnection& client) {
    client.SendHead(json.size() + 32'000'000,
                    fmt::format("Inference-Header-Content-Length: {}\r\n", json.size()));
    client.Send(json);
    client.Send(Bytes(std::vector<float>(8'000'000)));
  };
  const RawConnection slow(port);
  ask(slow);
  AwaitMetric(R"(skiff_requests_total{model="model",code="200"} 1)");
  EXPECT_EQ(Post(good).status, 200);
  // There is memory for one large body, which the slow client loses once it counts as stalled.
  Await([&] {
    const RawConnection prompt(port);
    ask(prompt);
    return prompt.ReadToEnd().size() > 32'000'000;
  });
  EXPECT_LT(slow.ReadToEnd().size(), 32'000'000);
}

// With a heap for each thread, or with holes that no tensor fits again, it would keep every body.
TEST_F(ServeTest, KeepsNoBodyForAnIdleConnection) {
  if (mallinfo2().arena == 0) GTEST_SKIP() << "a sanitizer has replaced the heap";
  constexpr int64_t kBytes = 8'000'000;
  WriteProgram("m.pbtxt", Var("x", "-1") + Unary("mean", "x", "y"));
  Serve({"--workers=1"});
  const std::string json =
      Request(R"("shape":[2000000],"parameters":{"binary_data_size":8000000})");
  const auto resident = [&] {
    int64_t pages = 0;
    std::ifstream(fmt::format("/proc/{}/statm", server)) >> pages >> pages;
    return pages * sysconf(_SC_PAGESIZE);
  };
  const int64_t before = resident();
  std::deque<httplib::Client> clients;
  for (int i = 0; i < 40; ++i) {
    const auto result = clients.emplace_back(Connect()).Post(kInfer, JsonLength(json),
                                                             json + std::string(kBytes, 0), "");
    EXPECT_EQ(Answered(result).status, 200);
  }
  EXPECT_LT(resident(), before + 10 * kBytes);
}

TEST_F(ServeTest, RefusesToStartWithABadModelOrATakenPort) {
  ExpectRefusal({"serve", "absent", "--port=0"}, {"absent"});
  Serve();
  ExpectRefusal({"serve", "m.pbtxt", fmt::format("--port={}", port)}, {"already in use"});
  ExpectRefusal({"serve", "m.pbtxt", "--port=65536"}, {"at most 65535"});
  ExpectRefusal({"serve", "m.pbtxt", "--name=a/b"}, {"--name", "no /"});
  ExpectRefusal({"serve", "m.pbtxt", "--port=0", "--max_body_mb=0"}, {"--max_body_mb is 0"});
  ExpectRefusal({"serve", "m.pbtxt", "--port=0", "--timeout_ms=0"}, {"--timeout_ms is 0"});
}

// Each answer must be that of its own request, from one of the two models.
TEST_F(ServeTest, LosesAndGarblesNoneOf100000Requests) {
  constexpr int kClients = 32;
  constexpr int kEach = 3125;
  Serve();
  std::array<std::atomic<int>, 4> by_factor{};  // 0 is for the refusals
  const auto ask = [&](httplib::Client& client, int n) {
    const int rows = n % 40 + 1;
    const bool is_bad = n % 10 == 9;
    const std::string json = fmt::format(
        R"({{"id":"{}","parameters":{{"binary_data_output":true}},"inputs":[{{"name":"x","datatype":"FP32","shape":[{},2],"parameters":{{"lod":"{}","binary_data_size":{}}}}}]}})",
        n, rows, is_bad ? n + 100 : rows, 8 * rows);
    const auto times = [&](int factor) {
      return Bytes(
          std::vector(2 * static_cast<size_t>(rows), static_cast<float>(factor * (n + 1))));
    };
    const httplib::Response response = Answered(
        client.Post(kInfer, JsonLength(json), json + times(1), "application/octet-stream"));
    ASSERT_EQ(response.status, is_bad ? 400 : 200) << response.body;
    ASSERT_TRUE(Contains(response.body, is_bad ? fmt::format("add up to {},", n + 100)
                                               : fmt::format(R"("id":"{}")", n)));
    const int factor = is_bad ? 0 : response.body.ends_with(times(2)) ? 2 : 3;
    ASSERT_TRUE(is_bad || response.body.ends_with(times(factor)));
    ++by_factor[static_cast<size_t>(factor)];
  };
  {
    const std::jthread reloader([&](const std::stop_token& stop) {
      for (int turn = 0; !stop.stop_requested(); ++turn) {
        turn % 3 == 0 ? Write("m.pbtxt", "damaged") : WriteScaling(turn % 3 + 1);
        kill(server, SIGHUP);
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
    });
    std::vector<std::jthread> clients;
    clients.reserve(kClients);
    for (int i = 0; i < kClients; ++i) {
      clients.emplace_back([&, i] {
        httplib::Client client = Connect();
        for (int n = i * kEach; n < (i + 1) * kEach && !HasFailure(); ++n) ask(client, n);
      });
    }
  }
  EXPECT_EQ(by_factor[0], 10'000);
  EXPECT_EQ(by_factor[2] + by_factor[3], 90'000);
  EXPECT_GT(std::min<int>(by_factor[2], by_factor[3]), 0);
  AwaitMetric(R"(skiff_requests_total{model="model",code="200"} 90000)");
}

}  // namespace
}  // namespace skiff::cli
