// The expected bytes here are written out from the wire format's field numbers.

#include "skiff/io.h"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>

#include "proto/pickle.h"
#include "skiff/checkpoint.h"
#include "tests/support.h"

namespace skiff {
namespace {

namespace fs = std::filesystem;
using std::string_literals::operator""s;

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string Field(uint64_t number, int64_t value) {
  return Varint(number << 3) + Varint(static_cast<uint64_t>(value));
}

std::string Field(uint64_t number, const std::string& bytes) {
  return Varint(number << 3 | 2) + Varint(bytes.size()) + bytes;
}

std::string Attr(const std::string& name, int64_t type, const std::string& value) {
  return Field(4, Field(1, name) + Field(2, type) + value);
}

// Every attribute type, spelt-out defaults, both version maps, and unknown fields at each level.
std::string RichProgram() {
  const std::string unknown = Field(99, "future");
  const std::string tensor = Field(1, Field(1, 22) + Field(2, -1) + Field(2, 3)) + Field(2, 0);
  const std::string var = Field(1, "x") + Field(2, Field(1, 7) + Field(3, tensor)) + Field(3, 0) +
                          Field(5, 1) + unknown;
  const std::string holder = Field(1, "feed") + Field(2, Field(1, 9)) + Field(3, 1);
  const std::string half = "\0\0\0\0\0\0\xE0\x3F"s;
  const std::string scalar = Field(1, 2) + Field(3, -5);
  const std::string attrs =
      Attr("i", 0, Field(3, -1) + unknown) + Attr("f", 1, "\x25\0\0\0\x3F"s) +
      Attr("s", 2, Field(5, "文\n\"")) + Attr("ints", 3, Field(6, 1) + Field(6, -2)) +
      Attr("floats", 4, "") + Attr("strings", 5, Field(8, "a")) + Attr("b", 6, Field(10, 0)) +
      Attr("bools", 7, Field(11, 1)) + Attr("block", 8, Field(12, 1)) +
      Attr("l", 9, Field(13, int64_t{1} << 40)) + Attr("blocks", 10, Field(14, 1)) +
      Attr("longs", 11, Field(15, -1)) + Attr("doubles", 12, "\x81\x01" + half) +
      Attr("var", 13, Field(17, "x")) + Attr("vars", 14, Field(18, "x")) +
      Attr("double", 15, "\x99\x01" + half) + Attr("scalar", 16, Field(20, scalar)) +
      Attr("scalars", 17, Field(21, scalar));
  const std::string op = Field(1, Field(1, "X") + Field(2, "x") + unknown) +
                         Field(2, Field(1, "Out")) + Field(3, "any") + attrs + Field(5, 0) +
                         unknown;
  return Field(1, Field(1, 0) + Field(2, -1) + Field(3, var) + Field(3, holder) + Field(4, op) +
                      unknown) +
         Field(1, Field(1, 1) + Field(2, 0) + Field(5, 0)) + Field(3, Field(2, "1.5.0")) +
         Field(4, Field(1, 2'004'001)) +
         Field(5, Field(1, Field(1, "any") + Field(2, Field(1, 3)))) + unknown;
}

void ExpectRichContents(const Program& program) {
  EXPECT_EQ(program.desc().version, 2'004'001);
  EXPECT_EQ(program.desc().blocks.at(1).parent, 0);
  EXPECT_EQ(program.global_block().vars.at(0).dims, (Dims{-1, 3}));
  EXPECT_EQ(program.global_block().vars.at(1).kind, VarKind::kFeedHolder);
  std::vector<Attribute> values;
  for (const AttrDesc& attr : program.global_block().ops.at(0).attrs) values.push_back(attr.value);
  const std::vector<Attribute> expected = {-1,
                                           0.5f,
                                           "文\n\"",
                                           std::vector{1, -2},
                                           Floats{},
                                           Names{"a"},
                                           false,
                                           std::vector{true},
                                           BlockRef{1},
                                           int64_t{1} << 40,
                                           std::vector{BlockRef{1}},
                                           Dims{-1},
                                           std::vector{0.5},
                                           VarRef{"x"},
                                           std::vector{VarRef{"x"}},
                                           0.5,
                                           Scalar{int64_t{-5}},
                                           std::vector{Scalar{int64_t{-5}}}};
  EXPECT_TRUE(values == expected);
}

TEST(ProgramFile, BinaryLosesNothing) {
  const Program program = ParseProgram(RichProgram());
  ExpectRichContents(program);
  EXPECT_EQ(SerializeProgram(program), RichProgram());
}

TEST(ProgramFile, TextKeepsAllThatTheSchemaKnows) {
  const std::string text = SerializeProgram(ParseProgram(RichProgram()), ProgramFormat::kText);
  EXPECT_NE(text.find("type: LOD_TENSOR"), std::string::npos);
  EXPECT_NE(text.find("default_required_version: \"1.5.0\""), std::string::npos);
  ExpectRichContents(ParseProgram(text));
}

TEST(ProgramFile, TextMayStartAsPeopleSaveIt) {
  const std::string block = "blocks { idx: 0 parent_idx: -1\r\n ops { type: \"relu\" } }  # 注\r\n";
  for (const char* start : {"", "\n", "\xEF\xBB\xBF", "# A comment\n"}) {
    EXPECT_EQ(ParseProgram(start + block).global_block().ops.at(0).type, "relu");
  }
}

TEST(ProgramFile, SaysWhatElseAFileIs) {
  const auto refused = [](const std::string& bytes, std::string_view cause,
                          ErrorKind kind = ErrorKind::kFormat) {
    return Throws(kind, cause, [&] { ParseProgram(bytes); });
  };
  EXPECT_TRUE(refused("", "empty"));
  EXPECT_TRUE(refused("# nothing\n", "no block"));
  EXPECT_TRUE(refused("blocks {\n  idy: 0 }", "line 2, column"));
  EXPECT_TRUE(refused("blocks { idx: 0 }", "parent_idx"));
  EXPECT_TRUE(refused(RichProgram().substr(0, 60), "cut short"));
  EXPECT_TRUE(refused("version https://git-lfs.github.com/spec/v1\n", "Git LFS"));
  EXPECT_TRUE(refused("\x80\x02}q", "pickle"));
  EXPECT_TRUE(refused("\xFF\xFE\x62\0l\0"s, "UTF-16"));
  EXPECT_TRUE(refused(SerializeTensor({}), "weights, not a program"));
  EXPECT_TRUE(refused(
      R"(blocks { idx: 0 parent_idx: -1 ops { type: "scale" attrs { name: "bias" type: FLOAT i: 2 } } })",
      "scale: attribute bias has the type FLOAT, whose value goes in `f`, but has `i`",
      ErrorKind::kType));
}

std::string Number(uint64_t value, size_t bytes) {
  return {reinterpret_cast<const char*>(&value), bytes};
}

std::string Record(const std::string& lod, const std::string& desc, const std::string& data) {
  return Number(0, 4) + lod + Number(0, 4) + Number(desc.size(), 4) + desc + data;
}

// An int32 vector.
std::string IntRecord(const std::vector<uint32_t>& values) {
  std::string data;
  for (const uint32_t value : values) data += Number(value, 4);
  return Record(Number(0, 8), Field(1, 2) + Field(2, std::ssize(values)), data);
}

TEST(TensorFile, HasPaddlesLayout) {
  const std::string lod = Number(1, 8) + Number(24, 8) + Number(0, 8) + Number(0, 8) + Number(2, 8);
  const std::string bytes =
      Record(lod, Field(1, 5) + Field(2, 2) + Field(2, 1), "\0\0\x80\x3F\0\0\0\xC0"s);
  const LoDTensor tensor = ParseTensor(bytes);
  EXPECT_EQ(tensor.meta(), (TensorMeta{DType::kFloat32, {2, 1}, LoD::FromLengths({{0, 2}})}));
  EXPECT_EQ(Elements(tensor), (Floats{1, -2}));
  EXPECT_EQ(SerializeTensor(tensor), bytes);

  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(
        Throws(ErrorKind::kFormat, "cut short", [&] { ParseTensor(bytes.substr(0, size)); }));
  }
}

TEST(TensorFile, AllocatesNoMoreThanItHolds) {
  const std::string bytes = Record(Number(0, 8), Field(1, 5) + Field(2, int64_t{1} << 50), "");
  EXPECT_TRUE(Throws(ErrorKind::kFormat, "cut short", [&] { ParseTensor(bytes); }));
}

// Weights of two int32 each.
Program WithWeights(const Names& names) {
  ProgramDesc desc;
  desc.blocks[0].vars = {{.name = "feed", .kind = VarKind::kFeedHolder, .persistable = true}};
  for (const std::string& name : names) {
    desc.blocks[0].vars.push_back(
        {.name = name, .dtype = DType::kInt32, .dims = {2}, .persistable = true});
  }
  return Program(desc);
}

TEST(Weights, AreCombinedInByteOrder) {
  const Program program = WithWeights({"conv_2", "conv_10"});
  const std::string bytes = IntRecord({10, 10}) + IntRecord({2, 2});
  const Scope weights = ParseWeights(program, bytes);
  EXPECT_EQ(Elements<int32_t>(weights.Get("conv_10")), (std::vector{10, 10}));
  EXPECT_EQ(SerializeWeights(program, weights), bytes);
}

TEST(Weights, OfAnotherModelAreRefused) {
  const Program program = WithWeights({"w"});
  EXPECT_TRUE(Throws(ErrorKind::kFormat,
                     "weight \"w\": the program declares int32[2], but the weights hold int32[3]",
                     [&] { ParseWeights(program, IntRecord({1, 2, 3})); }));
  EXPECT_TRUE(Throws(ErrorKind::kFormat, "another model's",
                     [&] { ParseWeights(program, IntRecord({1, 2}) + IntRecord({1})); }));
}

class Files : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "skiff 模型 XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder = pattern;
  }
  void TearDown() override { fs::remove_all(folder); }

  void Create(const Names& names) const {
    for (const std::string& name : names) {
      fs::create_directories((folder / name).parent_path());
      std::ofstream(folder / name) << "old";
    }
  }

  // The program and the weights, relative to the folder.
  Names Found(const std::string& path) const {
    const ModelFiles files = FindModel(folder / path);
    return {files.program.lexically_relative(folder), files.weights.lexically_relative(folder)};
  }

  fs::path folder;
};

