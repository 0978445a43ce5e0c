#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/cli/cli_test.h"

namespace skiff::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

// Paddle's record for a float32[2, 2]: versions, no LoD, a six-byte description, the elements.
std::string Matrix(const Floats& values) {
  return std::string(16, '\0') + "\6\0\0\0\x08\5\x10\2\x10\2"s + Bytes(values);
}

std::string Dense(const std::string& x, const std::string& w, const std::string& out) {
  return Weight(w, "2, 2") + Op("matmul_v2", In("X", x) + In("Y", w) + Out("Out", out));
}

std::set<std::string> FilesIn(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename());
  return names;
}

// "model" computes y = relu(x w), and "bare" is the same without weights.
class CommandTest : public CliTest {
 protected:
  void SetUp() override {
    CliTest::SetUp();
    const std::string block =
        Var("x", "-1, 2") + Var("y", "-1, 2") + Dense("x", "w", "h") + Unary("relu", "h", "y");
    WriteProgram("model/net.pbtxt", block);
    WriteProgram("bare/net.pbtxt", block);
    WriteProgram("exotic.pbtxt", Var("x", "-1, 2") + Dense("x", "w", "h") +
                                     Unary("warp", "h", "a") + Unary("fold_space", "a", "b"));
    Write("model/net.pdiparams", Matrix({1, -2, 3, -4}));
    Write("identity.pdiparams", Matrix({1, 0, 0, 1}));
    Write("x.npy", Npy("<f4", "1, 2", Bytes<float>({1, 10})));
  }

  static Json Report(Words words) {
    words.emplace_back("--json");
    return Json::parse(Succeed(words));
  }

  static Floats Compute(Words words) {
    words.insert(words.begin(), "run");
    words.insert(words.end(), {"x=x.npy", "--out=out"});
    return ReadValues<float>("out" / fs::path(Report(words)["outputs"][0]["file"]));
  }
};

TEST_F(CommandTest, HelpShowsOneCommandsFlags) {
  const std::string overview = Succeed({"--help"});
  for (const char* command : {"run", "inspect", "bench", "convert", "grad", "train", "ops"}) {
    EXPECT_TRUE(Contains(overview, "\n  "s + command));
    const std::string help = Succeed({command, "--help"});
    EXPECT_TRUE(Contains(help, "Example:\n  skiff "s + command));
    EXPECT_EQ(static_cast<bool>(Contains(help, "--warmup")), command == "bench"s);
    EXPECT_FALSE(Contains(help, "flagfile"));
  }
  EXPECT_TRUE(Succeed({"--version"}).starts_with("skiff 0."));
}

TEST_F(CommandTest, RefusesBadUsage) {
  ExpectRefusal({}, {"--help"});
  ExpectRefusal({"walk"}, {"walk", "run, inspect"});
  ExpectRefusal({"run"}, {"MODEL"});
  ExpectRefusal({"run", "nowhere"}, {"nowhere"});
  ExpectRefusal({"run", "x.npy"}, {"x.npy"});
  ExpectRefusal({"run", "model", "--warmup=1"}, {"--warmup", "--fetch"});
  ExpectRefusal({"run", "model", "--flagfile=x.npy"}, {"--flagfile"});
  ExpectRefusal({"run", "model", "--threads=many"}, {"--threads", "many"});
  ExpectRefusal({"run", "model", "--threads", "-1"}, {"--threads", "-1"});
  ExpectRefusal({"run", "model", "--json=maybe"}, {"true or false"});
  ExpectRefusal({"run", "model", "--out", "--json"}, {"--out needs a value"});
  ExpectRefusal({"run", "model", "--place=cuda:x"}, {"cpu, cuda or cuda:N"});
  ExpectRefusal({"run", "model", "--place=cuda:999"}, {"cannot use cuda:999: ", "CUDA"});
  ExpectRefusal({"run", "model", "--fetch=nothing"}, {"nothing"});
  ExpectRefusal({"run", "model", "--fetch=y,"}, {"empty name"});
  ExpectRefusal({"run", "model", "x=x.npy", "--out=x.npy"}, {"x.npy"});
  ExpectRefusal({"run", "model", "x=x.npy", "--profile=model"}, {"not a regular file"});
}

TEST_F(CommandTest, AClosedPipeIsAnErrorAndNotASignal) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  close(ends[0]);
  ExpectRefusal({"--version"}, {"standard output"}, ends[1]);
  close(ends[1]);
}

