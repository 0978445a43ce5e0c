// Each toolkit's file, on pictures and outputs whose results can be worked out by hand.
// comparisons/toolkits holds the same steps to the toolkits' own Python.

#include "skiff/tasks/predictor.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

#include "skiff/skiff.h"
#include "skiff/tasks/picture.h"
#include "tests/support.h"

namespace skiff::tasks {
namespace {

namespace fs = std::filesystem;

using Inputs = std::map<std::string, Dims>;

// Red is 10 x, green is 10 y, and blue is 200.
LoDTensor Ramps(int width, int height) {
  std::vector<uint8_t> pixels;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x)
      pixels.insert(pixels.end(),
                    {static_cast<uint8_t>(10 * x), static_cast<uint8_t>(10 * y), 200});
  }
  return LoDTensor::From({height, width, 3}, pixels);
}

float At(const LoDTensor& image, int64_t channel, int64_t y, int64_t x) {
  return image.data<float>()[(channel * image.dims()[2] + y) * image.dims()[3] + x];
}

class PredictorTest : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder); }
  void TearDown() override { fs::remove_all(folder); }

  fs::path Write(const std::string& name, const std::string& text) const {
    std::ofstream(folder / name, std::ios::binary) << text;
    return folder / name;
  }

  // The model only declares its inputs and its output, since the tests supply what it gives.
  Predictor Load(const std::string& yaml, const Dims& output, PredictorOptions options = {},
                 const Inputs& sides = {}) const {
    options.config = Write("config.yml", yaml);
    options.load = [&](const fs::path& /*path*/, const ModelOptions& /*options*/) {
      Program main;
      Program startup;
      Builder net(main, startup);
      Variable sum = layers::Mean(net.Data("image", {-1, 3, -1, -1}));
      for (const auto& [name, dims] : sides) sum = sum + layers::Mean(net.Data(name, dims));
      Dims fixed = output;
      std::ranges::replace(fixed, -1, 1);
      const Variable y = net.Parameter("w", fixed) + sum;
      Scope weights;
      weights.Set("w", LoDTensor::From(fixed, Floats(Numel(fixed))));
      return Model(main, weights, {.fetches = {y}});
    };
    return Predictor(folder, options);
  }

  template <typename T>
  static T Decode(const Predictor::Input& input, const LoDTensor& output) {
    return std::get<T>(input.decode(std::vector{output}));
  }

  const fs::path folder = testing::TempDir() + "skiff-predictor-" + std::to_string(getpid());
};

constexpr const char* kClassifier = R"(
PreProcess:
  transform_ops:
  - ResizeImage: {resize_short: 4}
  - CropImage: {size: 2}
  - NormalizeImage: {scale: 1./10., mean: [1, 2, 3], std: [1, 2, 4], order: ''}
  - ToCHWImage: null
PostProcess:
  Topk: {topk: 2, label_list: [cat, 'no', 007]}
)";

TEST_F(PredictorTest, ResizesCropsAndRanksAsPaddleClas) {
  const Predictor::Input input = Load(kClassifier, {-1, 3}).Prepare(Ramps(16, 8));
  const LoDTensor& image = input.feeds.at("image");
  ASSERT_EQ(image.dims(), (Dims{1, 3, 2, 2}));
  // Halving puts pixel i at 2 i + 0.5, and the crop starts at (3, 1).
  EXPECT_NEAR(At(image, 0, 0, 0), (6.5 - 1) / 1, 1e-5);
  EXPECT_NEAR(At(image, 1, 1, 0), (4.5 - 2) / 2, 1e-5);
  EXPECT_NEAR(At(image, 2, 1, 1), (20.0 - 3) / 4, 1e-5);

  const auto classes =
      Decode<std::vector<Class>>(input, LoDTensor::From<float>({1, 3}, {.1F, .3F, .6F}));
  ASSERT_EQ(classes.size(), 2);
  EXPECT_EQ(std::tie(classes[0].id, classes[0].label, classes[0].score), std::tuple(2, "007", .6F));
  EXPECT_EQ(classes[1].label, "no");
  EXPECT_TRUE(Throws(ErrorKind::kValue, "not finite", [&] {
    Decode<std::vector<Class>>(input, LoDTensor::From<float>({1, 3}, {0, NAN, 1}));
  }));
}

