// The commands grad and train.

#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>
#include <random>

#include "skiff/io.h"
#include "tests/cli/cli_test.h"

namespace skiff::cli {
namespace {

namespace fs = std::filesystem;
using Floats = std::vector<float>;
using Json = nlohmann::json;

std::string Binary(const std::string& type, const std::string& x, const std::string& y,
                   const std::string& out) {
  return Op(type, In("X", x) + In("Y", y) + Out("Out", out));
}

// As some exporters write it: with feed and fetch operators, and stop_gradient on everything.
std::string Exported(std::string block, const std::string& output) {
  for (size_t at = 0; (at = block.find("persistable", at)) != std::string::npos; at += 30) {
    block.insert(at, "stop_gradient: true ");
  }
  return Unary("feed", "feed", "x") + block + Unary("fetch", output, "fetch");
}

class TrainTest : public CliTest {
 protected:
  // A model whose one weight is `w`.
  static void WriteModel(const fs::path& folder, const std::string& block, const Dims& dims,
                         const Floats& w) {
    WriteProgram(folder / "net.pbtxt", block);
    Write(folder / "net.pdiparams", SerializeTensor(LoDTensor::From(dims, w)));
  }

  static void WriteFloats(const fs::path& file, const std::string& shape, const Floats& values) {
    Write(file, Npy("<f4", shape, Bytes(values)));
  }

  // "line" computes y = x w, with w = 1, and the data follow y = 3 x.
  void SetUp() override {
    CliTest::SetUp();
    WriteModel("line", line, {1, 1}, {1});
    WriteFloats("x.npy", "3, 1", {1, 2, -1});
    WriteFloats("y.npy", "3,", {3, 6, -3});
  }

  static Json Report(const Words& words) { return Json::parse(Succeed(words + Words{"--json"})); }

  static Floats Compute(const Words& words, size_t output = 0) {
    const Json report = Report(Words{"run", "--out=values"} + words);
    return ReadValues<float>("values" / fs::path(report["outputs"][output]["file"]));
  }

  static Scope WeightsOf(const fs::path& model) {
    const ModelFiles files = FindModel(model);
    return LoadWeights(LoadProgram(files.program), files.weights);
  }

  static float Slope(const fs::path& model) { return WeightsOf(model).Get("w").data<float>()[0]; }

