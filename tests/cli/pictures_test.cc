// Pictures as people have them. pictures/make.py describes the files.

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "tests/cli/cli_test.h"
#include "tests/cli/png.h"

namespace skiff::cli {
namespace {

using namespace std::string_literals;

class PictureTest : public CliTest {
 protected:
  using Blocks = std::array<int, 6>;
  static constexpr Blocks kUpright = {0, 1, 2, 3, 4, 5};

  void SetUp() override {
    CliTest::SetUp();
    WriteProgram("p.pbtxt", Var("x", ""));
  }

  static std::string Fixture(const std::string& name) {
    return Read(SKIFF_SOURCE_DIR "/tests/cli/pictures/" + name);
  }

  // The file's name never tells its format.
  static Words Feed(const std::string& bytes) {
    Write("picture", bytes);
    return {"run", "p.pbtxt", "x=picture", "--fetch=x", "--out=out", "--threads=1"};
  }

  // A channel of a block of the fixture `name`, on white.
  static double Expected(const std::string& name, int block, int channel) {
    const std::array colour = {40 * block, 255 - 40 * block, 60};
    const double value = colour[name.starts_with("grey") ? 0 : channel] / 255.0;
    double alpha = name.starts_with("rgba") || name.starts_with("grey_alpha") ? block / 5.0 : 1;
    if (name.starts_with("keyed") && block == 0) alpha = 0;
    return alpha * value + 1 - alpha;
  }