TEST_F(PredictorTest, ClipsBetweenTheTwoPassesAsPillow) {
  const auto load = [&](const std::string& filter) {
    return Load(
        "{PostProcess: {Topk: {}}, PreProcess: {transform_ops: [ResizeImage: "
        "{size: 7, backend: pil, interpolation: " +
            filter + "}]}}",
        {-1, 2});
  };
  std::vector<uint8_t> pixels(size_t{4} * 4 * 3);
  for (const size_t white : {5, 7, 10}) std::fill_n(&pixels[white * 3], 3, 255);
  const LoDTensor image =
      load("bicubic").Prepare(LoDTensor::From({4, 4, 3}, pixels)).feeds.at("image");
  // Without the clipping, these are 43 and 94.
  EXPECT_NEAR(At(image, 0, 3, 1), 49, 1);
  EXPECT_NEAR(At(image, 0, 1, 6), 87, 1);
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "interpolation box", [&] { load("box"); }));
}

TEST_F(PredictorTest, GivesOneClassByDefaultOrDecidesByAThreshold) {
  const auto classes = [&](const std::string& post, float yes) {
    return Decode<std::vector<Class>>(
        Load("{PreProcess: {}, PostProcess: " + post + "}", {-1, 2}).Prepare(Ramps(2, 2)),
        LoDTensor::From<float>({1, 2}, {1 - yes, yes}));
  };
  EXPECT_EQ(classes("{Topk: {}}", .75F).size(), 1);
  const std::string post = R"({main_indicator: ThreshOutput, Topk: {topk: 2},
      ThreshOutput: {threshold: 0.875, label_0: nobody, label_1: someone}})";
  const Class no = classes(post, .75F).at(0);
  EXPECT_EQ(std::tie(no.label, no.score), std::tuple("nobody", .25F));
  const Class yes = classes(post, .875F).at(0);
  EXPECT_EQ(std::tie(yes.label, yes.score), std::tuple("someone", .875F));
  EXPECT_TRUE(Throws(ErrorKind::kUnsupported, "ThreshOutput is only supported for two classes",
                     [&] { Load("{PreProcess: {}, PostProcess: " + post + "}", {-1, 3}); }));
}

TEST_F(PredictorTest, ReadsLabelsAsPeopleSaveThem) {
  using std::string_literals::operator""s;
  for (const std::string& text : {"a b\nc\nd"s,
                                  "\xEF\xBB\xBF"
                                  "a b\r\nc \r\nd\r\n\r\n"s,
                                  "0 a b\n1 c\n2\td\n"s,
                                  "\xFF\xFE"
                                  "a\0 \0b\0\n\0c\0\n\0d\0"s})
    EXPECT_EQ(Load(kClassifier, {-1, 3}, {.labels = Write("l.txt", text)}).labels(),
              (Names{"a b", "c", "d"}));
  const auto refuses = [&](const std::string& text, ErrorKind kind, const char* cause) {
    return Throws(kind, cause,
                  [&] { Load(kClassifier, {-1, 3}, {.labels = Write("l.txt", text)}); });
  };
  EXPECT_TRUE(refuses("a\n\nb\nc\n", ErrorKind::kFormat, "line 2 is empty"));
  EXPECT_TRUE(refuses("a\nb\n", ErrorKind::kValue, "has 2 labels, but the model has 3 classes"));
  EXPECT_TRUE(refuses("caf\xE9\nb\nc\n", ErrorKind::kFormat, "UTF-8"));
}

