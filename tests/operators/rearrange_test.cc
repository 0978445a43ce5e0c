#include <optional>

#include "tests/operators/cases.h"
#include "tests/operators/sketch.h"

namespace skiff::op_test {
namespace {

// Sends each element of the NCHW tensor `x` to the offset `target(n, c, h, w)`.
template <typename Target>
LoDTensor Scattered(const LoDTensor& x, const Dims& dims, Target target) {
  const Doubles values = Elements(x);
  const int64_t channels = x.dims()[1];
  const int64_t height = x.dims()[2];
  const int64_t width = x.dims()[3];
  Doubles out(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t plane = i / (height * width);
    out[target(plane / channels, plane % channels, i / width % height, i % width)] = values[i];
  }
  return Tensor(dims, out, x.dtype());
}

LoDTensor Reorganised(const LoDTensor& x, int64_t s) {
  const Dims& d = x.dims();
  const int64_t depth = d[1] / (s * s);
  const auto target = [&](int64_t n, int64_t c, int64_t h, int64_t w) {
    const int64_t row = h * s + c / depth / s;
    const int64_t column = w * s + c / depth % s;
    return ((n * depth + c % depth) * d[2] * s + row) * d[3] * s + column;
  };
  return Scattered(x, {d[0], d[1] * s * s, d[2] / s, d[3] / s}, target).WithLoD(x.lod());
}

void ExpectReorg(const LoDTensor& x, int64_t s) {
  const LoDTensor out = Reorganised(x, s);
  ExpectOut("reorg", {{"X", x}}, {{"stride", s}}, out, kExact);
  ExpectOut("space_to_depth", {{"X", x}}, {{"blocksize", static_cast<int>(s)}}, out, kExact);
}

TEST(Reorg, MovesDepthIntoSpace) {
  ExpectOut("space_to_depth", {{"X", Counting({1, 4, 2, 2})}}, {},
            Tensor({1, 16, 1, 1}, {1, 5, 2, 6, 9, 13, 10, 14, 3, 7, 4, 8, 11, 15, 12, 16}));
  ExpectReorg(Counting({32, 12, 6, 6}), 2);
  ExpectReorg(Counting({32, 9, 6, 6}), 3);
  ExpectReorg(Counting({1, 8, 4, 38}), 2);
  ExpectReorg(Counting({1, 25, 5, 10}), 5);
  ExpectReorg(Zeros({0, 4, 2, 2}), 2);
}

TEST(Reorg, TakesEveryTypeAndKeepsTheLoD) {
  for (const DType dtype : {kF32, kF64, kI32, kI64}) {
    ExpectReorg(Counting({3, 8, 2, 4}, dtype).WithLengths({2, 1}), 2);
  }
}

TEST(Reorg, ChangesNothingByDefault) {
  ExpectOut("reorg", {{"X", Counting({2, 3, 4, 5})}}, {}, Counting({2, 3, 4, 5}));
}

TEST(Reorg, RefusesWhatTheBlockDoesNotDivide) {
  const Attrs two = {{"stride", 2}};
  ExpectRefused("reorg", {{"X", Zeros({1, 3, 4, 4})}}, two, "3 channels");
  ExpectRefused("reorg", {{"X", Zeros({1, 4, 3, 4})}}, two, "3 high");
  ExpectRefused("reorg", {{"X", Zeros({1, 4, 4, 3})}}, two, "3 wide");
  ExpectRefused("reorg", {{"X", Zeros({1, 0, 4, 4})}}, two, "expected channels");
  ExpectRefused("reorg", {{"X", Zeros({4, 4, 4})}}, two, "rank");
  const Inputs x = {{"X", Zeros({1, 4, 4, 4})}};
  ExpectRefused("reorg", x, {{"stride", 0}}, "stride");
  ExpectRefused("reorg", x, {{"stride", 2.0f}}, "stride", ErrorKind::kType);
  ExpectRefused("space_to_depth", x, {{"blocksize", 1}}, "blocksize");
}

// Checks the shuffle, and that the unshuffle undoes it.
void ExpectShuffle(const Dims& dims, int r, DType dtype = kF32, bool nhwc = false) {
  LoDTensor coarse = Counting(dims, dtype);
  const Dims d = {dims[0], dims[1] / (r * r), dims[2] * r, dims[3] * r};
  LoDTensor fine = Scattered(coarse, d, [&](int64_t n, int64_t c, int64_t h, int64_t w) {
    return ((n * d[1] + c / (r * r)) * d[2] + h * r + c / r % r) * d[3] + w * r + c % r;
  });
  if (nhwc) {
    coarse = ChannelsLast(coarse);
    fine = ChannelsLast(fine);
  }
  const AttrDesc format = {"data_format", nhwc ? "NHWC" : "NCHW"};
  ExpectOut("pixel_shuffle", {{"X", coarse}}, {{"upscale_factor", r}, format}, fine, kExact);
  ExpectOut("pixel_unshuffle", {{"X", fine}}, {{"downscale_factor", r}, format}, coarse, kExact);
}

TEST(PixelShuffle, SpreadsChannelsOverBlocks) {
  ExpectOut("pixel_shuffle", {{"X", Counting({1, 4, 1, 2})}}, {{"upscale_factor", 2}},
            Tensor({1, 1, 2, 4}, {1, 3, 2, 4, 5, 7, 6, 8}));
  for (const int r : {2, 3, 4}) {
    ExpectShuffle({2, 144, 5, 5}, r);
    ExpectShuffle({11, 144, 1, 1}, r);
    ExpectShuffle({1, r * r, 2, 37}, r);
  }
  ExpectShuffle({8, 25, 18, 18}, 5);
  ExpectShuffle({1, 25, 2, 2}, 5);
  ExpectShuffle({0, 4, 2, 2}, 2);
}

TEST(PixelShuffle, TakesEveryTypeInBothLayouts) {
  for (const DType dtype : {kF32, kF64, kI32, kI64}) {
    ExpectShuffle({2, 12, 3, 5}, 2, dtype);
    ExpectShuffle({2, 45, 3, 2}, 3, dtype, /*nhwc=*/true);
  }
}

TEST(PixelShuffle, TheGradientOfItsSumIsAllOnes) {
  const LoDTensor x = RandomTensor(kF32, {2, 144, 5, 5});
  const LoDTensor ones = Tabulate(kF32, x.dims(), [](const Dims& /*index*/) { return 1; });
  for (const int r : {2, 3, 4}) {
    Sketch sketch;
    const Variable y = sketch.Apply("pixel_shuffle", {{"X", x}}, {{"upscale_factor", r}}).front();
    const Variable sum =
        sketch.Append({"reduce_sum", {{"X", {y}}}, {}, {{"reduce_all", true}}}).front();
    EXPECT_TRUE(Near(sketch.Run(Gradients({sum}, {sketch.Var("X")}))[0], ones, kExact));
  }
}

TEST(PixelShuffle, OnlyDropsTheLoDByDefault) {
  const LoDTensor x = Counting({2, 3, 2, 2});
  ExpectOut("pixel_shuffle", {{"X", x.WithLengths({1, 1})}}, {}, x);
  ExpectOut("pixel_unshuffle", {{"X", x.WithLengths({1, 1})}}, {}, x);
}

TEST(PixelShuffle, RefusesWhatTheFactorDoesNotDivide) {
  const Inputs x = {{"X", Zeros({1, 10, 4, 3})}};
  ExpectRefused("pixel_shuffle", x, {{"upscale_factor", 2}}, "10 channels");
  ExpectRefused("pixel_shuffle", x, {{"upscale_factor", 0}}, "upscale_factor");
  ExpectRefused("pixel_shuffle", x, {{"data_format", "NCWH"}}, "NCWH");
  ExpectRefused("pixel_shuffle", {{"X", Zeros({4, 2, 2})}}, {}, "rank");
  ExpectRefused("pixel_unshuffle", x, {{"downscale_factor", 2}}, "does not divide");
  ExpectRefused("pixel_unshuffle", x, {{"downscale_factor", 3}}, "does not divide");
  ExpectRefused("pixel_unshuffle", x, {{"downscale_factor", -1}}, "downscale_factor");
}

// Lists the slice that each slice of the result copies, then gathers.
LoDTensor Repeated(const LoDTensor& x, const Ints& counts, int axis) {
  if (axis < 0) axis += x.rank();
  Dims sources;
  for (int64_t i = 0; i < x.dims()[axis]; ++i) {
    sources.insert(sources.end(), counts[i % counts.size()], i);
  }
  Dims dims = x.dims();
  dims[axis] = std::ssize(sources);
  return Tabulate(x.dtype(), dims, [&](Dims i) {
    i[axis] = sources[i[axis]];
    return At(x, i);
  });
}

struct Repetition {
  Dims dims;
  Ints counts;
  std::optional<int> axis{};
};

Attrs AttrsOf(const Repetition& r) {
  Attrs attrs = {{"repeats", r.counts}};
  if (r.axis) attrs.push_back({"axis", *r.axis});
  return attrs;
}

void ExpectRepeat(const Repetition& r, DType dtype = kF32) {
  const LoDTensor x = Counting(r.dims, dtype);
  ExpectOut("repeat", {{"X", x}}, AttrsOf(r),
            Repeated(r.axis ? x : x.Reshaped({x.numel()}), r.counts, r.axis.value_or(0)), kExact);
}

std::vector<Repetition> RepeatTable() {
  return {
      {{2}, {0}},
      {{2}, {1}},
      {{2}, {2}},
      {{2}, {2}, 0},
      {{3, 2}, {2}, 0},
      {{3, 2}, {2}, 1},
      {{3, 2}, {3, 4, 3}, 0},
      {{3, 2}, {3, 2}, 1},
      {{3, 2, 3}, {3, 2, 1}, 0},
      {{3, 2, 3}, {3, 4}, 1},
      {{3, 2, 3}, {3, 2, 1}, 2},
      {{3, 4, 3, 2}, {3}, 1},
      {{2, 3}, {35}, 0},
      {{3, 4, 3, 2}, {2, 2, 3, 3}, 1},
  };
}

TEST(Repeat, MatchesNumpyInEveryFloatType) {
  for (const DType dtype : {kF16, kF32, kF64}) {
    for (const Repetition& repetition : RepeatTable()) ExpectRepeat(repetition, dtype);
  }
}

// An element with n copies adds n x² to the sum. So the gradient is 2 n x, and along v, that has
// the derivative 2 n v.
void ExpectDerivativesOfTheSquare(const Repetition& r, DType dtype) {
  const LoDTensor x = RandomTensor(dtype, r.dims, 1);
  const LoDTensor v = RandomTensor(dtype, r.dims, 2);
  Sketch sketch;
  const Variable y = sketch.Apply("repeat", {{"X", x}}, AttrsOf(r)).front();
  const Variable square = sketch.Append({"elementwise_mul", {{"X", {y}}, {"Y", {y}}}}).front();
  const Variable first = Gradients({square}, {sketch.Var("X")}).front();
  const Variable second = Gradients({first}, {sketch.Var("X")}, {{sketch.Feed("v", v)}}).front();
  const auto times_two_n = [&](const LoDTensor& tensor) {
    return Tabulate(dtype, r.dims, [&](const Dims& i) {
      return 2 * r.counts[i[r.axis.value_or(0)] % r.counts.size()] * At(tensor, i);
    });
  };
  for (const Options& options : {Options::Reference(), Options{}}) {
    const std::vector<LoDTensor> got = sketch.Run({first, second}, options);
    EXPECT_TRUE(Near(got[0], times_two_n(x)));
    EXPECT_TRUE(Near(got[1], times_two_n(v)));
  }
}

TEST(Repeat, ItsSquareHasASecondDerivativeInEveryFloatType) {
  for (const DType dtype : {kF16, kF32, kF64}) {
    for (const Repetition& r : RepeatTable()) ExpectDerivativesOfTheSquare(r, dtype);
  }
}

// In float16, 2048 + 1 is 2048.
TEST(Repeat, SumsHalfPrecisionGradientsInFloat) {
  Sketch sketch;
  const Variable y =
      sketch.Apply("repeat", {{"X", Zeros({1}, kF16)}}, {{"repeats", Ints{3000}}}).front();
  EXPECT_TRUE(Near(sketch.Run(Gradients({y}, {sketch.Var("X")}))[0], Vector({3000}, kF16), kExact));
}

TEST(Repeat, WritesCopiesInARow) {
  ExpectOut("repeat", {{"X", Vector({7, 8})}}, {{"repeats", Ints{2}}}, Vector({7, 7, 8, 8}));
  for (const int count : {2, 3, 4, 5}) ExpectRepeat({{3, 37}, {count}, -1});
  ExpectRepeat({{9, 2000}, {3}, 0});
  ExpectRepeat({{2, 3}, {1, 0, 2}, -1}, kI32);
  ExpectRepeat({{2, 3}, {2}, -2}, kI64);
}

TEST(Repeat, FlattensWithoutAnAxis) {
  ExpectRepeat({{2, 3}, {2}});
  ExpectRepeat({{2, 2}, {1, 0, 3, 2}});
  ExpectRepeat({{}, {3}});
}

TEST(Repeat, TakesAndGivesEmptyTensors) {
  ExpectRepeat({{2, 3}, {0, 0}, 0});
  ExpectRepeat({{0, 3}, {2}, 0});
  ExpectRepeat({{0, 3}, {}, 0});
  ExpectRepeat({{0, 3}, {1, 2, 3}, 1});
}

TEST(Repeat, KeepsTheLoDOnlyAlongALaterAxis) {
  const LoDTensor x = Counting({3, 1});
  const Inputs rows = {{"X", x.WithLengths({1, 2})}};
  const LoDTensor doubled = Repeated(x, {2}, 1).WithLengths({1, 2});
  ExpectOut("repeat", rows, {{"repeats", Ints{2}}, {"axis", 1}}, doubled);
  ExpectOut("repeat", rows, {{"repeats", Ints{1}}, {"axis", -2}}, x);
  ExpectOut("repeat", rows, {{"repeats", Ints{1}}}, x.Reshaped({3}));
  ExpectOut("repeat_interleave", rows, {{"Repeats", 2}, {"dim", -1}}, doubled);
  ExpectOut("repeat_interleave", rows, {{"Repeats", 1}}, x);
}

TEST(Repeat, RefusesBadCountsAndAxes) {
  const Inputs x = {{"X", Zeros({2, 3})}};
  ExpectRefused("repeat", x, {{"repeats", Ints{-1}}}, "holds -1");
  ExpectRefused("repeat", x, {{"repeats", Ints{1, -1}}, {"axis", 0}}, "holds -1");
  ExpectRefused("repeat", x, {{"repeats", Ints{1, 2}}, {"axis", 1}}, "2 counts");
  ExpectRefused("repeat", x, {{"repeats", Ints{1}}, {"axis", 2}}, "out of range");
  ExpectRefused("repeat", x, {{"repeats", Ints{1}}, {"axis", -3}}, "out of range");
  ExpectRefused("repeat", x, {{"repeats", Dims{int64_t{1} << 62}}}, "overflow");
  ExpectRefused("repeat", x, {{"repeats", "2"}}, "repeats", ErrorKind::kType);
  ExpectRefused("repeat", x, {}, "repeats", ErrorKind::kNotFound);
}

TEST(RepeatInterleave, RepeatsAlongAnyAxis) {
  for (const DType dtype : {kF32, kF64, kI32, kI64}) {
    const LoDTensor x = Counting({2, 3, 4}, dtype);
    for (const int dim : {0, 1, -1}) {
      ExpectOut("repeat_interleave", {{"X", x}}, {{"Repeats", 3}, {"dim", dim}},
                Repeated(x, {3}, dim));
    }
  }
}

TEST(RepeatInterleave, PrefersItsTensor) {
  const LoDTensor x = Counting({2, 3, 4});
  for (const LoDTensor& counts : {Vector({2, 0, 3}, kI32), Tensor({3, 1}, {2, 0, 3}, kI64)}) {
    ExpectOut("repeat_interleave", {{"X", x}, {"RepeatsTensor", counts}},
              {{"Repeats", 9}, {"dim", 1}}, Repeated(x, {2, 0, 3}, 1));
  }
  ExpectOut("repeat_interleave", {{"X", x}, {"RepeatsTensor", Zeros({2}, kI32)}}, {},
            Zeros({0, 3, 4}));
}

TEST(RepeatInterleave, RefusesBadCountsAndAxes) {
  const std::string type = "repeat_interleave";
  const SlotValue x = {"X", Zeros({2, 3})};
  ExpectRefused(type, {x}, {}, "at least 1");
  ExpectRefused(type, {x}, {{"Repeats", 2}, {"dim", -3}}, "out of range");
  ExpectRefused(type, {x, {"RepeatsTensor", Vector({2}, kI32)}}, {}, "a count for each");
  ExpectRefused(type, {x, {"RepeatsTensor", Zeros({2, 2}, kI32)}}, {}, "a count for each");
  ExpectRefused(type, {x, {"RepeatsTensor", Vector({2, -1}, kI32)}}, {}, "negative count");
  ExpectRefused(type, {x, {"RepeatsTensor", Vector({0x1p62, 0x1p62}, kI64)}}, {}, "overflow");
  ExpectRefused(type, {x, {"RepeatsTensor", Vector({1, 1})}}, {}, "float32", ErrorKind::kType);
}

}  // namespace
}  // namespace skiff::op_test