TEST_F(CommandTest, RunPrintsAndSaves) {
  EXPECT_EQ(Succeed({"run", "model", "x=x.npy"}), "y: float32[1, 2]\n  31 0\n");
  EXPECT_EQ(Report({"run", "model/net", "x=x.npy", "--out", "a/b"}), Json::parse(R"({"outputs": [
      {"name": "y", "dtype": "float32", "shape": [1, 2], "lod": [], "file": "y.npy"}]})"));
  EXPECT_EQ(ReadValues<float>("a/b/y.npy"), (Floats{31, 0}));
  EXPECT_EQ(Compute({"model", "--fetch", "h", "--reference", "--threads=1"}), (Floats{31, -42}));
  EXPECT_EQ(Compute({"model", "--params=identity.pdiparams", "--place=cpu"}), (Floats{1, 10}));

  Write("long.npy", Npy("<f4", "5, 2", Bytes<float>({1, 2, 3, 4, 5, 6, 7, 8, 9, 10})));
  EXPECT_EQ(Succeed({"run", "model", "x=long.npy", "--fetch=x"}),
            "x: float32[5, 2]\n  1 2 3 4 5 6 7 8 ...\n  min 1, mean 5.5, max 10\n");
}

TEST_F(CommandTest, OutputsStayInTheFolderAndApart) {
  const Words names = {"../escape",          "a/b", "a_b", "A_B", "..", R"(q\"\377\n)",
                       std::string(300, 'n')};
  std::string block = Var("x", "-1, 2");
  for (size_t i = 0; i < names.size(); ++i) {
    block += Unary("scale", "x", names[i],
                   fmt::format(R"(attrs {{ name: "scale" type: FLOAT f: {} }})", i));
  }
  WriteProgram("names.pbtxt", block);
  const Json outputs = Report({"run", "names.pbtxt", "x=x.npy", "--out=a/out"})["outputs"];
  ASSERT_EQ(outputs.size(), names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    EXPECT_EQ(ReadValues<float>("a/out" / fs::path(outputs[i]["file"])).at(0), i);
  }
  EXPECT_EQ(outputs[5]["name"], "q\"\uFFFD\n");
  EXPECT_EQ(FilesIn("a").size(), 1);
  EXPECT_EQ(FilesIn("a/out").size(), names.size());

  EXPECT_TRUE(Contains(Succeed({"inspect", "names.pbtxt", "--dot=g.dot"}), R"(q"\xff\x0a)"));
  EXPECT_TRUE(Contains(Read("g.dot"), R"(label="q\"\\xff\\x0a")"));
}

TEST_F(CommandTest, UnsupportedOperatorsComeBeforeAbsentWeights) {
  ExpectRefusal({"run", "exotic.pbtxt", "--json"}, {"fold_space, warp"});
  ExpectRefusal({"bench", "exotic.pbtxt", "--fetch=a"}, {"fold_space, warp"});
  EXPECT_EQ(Compute({"exotic.pbtxt", "--fetch=h", "--params=identity.pdiparams"}), (Floats{1, 10}));
  ExpectRefusal({"run", "bare", "x=x.npy"}, {"\"w\"", "--random_weights"});
  ExpectRefusal({"run", "bare", "--params=typo", "--random_weights"}, {"typo"});
}

TEST_F(CommandTest, RandomWeightsKeepADeepNetworkInRange) {
  std::string block = Var("h0", "1, 64, 1, 1");
  for (int i = 0; i < 40; ++i) {
    const auto name = [i](const char* stem) { return stem + std::to_string(i); };
    block +=
        Weight(name("w"), "64, 64, 1, 1") +
        Op("conv2d", In("Input", name("h")) + In("Filter", name("w")) + Out("Output", name("c")));
    std::string slots = In("X", name("c")) + Out("Y", name("n"));
    for (const char* slot : {"Scale", "Bias", "Mean", "Variance"}) {
      block += Weight(name(slot), "64");
      slots += In(slot, name(slot));
    }
    block += Op("batch_norm", slots + R"(attrs { name: "is_test" type: BOOLEAN b: true })") +
             Unary("relu", name("n"), "h" + std::to_string(i + 1));
  }
  WriteProgram("deep.pbtxt", block);
  Succeed({"run", "deep.pbtxt", "h0:shape=1x64x1x1", "--random_weights", "--out=out"});
  const Floats values = ReadValues<float>("out/h40.npy");
  for (const float value : values) EXPECT_TRUE(value >= 0 && value < 100) << value;
  EXPECT_GT(std::ranges::max(values), 0.01);

  EXPECT_EQ(Compute({"model", "--random_weights"}), (Floats{31, 0}));
}

TEST_F(CommandTest, LogsEachWarningOnce) {
  // A gradient's own gradient may be zero, which is a warning for each variable.
  std::string program = Var("x", "-1, 2") + Unary("relu", "x", "y@GRAD");
  std::string inputs = "--wrt=x";
  for (int i = 0; i < 8; ++i) {
    program += Var(fmt::format("odd{}", i), "1");
    inputs += fmt::format(",odd{}", i);
  }
  WriteProgram("odd.pbtxt", program);
  const auto grad = [&](const char* out) -> std::vector<std::string> {
    return {"grad", "odd.pbtxt", "--of=y@GRAD", inputs, out};
  };
  EXPECT_EQ(std::ranges::count(Skiff(grad("--out=first.pbtxt")).err, '\n'), 8);
  ExpectRefusal(grad("--out=first.txt"), {"odd0", "--out"});

  EXPECT_EQ(Skiff({"run", "model", "x=x.npy"}).err, "");
  EXPECT_TRUE(Contains(Skiff({"run", "model", "x=x.npy", "--v=1"}).err, "compiled"));
  Succeed({"grad", "odd.pbtxt", "--of=y@GRAD", inputs, "--out=second.pbtxt", "--log_dir=logs"});
  EXPECT_TRUE(Contains(Read("logs/skiff.WARNING"), "odd7"));
}

TEST_F(CommandTest, InspectDescribesAModel) {
  const Json report = Report({"inspect", "model"});
  EXPECT_EQ(
      report["inputs"],
      Json::parse(R"([{"name": "x", "dtype": "float32", "shape": [-1, 2], "lod_level": 0}])"));
  EXPECT_EQ(report["outputs"][0]["name"], "y");
  EXPECT_EQ(report["operators"], Json::parse(R"({"matmul_v2": 1, "relu": 1})"));
  EXPECT_EQ(report["unsupported"], Json::array());
  EXPECT_EQ(report["weights"]["elements"], 4);
  EXPECT_EQ(report["weights"]["present"], 1);
  EXPECT_EQ(report["flops"], 2 * 1 * 2 * 2);
  EXPECT_EQ(Report({"inspect", "bare", "x:shape=5x2"})["flops"], 2 * 5 * 2 * 2);
  EXPECT_EQ(Report({"inspect", "bare", "--optimized"})["operators"].size(), 1);
  EXPECT_EQ(Report({"inspect", "bare", "--optimized"})["methods"],
            Json::parse(R"([{"type": "linear", "method": "gemm", "precision": "float32",
                             "weight_format": "panels", "count": 1}])"));
  EXPECT_EQ(Report({"inspect", "bare", "--optimized", "--place=cuda"})["operators"].size(), 1);

  ExpectRefusal({"inspect", "model", "x:shape=5x3"}, {"matmul_v2"});
  ExpectRefusal({"inspect", "model", "x=x.npy"}, {"x:shape="});
  ExpectRefusal({"inspect", "model", "--fetch=nothing"}, {"nothing"});
}

TEST_F(CommandTest, InspectSaysWhatIsLacking) {
  const Json report = Report({"inspect", "exotic.pbtxt", "--dot=g.dot"});
  EXPECT_EQ(report["unsupported"], Json::array({"fold_space", "warp"}));
  EXPECT_EQ(report["weights"]["present"], 0);
  EXPECT_TRUE(report["flops"].is_null());
  const std::string dot = Read("g.dot");
  EXPECT_TRUE(Contains(dot, R"(label="warp", shape=box, style=filled, fillcolor=tomato)"));
  EXPECT_EQ(std::ranges::count(dot, '>'), 3 + 2 + 2);  // an edge for each slot
  EXPECT_EQ(Report({"inspect", "exotic.pbtxt", "--fetch=h"})["flops"], 8);

  WriteProgram("open.pbtxt", Var("x", "-1, -1, 2") + Dense("x", "w", "y"));
  EXPECT_TRUE(Contains(Succeed({"inspect", "open.pbtxt"}), "give x:shape="));
  Write("model/net.pdiparams", "cut");
  EXPECT_TRUE(Contains(Succeed({"inspect", "model"}), "unreadable"));
}

TEST_F(CommandTest, InspectFailsOnAnInvalidProgram) {
  const std::string x = Var("x", "-1, 2");
  const std::string mismatch =
      Weight("v", "3, 2") + Op("matmul_v2", In("X", "x") + In("Y", "v") + Out("Out", "y"));
  const std::vector<std::pair<std::string, std::string>> programs = {
      {mismatch, "matmul_v2"},
      {mismatch + Unary("warp", "y", "z"), "matmul_v2"},
      {Unary("relu", "nothing", "y"), "\"nothing\""},
      {Op("relu", In("Z", "x") + Out("Out", "y")), "relu"},
      {Unary("softmax", "x", "y", R"(attrs { name: "axis" type: STRING s: "last" })"), "axis"}};
  for (const auto& [ops, cause] : programs) {
    WriteProgram("bad.pbtxt", x + ops);
    ExpectRefusal({"inspect", "bad.pbtxt", "--json"}, {"bad.pbtxt", cause});
  }
  // This one is valid, although not for the batch of 1 that FLOPs are counted at.
  WriteProgram("pairs.pbtxt", x + Unary("reshape2", "x", "y",
                                        R"(attrs { name: "shape" type: INTS ints: [-1, 4] })"));
  EXPECT_TRUE(Report({"inspect", "pairs.pbtxt"})["flops"].is_null());
}

TEST_F(CommandTest, BenchTimesAndProfilesEveryShape) {
  const Json report =
      Report({"bench", "model", "x:shape=1x2,7x2", "--runs=9", "--warmup=0", "--profile=t.json"});
  EXPECT_EQ(report["runs"], 9);
  for (const char* key : {"load_ms", "first_run_ms", "min_ms", "peak_rss_mb"}) {
    EXPECT_GT(report[key].get<double>(), 0) << key;
  }
  EXPECT_LE(report["min_ms"], report["median_ms"]);
  EXPECT_LE(report["min_ms"], report["mean_ms"]);
  EXPECT_LE(report["median_ms"], report["p99_ms"]);
  EXPECT_EQ(report["profile"][0]["flops"], 2 * (1 + 7) * 2 * 2);
  const Json events = Json::parse(Read("t.json"))["traceEvents"];
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[1]["ph"], "X");
  EXPECT_EQ(events[1]["args"]["meta"], "float32[7, 2]");

  EXPECT_TRUE(Contains(Succeed({"bench", "model", "x=x.npy", "--runs=1"}), "median"));
  EXPECT_TRUE(Contains(Succeed({"run", "model", "x=x.npy", "--profile=t.json"}), "linear    gemm"));
  ExpectRefusal({"bench", "model", "x=x.npy", "--runs=0"}, {"--runs"});
  ExpectRefusal({"bench", "model", "x=x.npy", "--warmup=-1"}, {"--warmup"});
  WriteProgram("two.pbtxt", Var("a", "") + Var("b", ""));
  ExpectRefusal({"bench", "two.pbtxt", "--fetch=a", "a:shape=1,2", "b:shape=1,2,3"}, {"3 shapes"});
}

