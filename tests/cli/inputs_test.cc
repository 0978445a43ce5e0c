// The INPUT forms, and the files that come out.

#include <stb_image.h>
#include <stb_image_write.h>

#include <array>
#include <cmath>
#include <set>

#include "tests/cli/cli_test.h"
#include "tests/cli/png.h"

namespace skiff::cli {
namespace {

using namespace std::string_literals;

class InputTest : public CliTest {
 protected:
  void SetUp() override {
    CliTest::SetUp();
    Declare("FP32");
  }

  static void Declare(const std::string& type, const std::string& dims = "") {
    WriteProgram("p.pbtxt", Var("x", dims, type));
  }

  // Fetches the input itself, which shows what the arguments came to.
  static Words Echo(Words arguments) {
    arguments.insert(arguments.begin(), {"run", "p.pbtxt", "--fetch=x", "--out=out"});
    return arguments;
  }

  template <typename T = float>
  static std::vector<T> Fed(const Words& arguments) {
    Succeed(Echo(arguments));
    return ReadValues<T>("out/x.npy");
  }

  static void ExpectFed(const Words& arguments, const Floats& expected, float tolerance = 1e-6F) {
    const Floats values = Fed(arguments);
    ASSERT_EQ(values.size(), expected.size());
    for (size_t i = 0; i < values.size(); ++i) EXPECT_NEAR(values[i], expected[i], tolerance) << i;
  }

  static void WritePng(const char* file, int width, int channels,
                       const std::vector<uint8_t>& pixels) {
    const int height = static_cast<int>(pixels.size()) / width / channels;
    ASSERT_NE(stbi_write_png(file, width, height, channels, pixels.data(), 0), 0);
  }