  // `blocks` are those that are shown, row by row.
  static void ExpectShown(const std::string& name, const std::string& bytes, int width = 24,
                          const Blocks& blocks = kUpright) {
    SCOPED_TRACE(name);
    const Result result = Skiff(Feed(bytes));
    EXPECT_EQ(result.err, "");
    ASSERT_TRUE(Contains(result.out, fmt::format("[1, 3, {}, {}]", 40 - width, width)));
    const std::vector<float> values = ReadValues<float>("out/x.npy");
    double worst = 0;
    for (int i = 0; i < 3 * 384; ++i) {
      const int block = blocks[i % 384 / width / 8 * (width / 8) + i % width / 8];
      worst = std::max(worst, std::abs(values.at(i) - Expected(name, block, i / 384)));
    }
    EXPECT_LE(worst, name.find(".jp") != std::string::npos ? 2.01 / 255 : 1e-6);
  }
};

TEST_F(PictureTest, EveryKindIsToldByContentAndComposedOntoWhite) {
  int count = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(SKIFF_SOURCE_DIR "/tests/cli/pictures")) {
    const std::string name = entry.path().filename();
    if (name == "make.py" || name.starts_with("turned")) continue;
    ExpectShown(name, Fixture(name));
    ++count;
  }
  EXPECT_EQ(count, 27);
}

TEST_F(PictureTest, ABmpNeedNotStateItsOwnSize) {
  const std::string bmp = Fixture("rgb.bmp");
  ExpectShown("rgb.bmp", std::string(bmp).replace(2, 4, 4, '\0'));
  ExpectShown("rgb.bmp", bmp + "\0\0"s);
  ExpectRefusal(Feed(bmp.substr(0, bmp.size() - 9)), {"cut short"});
}

TEST_F(PictureTest, EveryOrientationHoldsInEveryFormat) {
  // By the EXIF standard, the stored first row is shown at the top, top, bottom, bottom, left,
  // right, right or left, and the first column at the left, right, right, left, top, top, bottom or
  // bottom.
  constexpr std::array<Blocks, 8> kShown = {{{0, 1, 2, 3, 4, 5},
                                             {2, 1, 0, 5, 4, 3},
                                             {5, 4, 3, 2, 1, 0},
                                             {3, 4, 5, 0, 1, 2},
                                             {0, 3, 1, 4, 2, 5},
                                             {3, 0, 4, 1, 5, 2},
                                             {5, 2, 4, 1, 3, 0},
                                             {2, 5, 1, 4, 0, 3}}};
  for (const std::string name : {"turned.png", "turned.jpg", "turned.webp", "turned.tif",
                                 "turned.jpeg.tif", "turned.big.tif"}) {
    for (char code = 1; code <= 8; ++code) {
      SCOPED_TRACE(int{code});
      std::string bytes = Fixture(name);
      // The value is the first 6 after the tag and its type, in either byte order.
      const size_t tag = std::min(bytes.find("\x01\x12\0\3"s), bytes.find("\x12\x01\3\0"s));
      bytes.at(bytes.find('\6', tag)) = code;
      if (const size_t type = bytes.find("eXIf"); type != std::string::npos) {
        // The chunk gets its new checksum, and half of the time a place after the pixels.
        const auto length = static_cast<uint8_t>(bytes[type - 1]);
        const std::string chunk = PngChunk("eXIf", bytes.substr(type + 4, length));
        bytes.erase(type - 4, chunk.size());
        bytes.insert(code % 2 == 0 ? bytes.size() - 12 : type - 4, chunk);
      }
      ExpectShown(name, bytes, code <= 4 ? 24 : 16, kShown[code - 1]);
    }
  }
  ExpectShown("turned.jpg", Fixture("turned.jpg").insert(2, "\xff\xfe\0\6note"s), 16, kShown[5]);
}

TEST_F(PictureTest, ACutFileIsAnErrorOfOneLine) {
  const auto expect_refused = [](const std::string& bytes, const std::string& name) {
    const Result result = Skiff(Feed(bytes));
    EXPECT_EQ(result.status, 1) << name << bytes.size();
    EXPECT_TRUE(Contains(result.err, "cut short or damaged")) << name << bytes.size();
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result.err;
  };
  for (const std::string name : {"rgb.png", "rgb.jpg", "rgb.progressive.jpg", "rgb.bmp", "rgb.gif",
                                 "rgb.tif", "turned.big.tif", "rgb.webp"}) {
    const std::string bytes = Fixture(name);
    for (const size_t size : {size_t{16}, bytes.size() / 2, bytes.size() - 8})
      expect_refused(bytes.substr(0, size), name);
  }
  const std::string jpeg = Fixture("rgb.jpg");
  const size_t pixels = jpeg.find("\xff\xda") + 14;
  expect_refused(jpeg.substr(0, (pixels + jpeg.size()) / 2) + "\xff\xd9", "half a JPEG");
}

TEST_F(PictureTest, HarmlessFlawsAreNeitherRefusedNorReported) {
  std::string jpeg = Fixture("rgb.jpg");
  ExpectShown("rgb.jpg", jpeg + "a trailer");
  ExpectShown("rgb.jpg", jpeg.insert(jpeg.find("\xff\xdb"), "stray"));
  // These go after the header. A gamma of 1 must not change the values.
  for (const std::string& chunk : {PngChunk("iCCP", "x"), PngChunk("gAMA", BigEndian(100000))})
    ExpectShown("rgb.png", Fixture("rgb.png").insert(33, chunk));
}

TEST_F(PictureTest, DeclaredSizesAreCheckedBeforeDecoding) {
  // 15,000 in either byte order, over the width and the height.
  const std::string jpeg = Fixture("rgb.jpg");
  for (const std::string& bytes :
       {std::string(jpeg).replace(jpeg.find("\xff\xc0") + 5, 4, "\x3a\x98\x3a\x98"),
        Fixture("rgb.gif").replace(6, 4, "\x98\x3a\x98\x3a"),
        Fixture("rgb.bmp").replace(18, 8, "\x98\x3a\0\0\x98\x3a\0\0"s)}) {
    ExpectRefusal(Feed(bytes), {"15000 by 15000", "--memory_limit_mb"});
  }
  ExpectRefusal(Feed(Png(60000, 60000, 8, 0, "")), {"60000 by 60000", "--memory_limit_mb"});
  ExpectRefusal(
      Feed(Png(400, 400, 8, 0, std::string(400 * 401, '\0'))) + Words{"--memory_limit_mb=1"},
      {"400 by 400", "limit is 1048576"});
}

TEST_F(PictureTest, AGifsFrameTakesItsPlaceOnTheScreen) {
  Succeed(Feed(Fixture("rgb.gif").replace(6, 2, "\x20\0"s)));  // 32 wide
  const std::vector<float> values = ReadValues<float>("out/x.npy");
  ASSERT_EQ(values.size(), 3 * 16 * 32);
  EXPECT_FLOAT_EQ(values[23], 80 / 255.0f);
  EXPECT_EQ(values[24], 1);
}

TEST_F(PictureTest, SixteenBitColourKeepsEveryBit) {
  Succeed(Feed(Png(1, 1, 16, 2, "\0\x12\x34\0\1\xff\xfe"s)));
  EXPECT_EQ(ReadValues<float>("out/x.npy"),
            (std::vector{0x1234 / 65535.0f, 1 / 65535.0f, 0xfffe / 65535.0f}));
}

TEST_F(PictureTest, AUint8InputGetsBytes) {
  WriteProgram("p.pbtxt", Var("x", "-1, 3, -1, -1", "UINT8"));
  const Words run = Feed(Fixture("rgb.png"));
  Succeed(run + Words{"x:shape=1x3x2x3", "x:order=bgr"});
  EXPECT_EQ(ReadValues<uint8_t>("out/x.npy"),
            (std::vector<uint8_t>{60, 60, 60, 60, 60, 60, 255, 215, 175, 135, 95, 55, 0, 40, 80,
                                  120, 160, 200}));
  ExpectRefusal(run + Words{"x:mean=0.5"}, {"mean", "uint8"});
}

// `bench` counts its threads after it has read its inputs.
TEST_F(PictureTest, TheDecodersOpenMPDoesNotPinTheRun) {
  Write("picture", Fixture("rgb.png"));
  const Words bench = {"bench", "p.pbtxt", "x=picture", "--fetch=x", "--runs=1", "--json"};
  const Result bound =
      Wait(Spawn(Words{"/usr/bin/env", "OMP_PROC_BIND=true", SKIFF_EXECUTABLE} + bench));
  EXPECT_EQ(nlohmann::json::parse(bound.out)["threads"],
            nlohmann::json::parse(Succeed(bench))["threads"]);
}

TEST_F(PictureTest, OtherFormatsNeverReachTheDecoder) {
  for (const char* bytes : {R"(<svg width="1" height="1"/>)", "P1 1 1 0"})
    ExpectRefusal(Feed(bytes), {"not a .npy file, or a PNG, JPEG, BMP, GIF, TIFF or WebP picture"});
}

}  // namespace
}  // namespace skiff::cli
