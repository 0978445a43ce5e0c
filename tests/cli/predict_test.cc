// How `skiff predict` and `skiff ocr` take files and folders, and what they print and write.

#include "tests/cli/colour_model.h"

namespace skiff::cli {
namespace {

class PredictTest : public CliTest {
 protected:
  void SetUp() override {
    CliTest::SetUp();
    WriteProgram("m/m.pbtxt", ColourClassifier());
    Write("m/inference.yml", kColourConfig);
    Write("a.png", Swatch(50, 0, 25));
  }

  const Words predict = {"predict", "m/m.pbtxt"};
};

TEST_F(PredictTest, PrintsClassesPlainlyOrAsJson) {
  EXPECT_EQ(Succeed(predict + Words{"a.png"}), "  0.5000  red\n  0.2500  蓝\n");
  EXPECT_EQ(Json::parse(Succeed(predict + Words{"a.png", "--json", "--top_k=1"})),
            Json::parse(R"({"pictures": [{"file": "a.png",
                            "classes": [{"id": 0, "label": "red", "score": 0.5}]}]})"));
}

TEST_F(PredictTest, GoesOnAfterABadPicture) {
  Write("in/10.PNG", Swatch(0, 0, 9));
  Write("in/2.png", Swatch(0, 9, 0));
  Write("in/3.jpg", "not a picture");
  Write("in/4.png", Swatch(9, 0, 0, 40));
  Write("in/notes.txt", "");
  Write("in/sub/2.png", Swatch(9, 0, 0));
  const Result result = Skiff(
      predict + Words{"in", "gone.png", "--json", "--max_pixels=100", "--out=out", "--threads=2"});
  EXPECT_EQ(result.status, 1);
  for (const char* cause : {"in/3.jpg", "--max_pixels", "gone.png", "3 of 6 pictures failed"})
    EXPECT_TRUE(Contains(result.err, cause));

  const Json report = Json::parse(result.out);
  Words found;
  for (const Json& picture : report["pictures"]) {
    const Json outcome = picture.contains("error") ? Json("fails") : picture["classes"][0]["label"];
    found.push_back(picture["file"].get<std::string>() + " " + outcome.get<std::string>());
  }
  EXPECT_EQ(found, (Words{"in/2.png <green>", "in/3.jpg fails", "in/4.png fails", "in/10.PNG 蓝",
                          "in/sub/2.png red", "gone.png fails"}));
  for (const char* file : {"out/2.result.png", "out/10.result.png", "out/sub/2.result.png"})
    EXPECT_TRUE(Read(file).starts_with("\x89PNG"));
}

TEST_F(PredictTest, NeverWritesOverAPictureOrAnotherResult) {
  Write("b/a.png", Swatch(1, 2, 3));
  Write("a.result.png", Swatch(4, 5, 6));
  Succeed(predict + Words{"a.png", "b/a.png", "a.result.png", "--out=."});
  EXPECT_EQ(Read("a.result.png"), Swatch(4, 5, 6));
  for (const char* file : {"a-2.result.png", "a-3.result.png", "a.result.result.png"})
    EXPECT_TRUE(std::filesystem::exists(file)) << file;
}

TEST_F(PredictTest, WritesAMaskOfIds) {
  WriteProgram("seg/m.pbtxt", Var("x", "-1, 3, -1, -1") + Unary("assign", "x", "y"));
  Write("seg/deploy.yaml", "Deploy: {transforms: [type: Normalize]}");
  Write("blue.png", Swatch(1, 2, 3));
  const Json report =
      Json::parse(Succeed({"predict", "seg/m.pbtxt", "blue.png", "--json", "--out=out"}));
  EXPECT_EQ(report["pictures"][0]["areas"],
            Json::parse(R"([{"id": 2, "label": "2", "share": 1}])"));
  // Each grey level is the id, which the classifier reads back as a hundredth.
  EXPECT_EQ(Succeed(predict + Words{report["pictures"][0]["mask"], "--top_k=1"}),
            "  0.0200  red\n");
}

TEST_F(PredictTest, SaysWhichFlagsStandInForTheToolkitsFile) {
  std::filesystem::remove("m/inference.yml");
  ExpectRefusal(predict + Words{"a.png"},
                {"has no inference.yml", "--config", "--task=", "--mean"});
  Write("labels.txt", "b\ng\nr\n");
  EXPECT_EQ(
      Succeed(predict + Words{"a.png", "--task=classes", "--size=2x2", "--order=bgr", "--mean=0.1",
                              "--std=1,1,0.5", "--labels=labels.txt", "--top_k=1"}),
      fmt::format("  {:.4f}  r\n", (50 / 255.0 - 0.1) / 0.5));
  ExpectRefusal(predict + Words{"a.png", "--mean=1"}, {"--mean needs --task"});
  ExpectRefusal(predict + Words{"a.png", "--task=classes", "--size=big"}, {"--size"});
  ExpectRefusal(predict, {"a PICTURE is needed"});
  ExpectRefusal({"ocr", "a.png"}, {"--det and --rec are needed", "skiff-runtime[hub]"});
}

}  // namespace
}  // namespace skiff::cli