TEST_F(CommandTest, BenchDoesNotCountItsParentsMemory) {
  const Words bench = {"bench", "model", "x=x.npy", "--runs=1"};
  const double alone = Report(bench)["peak_rss_mb"];
  const std::string ballast(size_t{128} << 20, 'x');
  EXPECT_NEAR(Report(bench)["peak_rss_mb"].get<double>(), alone,
              static_cast<double>(ballast.size() >> 20) / 4);
}

TEST_F(CommandTest, ConvertGoesBothWays) {
  Succeed({"convert", "model", "--out=binary/m.pdmodel"});
  EXPECT_FALSE(Contains(Read("binary/m.pdmodel"), "blocks"));
  Succeed({"convert", "binary", "--out=text/m.pbtxt"});
  EXPECT_TRUE(Contains(Read("text/m.pbtxt"), R"(type: "matmul_v2")"));
  EXPECT_EQ(Read("text/m.pdiparams"), Matrix({1, -2, 3, -4}));
  EXPECT_EQ(Compute({"binary"}), (Floats{31, 0}));

  EXPECT_TRUE(Contains(Succeed({"convert", "bare", "--out=alone/m.pdmodel"}), "program alone"));
  EXPECT_EQ(FilesIn("alone"), std::set{"m.pdmodel"s});
  Succeed({"convert", "bare", "--out=filled/m.pdmodel", "--random_weights"});
  EXPECT_EQ(Compute({"filled", "--fetch=h"}), Compute({"bare", "--fetch=h", "--random_weights"}));
}

