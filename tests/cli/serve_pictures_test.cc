// `skiff serve` with several models, encoded pictures and batches.

#include <future>

#include "tests/cli/colour_model.h"
#include "tests/cli/serve_test.h"

namespace skiff::cli {
namespace {

class ServePicturesTest : public ServeTest {
 protected:
  void SetUp() override {
    ServeTest::SetUp();
    WriteProgram("colours/colours.pbtxt", ColourClassifier());
    Write("colours/inference.yml", kColourConfig);
    WriteScaling(2);
  }

  httplib::Response PostTo(const std::string& model, const std::string& body,
                           const httplib::Headers& headers = {}) const {
    return Answered(Connect().Post("/v2/models/" + model + "/infer", headers, body, "text/plain"));
  }

  static Json DataOf(const httplib::Response& response, size_t output) {
    EXPECT_EQ(response.status, 200) << response.body;
    return Json::parse(response.body)["outputs"][output]["data"];
  }

  static std::string PictureRequest(const std::string& members) {
    return Request(members, "BYTES");
  }

  // Sends each body from a thread of its own, a few times over, and expects what it gets alone.
  void ExpectSameAnswersInACrowd(const std::vector<std::string>& bodies) const {
    std::vector<std::string> alone;
    alone.reserve(bodies.size());
    for (const std::string& body : bodies) alone.push_back(Post(body).body);
    std::vector<std::future<void>> clients;
    clients.reserve(bodies.size());
    for (size_t i = 0; i < bodies.size(); ++i) {
      clients.push_back(std::async(std::launch::async, [&, i] {
        for (int round = 0; round < 10; ++round) EXPECT_EQ(Post(bodies[i]).body, alone[i]);
      }));
    }
  }

  const std::string colours = "colours/colours.pbtxt";
  const std::string swatch = Swatch(0, 50, 25);
};

TEST_F(ServePicturesTest, ServesEachModelUnderItsName) {
  ServeModels({colours, "twice=m.pbtxt"});
  EXPECT_EQ(DataOf(PostTo("twice", good), 0), Json({2, 5}));
  EXPECT_EQ(DataOf(PostTo("colours", swatch), 1), Json({"<green>", "蓝"}));
  EXPECT_EQ(DataOf(PostTo("colours", Request(R"("shape":[1,3,1,1],"data":[1,2,3])")), 0),
            Json({1, 2, 3}));
  ExpectError(Post(good), 404, "/v2/models/colours, /v2/models/twice");
  ExpectError(PostTo("twice", swatch), 400, "takes no picture");
  EXPECT_EQ(Json::parse(Get("/v2/models/colours").body)["pictures"]["inputs"][0]["datatype"],
            "BYTES");
  AwaitMetric(R"(skiff_requests_total{model="twice",code="400"} 1)");

  // One model that cannot be reloaded does not hold up the other.
  WriteScaling(3);
  Write("colours/inference.yml", "PreProcess: [");
  kill(server, SIGHUP);
  Await([&] { return DataOf(PostTo("twice", good), 0) == Json({3, 7.5}); });
  EXPECT_EQ(DataOf(PostTo("colours", swatch), 0), Json({1, 2}));
}

TEST_F(ServePicturesTest, TakesAPictureInEachEncoding) {
  Write("swatch.png", swatch);
  const std::string base64 = Wait(Spawn({"/usr/bin/base64", "--wrap=0", "swatch.png"})).out;
  ServeModels({colours});
  for (const std::string& text : {base64, "data:image/png;base64," + base64})
    EXPECT_EQ(DataOf(Post(PictureRequest(R"("shape":[1],"data":[")" + text + "\"]")), 2),
              Json({0.5, 0.25}));

  const std::string element = Bytes<uint32_t>({static_cast<uint32_t>(swatch.size())}) + swatch;
  std::string json = PictureRequest(
      fmt::format(R"("shape":[1],"parameters":{{"binary_data_size":{}}})", element.size()));
  json.insert(1, R"("outputs":[{"name":"label","parameters":{"binary_data":true}}],)");
  EXPECT_TRUE(Post(json + element, JsonLength(json))
                  .body.ends_with(Bytes<uint32_t>({7}) + "<green>" + Bytes<uint32_t>({3}) + "蓝"));

  ExpectError(Post(json + "x" + element.substr(1), JsonLength(json)), 400,
              "not a length of four bytes");
  ExpectError(Post(PictureRequest(R"("shape":[2],"data":["a","b"])")), 400, "one picture");
  ExpectError(Post(PictureRequest(R"("shape":[1],"data":["@"])")), 400, "base64");
  ExpectError(Post("--boundary\r\n" + swatch), 400, "--data-binary");
  ExpectError(Post(swatch.substr(0, 40)), 400, "the picture");
}

TEST_F(ServePicturesTest, RefusesALargePictureFromItsHeader) {
  ServeModels({colours});
  // It has no pixels, so decoding it would fail in another way.
  ExpectError(Post(Png(7000, 7000, 8, 2, "")), 413, "--max_pixels");
}

TEST_F(ServePicturesTest, NeighboursChangeNoAnswer) {
  ServeModels({colours, "--workers=1"});
  std::vector<std::string> bodies = {swatch.substr(0, 40), Swatch(1, 2, 3, 5)};
  for (uint8_t i = 0; i < 10; ++i) bodies.push_back(Swatch(i, 20 - i, 7));
  ExpectSameAnswersInACrowd(bodies);
}

TEST_F(ServePicturesTest, AModelThatMixesItsRowsIsNeverBatched) {
  WriteProgram("m.pbtxt", Var("x", "-1, 2") + Unary("softmax", "x", "y",
                                                    R"(attrs { name: "axis" type: INT i: 0 })"));
  Serve({"--workers=1", "--batch_tensors"});
  std::vector<std::string> bodies(12);
  for (size_t i = 0; i < bodies.size(); ++i)
    bodies[i] = Request(fmt::format(R"("shape":[2,2],"data":[{},1,2,3])", i));
  ExpectSameAnswersInACrowd(bodies);
}

TEST_F(ServePicturesTest, RefusesUnclearListsOfModels) {
  ExpectRefusal({"serve", "a=m.pbtxt", "a=" + colours}, {"\"a\""});
  ExpectRefusal({"serve", "m.pbtxt", colours, "--name=x"}, {"--name is for a server of one model"});
  ExpectRefusal({"serve", "text=ocr:m.pbtxt"}, {"ocr:DET,REC"});
}

}  // namespace
}  // namespace skiff::cli
