// Public models from 2018 on, where they are at hand. comparisons/ holds their numbers to Paddle's.

#include <cmath>
#include <tuple>

#include "tests/cli/cli_test.h"

namespace skiff::cli {
namespace {

class ModelsTest : public CliTest {
 protected:
  void SetUp() override {
    CliTest::SetUp();
    if (!std::filesystem::is_directory(Folder(""))) GTEST_SKIP() << "skipped: no real models";
  }

  static std::string Folder(const std::string& name) {
    return SKIFF_REFERENCE_DIR "/models/" + name;
  }

  std::string RunModel(const std::string& name, std::vector<std::string> words) {
    words.insert(words.begin(), {"run", Folder(name), "--random_weights", "--json"});
    return Succeed(words);
  }
};

TEST_F(ModelsTest, GiveTheShapesThatTheirInputsImply) {
  Write("lengths.npy", Npy("<i8", "2,", Bytes<int64_t>({5, 2})));
  const std::vector<std::tuple<const char*, std::vector<std::string>, const char*>> runs = {
      {"fit_a_line", {"x:shape=3x13"}, "[3,1]"},
      {"gesture_mobilenet_v2", {"img:shape=1x3x224x224"}, "[1,9]"},
      {"lac_v1", {"word:shape=7x1", "word:lod=5,2"}, R"([7,1],"lod":[[5,2]])"},
      {"lac_v2", {"token_ids:shape=2x5", "length=lengths.npy"}, "[2,5]"},
      {"mobilenet_v2", {"inputs:shape=1x3x32x32"}, "[1,1000]"},
      {"mtcnn_pnet", {"x:shape=2x3x12x12"}, "[2,10]"},
      {"pir_ppocr_v5_det", {"x:shape=1x3x32x64"}, "[1,1,32,64]"},
      {"pir_ppocr_v5_rec", {"x:shape=1x3x48x32"}, "[1,4,18385]"},
      {"resnet50", {"inputs:shape=1x3x32x32"}, "[1,1000]"},
      {"se_resnext50", {"image:shape=1x3x32x32"}, "[1,1000]"},
      {"slanet_table", {"x:shape=1x3x32x32"}, "[1,501,30]"}};
  for (const auto& [name, inputs, shape] : runs)
    EXPECT_TRUE(Contains(RunModel(name, inputs), std::string(R"("shape":)") + shape)) << name;
}

TEST_F(ModelsTest, DetectorsFindNothingInTheirOwnWays) {
  Write("void.npy", Npy("<f4", "1, 3, 32, 32", Bytes(std::vector<float>(3072, NAN))));
  Write("pair.npy", Npy("<f4", "1, 2", Bytes<float>({8, 8})));
  Write("info.npy", Npy("<f4", "1, 3", Bytes<float>({0, 0, 1})));
  EXPECT_TRUE(Contains(RunModel("blazeface_v1", {"image=void.npy"}), R"("shape":[1,1])"));
  EXPECT_TRUE(Contains(
      RunModel("blazeface_v2", {"image=void.npy", "im_shape=pair.npy", "scale_factor=pair.npy"}),
      R"("shape":[0,6])"));

  // No proposal fits in a picture of no size. Paddle 2 then goes on with a box of zeros, and
  // Paddle 1 with no box at all.
  Words words = {"image=void.npy", "im_info=info.npy", "im_shape=info.npy"};
  EXPECT_TRUE(Contains(RunModel("faster_rcnn_fpn_v1", words), R"("shape":[1,1])"));
  Succeed({"convert", Folder("faster_rcnn_fpn_v1"), "--out=old.pbtxt"});
  std::string text = Read("old.pbtxt");
  Write("old.pbtxt", text.replace(text.find("version: 2000002"), 16, "version: 1008005"));
  words.insert(words.begin(), {"run", "old.pbtxt", "--random_weights", "--json",
                               "--fetch=collect.tmp_0,multiclass_nms_0.tmp_0"});
  const std::string found = Succeed(words);
  EXPECT_TRUE(Contains(found, R"("shape":[0,4])"));
  EXPECT_TRUE(Contains(found, R"("shape":[1,1])"));
}

}  // namespace
}  // namespace skiff::cli