TEST_F(Files, EveryLayoutIsFoundWithoutAFlag) {
  Create({"v1/__model__", "v1/fc.w", "mixed/__model__", "mixed/params", "old/model",
          "old/__params__", "old/model.pdmodel", "old/model.pdiparams", "v2/net.v2.pdmodel",
          "v2/net.v2.pdiparams", "v2/net.v2.pdiparams.info", "v2/._net.v2.pdmodel",
          "v2/config.json", "text/A.PBTXT", "text/A.PDIPARAMS"});
  EXPECT_EQ(Found("v1"), (Names{"v1/__model__", "v1"}));
  EXPECT_EQ(Found("mixed"), (Names{"mixed/__model__", "mixed/params"}));
  EXPECT_EQ(Found("old/model"), (Names{"old/model", "old/__params__"}));
  EXPECT_EQ(Found("text/"), (Names{"text/A.PBTXT", "text/A.PDIPARAMS"}));
  for (const char* path : {"v2", "v2/net.v2", "v2/net.v2.pdmodel"}) {
    EXPECT_EQ(Found(path), (Names{"v2/net.v2.pdmodel", "v2/net.v2.pdiparams"}));
  }
}

TEST_F(Files, APaddle3ProgramIsToldFromOtherJson) {
  Create({"config.json", "inference.json"});
  EXPECT_EQ(Found("").front(), "inference.json");
}

