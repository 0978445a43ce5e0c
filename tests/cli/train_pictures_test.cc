// `skiff train --data`, on models of one layer that tell colours apart.

#include <cmath>
#include <csignal>
#include <thread>

#include "skiff/skiff.h"
#include "tests/cli/colour_model.h"
#include "tests/cli/train_test.h"

namespace skiff::cli {
namespace {

constexpr Colour kRed = {230, 20, 20}, kGreen = {20, 230, 20}, kBlue = {20, 20, 230},
                 kWhite = {235, 235, 235};

class TrainPicturesTest : public TrainTest {
 protected:
  static void ExportModel(const std::string& config, const Dims& dims,
                          const std::function<Variable(const Variable&)>& compute,
                          const Scope& given = {}) {
    Program main;
    Program startup;
    Builder net(main, startup);
    const Variable output = compute(net.Data("x", dims));
    Executor executor(CPUPlace{});
    executor.Run(startup);
    for (const std::string& name : given.Names()) executor.scope().Set(name, given.Get(name));
    Export(main, {output}, executor.scope(), "m/inference");
    if (!config.empty()) Write("m/inference.yml", config);
  }

  // Its logits are the channels, each from 0 to 1, plus 0.1, 0.2 and 0.3.
  static void ExportClassifier() {
    Scope weights;
    weights.Set("fc_0.w_0", LoDTensor::From<float>({3, 3}, {1, 0, 0, 0, 1, 0, 0, 0, 1}));
    weights.Set("fc_0.b_0", LoDTensor::From<float>({3}, {0.1F, 0.2F, 0.3F}));
    ExportModel(
        R"(
PreProcess: {transform_ops: [ResizeImage: {size: 4}, NormalizeImage: {mean: 0, std: 1, order: ''}]}
PostProcess: {Topk: {topk: 3, label_list: [red, green, blue]}})",
        {-1, 3, 4, 4},
        [](const Variable& x) { return layers::Softmax(nn::Fc(layers::ReduceMean(x, {2, 3}), 3)); },
        weights);
  }

  static void WriteClasses(const std::map<std::string, Colour>& classes) {
    for (const auto& [name, colour] : classes) {
      for (uint8_t i = 0; i < 10; ++i)
        Write(fmt::format("data/{}/{}.png", name, i),
              Swatch(colour[0] + i, colour[1], colour[2], 4 + i));
    }
  }

  static Json Predict(const std::string& picture) {
    return Report({"predict", "out", picture})["pictures"][0];
  }