TEST_F(CommandTest, ConvertHarmsNothing) {
  ExpectRefusal({"convert", "model"}, {"--out"});
  ExpectRefusal({"convert", "model", "--out=model/net.pdiparams"}, {".pbtxt or .pdmodel"});
  ExpectRefusal({"convert", "model", "--out=./model/net.pbtxt"}, {"source itself"});
  ExpectRefusal({"convert", "model", "--out=model/net.pdmodel", "--params=identity.pdiparams"},
                {"would change the weights"});
  ExpectRefusal({"convert", "bare", "--out=bare/net.pdmodel", "--random_weights"},
                {"would change the weights"});
  ExpectRefusal({"convert", "bare", "--out=identity.pdmodel"}, {"identity.pdiparams"});
  ExpectRefusal({"convert", "bare", "--out=model/net.pdmodel", "--random_weights"},
                {"would change the weights", "net.pbtxt"});
  EXPECT_TRUE(Contains(Succeed({"convert", "model", "--out=model/net.pdmodel"}), "two programs"));
  EXPECT_EQ(Read("model/net.pdiparams"), Matrix({1, -2, 3, -4}));

  fs::create_directories("blocked/m.pdiparams");
  ExpectRefusal({"convert", "model/net.pbtxt", "--out=blocked/m.pdmodel"}, {"m.pdiparams"});
  EXPECT_EQ(FilesIn("blocked"), std::set{"m.pdiparams"s});

  WriteProgram("half/p.pbtxt", Var("x", "-1, 2") + Dense("x", "v", "h") + Dense("h", "w", "y"));
  Write("half/v", Matrix({1, 0, 0, 1}));
  ExpectRefusal({"convert", "half", "--out=whole/m.pdmodel"}, {"1 of the 2 weights"});
  EXPECT_FALSE(fs::exists("whole"));
}