TEST_F(Files, JsonWinsOverAPdmodelOfItsNameWhateverTheirDates) {
  Create({"m/net.pdmodel", "m/net.pdiparams"});
  std::ofstream(folder / "m/net.json") << R"({"base_code": {"magic": "pir"}})";
  for (const int hours : {-1, 1}) {
    fs::last_write_time(folder / "m/net.json",
                        fs::last_write_time(folder / "m/net.pdmodel") + std::chrono::hours(hours));
    for (const char* path : {"m", "m/net"})
      EXPECT_EQ(Found(path), (Names{"m/net.json", "m/net.pdiparams"}));
  }
  EXPECT_EQ(Found("m/net.pdmodel").front(), "m/net.pdmodel");
  Create({"m/net.pbtxt"});
  EXPECT_TRUE(Throws(ErrorKind::kValue, "net.pbtxt or net.json", [&] { Found("m"); }));
  fs::remove(folder / "m/net.pbtxt");
  std::ofstream(folder / "m/net.json") << R"({"classes": ["cat", "dog"]})";
  EXPECT_EQ(Found("m").front(), "m/net.pdmodel");
}

TEST_F(Files, ALinkIsResolvedOnceForBothFiles) {
  Create({"a/net.pdmodel", "a/net.pdiparams", "blobs/1", "blobs/2"});
  fs::create_directory_symlink("a", folder / "current");
  fs::create_directory_symlink(".", folder / "parent");
  for (const char* name : {"volume", "cache"}) fs::create_directory(folder / name);
  for (const std::string name : {"net.pdmodel", "net.pdiparams"})
    fs::create_symlink("../current/" + name, folder / "volume" / name);
  for (const char* path :
       {"current", "current/", "current/net", "current/net.pdmodel", "parent/a", "volume"})
    EXPECT_EQ(Found(path), (Names{"a/net.pdmodel", "a/net.pdiparams"})) << path;

  // A download cache gives its files other names, which must not be followed.
  fs::create_symlink("../blobs/1", folder / "cache/net.pdmodel");
  fs::create_symlink("../blobs/2", folder / "cache/net.pdiparams");
  EXPECT_EQ(Found("cache"), (Names{"cache/net.pdmodel", "cache/net.pdiparams"}));
}