TEST_F(PredictorTest, TellsADetectorItsScaleAndKeepsItsBoxes) {
  const Predictor::Input input =
      Load(R"(
arch: RCNN
draw_threshold: 0.4
Preprocess:
- {type: Resize, keep_ratio: true, target_size: [20, 30], interp: 1}
- {type: NormalizeImage, is_scale: false, norm_type: none}
- {type: Permute}
- {type: PadStride, stride: 32}
label_list: [cat, dog])",
           {-1, 6}, {}, {{"scale_factor", {-1, 2}}, {"im_shape", {-1, 2}}})
          .Prepare(Ramps(20, 10));
  // The long side reaches its limit first.
  EXPECT_EQ(Elements(input.feeds.at("scale_factor")), (Floats{1.5, 1.5}));
  EXPECT_EQ(Elements(input.feeds.at("im_shape")), (Floats{15, 30}));
  const LoDTensor& image = input.feeds.at("image");
  ASSERT_EQ(image.dims(), (Dims{1, 3, 32, 32}));
  EXPECT_EQ((Floats{At(image, 2, 14, 29), At(image, 2, 15, 29), At(image, 2, 14, 30)}),
            (Floats{200, 0, 0}));

  const auto boxes =
      Decode<std::vector<Box>>(input, LoDTensor::From<float>({4, 6}, {0,  .5F, 1,  2, 3,  4,  //
                                                                      1,  .9F, -5, 2, 25, 8,  //
                                                                      1,  .3F, 1,  2, 3,  4,  //
                                                                      -1, .8F, 1,  2, 3,  4}));
  ASSERT_EQ(boxes.size(), 2);
  EXPECT_EQ(boxes[0].label, "dog");
  EXPECT_EQ(Bounds(boxes[0].corners), (std::array<float, 4>{0, 2, 20, 8}));
  EXPECT_EQ(Bounds(boxes[1].corners), (std::array<float, 4>{1, 2, 3, 4}));
}

TEST_F(PredictorTest, TellsAnRcnnOfPaddleXTheFactorBeforeRounding) {
  const Feeds feeds = Load(R"(
version: 1.3.11
Transforms: [ResizeByShort: {short_size: 5, max_size: 99}, Padding: {coarsest_stride: 32}]
_Attributes: {model_type: detector})",
                           {-1, 6}, {}, {{"im_info", {-1, 3}}})
                          .Prepare(Ramps(7, 4))
                          .feeds;
  EXPECT_EQ(Elements(feeds.at("im_info")), (Floats{5, 9, 1.25}));
}

TEST_F(PredictorTest, TakesTheBoxesOfALayoutModelWithAReadingOrder) {
  const auto boxes =
      Decode<std::vector<Box>>(Load("Preprocess: []", {-1, 8}).Prepare(Ramps(9, 9)),
                               LoDTensor::From<float>({1, 8}, {0, 1, 2, 3, 4, 5, 70, 80}));
  EXPECT_EQ(Bounds(boxes.at(0).corners), (std::array<float, 4>{2, 3, 4, 5}));
}

TEST_F(PredictorTest, ScalesTheRelativeBoxesOfAnSsd) {
  const Predictor::Input input =
      Load("{arch: SSD, Preprocess: [{type: Resize, keep_ratio: false, target_size: [8, 6]}]}",
           {-1, 6})
          .Prepare(Ramps(24, 16));
  EXPECT_EQ(input.feeds.at("image").dims(), (Dims{1, 3, 8, 6}));
  const auto boxes =
      Decode<std::vector<Box>>(input, LoDTensor::From<float>({1, 6}, {7, 1, .25, .5, .5, 1}));
  EXPECT_EQ(boxes.at(0).label, "7");
  EXPECT_EQ(Bounds(boxes.at(0).corners), (std::array<float, 4>{6, 8, 12, 16}));
}