TEST_F(CommandTest, OpsShowsSchemas) {
  EXPECT_TRUE(Contains(Succeed({"ops"}), "\n  pixel_shuffle "));
  const std::string schema = Succeed({"ops", "prroi_pool"});
  for (const char* part : {"ROIs", "rank 2", "pooled_height", "default 1; at least 1"}) {
    EXPECT_TRUE(Contains(schema, part));
  }
  // The passes give it more slots than these.
  EXPECT_EQ(Report({"ops", "matmul_v2"})["operators"][0]["inputs"].size(), 2);
  ExpectRefusal({"ops", "warp"}, {"warp", "skiff ops"});
}

TEST_F(CommandTest, TheOperatorReferenceIsCurrent) {
  EXPECT_TRUE(Succeed({"ops", "--markdown"}) == Read(SKIFF_SOURCE_DIR "/docs/operators.md"))
      << "Regenerate it: build/bin/skiff ops --markdown > docs/operators.md";
}

TEST_F(CommandTest, TheExampleTurnsAndEnlargesItsCrops) {
  fs::create_directory_symlink(SKIFF_SOURCE_DIR "/examples", "examples");
  Succeed({"run", "examples/core_operators.pbtxt", "picture=examples/shapes.png",
           "boxes=examples/boxes.npy", "boxes:lod=3", "turns=examples/turns.npy",
           "--fetch=crops,enlarged,stacked", "--out=out"});
  const Floats crops = ReadValues<float>("out/crops.npy");
  const Floats enlarged = ReadValues<float>("out/enlarged.npy");
  // The last box is turned by 180 degrees; these are its red planes.
  for (int y = 0; y < 64; ++y) {
    for (int x = 0; x < 64; ++x) {
      ASSERT_NEAR(enlarged.at((6 * 64 + y) * 64 + x),
                  crops.at((6 * 32 + 31 - y / 2) * 32 + 31 - x / 2), 1e-4);
    }
  }
}

}  // namespace
}  // namespace skiff::cli