TEST_F(Files, AProgramThatIsReplacedDuringALoadIsNoticed) {
  SaveProgram(WithWeights({"a"}), folder / "net.pdmodel");
  const FileWatch watch(folder / "net.pdmodel");
  watch.RequireUnchanged();
  SaveProgram(WithWeights({"b"}), folder / "net.pdmodel");
  EXPECT_TRUE(Throws(ErrorKind::kIo, "was replaced", [&] { watch.RequireUnchanged(); }));
}

// Python wrote each from {"w": {"structured_name": "fc.weight", "stop_gradient": False,
// "trainable": True}, "mean": {"stop_gradient": True}, "权重": {"stop_gradient": False,
// "trainable": False}}. In "long", 300 more weights that are trained come first.
TEST(InfoFile, IsReadInEveryProtocolAndNeverInPart) {
  for (const std::string name : {"protocol2", "protocol3", "protocol4", "protocol5", "long"}) {
    std::ifstream file(SKIFF_SOURCE_DIR "/tests/fuzz/inputs/info/" + name, std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    EXPECT_EQ(ParseFrozenWeights(bytes), (Names{"mean", "权重"})) << name;
    for (size_t size = 1; size < bytes.size(); size += 1 + bytes.size() / 200) {
      EXPECT_TRUE(Throws(ErrorKind::kFormat, "cut short",
                         [&] { ParseFrozenWeights(bytes.substr(0, size)); }));
    }
  }
}

TEST(InfoFile, HoldsNothingButData) {
  const std::vector<std::pair<std::string, std::string>> pickles = {
      {"\x80\2cos\ngetcwd\n)R.", "not plain data"},
      {"\x80\4\x8c\2os\x8c\6getcwd\x93)R.", "not plain data"},
      {"\x80\6}.", "protocol 6"},
      {"(dp0\n.", "protocol 2 to 5"},
      {"\x80\2].", "no dictionary"},
      {"\x80\2}U\1wNs.", "\"w\""},
      {"\x80\2h\7.", "damaged"}};
  for (const std::pair<std::string, std::string>& pickle : pickles)
    EXPECT_TRUE(
        Throws(ErrorKind::kFormat, pickle.second, [&] { ParseFrozenWeights(pickle.first); }));
}

TEST_F(Files, LoadingAProgramMarksTheWeightsThatItsInfoFileFreezes) {
  SaveProgram(WithWeights({"mean", "w"}), folder / "net.pdmodel");
  fs::copy(SKIFF_SOURCE_DIR "/tests/fuzz/inputs/info/protocol2", folder / "net.pdiparams.info");
  const std::vector<VarDesc> weights = LoadProgram(folder / "net.pdmodel").Weights();
  EXPECT_TRUE(weights.at(0).stop_gradient);
  EXPECT_FALSE(weights.at(1).stop_gradient);
  EXPECT_FALSE(
      LoadProgram(folder / "net.pdmodel", InfoFile::kIgnore).Weights().at(0).stop_gradient);
}

TEST_F(Files, AFolderMustHoldOneModel) {
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "the folder has no", [&] { FindModel(folder); }));
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "no such file", [&] { FindModel(folder / "a"); }));
  Create({"a.pdmodel", "b.pdmodel"});
  EXPECT_TRUE(Throws(ErrorKind::kValue, "a.pdmodel or b.pdmodel", [&] { FindModel(folder); }));
}