TEST_F(PredictorTest, UndoesThePaddingAndTheResizeOfAMask) {
  const LoDTensor picture = Ramps(4, 2);
  const Predictor::Input input = Load(R"(
Deploy:
  model: /elsewhere/model.pdmodel
  transforms:
  - {type: ResizeByLong, long_size: 2}
  - {type: Padding, target_size: [3, 2]}
  - {type: Normalize})",
                                      {-1, 2, 3})
                                     .Prepare(picture);
  const LoDTensor& image = input.feeds.at("image");
  ASSERT_EQ(image.dims(), (Dims{1, 3, 2, 3}));
  EXPECT_NEAR(At(image, 0, 0, 1), 25 / 127.5 - 1, 1e-6);
  EXPECT_NEAR(At(image, 0, 1, 2), 0, 1e-6);

  const auto mask = Decode<Mask>(input, LoDTensor::From<int64_t>({1, 2, 3}, {0, 5, 9, 9, 9, 9}));
  EXPECT_EQ(Elements<int32_t>(mask.ids), (std::vector{0, 0, 5, 5, 0, 0, 5, 5}));
  EXPECT_EQ(mask.classes.at(1).score, 0.5);
  const auto scores = LoDTensor::From<float>({1, 2, 2, 3}, {1, 1, 1, 1, 1, 1, 2, 0, 2, 2, 2, 2});
  EXPECT_EQ(Elements<int32_t>(Decode<Mask>(input, scores).ids),
            (std::vector{1, 1, 0, 0, 1, 1, 0, 0}));

  // The background stays as it is.
  const std::vector drawn = Elements<uint8_t>(Draw(picture, mask));
  EXPECT_TRUE(std::ranges::equal(std::span(drawn).first(6), picture.data<uint8_t>().first(6)));
  EXPECT_FALSE(std::ranges::equal(std::span(drawn).first(9), picture.data<uint8_t>().first(9)));
}

TEST_F(PredictorTest, PrefersASegmentersIdsToItsScores) {
  PredictorOptions options{.config = Write("config.yml", "Deploy: {transforms: []}")};
  options.load = [](const fs::path& /*path*/, const ModelOptions& /*options*/) {
    Program main;
    Program startup;
    Builder net(main, startup);
    const Variable image = net.Data("image", {-1, 3, -1, -1});
    return Model(main, Scope(), {.fetches = {image + image, layers::Mean(image)}});
  };
  const Result result =
      Predictor(folder, options)
          .Prepare(Ramps(2, 2))
          .decode(std::vector{LoDTensor::From({1, 2, 2, 2}, Floats(8)),
                              LoDTensor::From<int64_t>({1, 2, 2, 1}, {0, 1, 1, 0})});
  EXPECT_EQ(Elements<int32_t>(std::get<Mask>(result).ids), (std::vector{0, 1, 1, 0}));
}

TEST_F(PredictorTest, TakesSizesInTheOrderOfEachPaddleX) {
  const std::string rest = R"(
Transforms:
- Resize: {target_size: !!python/tuple [6, 4]}
TransformsMode: BGR
_Attributes: {model_type: classifier, labels: [a, b]}
_init_params: !!python/object/apply:os.system [touch ran])";
  const LoDTensor first =
      Load("version: 1.3.7" + rest, {-1, 2}).Prepare(Ramps(3, 3)).feeds.at("image");
  EXPECT_EQ(first.dims(), (Dims{1, 3, 4, 6}));
  EXPECT_EQ(At(first, 0, 0, 0), 200);
  EXPECT_EQ(Load("version: 2.1.0" + rest, {-1, 2}).Prepare(Ramps(3, 3)).feeds.at("image").dims(),
            (Dims{1, 3, 6, 4}));
}

constexpr const char* kRecognizer = R"(
PreProcess:
  transform_ops:
  - DecodeImage: {img_mode: BGR}
  - RecResizeImg: {image_shape: [3, 4, 16]}
PostProcess: {name: CTCLabelDecode, character_dict: [a, "~", 中]}
)";

TEST_F(PredictorTest, PadsALineAndDecodesItsFrames) {
  const Predictor::Input input = Load(kRecognizer, {-1, -1, 5}).Prepare(Ramps(6, 2));
  const LoDTensor& image = input.feeds.at("image");
  ASSERT_EQ(image.dims(), (Dims{1, 3, 4, 16}));
  EXPECT_NEAR(At(image, 0, 3, 11), 200 / 127.5 - 1, 1e-6);
  EXPECT_EQ(At(image, 0, 3, 12), 0);

  Floats frames;
  for (const int id : {1, 1, 0, 1, 4, 3, 2}) {
    for (int c = 0; c < 5; ++c) frames.push_back(c == id ? 0.75F : 0.0625F);
  }
  const auto text = Decode<Text>(input, LoDTensor::From({1, 7, 5}, frames));
  EXPECT_EQ(text.text, "aa 中~");
  EXPECT_EQ(text.score, 0.75);
  EXPECT_TRUE(Throws(ErrorKind::kValue, "has 3 characters, but the recogniser's 9 classes take 7",
                     [&] { Load(kRecognizer, {-1, -1, 9}); }));
}

