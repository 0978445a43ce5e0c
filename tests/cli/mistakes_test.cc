// What users really bring, and what an untrusted model may try.

#include <stb_image_write.h>
#include <sys/stat.h>

#include "skiff/io.h"
#include "tests/cli/cli_test.h"
#include "tests/cli/png.h"

namespace skiff::cli {
namespace {

using namespace std::string_literals;

class MistakeTest : public CliTest {
 protected:
  void SetUp() override {
    CliTest::SetUp();
    WriteProgram("m/net.pbtxt",
                 Var("x", "-1, 3, -1, -1") + Weight("w", "2, 3, 1, 1") +
                     Op("conv2d", In("Input", "x") + In("Filter", "w") + Out("Output", "y")));
    Write("m/net.pdiparams", weights);
  }

  // With 10 seconds of CPU and, unless a sanitizer needs the address space, 700 MB of it.
  static void ExpectQuickRefusal(const Words& words, const Words& causes) {
    const std::string caps = SKIFF_SANITIZED ? "" : "ulimit -t 10 -v 700000; ";
    const Result result =
        Wait(Spawn(Words{"/bin/sh", "-c", caps + R"(exec "$@")", "sh", SKIFF_EXECUTABLE} + words));
    EXPECT_EQ(result.status, 1) << testing::PrintToString(words);
    for (const std::string& cause : causes) EXPECT_TRUE(Contains(result.err, cause));
  }