  static std::vector<uint8_t> ReadPng(const char* file) {
    int width = 0;
    int height = 0;
    int channels = 0;
    uint8_t* pixels = stbi_load(file, &width, &height, &channels, 0);
    if (pixels == nullptr) return {};
    std::vector<uint8_t> copy(pixels, pixels + width * height * channels);
    stbi_image_free(pixels);
    return copy;
  }
};

TEST_F(InputTest, WritesTheBytesThatNumPyWould) {
  Write("x.npy", Npy("<f4", "2,", Bytes<float>({1, 2})));
  Succeed(Echo({"x=x.npy"}));
  EXPECT_EQ(Read("out/x.npy"),
            "\x93NUMPY\1\0\x76\0{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }"s +
                std::string(60, ' ') + "\n\0\0\x80\x3f\0\0\0\x40"s);
}

TEST_F(InputTest, ReadsEveryTypeInBothByteOrders) {
  const std::vector<std::array<std::string, 3>> types = {
      {"FP16", "f2", "\x01\x3c"},  {"FP32", "f4", "\1\2\3\x40"}, {"FP64", "f8", "1234567@"},
      {"INT32", "i4", "\1\2\3\4"}, {"INT64", "i8", "12345678"},  {"UINT8", "u1", "\xfe"},
      {"BOOL", "b1", "\1"}};
  for (const auto& [type, code, element] : types) {
    Declare(type);
    Write("little.npy", Npy('<' + code, "", element));
    Write("big.npy", Npy('>' + code, "", {element.rbegin(), element.rend()}));
    EXPECT_EQ(Bytes(Fed<char>({"x=little.npy"})), element) << type;
    EXPECT_EQ(Bytes(Fed<char>({"x=big.npy"})), element) << type;
    EXPECT_TRUE(Contains(Read("out/x.npy"), code + "', 'fortran_order': False, 'shape': ()"));
  }
  Write("truthy.npy", Npy("|b1", "2,", "\7\0"s));
  EXPECT_EQ(Bytes(Fed<char>({"x=truthy.npy"})), "\1\0"s);
}

TEST_F(InputTest, ReadsColumnMajorArraysInEveryHeaderVersion) {
  // Element (i, j, k) is 6i + 2j + k, and i runs fastest.
  const std::string data = Bytes<float>({0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11});
  for (const char version : {'\1', '\2', '\3'}) {
    Write("x.npy", NpyWithHeader(R"({"shape":(2L,3L,2L),"fortran_order":True,"descr":"<f4"})", data,
                                 version));
    ExpectFed({"x=x.npy"}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  }
  Write("empty.npy", Npy("<f4", "0, 4", ""));
  EXPECT_TRUE(Contains(Succeed(Echo({"x=empty.npy"})), "float32[0, 4]"));
}

TEST_F(InputTest, ConvertsWidthsWhenTheValuesFit) {
  Write("f8.npy", Npy("<f8", "2,", Bytes<double>({0.5, -3})));
  Write("f8_huge.npy", Npy("<f8", "1,", Bytes<double>({1e300})));
  Write("i8.npy", Npy("<i8", "2,", Bytes<int64_t>({-2147483648, 7})));
  Write("i8_huge.npy", Npy("<i8", "1,", Bytes<int64_t>({2147483648})));
  Write("i4.npy", Npy("<i4", "1,", Bytes<int32_t>({-5})));

  ExpectFed({"x=f8.npy"}, {0.5, -3});
  ExpectRefusal(Echo({"x=f8_huge.npy"}), {"\"x\"", "1e+300", "float32"});
  ExpectRefusal(Echo({"x=i8.npy"}), {"\"x\"", "int64", "float32"});
  Declare("INT32");
  EXPECT_EQ(Fed<int32_t>({"x=i8.npy"}), (std::vector<int32_t>{-2147483648, 7}));
  ExpectRefusal(Echo({"x=i8_huge.npy"}), {"\"x\"", "2147483648", "int32"});
  Declare("INT64");
  EXPECT_EQ(Fed<int64_t>({"x=i4.npy"}), std::vector<int64_t>{-5});
}

TEST_F(InputTest, AnyIntegersFeedAnyIntegerInputThatHoldsThem) {
  const auto write = [](const std::string& code, bool big_endian,
                        const std::vector<int64_t>& values) {
    std::string data;
    for (const int64_t value : values) {
      std::string element = Bytes<int64_t>({value}).substr(0, code[1] - '0');
      if (big_endian) std::ranges::reverse(element);
      data += element;
    }
    Write("x.npy", Npy((big_endian ? '>' : '<') + code, fmt::format("{},", values.size()), data));
  };
  const std::vector<std::pair<std::string, int64_t>> extremes = {
      {"i1", -128}, {"i2", -32768}, {"i4", INT32_MIN},  {"i8", INT64_MIN},
      {"u1", 255},  {"u2", 65535},  {"u4", UINT32_MAX}, {"u8", INT64_MAX}};
  for (const auto& [code, extreme] : extremes) {
    SCOPED_TRACE(code);
    for (const bool big_endian : {false, true}) {
      write(code, big_endian, {1, extreme, 2});
      Declare("INT64");
      EXPECT_EQ(Fed<int64_t>({"x=x.npy"}), (std::vector<int64_t>{1, extreme, 2}));
    }
    Declare("UINT8");
    if (code != "u1")
      ExpectRefusal(Echo({"x=x.npy"}), {"x.npy", std::to_string(extreme), "fit in uint8"});
    write(code, /*big_endian=*/false, {0, 127});
    EXPECT_EQ(Fed<uint8_t>({"x=x.npy"}), (std::vector<uint8_t>{0, 127}));
    Declare("INT32");
    EXPECT_EQ(Fed<int32_t>({"x=x.npy"}), (std::vector<int32_t>{0, 127}));
  }
  write("u4", /*big_endian=*/false, {int64_t{1} << 31});
  ExpectRefusal(Echo({"x=x.npy"}), {"2147483648", "fit in int32"});
  write("u8", /*big_endian=*/false, {-1});
  ExpectRefusal(Echo({"x=x.npy"}), {"18446744073709551615", "fit in int64"});

  Write("x.npy", NpyWithHeader("{'descr': '<i2', 'fortran_order': True, 'shape': (2, 2)}",
                               Bytes<int16_t>({1, 3, -2, 4})));
  EXPECT_EQ(Fed<int32_t>({"x=x.npy"}), (std::vector<int32_t>{1, -2, 3, 4}));
  Write("lengths.npy", Npy("|u1", "2,", "\4\2"));
  EXPECT_TRUE(Contains(Succeed(Echo({"x:lod=lengths.npy", "x:shape=6x1"})), "LoD [[4, 2]]"));
}

TEST_F(InputTest, RefusesWhatIsNotAnArray) {
  const std::vector<std::array<std::string, 2>> files = {
      {"", "not a .npy file"},
      {"1,2,3", "not a .npy file"},
      {"PK\3\4", ".npz"},
      {"\x80\4\x95", "pickle"},
      {Npy("|O", "1,", "\x80\4"), "pickled"},
      {Npy("<c8", "1,", "12345678"), "<c8"},
      {Npy("<f4", "2,", "1234567"), "truncated"},
      {Npy("<f4", "1000000, 1000000", "1234"), "truncated"},
      {Npy("<f4", "4611686018427387904, 4", ""), "overflow"},
      {Npy("<f4", "-1,", ""), "\"-1\""},
      {Npy("<f4", "2,", "").substr(0, 30), "truncated"},
      {"\x93NUMPY\2\0\xff\xff\xff\xff"s, "truncated"},
      {NpyWithHeader("{}", "", 9), "version 9"},
      {NpyWithHeader("{'descr': '<f4', 'shape': ()}", ""), "fortran_order"},
      {NpyWithHeader("{'descr': [('a', '<f4')]}", ""), "named fields"},
      {NpyWithHeader("{'descr':", ""), "malformed"}};
  for (const auto& [bytes, cause] : files) {
    Write("bad.npy", bytes);
    ExpectRefusal(Echo({"x=bad.npy", "--json"}), {"\"x\"", "bad.npy", cause});
  }
  ExpectRefusal(Echo({"x=absent.npy"}), {"absent.npy", "No such file"});
  ExpectRefusal(Echo({"x=."}), {"directory"});
}

TEST_F(InputTest, PicturesTakeTheDeclaredChannels) {
  WritePng("rgba.PNG", 2, 4, {255, 0, 51, 102, 0, 255, 204, 255});
  WritePng("grey.png", 2, 1, {51, 255});
  // The first pixel has an alpha of 0.4, so it is 0.4 of its colour and 0.6 of white.
  ExpectFed({"x=rgba.PNG"}, {1, 0, 0.6, 1, 0.68, 0.8});
  ExpectFed({"x=grey.png"}, {0.2, 1, 0.2, 1, 0.2, 1});
  Declare("FP32", "-1, 4, -1, -1");
  ExpectFed({"x=rgba.PNG"}, {1, 0, 0, 1, 0.2, 0.8, 0.4, 1});
  Declare("FP32", "-1, 1, -1, -1");
  ExpectFed({"x=rgba.PNG"}, {0.299 + 0.587 * 0.6 + 0.114 * 0.68, 0.587 + 0.114 * 0.8});
  Declare("FP64", "-1, 1, -1, -1");
  EXPECT_EQ(Fed<double>({"x=grey.png"}).at(1), 1);
  Declare("FP32", "1, 224, 224, 3");
  ExpectRefusal(Echo({"x=grey.png"}), {"\"x\"", "224 channels"});
}

TEST_F(InputTest, ReadsDeepPalettedAndJpegPictures) {
  Write("deep.png", Png(1, 1, 16, 0, "\0\x12\x34"s));
  ExpectFed({"x=deep.png"}, Floats(3, 0x1234 / 65535.0F));
  Write("palette.png", Png(1, 1, 8, 3, "\0\1"s, PngChunk("PLTE", "\0\0\0\xff\x33\x66"s)));
  ExpectFed({"x=palette.png"}, {1, 0.2, 0.4});
  const std::vector<uint8_t> pixel = {255, 51, 102};
  ASSERT_NE(stbi_write_jpg("photo.JPEG", 1, 1, 3, pixel.data(), 100), 0);
  ExpectFed({"x=photo.JPEG"}, {1, 0.2, 0.4}, 0.02F);

  Write("cut.png", Read("deep.png").substr(0, 40));
  ExpectRefusal(Echo({"x=cut.png"}), {"\"x\"", "cut.png"});
}

TEST_F(InputTest, NormalizesAfterReordering) {
  WritePng("x.png", 1, 3, {255, 102, 51});
  ExpectFed({"x=x.png", "x:order=bgr", "x:mean=0.1,0.2,0.3", "x:std=0.5"}, {0.2, 0.4, 1.4});
  ExpectRefusal(Echo({"x=x.png", "x:mean=1,2"}), {"2 values", "3 channels"});
  ExpectRefusal(Echo({"x=x.png", "x:mean=nan"}), {"mean", "nan"});
  ExpectRefusal(Echo({"x=x.png", "x:std=1,0,1"}), {"std is 0"});
  ExpectRefusal(Echo({"x=x.png", "x:order=grb"}), {"rgb or bgr"});
  ExpectRefusal(Echo({"x:shape=2", "x:mean=1"}), {".png"});
}

TEST_F(InputTest, ResizesBetweenPixelCentres) {
  WritePng("x.png", 2, 1, {0, 255, 255, 255});
  ExpectFed({"x=x.png", "x:shape=1x1x2x4"}, {0, 0.25, 0.75, 1, 1, 1, 1, 1});
  ExpectFed({"x=x.png", "x:shape=1x1x4x1"}, {0.5, 0.625, 0.875, 1});
  ExpectRefusal(Echo({"x=x.png", "x:shape=1x1x0x4"}), {"1xCxHxW"});
  ExpectRefusal(Echo({"x=x.png", "x:shape=4x4"}), {"1xCxHxW"});
}

TEST_F(InputTest, DrawsEachItemOfABatch) {
  Write("rgb.npy", Npy("<f4", "1, 3, 1, 2", Bytes<float>({0, 0.2, 0.4, 0.6, 0.8, 0})));
  Succeed(Echo({"x=rgb.npy", "--png"}));
  EXPECT_EQ(ReadPng("out/x.png"), (std::vector<uint8_t>{0, 102, 204, 51, 153, 0}));

  Write("wide.npy", Npy("<f4", "2, 1, 1, 2", Bytes<float>({-1, 0, 4, NAN})));
  Succeed(Echo({"x=wide.npy", "--png"}));
  EXPECT_EQ(ReadPng("out/x.0.png"), (std::vector<uint8_t>{0, 51}));
  EXPECT_EQ(ReadPng("out/x.1.png"), (std::vector<uint8_t>{255, 0}));

  EXPECT_TRUE(Contains(Skiff(Echo({"x:shape=1x2x2x2", "--png"})).err, "drew nothing"));
  ExpectRefusal({"run", "p.pbtxt", "x=rgb.npy", "--png"}, {"--out"});
}

TEST_F(InputTest, RandomValuesFollowTheSeedAndTheType) {
  const Floats values = Fed({"x:shape=10x100"});
  ASSERT_EQ(values.size(), 1000);
  EXPECT_NEAR(std::ranges::min(values), 0.01, 0.01);
  EXPECT_NEAR(std::ranges::max(values), 0.99, 0.01);
  EXPECT_EQ(Fed({"x:shape=10x100"}), values);
  EXPECT_NE(Fed({"x:shape=10x100", "--seed=1"}), values);
  EXPECT_EQ(Fed({"x:shape="}).size(), 1);

  Declare("INT64");
  const std::vector<int64_t> ids = Fed<int64_t>({"x:shape=100"});
  EXPECT_EQ(std::set(ids.begin(), ids.end()), (std::set<int64_t>{0, 1}));
}

TEST_F(InputTest, AttachesLoDs) {
  EXPECT_TRUE(Contains(Succeed(Echo({"x:shape=6x1", "x:lod=2,1/1,0,5", "--json"})),
                       R"("lod":[[2,1],[1,0,5]])"));
  Write("a/lengths.npy", Npy("<i4", "2,", Bytes<int32_t>({4, 2})));
  EXPECT_TRUE(Contains(Succeed(Echo({"x:lod=a/lengths.npy", "x:shape=6x1"})), "LoD [[4, 2]]"));

  Write("floats.npy", Npy("<f4", "1,", Bytes<float>({6})));
  ExpectRefusal(Echo({"x:shape=6x1", "x:lod=floats.npy"}), {"\"x\"", "integer"});
  ExpectRefusal(Echo({"x:shape=6x1", "x:lod=2,3"}), {"\"x\"", "5", "6 rows"});
  ExpectRefusal(Echo({"x:shape=6x1", "x:lod=7,-1"}), {"\"x\"", "negative"});
  ExpectRefusal(Echo({"x:shape=6x1", "x:lod=3,,3"}), {"\"x\"", "3,,3"});
  ExpectRefusal(Echo({"x:lod=6"}), {"x=FILE"});
}

TEST_F(InputTest, MistakesGetTheValidForms) {
  Declare("FP32", "-1, 2");
  ExpectRefusal(Echo({"y:shape=1x2"}), {"y:shape", "takes \"x\""});
  ExpectRefusal(Echo({"x.npy"}), {"NAME=FILE", "takes \"x\""});
  ExpectRefusal(Echo({"x:shap=1x2"}), {"shap=", "shape=", "lod=", "mean=", "std=", "order="});
  ExpectRefusal(Echo({}), {"\"x\" is missing"});
  ExpectRefusal(Echo({"x="}), {"empty"});
  ExpectRefusal(Echo({"x:shape=1x2", "x:shape=1x2"}), {"twice"});
  ExpectRefusal(Echo({"x:shape=1,2"}), {"rank 2"});
  ExpectRefusal(Echo({"x:shape=-1x2"}), {"-1x2"});
  ExpectRefusal(Echo({"x:shape=4611686018427387904x2"}), {"\"x\"", "overflow"});
  ExpectRefusal(Echo({"x:shape=1x2,2x2"}), {"one shape"});
  Write("x.npy", Npy("<f4", "1, 1", Bytes<float>({1})));
  ExpectRefusal(Echo({"x=x.npy", "x:shape=1x2"}), {"resizes pictures"});
}

TEST_F(InputTest, NamesAndPathsHoldAnything) {
  const std::string name = "a:b=c,d/图 像@GRAD";
  WriteProgram("模 型/p.pbtxt", Var("a", "") + Var(name, ""));
  Write("数 据/k=v:1,2.npy", Npy("<f4", "2,", Bytes<float>({3, 4})));
  const std::string report = Succeed({"run", "模 型", name + "=数 据/k=v:1,2.npy", name + ":lod=2",
                                      "a:shape=1", "--fetch=" + name + ",a", "--out=输 出"});
  EXPECT_TRUE(Contains(report, name + ": float32[2], LoD [[2]]\n  3 4\n"));
  EXPECT_TRUE(Contains(report, "\na: float32[1]"));
  EXPECT_EQ(ReadValues<float>("输 出/a_b=c,d_图 像@GRAD.npy"), (Floats{3, 4}));
}

}  // namespace
}  // namespace skiff::cli