TEST_F(Files, WeightsSurviveBothLayouts) {
  const Program program = WithWeights({"a", "sub/b"});
  const std::string bytes = IntRecord({1, 2}) + IntRecord({3, 4});
  SaveWeights(program, ParseWeights(program, bytes), folder / "each", WeightLayout::kSeparate);
  SaveWeights(program, LoadWeights(program, folder / "each"), folder / "all");
  EXPECT_EQ(SerializeWeights(program, LoadWeights(program, folder / "all")), bytes);

  fs::remove(folder / "each/a");
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "1 of the 2 weights, such as \"a\"",
                     [&] { LoadWeights(program, folder / "each"); }));
  EXPECT_EQ(LoadWeights(program, folder / "each", MissingWeights::kSkip).Names(), Names{"sub/b"});
}

TEST_F(Files, AWeightsNameStaysInItsFolder) {
  for (const std::string& name : {"../w"s, (folder / "w").string(), "a/../../w"s, "."s, ""s}) {
    const Program program = WithWeights({name});
    const Scope weights = ParseWeights(program, IntRecord({1, 2}));
    EXPECT_TRUE(Throws(ErrorKind::kValue, "cannot be a file", [&] {
      SaveWeights(program, weights, folder / "in", WeightLayout::kSeparate);
    }));
    EXPECT_TRUE(
        Throws(ErrorKind::kValue, "cannot be a file", [&] { LoadWeights(program, folder); }));
  }
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST_F(Files, AFailedSaveLeavesTheOldFile) {
  Create({"w.pdiparams", "taken/file"});
  EXPECT_TRUE(Throws(ErrorKind::kNotFound, "\"w\"",
                     [&] { SaveWeights(WithWeights({"w"}), Scope(), folder / "w.pdiparams"); }));
  EXPECT_TRUE(
      Throws(ErrorKind::kIo, "cannot write", [&] { SaveProgram(Program(), folder / "taken"); }));
  EXPECT_EQ(fs::file_size(folder / "w.pdiparams"), 3U);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 2);
}

class Checkpoints : public Files {
 protected:
  static Checkpoint Large(int64_t steps) {
    Checkpoint checkpoint{.steps = steps};
    checkpoint.variables.Set("w",
                             LoDTensor::From({50'000}, Floats(50'000, static_cast<float>(steps))));
    return checkpoint;
  }

  // For a child process: saves until the file has `limit` bytes, which raises SIGXFSZ.
  void SaveUpTo(rlim_t limit, void (*on_limit)(int)) const {
    const rlimit size{limit, limit};
    setrlimit(RLIMIT_FSIZE, &size);
    std::signal(SIGXFSZ, on_limit);
    _exit(Throws(ErrorKind::kIo, "cannot write", [&] { SaveCheckpoint(Large(2), file()); }) ? 0
                                                                                            : 1);
  }

  void ExpectSaved(int64_t steps, int files) const {
    const Checkpoint found = LoadCheckpoint(file());
    EXPECT_EQ(found.steps, steps);
    EXPECT_EQ(Elements(found.variables.Get("w")), Elements(Large(steps).variables.Get("w")));
    EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), files);
  }

  Checkpoint Load(const std::string& bytes) const {
    std::ofstream(file(), std::ios::binary) << bytes;
    return LoadCheckpoint(file());
  }

  fs::path file() const { return folder / "checkpoint.skiff"; }
};

// Every release must read this, which is written out from docs/files.md.
std::string CheckpointOfVersion1() {
  const auto number = [](size_t value) { return static_cast<char>(value) + std::string(7, '\0'); };
  const auto text = [&](const std::string& bytes) { return number(bytes.size()) + bytes; };
  const std::string record = std::string(16, '\0') + "\4\0\0\0\x08\5\x10\1\0\0\0\x3F"s;
  return "SKIFFCKP" + number(1) + number(12) + number(7) + number(1) + text("epoch") + text("3") +
         number(1) + text("w") + text(record) + "\x09\x63\x21\x1C\x8D\x8D\x3C\xDB"s;
}