  const std::string weights =
      SerializeTensor(LoDTensor::From<float>({2, 3, 1, 1}, {1, 2, 3, 4, 5, 6}));
  const Words run = {"run", "m", "x:shape=1x3x2x2"};
};

TEST_F(MistakeTest, WrongWeightsAreNamed) {
  const auto expect = [&](const std::string& bytes, const Words& causes) {
    Write("m/net.pdiparams", bytes);
    ExpectRefusal(run, causes + Words{"m/net.pdiparams"});
  };
  expect(weights.substr(0, weights.size() - 3), {"\"w\"", "cut short"});
  expect(SerializeTensor(LoDTensor::From<float>({2}, {1, 2})),
         {"\"w\"", "[2, 3, 1, 1]", "float32[2]"});
  expect("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", {"Git LFS"});
  expect("\x80\x04\x95rest", {"pickle"});
  expect("\n<!DOCTYPE html>", {"web page"});
  expect("SKIFFCKP", {"a checkpoint", "`skiff train --resume`"});
  expect("\x93NUMPY", {"NumPy", "NAME=FILE"});
  expect(Read("m/net.pbtxt"), {"swapped"});
  expect(SerializeProgram(LoadProgram("m/net.pbtxt")), {"swapped"});
}

TEST_F(MistakeTest, WeightsThatArePassedOverAreNamed) {
  std::filesystem::rename("m/net.pdiparams", "m/other.pdiparams");
  const Result random = Wait(Spawn(Words{SKIFF_EXECUTABLE} + run + Words{"--random_weights"}));
  EXPECT_TRUE(Contains(random.err, "other.pdiparams is read only beside"));
  std::filesystem::rename("m/other.pdiparams", "m/net.pdparams");
  EXPECT_TRUE(Contains(Wait(Spawn(Words{SKIFF_EXECUTABLE} + run)).err, "net.pdparams is a Python"));
}

TEST_F(MistakeTest, OtherKindsOfModelAreNamed) {
  const auto expect = [](const std::string& name, const std::string& bytes,
                         const std::string& cause) {
    const std::string folder = "only" + name;
    Write(folder + "/" + name, bytes);
    ExpectRefusal({"inspect", folder + "/" + name}, {cause});
    ExpectRefusal({"inspect", folder}, {name, cause});
  };
  expect("net.onnx", "\x08\x07\x12\x07pytorch", "ONNX");
  expect("net.NB", "\x02\0v2.12\0\0\0\0\0\0\0\0\0\0\0"s, "Paddle Lite");
  expect("net.pdparams", "\x80\x04\x95rest", "pickle");
  Write("net.tar", "net/" + std::string(253, '\0') + "ustar");
  ExpectRefusal({"inspect", "net.tar"}, {"unpack"});
  ExpectRefusal({"run", "m/net.pdiparams", "--params=m/net.pbtxt"}, {"swapped"});
  Write("m/other.pdmodel", "");
  Write("m/INFERENCE.JSON", "");
  ExpectRefusal(run, {"net.pbtxt", "other.pdmodel", "INFERENCE.JSON"});
}

TEST_F(MistakeTest, WrongInputsAreNamed) {
  ExpectRefusal({"run", "m"}, {"\"x\" is missing"});
  ExpectRefusal({"run", "m", "X:shape=1x3x2x2"}, {"takes \"x\""});
  ExpectRefusal({"run", "m", "x:shape=1x8x8x3"}, {"looks like NHWC", "[?, 3, ?, ?]"});
  WriteProgram("any.pbtxt", Var("x", "-1, 3, -1, -1") + Unary("relu", "x", "y"));
  const Result ran = Wait(Spawn({SKIFF_EXECUTABLE, "run", "any.pbtxt", "x:shape=1x8x8x3"}));
  EXPECT_EQ(ran.status, 0);
  EXPECT_TRUE(Contains(ran.err, "looks like NHWC"));

  WriteProgram("pool.pbtxt", Var("x", "-1, 2") + Unary("sequence_pool", "x", "y"));
  ExpectRefusal({"run", "pool.pbtxt", "x:shape=5x2"}, {"\"x\"", "no LoD"});
  ExpectRefusal({"run", "pool.pbtxt", "x:shape=5x2", "x:lod=0,2,5"}, {"look like offsets"});
}

TEST_F(MistakeTest, TextMayEndItsLinesInAnyWayAndAnErrorHasItsPlace) {
  const std::string text = Read("m/net.pbtxt");
  const std::string expected = Succeed(run);
  for (const char* end : {"\r\n", "\r"}) {
    Write("m/net.pbtxt", "\xEF\xBB\xBF# 卷积"s + end + text + end + "# the end");
    EXPECT_EQ(Succeed(run), expected);
    Write("m/net.pbtxt", "# a comment"s + end + "blocks { idx: zero }");
    ExpectRefusal(run, {"line 2, column 15"});
  }
  Write("m/net.pbtxt", "blocks {\n  idx: 0 parent_idx: -1 \x1a }");
  ExpectRefusal(run, {"line 2, column 25", "control character"});
  Write("m/net.pbtxt", "blocks { idx: 0 parent_idx: -1\n  ops { type: 'relu' }\n  ops {} }");
  ExpectRefusal(run, {"line 3, column 3", "required fields: type"});
}

TEST_F(MistakeTest, PathsAreBytesInAnyLocale) {
  const std::string folder = "模型 a,b=c";
  std::filesystem::rename("m", folder);
  std::filesystem::rename(folder + "/net.pbtxt", folder + "/网.PBTXT");
  std::filesystem::rename(folder + "/net.pdiparams", folder + "/网.PDIPARAMS");
  Write(folder + "/输入=1,2.NPY", Npy("<f4", "1, 3, 1, 1", Bytes<float>({1, 10, 100})));
  const Result result = Wait(Spawn({"/usr/bin/env", "LC_ALL=C", SKIFF_EXECUTABLE, "run", folder,
                                    "x=" + folder + "/输入=1,2.NPY", "--out=" + folder + "/结果"}));
  ASSERT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(ReadValues<float>(folder + "/结果/y.npy"), (std::vector<float>{321, 654}));
}

// The stored picture is 16 wide and 24 high, and bright only in its first 8 × 8 block.
TEST_F(MistakeTest, APhotographStandsAsItsOrientationSays) {
  std::vector<uint8_t> pixels(size_t{16} * 24);
  for (size_t i = 0; i < 64; ++i) pixels[i / 8 * 16 + i % 8] = 255;
  ASSERT_NE(stbi_write_jpg("plain.jpg", 16, 24, 1, pixels.data(), 100), 0);
  WriteProgram("p.pbtxt", Var("x", "1, 1, -1, -1"));
  // By the EXIF standard, where the first row and column are shown: top left, top right, and so on.
  const std::vector<std::pair<bool, bool>> at_bottom_and_right = {
      {false, false}, {false, true}, {true, true}, {true, false}};
  for (char code = 1; code <= 8; ++code) {
    const std::string exif = "\xff\xe1\0\x22"s +
                             "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + code +
                             std::string(6, '\0');
    Write("photo.JPG", Read("plain.jpg").insert(2, exif));
    const int width = code <= 4 ? 16 : 24;
    EXPECT_TRUE(Contains(Succeed({"run", "p.pbtxt", "x=photo.JPG", "--fetch=x", "--out=out"}),
                         fmt::format("[1, 1, {}, {}]", 40 - width, width)));
    const auto [bottom, right] = at_bottom_and_right[(code - 1) % 4];
    const int corner = (bottom ? 16 * 24 - width : 0) + (right ? width - 1 : 0);
    EXPECT_GT(ReadValues<float>("out/x.npy").at(corner), 0.9f) << int{code};
  }
}

TEST_F(MistakeTest, OperatorsThatTouchFilesAreRefused) {
  const std::string path = R"(attrs { name: "file_path" type: STRING s: "written" })";
  for (const char* type : {"save", "save_combine", "load", "load_combine", "py_func"}) {
    WriteProgram("p.pbtxt", Var("x", "1") + Unary(type, "x", "y", path));
    ExpectRefusal({"run", "p.pbtxt", "x:shape=1"}, {"unsupported", type});
  }
  EXPECT_FALSE(std::filesystem::exists("written"));
}

TEST_F(MistakeTest, TinyFilesCannotTakeGigabytesOrForever) {
  const Words raise = {"--memory_limit_mb"};
  WriteProgram("fill.pbtxt",
               Op("fill_constant",
                  Out("Out", "y") + R"(attrs { name: "shape" type: LONGS longs: 300000000 })"));
  ExpectQuickRefusal({"run", "fill.pbtxt", "--threads=1"}, raise);

  // Constants that double while the program is compiled.
  std::string doubling =
      Op("fill_constant", Out("Out", "y") + R"(attrs { name: "shape" type: LONGS longs: 1000 })");
  for (int i = 0; i < 30; ++i)
    doubling +=
        Op("concat", R"(inputs { parameter: "X" arguments: ["y", "y"] })" + Out("Out", "y"));
  WriteProgram("double.pbtxt", doubling);
  ExpectQuickRefusal({"run", "double.pbtxt", "--threads=1"}, raise);

  WriteProgram("wide.pbtxt", Weight("w", "100000, 100000") + Unary("relu", "w", "y"));
  ExpectQuickRefusal({"run", "wide.pbtxt", "--random_weights"}, raise);
  ExpectQuickRefusal({"run", "m", "x:shape=1x3x64000x64000"}, raise);

  // Arrays that are nearly all gaps.
  std::string arrays = Var("x", "1") + Op("fill_constant", Out("Out", "i") + R"(
      attrs { name: "shape" type: LONGS longs: 1 } attrs { name: "dtype" type: INT i: 3 }
      attrs { name: "value" type: FLOAT f: 65000 })");
  std::string lengths;
  for (int i = 0; i < 400; ++i) {
    const std::string name = "a" + std::to_string(i);
    arrays += Op("write_to_array", In("X", "x") + In("I", "i") + Out("Out", name));
    lengths += Unary("lod_array_length", name, name + "n");
  }
  WriteProgram("arrays.pbtxt", arrays + lengths);
  ExpectQuickRefusal({"run", "arrays.pbtxt", "x:shape=1", "--threads=1"}, raise);

  Write("bomb.png", Png(16000, 16000, 1, 0, std::string(16000 * (1 + 16000 / 8), '\0')));
  ExpectQuickRefusal({"run", "m", "x=bomb.png"}, raise + Words{"16000 by 16000"});
  ExpectQuickRefusal({"run", "m", "x=/dev/zero"}, {"more than 512 MiB"});
  ExpectQuickRefusal({"run", "/dev/zero"}, {"SKIFF_MAX_PROGRAM_MB"});
  ASSERT_EQ(mkfifo("pipe", 0600), 0);
  ExpectQuickRefusal(run + Words{"--params=pipe"}, {"not a regular file"});

  const std::string loop = SKIFF_SOURCE_DIR "/tests/fuzz/inputs/program/loop.pbtxt";
  ExpectQuickRefusal(Words{"run", loop, "x:shape=1", "--threads=1"} +
                         (SKIFF_SANITIZED ? Words{"--loop_limit=1000"} : Words{}),
                     {"--loop_limit"});
}

TEST_F(MistakeTest, ALimitThatIsGivenBindsLoadingToo) {
  std::string copies = Weight("w", "250000");
  for (int i = 0; i < 40; ++i) copies += Unary("relu", "w", "y" + std::to_string(i));
  WriteProgram("copies.pbtxt", copies);
  const Words inspect = {"inspect", "copies.pbtxt", "--optimized"};
  Succeed(inspect);
  ExpectRefusal(inspect + Words{"--memory_limit_mb=2"}, {"bytes are held"});
}

TEST_F(MistakeTest, EachLimitCanBeMoved) {
  ExpectRefusal({"run", "m", "x:shape=1x3x400x400", "--memory_limit_mb=1"}, {"limit is 1048576"});
  WriteProgram("wide.pbtxt", Weight("w", "300000") + Unary("relu", "w", "y"));
  const Words convert = {"convert", "wide.pbtxt", "--random_weights", "--out=o/net.pdmodel"};
  ExpectRefusal(convert + Words{"--memory_limit_mb=1"}, {"limit is 1048576"});
  Succeed(convert + Words{"--memory_limit_mb=2"});
  Succeed({"run", "m", "x:shape=1x3x400x400", "--memory_limit_mb=8"});
  Write("m/net.pbtxt", Read("m/net.pbtxt") + std::string(1 << 20, ' '));
  for (const int most : {1, 2}) {
    const std::string setting = "SKIFF_MAX_PROGRAM_MB=" + std::to_string(most);
    EXPECT_EQ(Wait(Spawn(Words{"/usr/bin/env", setting, SKIFF_EXECUTABLE} + run)).status, 2 - most);
  }
}

}  // namespace
}  // namespace skiff::cli