TEST_F(PredictorTest, GrowsTheCoreOfALineOfText) {
  const Predictor::Input input = Load(R"(
PreProcess: {transform_ops: [DetResizeForTest: {image_shape: [32, 64]}]}
PostProcess: {name: DBPostProcess, unclip_ratio: 1})",
                                      {-1, 1, -1, -1})
                                     .Prepare(Ramps(128, 64));
  Floats map(size_t{32} * 64);
  for (int y = 10; y <= 20; ++y) std::fill_n(&map[y * 64 + 10], 41, 0.875F);
  // The core of 40 by 10 grows by its area over its perimeter, which is 4.
  const auto boxes = Decode<std::vector<Box>>(input, LoDTensor::From({1, 1, 32, 64}, map));
  ASSERT_EQ(boxes.size(), 1);
  EXPECT_EQ(Bounds(boxes[0].corners), (std::array<float, 4>{12, 12, 108, 48}));
  EXPECT_EQ(boxes[0].score, 0.875);
}

TEST_F(PredictorTest, HasEachToolkitsDefaultsForTextBoxes) {
  Floats map(size_t{32} * 64);
  for (int y = 10; y <= 20; ++y) std::fill_n(&map[y * 64 + 10], 41, 0.65F);
  const auto boxes = [&](const std::string& keys) {
    return Decode<std::vector<Box>>(
        Load("PreProcess: {}\n" + keys, {-1, 1, -1, -1}).Prepare(Ramps(64, 32)),
        LoDTensor::From({1, 1, 32, 64}, map));
  };
  const std::string plain = "PostProcess: {name: DBPostProcess}";
  EXPECT_TRUE(boxes(plain).empty());
  EXPECT_EQ(Bounds(boxes("Global: {model_name: x}\n" + plain).at(0).corners),
            (std::array<float, 4>{2, 2, 58, 28}));
  EXPECT_EQ(Bounds(boxes("PostProcess: {name: DistillationDBPostProcess}").at(0).corners),
            (std::array<float, 4>{4, 4, 56, 26}));
}

TEST_F(PredictorTest, RefusesWhatItDoesNotKnowByName) {
  const auto refuses = [&](const std::string& yaml, ErrorKind kind, const char* cause,
                           const Inputs& sides = {}) {
    return Throws(kind, cause, [&] { Load(yaml, {-1, 6}, {}, sides).Prepare(Ramps(2, 2)); });
  };
  constexpr ErrorKind kUnsupported = ErrorKind::kUnsupported;
  EXPECT_TRUE(refuses("Preprocess: [{type: WarpAffine}]", kUnsupported, "step WarpAffine"));
  EXPECT_TRUE(
      refuses("Preprocess: [{type: Permute, flip: 1}]", kUnsupported, "Permute: the setting flip"));
  EXPECT_TRUE(refuses("Preprocess: []", kUnsupported, "input \"depth\"", {{"depth", {-1, 1}}}));
  EXPECT_TRUE(refuses("{PreProcess: {}, PostProcess: {name: SARLabelDecode}}", kUnsupported,
                      "SARLabelDecode"));
  EXPECT_TRUE(refuses("Preprocess: [{type: Resize, target_size: wide}]", ErrorKind::kFormat,
                      "line 1 is \"wide\""));
  EXPECT_TRUE(refuses("Preprocess: [", ErrorKind::kFormat, "not valid YAML"));
  EXPECT_TRUE(refuses("name: x", ErrorKind::kFormat, "none of the keys"));
  EXPECT_TRUE(refuses("Preprocess: [{type: Resize, target_size: 99999}]", ErrorKind::kMemory,
                      "99999 by 99999"));
  EXPECT_TRUE(Throws(ErrorKind::kType, "expected uint8[height, width, 3]", [&] {
    Load(kClassifier, {-1, 3}).Prepare(LoDTensor::From<float>({1, 1, 3}, {0, 0, 0}));
  }));
}

}  // namespace
}  // namespace skiff::tasks