  const Words tune = {"train", "m", "--data=data", "--out=out"};
  const Words tune_on_list = {"train", "m", "--data=list.txt", "--val=list.txt", "--out=out"};
};

TEST_F(TrainPicturesTest, LearnsNewClassesFromFolders) {
  ExportClassifier();
  WriteClasses({{"007", kWhite}, {"red", kRed}, {"青 blue", kBlue}});
  Write("data/red/Thumbs.db", "");
  Write("data/.cache/a.png", "");
  const Result result = Skiff(tune + Words{"--lr=0.01"});
  for (const char* part : {"The loss is cross-entropy", "new head for 3 classes, 1 of which keep",
                           "from 27 pictures", "on 3 other pictures, which it holds out",
                           "before training: accuracy", "100.0% after epoch"})
    EXPECT_TRUE(Contains(result.out + result.err, part));
  for (const std::string name : {"007", "red", "青 blue"})
    EXPECT_EQ(Predict("data/" + name + "/1.png")["classes"][0]["label"], name);
  EXPECT_TRUE(Contains(Read("out/inference.yml"), R"(- "007")"));
  EXPECT_TRUE(Contains(Read("out/loss.svg"), ">accuracy<"));
}

TEST_F(TrainPicturesTest, ANewHeadKeepsTheClassesThatItKnew) {
  ExportClassifier();
  WriteClasses({{"blue", kBlue}, {"white", kWhite}});
  const Json report =
      Report(tune + Words{"--lr=0", "--epochs=1", "--augment=false", "--batch_size=32"});
  EXPECT_EQ(report["validation"]["improved"], false);
  const Scope weights = WeightsOf("out");
  EXPECT_EQ(Bytes(Floats{0, 1 / 3.F, 0, 1 / 3.F, 1, 1 / 3.F}),
            Bytes(Floats(weights.Get("fc_0.w_0").data<float>().begin(),
                         weights.Get("fc_0.w_0").data<float>().end())));
  EXPECT_EQ(weights.Get("fc_0.b_0").data<float>()[0], 0.3F);

  double loss = 0;
  for (int i = 0; i < 10; ++i) {
    if (i == 1) continue;  // which is held out
    const auto lead = [&](Colour c) {
      return (c[2] / 255.0 + 0.3) - ((c[0] + i + c[1] + c[2]) / 765.0 + 0.2);
    };
    loss += std::log1p(std::exp(-lead(kBlue))) + std::log1p(std::exp(lead(kWhite)));
  }
  EXPECT_NEAR(report["first_loss"], loss / 18, 1e-5);
}

TEST_F(TrainPicturesTest, KeepsTheOriginalIfNothingBeatsIt) {
  ExportClassifier();
  WriteClasses({{"blue", kBlue}, {"green", kGreen}, {"red", kRed}});
  EXPECT_TRUE(Contains(Succeed(tune + Words{"--epochs=2"}), "100.0% before. No epoch beat that"));
  EXPECT_EQ(Read("out/inference.pdiparams"), Read("m/inference.pdiparams"));
}

TEST_F(TrainPicturesTest, HoldsOutSomeOfEachClassAndNeverExportsAnUntrainedHead) {
  ExportClassifier();
  WriteClasses({{"a", kRed}, {"b", kBlue}});
  std::string list;
  for (int i = 0; i < 10; ++i) list += fmt::format("data/b/{0}.png,b\ndata/a/{0}.png,a\n", i);
  Write("list.txt", list);
  // The new head answers "a" to everything.
  EXPECT_EQ(
      Report({"train", "m", "--data=list.txt", "--out=half", "--epochs=1"})["validation"]["before"],
      0.5);
  Write("val.txt", "data/a/0.png a");
  EXPECT_EQ(Report(tune + Words{"--val=val.txt", "--lr=0.01"})["validation"]["before"], 1);
  EXPECT_EQ(Predict("data/b/0.png")["classes"][0]["label"], "b");
  EXPECT_TRUE(Contains(Skiff(tune + Words{"--val=data", "--resume"}).err, "validation data with"));
}

TEST_F(TrainPicturesTest, TellsIdsFromNames) {
  ExportClassifier();
  WriteClasses({{"0", kRed}, {"1", kBlue}});
  EXPECT_TRUE(
      Contains(Succeed(tune + Words{"--epochs=1"}), R"(The data has 10 of "0", 10 of "1".)"));
  const auto says = [&](const std::string& rows, const std::string& part) {
    fs::remove_all("out");
    Write("list.txt", rows);
    return Contains(Succeed(tune_on_list + Words{"--epochs=1"}), part);
  };
  EXPECT_TRUE(says("data/0/0.png 0\ndata/1/0.png 2", R"(0 of "green", 1 of "blue", 1 of "red")"));
  EXPECT_TRUE(says("data/0/0.png 0\ndata/1/0.png 3", "4 classes, 3 of which keep"));
  EXPECT_TRUE(says("data/0/0.png 0\ndata/1/0.png 1", "2 classes, 0 of which keep"));
  Write("label.txt", "0\n10\n1\n");
  EXPECT_TRUE(says("data/0/0.png 0\ndata/1/0.png 1", R"(0 of "1", 1 of "0", 1 of "10")"));
}

TEST_F(TrainPicturesTest, RefusesTheSlipsThatWouldTeachNonsenseOrLoseAFile) {
  ExportClassifier();
  WriteClasses({{"train", kRed}, {"val", kBlue}});
  ExpectRefusal(tune, {"the parts of a data set"});
  Write("list.txt", "file,class,checked\ndata/val/0.png,a,yes\n");
  ExpectRefusal(tune_on_list, {"list.txt:2: it has more than two cells"});
  Write("validation.csv", "data/val/0.png,a\ndata/train/0.png,b\n");
  ExpectRefusal({"train", "m", "--data=validation.csv", "--val=validation.csv", "--out=."},
                {"would replace ./validation.csv"});
}

TEST_F(TrainPicturesTest, ReportsEveryBadRowBeforeItStarts) {
  ExportClassifier();
  Write("sub/a.png", Swatch(1, 2, 3));
  Write("cut.png", Swatch(1, 2, 3).substr(0, 40));
  Write("label.txt", "0 cat\n1 dog\n");
  Write("list.txt",
        "\xEF\xBB\xBFsub\\a.png 0\r\ngone.png 1\r\n\r\ncut.png 1\r\nsub/a.png\r\nsub/a.png 2\r\n");
  const Result result = Skiff({"train", "m", "--data=list.txt", "--out=out"});
  EXPECT_EQ(result.status, 1);
  for (const char* part :
       {"list.txt:2: ", "gone.png", "list.txt:4: cut.png", "list.txt:5: it has no label",
        "list.txt:6: \"2\" is not one of the 2 classes", "4 pictures cannot be used"})
    EXPECT_TRUE(Contains(result.err, part));
  EXPECT_FALSE(fs::exists("out"));
  ExpectRefusal(tune + Words{"--loss=mse"}, {"--loss cannot apply with --data"});
  ExpectRefusal({"train", "m", "--data=sub", "--out=out"}, {"no subfolder with pictures"});
  ExpectRefusal(fit + Words{"--out=out", "--val=sub"}, {"--val needs --data"});
}

TEST_F(TrainPicturesTest, ResumesBitForBitAfterAKill) {
  ExportClassifier();
  WriteClasses({{"a", kBlue}, {"b", kWhite}, {"c", kRed}});
  const Words flags = {"train",          "m",           "--data=data",
                       "--batch_size=4", "--lr=0.0001", "--checkpoint_every=5"};
  const pid_t child = Start(flags + Words{"--out=out", "--epochs=100000"});
  for (int tries = 0; !fs::exists("out/checkpoint.skiff") && tries < 60'000; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  kill(child, SIGKILL);
  Wait(child);

  const std::string epochs =
      fmt::format("--epochs={}", LoadCheckpoint("out/checkpoint.skiff").steps / 7 + 3);
  ExpectRefusal({"train", "m", "--out=out", "--resume", "--json", "--task=classes"},
                {"--task was"});
  const Json resumed = Report({"train", "m", "--out=out", "--resume", epochs});
  EXPECT_EQ(Report(flags + Words{"--out=whole", epochs})["validation"], resumed["validation"]);
  for (const std::string file : {"inference.pdiparams", "loss.csv", "validation.csv"})
    EXPECT_EQ(Read("out/" + file), Read("whole/" + file)) << file;

  fs::rename("data/c", "data/d");
  EXPECT_TRUE(
      Contains(Skiff({"train", "m", "--out=out", "--resume"}).err, "classes with the checksum"));
}

TEST_F(TrainPicturesTest, TeachesARecogniserAnotherAlphabet) {
  // Each frame is four pixels wide, and each character is a stripe between white ones.
  ExportModel(
      R"(
PreProcess: {transform_ops: [RecResizeImg: {image_shape: [3, 4, 32]}]}
PostProcess: {name: CTCLabelDecode, character_dict: [r, x]})",
      {-1, 3, 4, -1}, [](const Variable& x) {
        const Variable frames =
            layers::Pool2d(x, {.pooling_type = "avg", .ksize = {4, 4}, .strides = {4, 4}});
        return layers::Softmax(nn::Fc(layers::Transpose(layers::Squeeze(frames, {2}), {0, 2, 1}), 4,
                                      {.first_feature_axis = 2}));
      });
  std::string list;
  for (int i = 0; const std::string text : {"r", "gg", "rgr", "ggrg", "rr", "grrgrg"}) {
    Write(fmt::format("{}.png", i), Painted(8 * text.size(), 4, [&](uint32_t x, uint32_t /*y*/) {
            return x % 8 >= 4 ? kWhite : text[x / 8] == 'r' ? kRed : kGreen;
          }));
    list += fmt::format("{}.png\t{}\n", i++, text);
  }
  Write("list.txt", list + "0.png\trrrrrrrr\n");
  EXPECT_TRUE(Contains(Skiff(tune_on_list).err, "list.txt:2: the alphabet lacks \"g\""));

  ExpectRefusal({"train", "m", "--data=m", "--out=out"}, {"only a classifier learns from one"});
  Write("alphabet.txt", "g\nr\nb\n");
  const Result result = Skiff(tune_on_list + Words{"--alphabet=alphabet.txt", "--lr=0.01",
                                                   "--epochs=100", "--augment=false", "--json"});
  EXPECT_TRUE(Contains(result.err, "too long for their pictures, and teach nothing: list.txt:7"));
  const Json validation = Json::parse(result.out)["validation"];
  EXPECT_EQ(validation["best"], 6.0 / 7);
  EXPECT_EQ(validation["character_error"]["best"], 7.0 / 26);
  EXPECT_EQ(Predict("3.png")["text"], "ggrg");
  EXPECT_EQ(Read("out/alphabet.txt"), "g\nr\nb\n");
}

TEST_F(TrainPicturesTest, TeachesASegmenterFromAPalettesIndices) {
  ExportModel("", {-1, 3, -1, -1}, [](const Variable& x) {
    return x.builder()
        .Append({"arg_max", {{"X", {nn::Conv2d(x, 5, 1)}}}, {}, {{"axis", int64_t{1}}}})
        .front();
  });
  Write("a.png", Painted(8, 2, [](uint32_t x, uint32_t /*y*/) { return x < 4 ? kRed : kBlue; }));
  // One of the four red columns has the other class, and the last column has none.
  const std::string row("\0\0\0\0\1\1\1\1\xFF", 9);
  Write("mask.png", Png(8, 2, 8, 3, row + row, PngChunk("PLTE", std::string(768, 'c'))));
  Write("list.txt", "a.png mask.png\n");
  Write("class_name.txt", "ground\nsky\n");
  const Json report = Report(tune_on_list + Words{"--lr=0.01", "--augment=false"});
  EXPECT_EQ(report["validation"]["metric"], "mean IoU");
  EXPECT_EQ(report["validation"]["best"], 0.75);
  EXPECT_EQ(Predict("a.png")["areas"][1],
            Json::parse(R"({"id": 1, "label": "sky", "share": 0.5})"));

  Write("list.txt", "a.png a.png\n");
  EXPECT_TRUE(Contains(Skiff(tune_on_list).err, "list.txt:1: a.png: it is in colour"));
}

TEST_F(TrainPicturesTest, TeachesADetectorTheCoresOfItsBoxes) {
  Scope blind;
  blind.Set("conv2d_0.w_0", LoDTensor::From<float>({1, 3, 1, 1}, {0, 0, 0}));
  blind.Set("conv2d_0.b_0", LoDTensor::From<float>({1}, {-2}));
  ExportModel(
      "", {-1, 3, -1, -1}, [](const Variable& x) { return layers::Sigmoid(nn::Conv2d(x, 1, 1)); },
      blind);
  // Red bars are the cores of a labelled box, of an ignored one, and of one that has no label.
  Write("a.png", Painted(128, 128, [](uint32_t x, uint32_t y) {
          return x >= 20 && x < 108 && y % 40 >= 18 && y % 40 < 30 && (y < 80 || x < 40) ? kRed
                                                                                         : kWhite;
        }));
  Write("list.txt",
        "a.png\t"
        R"([{"transcription": "a", "points": [[12, 10], [116, 10], [116, 38], [12, 38]]},)"
        R"( {"transcription": "###", "points": [[12, 50], [116, 50], [116, 78], [12, 78]]}])");
  const Json report = Report(tune_on_list + Words{"--lr=0.2", "--epochs=15", "--augment=false"});
  EXPECT_EQ(report["validation"]["before"], 0);
  EXPECT_EQ(report["validation"]["best"], 2.0 / 3);  // with a precision of 1/2 and a recall of 1
  EXPECT_EQ(Predict("a.png")["boxes"].size(), 3);

  Write("list.txt",
        "a.png\t[{\"points\": 3}]\na.png\t[{\"points\": [[900, 0], [910, 0], [910, 9]]}]");
  const std::string errors = Skiff(tune_on_list).err;
  EXPECT_TRUE(Contains(errors, "list.txt:1: the label is not like"));
  EXPECT_TRUE(Contains(errors, "list.txt:2: region 1 lies outside"));
}

}  // namespace
}  // namespace skiff::cli