TEST_F(Checkpoints, KeepTheirFormat) {
  const Checkpoint checkpoint = Load(CheckpointOfVersion1());
  EXPECT_EQ(checkpoint.steps, 12);
  EXPECT_EQ(checkpoint.seed, 7U);
  EXPECT_EQ(checkpoint.notes.at("epoch"), "3");
  EXPECT_EQ(Elements(checkpoint.variables.Get("w")), Floats{0.5f});
  SaveCheckpoint(checkpoint, folder / "again");
  EXPECT_EQ((std::ostringstream() << std::ifstream(folder / "again").rdbuf()).str(),
            CheckpointOfVersion1());
}

TEST_F(Checkpoints, AreRefusedUnlessWhole) {
  const std::string whole = CheckpointOfVersion1();
  for (size_t i = 0; i < whole.size(); ++i) {
    EXPECT_TRUE(Throws(ErrorKind::kFormat, "cut short", [&] { Load(whole.substr(0, i)); })) << i;
    std::string changed = whole;
    changed[i] ^= 2;
    const char* cause = i < 8 ? "not a skiff checkpoint" : (i < 16 ? "has version" : "damaged");
    EXPECT_TRUE(Throws(ErrorKind::kFormat, cause, [&] { Load(changed); })) << i;
  }
  EXPECT_TRUE(Throws(ErrorKind::kFormat, "checkpoint.skiff", [&] { Load(whole + "more"); }));
}

TEST_F(Checkpoints, OutliveAKillAndAFullDisk) {
  SaveCheckpoint(Large(1), file());
  for (const rlim_t limit : {0, 30, 100'000, 200'000}) {
    EXPECT_EXIT(SaveUpTo(limit, SIG_IGN), testing::ExitedWithCode(0), "");
    ExpectSaved(1, /*files=*/1);
  }
  for (const rlim_t limit : {0, 30, 100'000, 200'000}) {
    EXPECT_EXIT(SaveUpTo(limit, [](int) { raise(SIGKILL); }), testing::KilledBySignal(SIGKILL), "");
    ExpectSaved(1, /*files=*/2);  // one leftover, however many kills
  }
  SaveCheckpoint(Large(3), file());
  ExpectSaved(3, /*files=*/1);
}

TEST(RealModels, AreSavedByteForByte) {
  const fs::path models = SKIFF_REFERENCE_DIR "/models";
  if (!fs::exists(models)) GTEST_SKIP() << "skipped: there is no " << models;
  const auto contents = [](const fs::path& file) {
    return (std::ostringstream() << std::ifstream(file, std::ios::binary).rdbuf()).str();
  };
  int programs = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(models)) {
    const fs::path& file = entry.path();
    if (file.extension() != ".pdmodel" && file.filename() != "__model__") continue;
    ++programs;
    const Program program = LoadProgram(file);
    EXPECT_TRUE(SerializeProgram(program) == contents(file)) << file;
    const fs::path weights = FindModel(file).weights;
    if (fs::is_directory(weights)) continue;
    EXPECT_TRUE(SerializeWeights(program, LoadWeights(program, weights)) == contents(weights))
        << weights;
  }
  EXPECT_GT(programs, 0);
}

TEST(BinaryPrograms, KeepTheLastOfARepeatedAttributeAsPaddleDoes) {
  ProgramDesc desc = Program().desc();
  desc.blocks[0].ops = {
      {.type = "scale", .attrs = {{"bias", 1.0f}, {"scale", 2.0f}, {"bias", 3.0f}}}};
  const OpDesc op = ParseProgram(SerializeProgram(Program(desc))).global_block().ops[0];
  ASSERT_EQ(op.attrs.size(), 2);
  EXPECT_EQ(AttributeAs<float>(*op.FindAttr("bias")), 3);
}

TEST(Weights, LoadAsPaddlesQuantizerSavesThem) {
  ProgramDesc desc = Program().desc();
  desc.blocks[0].vars = {{.name = "scale", .dims = {1}, .persistable = true},
                         {.name = "w", .dims = {2}, .persistable = true}};
  const Scope weights = ParseWeights(
      Program(desc), SerializeTensor(LoDTensor::From<float>({}, {3})) +
                         SerializeTensor(LoDTensor::From<int8_t>({1, 2}, {-128, 127})));
  EXPECT_EQ(weights.Get("scale").data<float>()[0], 3);
  EXPECT_EQ(weights.Get("w").dims(), Dims{2});
  EXPECT_EQ(weights.Get("w").data<float>()[0], -128);
  EXPECT_EQ(weights.Get("w").data<float>()[1], 127);
}

}  // namespace
}  // namespace skiff
