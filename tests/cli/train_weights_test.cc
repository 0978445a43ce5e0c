// Which weights train changes, and what a fine-tuned export holds.

#include <cmath>
#include <random>

#include "tests/cli/train_test.h"

namespace skiff::cli {
namespace {

TEST_F(TrainTest, KeepsAnExportsConstantsAndSaysSo) {
  const std::string block =
      line + Weight("eager_tmp_0", "1") + Binary("elementwise_mul", "y", "eager_tmp_0", "z");
  WriteProgram("line/net.pbtxt", Exported(block, "z"));
  Write("line/net.pdiparams", SerializeTensor(LoDTensor::From({1}, Floats{2})) +
                                  SerializeTensor(LoDTensor::From({1, 1}, Floats{1})));
  EXPECT_TRUE(Contains(Skiff(fit + Words{"--out=a"}).err, "not trained: eager_tmp_0\n"));
  EXPECT_EQ(WeightsOf("a").Get("eager_tmp_0").data<float>()[0], 2);
  EXPECT_GT(Slope("a"), 1);

  Succeed({"grad", "line", "--of=z", "--wrt=eager_tmp_0", "--out=d/net.pdmodel"});
  EXPECT_EQ(Compute({"d", "x=x.npy", "z@GRAD=x.npy"}, 1), Floats{1 + 4 + 1});
}

TEST_F(TrainTest, KeepsWhatTheAuthorFrozeThroughEveryExport) {
  WriteProgram("line/net.pbtxt", Unary("feed", "feed", "x") + line + Weight("k", "1") +
                                     Binary("elementwise_mul", "y", "k", "z") +
                                     Unary("fetch", "z", "fetch"));
  Write("line/net.pdiparams", SerializeTensor(LoDTensor::From({1}, Floats{2})) +
                                  SerializeTensor(LoDTensor::From({1, 1}, Floats{1})));
  const auto train = [](const std::string& model, const std::string& out) {
    return Words{"train", model, "x=x.npy", "label=y.npy", "--loss=mse", "--out=" + out};
  };
  const auto k = [](const fs::path& model) { return WeightsOf(model).Get("k").data<float>()[0]; };
  Succeed(train("line", "unmarked"));
  const float moved = k("unmarked");
  EXPECT_GT(moved, 2);

  // {"k": {"stop_gradient": True}}
  Write("line/net.pdiparams.info", "\x80\4}\x8c\1k}\x8c\rstop_gradient\x88ss.");
  Succeed(train("line", "a"));
  Succeed(train("a", "again"));
  Succeed({"convert", "line", "--out=converted/net.pdmodel"});
  Succeed(train("converted", "b"));
  for (const char* model : {"a", "again", "b"}) {
    EXPECT_EQ(k(model), 2) << model;
    EXPECT_GT(Slope(model), 1) << model;
  }
  Succeed(train("line", "c") + Words{"--unfreeze=k"});
  EXPECT_EQ(k("c"), moved);

  // This checkpoint has Adam's state for k, as those of skiff 0.1 do.
  Succeed({"train", "line", "--resume", "--epochs=2", "--out=unmarked"});
  EXPECT_EQ(k("unmarked"), moved);
  EXPECT_GT(Slope("unmarked"), Slope("c"));

  // {"k": {"trainable": False}, "w": the same}
  Write("line/net.pdiparams.info", "\x80\4}(\x8c\1k}q\1\x8c\ttrainable\x89s\x8c\1wh\1u.");
  ExpectRefusal(train("line", "d"), {"nothing to train", "--unfreeze"});

  // In Python, this would create a folder.
  Write("line/net.pdiparams.info", "\x80\4cos\nmkdir\n\x8c\4made\x85R.");
  ExpectRefusal(train("line", "d"), {"net.pdiparams.info", "not plain data"});
  EXPECT_EQ(Compute({"line", "x=x.npy"}), (Floats{2, 4, -2}));
  EXPECT_FALSE(fs::exists("made"));
}

// Adam's first step moves a weight by the learning rate, whatever its gradient.
TEST_F(TrainTest, FineTunesMoreGentlyThanItTrainsFreshWeights) {
  Succeed(fit + Words{"--out=tuned"});
  EXPECT_NEAR(Slope("tuned"), 1.00001, 1e-6);
  fs::remove("line/net.pdiparams");
  Succeed(fit + Words{"--random_weights", "--lr=0", "--out=start"});
  Succeed(fit + Words{"--random_weights", "--out=fresh"});
  EXPECT_NEAR(Slope("fresh") - Slope("start"), 0.001, 1e-6);
}

TEST_F(TrainTest, TheExportGetsTheAlphabetAndTheSettings) {
  for (const std::string name : {"keys.txt", "inference.yml", "deploy.YAML", "notes.md"})
    Write("line/" + name, name);
  // A run that fails leaves none behind, for another model's export to take as its own.
  WriteFloats("nan.npy", "4, 1", {NAN, NAN, NAN, NAN});
  EXPECT_EQ(Skiff({"train", "line", "x=nan.npy", "label=nan.npy", "--loss=mse", "--out=a"}).status,
            1);
  EXPECT_TRUE(fs::exists("a"));
  EXPECT_FALSE(fs::exists("a/keys.txt"));
  Succeed(fit + Words{"--out=a"});
  for (const std::string name : {"keys.txt", "inference.yml", "deploy.YAML"})
    EXPECT_EQ(Read("a/" + name), name);
  EXPECT_FALSE(fs::exists("a/notes.md"));
  Write("a/inference.yml", "edited");
  Succeed(fit + Words{"--out=a", "--resume", "--epochs=2"});
  EXPECT_EQ(Read("a/inference.yml"), "edited");
}

// Lines of "text", [count, 3, 48, 96], of dark letters like L and h on light paper. Every other one
// is upside down.
Floats DrawText(int count, uint32_t seed) {
  std::mt19937 random(seed);
  Floats images;
  for (int n = 0; n < count; ++n) {
    Floats plane(48 * 96, 0.6f + static_cast<float>(random() % 40) / 100);
    const auto ink = [&](size_t top, size_t bottom, size_t left, size_t right) {
      for (size_t y = top; y < bottom; ++y) std::fill_n(&plane[y * 96 + left], right - left, -0.8f);
    };
    for (size_t left = 2 + random() % 6; left < 78; left += 19 + random() % 5) {
      ink(6 + random() % 4, 40, left, left + 4);
      const bool is_h = random() % 2 == 0;
      ink(is_h ? 20 : 36, is_h ? 24 : 40, left, left + 15);
      if (is_h) ink(20, 40, left + 11, left + 15);
    }
    if (n % 2 == 1) std::ranges::reverse(plane);
    for (int channel = 0; channel < 3; ++channel)
      images.insert(images.end(), plane.begin(), plane.end());
  }
  return images;
}

TEST_F(TrainTest, ARealExportLearnsSwappedLabels) {
  const fs::path model = SKIFF_REFERENCE_DIR "/models/ppocr_v2_cls";
  if (!fs::exists(model)) GTEST_SKIP() << "skipped: there is no " << model;
  WriteFloats("x.npy", "16, 3, 48, 96", DrawText(16, 1));
  WriteFloats("unseen.npy", "8, 3, 48, 96", DrawText(8, 2));
  std::vector<int64_t> swapped(16);
  for (size_t i = 0; i < swapped.size(); ++i) swapped[i] = i % 2 == 0 ? 1 : 0;
  Write("swapped.npy", Npy("<i8", "16,", Bytes(swapped)));
  const auto classes = [](const fs::path& folder) {
    const Floats scores = Compute({folder, "x=unseen.npy"});
    std::string text;
    for (size_t i = 0; i < scores.size(); i += 2) text += scores[i + 1] > scores[i] ? '1' : '0';
    return text;
  };

  EXPECT_EQ(classes(model), "01010101");
  Succeed({"train", model, "x=x.npy", "label=swapped.npy", "--loss=cross_entropy", "--batch_size=4",
           "--epochs=5", "--lr=0.001", "--freeze=conv2d_0.*", "--out=tuned"});
  EXPECT_EQ(classes("tuned"), "10101010");

  const Scope before = WeightsOf(model);
  const Scope after = WeightsOf("tuned");
  for (const std::string& name : before.Names()) {
    const bool is_statistic = name.ends_with(".w_1") || name.ends_with(".w_2");
    const bool same = std::ranges::equal(before.Get(name).bytes(), after.Get(name).bytes());
    EXPECT_EQ(same, is_statistic || name.starts_with("conv2d_0.")) << name;
  }
}

}  // namespace
}  // namespace skiff::cli