  const std::string line = Var("x", "-1, 1") + Weight("w", "1, 1") + Binary("mul", "x", "w", "y");
  const Words fit = {"train", "line", "x=x.npy", "label=y.npy", "--loss=mse"};
};

// Here no MPI answers, whether or not skiff was built with one.
TEST_F(TrainTest, RefusesToBeOneOfSeveralProcessesThatTrainAlone) {
  const Result result =
      Wait(Spawn(Words{"/usr/bin/env", "SLURM_STEP_NUM_TASKS=2", SKIFF_EXECUTABLE} + fit +
                 Words{"--out=run"}));
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(Contains(result.err, "MPI"));
  EXPECT_TRUE(Contains(result.err, "2 processes"));
  EXPECT_FALSE(fs::exists("run"));
}

TEST_F(TrainTest, GradNestsAndNamesItsResults) {
  // z = (x w)² y, with y = x w and w = 2, is 8 x³.
  const std::string cube =
      line + Unary("square", "y", "s") + Binary("elementwise_mul", "s", "y", "z");
  WriteModel("cube", Exported(cube, "z"), {1, 1}, {2});
  WriteFloats("ones.npy", "3, 1", {1, 1, 1});
  EXPECT_TRUE(
      Contains(Succeed({"grad", "cube", "--of=z", "--wrt=x,w", "--out=d1/net.pdmodel"}), "w@GRAD"));
  const Words inputs = {"x=x.npy", "z@GRAD=ones.npy"};
  EXPECT_EQ(Compute(Words{"d1"} + inputs, 0), (Floats{8, 64, -8}));
  EXPECT_EQ(Compute(Words{"d1"} + inputs, 1), (Floats{24, 96, 24}));
  EXPECT_EQ(Compute(Words{"d1"} + inputs, 2), Floats{3 * 4 * (1 + 8 - 1)});

  const Json second = Report({"grad", "d1", "--of=x@GRAD", "--wrt=x", "--out=d2/net.pbtxt"});
  EXPECT_EQ(second["inputs"][0]["name"], "x@GRAD@GRAD");
  EXPECT_EQ(second["outputs"][0]["name"], "x@GRAD_2");
  EXPECT_EQ(Compute(Words{"d2", "x@GRAD@GRAD=ones.npy"} + inputs, 3), (Floats{48, 96, -48}));
  EXPECT_EQ(Report({"grad", "d1", "--of=z", "--wrt=x", "--out=d3/net.pbtxt"})["inputs"][0]["name"],
            "z@GRAD_2");
}

TEST_F(TrainTest, GradLetsOnlyAHigherOrderVanish) {
  Succeed({"grad", "line", "--of=y", "--wrt=x", "--out=d1/net.pdmodel"});
  Succeed({"grad", "d1", "--of=x@GRAD", "--wrt=x", "--out=d2/net.pdmodel"});
  EXPECT_EQ(Compute({"d2", "x=x.npy", "y@GRAD=x.npy", "x@GRAD@GRAD=x.npy", "--fetch=x@GRAD_2"}),
            Floats(3));

  ExpectRefusal({"grad", "line", "--of=w", "--wrt=x", "--out=no.pdmodel"},
                {"no gradient", "\"x\""});
  ExpectRefusal({"grad", "line", "--of=y", "--wrt=q", "--out=no.pdmodel"}, {"--wrt", "\"q\""});
  ExpectRefusal({"grad", "line", "--of=y", "--wrt=x,x", "--out=no.pdmodel"}, {"twice"});
  ExpectRefusal({"grad", "line", "--of=y", "--wrt=x", "--out=line/net.pbtxt"}, {"the source"});
  ExpectRefusal({"grad", "line", "--of=y"}, {"--wrt"});
  EXPECT_FALSE(fs::exists("no.pdmodel"));
}

TEST_F(TrainTest, TakesUnevenBatchesAndLeavesItsFiles) {
  const Words flags = {"--optimizer=sgd", "--lr=0.125", "--batch_size=2", "--shuffle=false"};
  const Json report = Report(fit + flags + Words{"--out=a"});
  // On x = (1, 2), the loss is 2.5 (w - 3)², so w goes to 2.25. On x = -1 it is (w - 3)².
  EXPECT_EQ(report["steps"], 2);
  EXPECT_EQ(report["first_loss"], 10);
  EXPECT_EQ(report["final_loss"], 0.5625);
  EXPECT_EQ(Read("a/loss.csv"), "step,loss\n1,10\n2,0.5625\n");
  EXPECT_TRUE(Contains(Read("a/loss.svg"), "points='380.0,50.0 690.0,333.1 '"));
  EXPECT_EQ(Compute({"a", "x=x.npy"}), (Floats{2.4375f, 4.875f, -2.4375f}));

  const std::string text = Succeed(fit + flags + Words{"--out=b"});
  EXPECT_TRUE(text.starts_with("step 1/2  loss 10  ")) << text;
  EXPECT_TRUE(Contains(text, "steps/s  0:00 left\nTrained for 2 steps"));
}

TEST_F(TrainTest, EveryOptimiserFitsAnExport) {
  WriteModel("line", Exported(line, "y"), {1, 1}, {1});
  for (const std::string name : {"sgd", "momentum", "adam", "adamw"}) {
    Succeed(fit + Words{"--optimizer=" + name, "--lr=0.05", "--epochs=700", "--weight_decay=0",
                        "--out=" + name});
    EXPECT_NEAR(Slope(name), 3, 1e-3) << name;
  }
  EXPECT_TRUE(Contains(Read("adam/loss.svg"), "means of 2"));
}

TEST_F(TrainTest, CrossEntropyTakesLogitsOrASoftmaxAndAnyLabels) {
  const std::string logits = Var("x", "-1, 1") + Weight("w", "1, 2") + Binary("mul", "x", "w", "y");
  const std::string softmax = logits + Unary("softmax", "y", "p");
  WriteModel("logits", logits, {1, 2}, {0, 1});
  WriteModel("softmax", softmax + Unary("scale", "p", "out"), {1, 2}, {0, 1});
  WriteModel("moved",
             softmax + Unary("reshape2", "p", "out",
                             R"(attrs { name: "shape" type: INTS ints: [-1, 2] })"),
             {1, 2}, {0, 1});
  Write("0.npy", Npy("<i4", "3,", Bytes<int32_t>({1, 0, 0})));
  Write("1.npy", Npy("<i8", "3, 1", Bytes<int64_t>({1, 0, 0})));
  WriteFloats("2.npy", "3, 2", {0, 1, 1, 0, 1, 0});

  const double expected = (2 * std::log1p(std::exp(-1)) + std::log1p(std::exp(2))) / 3;
  for (const char* model : {"logits", "softmax", "moved"}) {
    for (const int form : {0, 1, 2}) {
      const Json report = Report({"train", model, "x=x.npy", fmt::format("label={}.npy", form),
                                  "--loss=cross_entropy", fmt::format("--out={}{}", model, form)});
      EXPECT_NEAR(report["first_loss"], expected, 1e-6) << model << form;
    }
  }
  const Words wrong = {"x=x.npy", "label=y.npy", "--loss=cross_entropy", "--out=no"};
  ExpectRefusal(Words{"train", "logits"} + wrong, {"holds 3", "from 0 to 1"});
  ExpectRefusal(Words{"train", "line"} + wrong, {"two or more classes"});
  WriteFloats("y.npy", "3, 2", {0, 255, 255, 0, 255, 0});
  ExpectRefusal(Words{"train", "logits"} + wrong, {"holds 255", "probabilities"});
}

TEST_F(TrainTest, ASoftmaxIsFoundBehindAnyReshapingOrTransposing) {
  const auto ints = [](const std::string& name, const std::string& list) {
    return fmt::format(R"(attrs {{ name: "{}" type: INTS ints: [{}] }})", name, list);
  };
  const auto softmax = [](const std::string& x, const std::string& type = "softmax") {
    return Unary(type, x, "p", R"(attrs { name: "axis" type: INT i: 1 })");
  };
  const auto expect_loss = [](const std::string& block, const std::string& label, double expected) {
    WriteModel("net", block, {1}, {1});
    fs::remove_all("a");
    const Json report =
        Report({"train", "net", "x=x.npy", "label=" + label, "--loss=cross_entropy", "--out=a"});
    EXPECT_NEAR(report["first_loss"], expected, 1e-5) << block;
  };
  const std::string scaling = Weight("w", "1") + Binary("elementwise_mul", "x", "w", "y");

  // The logits are (0, 10), and the label is the first class.
  WriteFloats("x.npy", "1, 2, 1, 1", {0, 10});
  Write("one.npy", Npy("|u1", "1,", std::string(1, '\0')));
  const std::string image = Var("x", "-1, 2, 1, 1") + scaling + softmax("y");
  const std::string to_rows = ints("shape", "-1, 2");
  for (const std::string& tail :
       {Unary("flatten", "p", "z"), Unary("flatten2", "p", "z"),
        Unary("reshape", "p", "z", to_rows), Unary("squeeze", "p", "z", ints("axes", "2, 3")),
        Unary("unsqueeze", "p", "z", ints("axes", "1")),
        Unary("reshape2", "p", "p", to_rows) + Unary("share_data", "p", "z"),
        Unary("transpose", "p", "z", ints("axis", "0, 2, 1, 3")),
        Unary("pixel_shuffle", "p", "z", R"(attrs { name: "upscale_factor" type: INT i: 1 })"),
        Unary("log", "p", "q") + Unary("exp", "q", "z"),
        Binary("elementwise_add", "p", "p", "q") +
            Unary("scale", "q", "z", R"(attrs { name: "scale" type: FLOAT f: 0.5 })"),
        Unary("cast", "p", "z", R"(attrs { name: "out_dtype" type: INT i: 6 })")}) {
    expect_loss(image + tail, "one.npy", std::log1p(std::exp(10)));
  }

  // Two positions have the logits (0, 3) and (1, 0), and both are of the first class. The two axes
  // have one extent, so only the operators tell which holds the classes.
  WriteFloats("x.npy", "1, 2, 2", {0, 1, 3, 0});
  Write("two.npy", Npy("<i2", "1, 2", std::string(4, '\0')));
  const std::string positions = Var("x", "-1, 2, 2") + scaling;
  const std::string swap = ints("axis", "0, 2, 1");
  for (const std::string& tail :
       {softmax("y") + Unary("transpose2", "p", "z", swap),
        softmax("y") + Unary("transpose2", "p", "q", swap) + Unary("transpose", "q", "z", swap),
        softmax("y") + Unary("reshape2", "p", "z", ints("shape", "-1, 2, 2")),
        softmax("y") + Op("einsum", In("Operands", "p") + Out("Out", "z") +
                                        R"(attrs { name: "equation" type: STRING s: "ncw->nwc" })"),
        softmax("y") + Unary("log", "p", "z"), softmax("y", "log_softmax")}) {
    expect_loss(positions + tail, "two.npy",
                (std::log1p(std::exp(3)) + std::log1p(std::exp(-1))) / 2);
  }
}

TEST_F(TrainTest, CutsBySequence) {
  // Each box lies inside its image, whose pixels are all alike.
  WriteModel("pool",
             Var("x", "-1, 1, 2, 2") + Var("rois", "-1, 4") + Weight("w", "1, 1") +
                 Op("prroi_pool", In("X", "x") + In("ROIs", "rois") + Out("Out", "p")) +
                 Binary("mul", "p", "w", "y"),
             {1, 1}, {1});
  WriteFloats("x.npy", "3, 1, 2, 2", {1, 1, 1, 1, 5, 5, 5, 5, 2, 2, 2, 2});
  WriteFloats("rois.npy", "4, 4", {0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1});
  WriteFloats("y.npy", "4,", {3, 15, 15, 6});
  const Json report = Report({"train", "pool", "x=x.npy", "rois=rois.npy", "rois:lod=1,2,1",
                              "label=y.npy", "--loss=mse", "--batch_size=2", "--epochs=60",
                              "--optimizer=sgd", "--lr=0.02", "--out=a"});
  EXPECT_EQ(report["steps"], 120);
  EXPECT_NEAR(Slope("a"), 3, 1e-4);
  EXPECT_EQ(report["not_in_paddle"], Json::array({"prroi_pool"}));
}

TEST_F(TrainTest, PassesOverABatchOfEmptySequences) {
  const Words flags = {"x:lod=2,0,1", "--batch_size=1", "--shuffle=false", "--optimizer=sgd",
                       "--lr=0.125"};
  Succeed(fit + flags + Words{"label:lod=2,0,1", "--out=a"});
  EXPECT_EQ(Read("a/loss.csv"), "step,loss\n1,10\n2,0\n3,0.5625\n");
  EXPECT_EQ(Slope("a"), 2.4375f);
  // Three labels may be for the three rows, or for the three sequences.
  ExpectRefusal(fit + flags + Words{"--out=b"}, {"give label:lod="});
  Succeed(fit + Words{"x:lod=1,1,1", "--out=b"});
  // They may also follow either of two inputs.
  WriteModel("line", Var("a", "-1") + line, {1, 1}, {1});
  ExpectRefusal(fit + Words{"a:shape=3", "a:lod=1,2", "x:lod=2,1", "--out=c"}, {"give label:lod="});
}

TEST_F(TrainTest, CutsAPlainInputLikeAnyLevelOfAnyLoD) {
  WriteModel("line", Var("a", "-1") + line, {1, 1}, {1});
  const Words run =
      fit + Words{"--batch_size=1", "--shuffle=false", "--optimizer=sgd", "--lr=0.125"};
  Succeed(run + Words{"a:shape=5", "a:lod=1,4", "x:lod=2,1", "--out=second_input"});
  Succeed(run + Words{"a:shape=7", "a:lod=2,1/3,2,2", "--out=inner_level"});
  for (const fs::path folder : {"second_input", "inner_level"}) {
    EXPECT_EQ(Read(folder / "loss.csv"), "step,loss\n1,10\n2,0.5625\n");
  }
}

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

TEST_F(TrainTest, AResumedRunKeepsWhatIsNotGivenAgain) {
  WriteModel("line", line + Unary("relu", "y", "z"), {1, 1}, {1});
  const Words run =
      fit + Words{"--optimizer=adamw", "--lr=0.03", "--weight_decay=0.3", "--clip_norm=0.7",
                  "--batch_size=2",    "--seed=4",  "--fetch=y",          "--checkpoint_every=1"};
  Succeed(run + Words{"--epochs=5", "--out=whole"});
  Succeed(run + Words{"--epochs=2", "--out=broken"});
  fs::copy("broken", "changed");
  Succeed({"train", "line", "--resume", "--epochs=5", "--out=broken"});
  for (const char* file :
       {"checkpoint.skiff", "inference.pdmodel", "inference.pdiparams", "loss.csv"})
    EXPECT_TRUE(Read(fs::path("broken") / file) == Read(fs::path("whole") / file)) << file;

  // A setting that is given replaces the kept one, for later runs too.
  const float slope = Slope("changed");
  Succeed({"train", "line", "--resume", "--epochs=3", "--lr=0", "--out=changed"});
  EXPECT_EQ(Report({"train", "line", "--resume", "--epochs=4", "--out=changed"})["steps"], 8);
  EXPECT_EQ(Slope("changed"), slope);
}

TEST_F(TrainTest, ACheckpointOfTheFirstReleaseKeepsItsSettings) {
  fs::copy(SKIFF_SOURCE_DIR "/tests/stored/0.1", "old", fs::copy_options::recursive);
  WriteFloats("x.npy", "1, 1", {1});
  WriteFloats("y.npy", "1, 1", {3});
  Succeed(
      {"train", "old/line", "x=x.npy", "label=y.npy", "--epochs=2", "--resume", "--out=old/run"});
  EXPECT_FLOAT_EQ(Slope("old/run"), 2.08f);  // as its README derives
}

TEST_F(TrainTest, AResumedRunNamesWhatChanged) {
  const Words run = fit + Words{"--out=a", "--resume"};
  Succeed(run + Words{"--lr=0.5"});
  Write("a/loss.csv", "\xEF\xBB\xBFstep,loss\r\n1,8\r\n");
  const Result same = Skiff(run + Words{"--lr=0.5", "--epochs=2", "--json"});
  EXPECT_EQ(same.err, "");
  EXPECT_EQ(Json::parse(same.out)["first_loss"], 8);

  WriteFloats("y.npy", "3,", {6, 3, -3});
  fs::remove("a/loss.csv");
  const Result other = Skiff(run + Words{"--epochs=3"});
  EXPECT_EQ(other.status, 0);
  for (const char* part : {"of the data", "lacks the steps from 1 to 2"}) {
    EXPECT_TRUE(Contains(other.err, part));
  }
}

TEST_F(TrainTest, ClosedStreamsDoNotSpoilTheLog) {
  ExpectRefusal(fit + Words{"--out=a"}, {"standard output"}, kClosed);
  EXPECT_EQ(Read("a/loss.csv"), "step,loss\n1,8\n");
  EXPECT_GT(Slope("a"), 1);
}

TEST_F(TrainTest, RunsAProgramThatHasItsOwnOptimiser) {
  const auto fill = [](const std::string& name, const std::string& value) {
    return Op("fill_constant", Out("Out", name) + R"(attrs { name: "shape" type: LONGS longs: 1 }
        attrs { name: "value" type: FLOAT f: )" +
                                   value + "}");
  };
  WriteProgram("startup.pbtxt", Weight("w", "1") + fill("w", "5"));
  WriteProgram("own.pbtxt", Var("x", "1") + Weight("w", "1") +
                                Binary("elementwise_mul", "x", "w", "a<b") + fill("rate", "0.5") +
                                Op("sgd", In("Param", "w") + In("Grad", "x") +
                                              In("LearningRate", "rate") + Out("ParamOut", "w")));
  const Words own = {"train", "own.pbtxt", "x=y.npy", "--batch_size=1", "--out=a"};
  ExpectRefusal(own + Words{"--loss=a<b"}, {"lacks the weight \"w\"", "--startup"});
  ExpectRefusal(own + Words{"--loss=a<b", "--lr=1"}, {"own optimiser", "--lr"});
  ExpectRefusal(own + Words{"--loss=mse"}, {"own optimiser", "--loss"});
  Succeed(own + Words{"--loss=a<b", "--startup=startup.pbtxt"});
  EXPECT_EQ(Slope("a"), 5 - 0.5 * (3 + 6 - 3));
  EXPECT_TRUE(Contains(Read("a/loss.svg"), ">a&lt;b<"));
}

TEST_F(TrainTest, RefusesAndLosesNothing) {
  const Words to_a = fit + Words{"--out=a"};
  ExpectRefusal(to_a + Words{"--freeze=conv*"}, {"--freeze", "conv*"});
  ExpectRefusal(to_a + Words{"--freeze=w"}, {"nothing to train"});
  ExpectRefusal(to_a + Words{"--optimizer=lion"}, {"lion", "adamw"});
  ExpectRefusal(to_a + Words{"--lr=-1"}, {"--lr is -1"});
  ExpectRefusal(to_a + Words{"--lr=1e60"}, {"--lr is 1e+60"});
  ExpectRefusal(to_a + Words{"--clip_norm=nan"}, {"--clip_norm is nan"});
  ExpectRefusal(to_a + Words{"--batch_size=0"}, {"--batch_size"});
  ExpectRefusal(to_a + Words{"--loss=hinge"}, {"hinge", "mse"});
  ExpectRefusal(to_a + Words{"--fetch=nothing"}, {"nothing"});
  ExpectRefusal({"train", "line", "x=x.npy", "--loss=mse", "--out=a"}, {"label=FILE"});
  ExpectRefusal({"train", "line", "x=x.npy", "label:shape=4", "--loss=mse", "--out=a"},
                {"3 rows", "4 rows"});
  ExpectRefusal({"train", "line", "x=x.npy", "label:shape=3x2", "--loss=mse", "--out=a"},
                {"[3, 2]"});
  EXPECT_FALSE(fs::exists("a"));
  ExpectRefusal(fit + Words{"--out=line"}, {"holds a model"});

  Succeed(to_a);
  const std::string checkpoint = Read("a/checkpoint.skiff");
  ExpectRefusal(to_a, {"earlier run", "--resume"});
  ExpectRefusal(to_a + Words{"--resume", "--batch_size=2"}, {"--batch_size", "32"});
  ExpectRefusal({"train", "a", "x=x.npy", "label=y.npy", "--loss=mse", "--out=a", "--resume"},
                {"the source"});
  EXPECT_EQ(Read("a/checkpoint.skiff"), checkpoint);
  Write("a/checkpoint.skiff", checkpoint.substr(0, 100));
  ExpectRefusal(to_a + Words{"--resume"}, {"checkpoint.skiff", "cut short"});
  EXPECT_EQ(Read("a/loss.csv"), "step,loss\n1,8\n");
}

TEST_F(TrainTest, NaNStopsTheRunAndKeepsTheCheckpoint) {
  // The root falls by about a half in each step, until w is negative.
  WriteModel("root", Exported(line + Unary("sqrt", "y", "r"), "r"), {1, 1}, {9});
  WriteFloats("x.npy", "1, 1", {1});
  const Words root = {"train",           "root",   "x=x.npy",    "--loss=r",
                      "--optimizer=sgd", "--lr=8", "--epochs=99"};
  ExpectRefusal(root + Words{"--checkpoint_every=4", "--out=a", "--json"},
                {"step 7", "sqrt (op 2)", "holds step 4"});
  ExpectRefusal(root + Words{"--out=b", "--json"}, {"holds step 6"});
  EXPECT_FALSE(fs::exists("a/inference.pdmodel"));
  EXPECT_EQ(Report({"train", "root", "--out=a", "--resume", "--lr=0"})["steps"], 99);
  EXPECT_GT(Slope("a"), 0);
}

TEST_F(TrainTest, AStoppedOrKilledRunResumesBitForBit) {
  WriteModel("line",
             Var("x", "-1, 1") + Weight("w", "1, 1") + Unary("dropout", "x", "d") +
                 Binary("mul", "d", "w", "y"),
             {1, 1}, {1});
  const Words run = fit + Words{"--batch_size=2", "--checkpoint_every=50", "--seed=3"};
  std::signal(SIGHUP, SIG_DFL);  // The child would inherit what nohup sets.
  for (const int signal : {SIGINT, SIGHUP, SIGKILL}) {
    const fs::path broken = fmt::format("broken{}", signal);
    const Words to_broken = run + Words{"--out=" + broken.string()};
    const pid_t child = Start(to_broken + Words{"--epochs=1000000"});
    for (int waited = 0; waited < 30'000 && !fs::exists(broken / "checkpoint.skiff"); ++waited)
      usleep(1000);
    ExpectRefusal(to_broken, {"another run"});
    kill(child, signal);
    const Result result = Wait(child);
    if (signal != SIGKILL) {
      EXPECT_EQ(result.status, 0) << result.err;
      EXPECT_TRUE(Contains(result.out, "Stopped after step"));
    }

    const std::string epochs =
        fmt::format("--epochs={}", std::ranges::count(Read(broken / "loss.csv"), '\n'));
    Succeed(to_broken + Words{epochs, "--resume"});
    const fs::path whole = fmt::format("whole{}", signal);
    Succeed(run + Words{epochs, "--out=" + whole.string()});
    for (const char* file : {"checkpoint.skiff", "inference.pdiparams", "loss.csv", "loss.svg"}) {
      EXPECT_TRUE(Read(broken / file) == Read(whole / file)) << signal << file;
    }
  }
}

TEST_F(TrainTest, DrawsABarOnATerminal) {
  const int screen = posix_openpt(O_RDWR | O_NOCTTY);
  if (screen < 0) GTEST_SKIP() << "skipped: there are no pseudo-terminals";
  ASSERT_EQ(unlockpt(screen), 0);
  const int terminal = open(ptsname(screen), O_WRONLY | O_NOCTTY);
  EXPECT_EQ(Skiff(fit + Words{"--epochs=2", "--out=a"}, terminal).status, 0);
  close(terminal);
  std::string shown;
  for (char c = 0; read(screen, &c, 1) == 1;) shown += c;
  close(screen);
  EXPECT_TRUE(Contains(shown, "\r[==========          ] step 1/2  loss 8  "));
  EXPECT_TRUE(Contains(shown, "\r[====================] step 2/2"));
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
