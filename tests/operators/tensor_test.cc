#include <array>

#include "skiff/executor.h"
#include "tests/operators/cases.h"
#include "tests/support.h"

namespace skiff::op_test {
namespace {

constexpr std::array kEveryType = {kF16, kF32, kF64, kI32, kI64, DType::kUint8, DType::kBool};

LoDTensor Int(int value) { return LoDTensor::From<int32_t>({1}, {value}); }

TEST(Assign, KeepsElementsAndLoD) {
  for (const DType dtype : kEveryType) {
    const LoDTensor x = Counting({3, 2, 2, 2}, dtype).WithLengths({1, 2});
    ExpectOut("assign", {{"X", x}}, {}, x);
  }
  ExpectOut("assign", {{"X", Zeros({0, 7})}}, {}, Zeros({0, 7}));
}

// For the operators that only change the shape.
void ExpectShape(const std::string& type, const Dims& from, const Attrs& attrs, const Dims& to,
                 Inputs inputs = {}) {
  inputs.insert(inputs.begin(), {"X", Counting(from)});
  Dims remembered = from;
  remembered.insert(remembered.begin(), 0);
  ExpectOutput({.type = type,
                .inputs = inputs,
                .attrs = attrs,
                .outputs = {{"Out", Counting(to)}, {"XShape", Zeros(remembered)}},
                .paddle_version = kPaddle25});
}

TEST(Reshape, CopiesAZeroAndInfersAMinusOne) {
  ExpectShape("reshape2", {2, 3, 4}, {{"shape", Ints{0, -1}}}, {2, 12});
  ExpectShape("reshape2", {2, 3, 4, 5}, {{"shape", Ints{-1, 0, 2, 0}}}, {4, 3, 2, 5});
  ExpectShape("reshape2", {1, 1}, {{"shape", Ints{}}}, {});
  ExpectShape("reshape2", {}, {{"shape", Ints{1, -1}}}, {1, 1});
}

TEST(Reshape, CopiesAZeroForEmptyTensorsTooAsPaddleDoes) {
  ExpectShape("reshape2", {0, 3}, {{"shape", Ints{0, 3}}}, {0, 3});
  ExpectShape("reshape2", {0, 3}, {{"shape", Ints{-1, 3}}}, {0, 3});
  ExpectShape("reshape2", {2, 0}, {{"shape", Ints{0, 0}}}, {2, 0});
  ExpectShape("reshape2", {2, 0}, {{"shape", Ints{-1}}}, {0});
  ExpectRefused("reshape2", {{"X", Zeros({0, 3})}}, {{"shape", Ints{3, 0}}}, "cannot be reshaped");
  ExpectRefused("reshape2", {{"X", Zeros({0, 3})}}, {{"shape", Ints{0, -1}}}, "ambiguous");
}

TEST(Reshape, PrefersTheListThenTheTensor) {
  const Attrs attrs = {{"shape", Ints{24}}};
  const SlotValue tensor = {"Shape", Vector({4, -1}, kI64)};
  ExpectShape("reshape2", {2, 3, 4}, attrs, {4, 6}, {tensor});
  ExpectShape("reshape2", {2, 3, 4}, attrs, {2, 12},
              {tensor, {"ShapeTensor", Int(0)}, {"ShapeTensor", Int(-1)}});
}

TEST(Reshape, KeepsTheLoDWhileTheRowsStay) {
  const Inputs x = {{"X", Counting({3, 4}, kI64).WithLengths({1, 2})}};
  ExpectOut("reshape2", x, {{"shape", Ints{3, 2, 2}}},
            Counting({3, 2, 2}, kI64).WithLengths({1, 2}));
  ExpectOut("reshape2", x, {{"shape", Ints{6, 2}}}, Counting({6, 2}, kI64));
}

TEST(Reshape, RefusesAShapeThatDoesNotFit) {
  const SlotValue x = {"X", Zeros({2, 3})};
  ExpectRefused("reshape2", {x}, {{"shape", Ints{4, -1}}}, "cannot be reshaped");
  ExpectRefused("reshape2", {x}, {{"shape", Ints{2, 3, 0}}}, "cannot be reshaped");
  ExpectRefused("reshape2", {x}, {{"shape", Ints{-1, -1}}}, "one -1");
  ExpectRefused("reshape2", {x}, {{"shape", Ints{-2, -3}}}, "no other negative");
  ExpectRefused("reshape2", {x, {"ShapeTensor", Vector({2, 3}, kI32)}}, {}, "expected 1");
}

TEST(Flatten, MergesARangeOfAxes) {
  const std::string type = "flatten_contiguous_range";
  ExpectShape(type, {2, 3, 4, 5}, {{"start_axis", 1}, {"stop_axis", -1}}, {2, 60});
  ExpectShape(type, {2, 3, 4, 5}, {{"start_axis", -4}, {"stop_axis", 2}}, {24, 5});
  ExpectShape(type, {2, 0, 4}, {{"start_axis", 1}, {"stop_axis", 2}}, {2, 0});
  ExpectShape(type, {}, {{"start_axis", 0}, {"stop_axis", -1}}, {1});
  ExpectShape(type, {2, 3, 4}, {}, {2, 3, 4});
  ExpectRefused(type, {{"X", Zeros({2, 3})}}, {{"stop_axis", 0}}, "lies after");
  ExpectRefused(type, {{"X", Zeros({2, 3})}}, {{"stop_axis", 2}}, "out of range");
}

TEST(Squeeze, DropsOnlyAxesOfLengthOneAsPaddleDoes) {
  ExpectShape("squeeze2", {1, 3, 1, 2}, {{"axes", Ints{0, -2}}}, {3, 2});
  ExpectShape("squeeze2", {1, 3, 1, 2}, {{"axes", Ints{1}}}, {1, 3, 1, 2});
  ExpectShape("squeeze2", {1, 3, 1, 2}, {}, {3, 2});
  ExpectShape("squeeze2", {1, 3, 1}, {{"axes", Ints{0, 0}}}, {3, 1});
  ExpectShape("squeeze2", {1, 1}, {}, {});
  ExpectShape("squeeze2", {}, {{"axes", Ints{0}}}, {});
  ExpectRefused("squeeze2", {{"X", Zeros({1, 3})}}, {{"axes", Ints{2}}}, "out of range");
}

TEST(Squeeze, LeavesOneAxisInOlderPrograms) {
  ExpectOut("squeeze2", {{"X", Counting({1, 1})}}, {}, Vector({1}));
}

TEST(Unsqueeze, InsertsAxesOneAfterTheOtherAsPaddleDoes) {
  ExpectShape("unsqueeze2", {2, 3}, {{"axes", Ints{0, 0}}}, {1, 1, 2, 3});
  ExpectShape("unsqueeze2", {2, 3}, {{"axes", Ints{2, 0}}}, {1, 2, 3, 1});
  ExpectShape("unsqueeze2", {2, 3}, {{"axes", Ints{0, 2}}}, {1, 2, 1, 3});
  ExpectShape("unsqueeze2", {2, 3}, {{"axes", Ints{-1, -1}}}, {2, 3, 1, 1});
  ExpectShape("unsqueeze2", {2, 3}, {{"axes", Ints{-3, 3}}}, {1, 2, 3, 1});
  ExpectShape("unsqueeze2", {2, 3}, {{"axes", Ints{-2, -4}}}, {1, 2, 1, 3});
  ExpectShape("unsqueeze2", {2, 3}, {}, {2, 3});
  ExpectRefused("unsqueeze2", {{"X", Zeros({2, 3})}}, {{"axes", Ints{3, 0}}}, "out of range");
}

TEST(Unsqueeze, PrefersTheTensorThenTheListAsPaddleDoes) {
  const Attrs attrs = {{"axes", Ints{0}}};
  const SlotValue list = {"AxesTensorList", Int(2)};
  ExpectShape("unsqueeze2", {2, 3}, attrs, {2, 3, 1}, {list});
  ExpectShape("unsqueeze2", {2, 3}, attrs, {2, 1, 3}, {list, {"AxesTensor", Int(1)}});
}

void ExpectTransposed(const Dims& dims, const Ints& order, DType dtype = kF32) {
  const LoDTensor x = RandomTensor(dtype, dims, 0, 0, 250);
  const auto axis = [&](size_t i) { return (order[i] + x.rank()) % x.rank(); };
  Dims permuted = dims;
  for (size_t i = 0; i < dims.size(); ++i) permuted[i] = dims[axis(i)];
  Dims source = dims;
  const LoDTensor out = Tabulate(dtype, permuted, [&](const Dims& index) {
    for (size_t i = 0; i < index.size(); ++i) source[axis(i)] = index[i];
    return At(x, source);
  });
  ExpectOut("transpose2", {{"X", x}}, {{"axis", order}}, out, kExact);
}

TEST(Transpose, TakesEveryOrderOfFourAxes) {
  Ints order = {0, 1, 2, 3};
  do {
    ExpectTransposed({2, 5, 3, 7}, order);
  } while (std::ranges::next_permutation(order).found);
}

TEST(Transpose, InterleavesAFewRowsOrColumns) {
  for (const int64_t few : {2, 3, 4, 5}) {
    for (const int64_t many : {3, 7, 16, 37}) {
      ExpectTransposed({2, few, many}, {0, 2, 1});
      ExpectTransposed({2, many, few}, {0, 2, 1});
    }
  }
  ExpectTransposed({3, 9001}, {1, 0});
  ExpectTransposed({9001, 3}, {1, 0});
}

TEST(Transpose, CutsLargeMatricesIntoBlocks) {
  for (const Dims& dims : {Dims{8, 8}, Dims{13, 24}, Dims{70, 17}, Dims{131, 66}, Dims{259, 197}}) {
    ExpectTransposed(dims, {1, 0});
  }
}

// On a GPU, these reach each kind of copy, with rows that are aligned and rows that are not.
TEST(Transpose, MovesWholeAndPartialPacksOfEveryType) {
  for (const DType dtype : kEveryType) {
    for (const Dims& dims : {Dims{2, 8, 12}, Dims{2, 9, 12}, Dims{1, 36, 9}, Dims{2, 3, 35}}) {
      ExpectTransposed(dims, {0, 2, 1}, dtype);
      ExpectTransposed(dims, {2, 1, 0}, dtype);
      ExpectTransposed(dims, {1, 0, 2}, dtype);
    }
    ExpectTransposed({2, 35, 3}, {0, 2, 1}, dtype);
  }
}

TEST(Transpose, TakesEveryTypeAndRank) {
  for (const DType dtype : kEveryType) ExpectTransposed({3, 5, 7}, {-1, 0, -2}, dtype);
  ExpectTransposed({2, 1, 3, 2, 4, 3}, {5, 3, 1, 0, 4, 2});
  ExpectTransposed({0, 3}, {1, 0});
  ExpectTransposed({}, {});
}

TEST(Transpose, DropsTheLoDAndRemembersTheShape) {
  ExpectOutput({"transpose2",
                {{"X", Counting({2, 2}).WithLengths({1, 1})}},
                {{"axis", Ints{1, 0}}},
                {{"Out", Tensor({2, 2}, {1, 3, 2, 4})}, {"XShape", Zeros({0, 2, 2})}}});
}

TEST(Transpose, RefusesWhatIsNoPermutation) {
  const Inputs x = {{"X", Zeros({2, 3})}};
  ExpectRefused("transpose2", x, {{"axis", Ints{0}}}, "has the shape");
  ExpectRefused("transpose2", x, {{"axis", Ints{1, -1}}}, "repeats");
  ExpectRefused("transpose2", x, {{"axis", Ints{0, 2}}}, "out of range");
  ExpectRefused("transpose2", x, {}, "axis", ErrorKind::kNotFound);
}

Attrs Range(int axis, int start, int end, const Ints& dropped = {}) {
  return {{"axes", Ints{axis}},
          {"starts", Ints{start}},
          {"ends", Ints{end}},
          {"decrease_axis", dropped}};
}

TEST(Slice, TakesABoxOfAnyType) {
  for (const DType dtype : kEveryType) {
    const LoDTensor x = RandomTensor(dtype, {3, 5, 4, 21}, 0, 0, 250);
    ExpectOut("slice", {{"Input", x}},
              {{"axes", Ints{3, 1}}, {"starts", Ints{2, -4}}, {"ends", Ints{-1, 3}}},
              Tabulate(dtype, {3, 2, 4, 18},
                       [&](const Dims& i) { return At(x, {i[0], i[1] + 1, i[2], i[3] + 2}); }),
              kExact);
  }
  ExpectOut("slice", {{"Input", Counting({3, 2})}}, Range(1, 1, 2, {1}), Vector({2, 4, 6}));
}

TEST(Slice, ClampsItsBoundsAsPaddleDoes) {
  const Inputs x = {{"Input", Counting({5})}};
  ExpectOut("slice", x, Range(0, -9, 2), Vector({1, 2}));
  ExpectOut("slice", x, Range(0, -2, 10'000'000), Vector({4, 5}));
  ExpectOut("slice", x, Range(0, 2, 2), Zeros({0}));
  ExpectOut("slice", x, Range(0, 7, 9), Zeros({0}));
  ExpectOut("slice", x, Range(0, -9, -7), Zeros({0}));
  ExpectRefused("slice", x, Range(0, 3, 1), "lies after");
  ExpectRefused("slice", x, Range(0, 1, -9), "lies after");
}

TEST(Slice, PicksOneItemAsPaddleDoes) {
  const Inputs x = {{"Input", Counting({5})}};
  ExpectOut("slice", x, Range(0, -2, -1, {0}), Vector({4}));
  ExpectOutput({.type = "slice",
                .inputs = x,
                .attrs = Range(0, -1, 0, {0}),
                .outputs = {{"Out", Tensor({}, {5})}},
                .paddle_version = kPaddle25});
}

TEST(Slice, PrefersTensorsThenLists) {
  const SlotValue x = {"Input", Counting({5})};
  const SlotValue starts = {"StartsTensorList", Int(2)};
  const SlotValue ends = {"EndsTensorList", Int(3)};
  ExpectOut("slice", {x, starts, ends}, Range(0, 0, 5), Vector({3}));
  ExpectOut("slice",
            {x, starts, ends, {"StartsTensor", Int(1)}, {"EndsTensor", Vector({-1}, kI64)}},
            Range(0, 0, 5), Vector({2, 3, 4}));
}

TEST(Slice, KeepsTheLoDUnlessItCutsRows) {
  const Inputs x = {{"Input", Counting({2, 2}).WithLengths({1, 1})}};
  ExpectOut("slice", x, Range(1, 0, 1), Tensor({2, 1}, {1, 3}).WithLengths({1, 1}));
  ExpectOut("slice", x, Range(0, 0, 2), Counting({2, 2}));
}

TEST(Slice, RefusesWhatDoesNotFit) {
  const Inputs x = {{"Input", Counting({5})}};
  ExpectRefused("slice", x, Range(1, 0, 1), "out of range");
  ExpectRefused("slice", x, Range(0, 1, 3, {0}), "takes 2");
  ExpectRefused("slice", x, {{"axes", Ints{0}}, {"starts", Ints{0}}}, "differ in length");
}

// Cuts a tensor into parts of the given lengths, for concat to put together again.
void ExpectJoined(Dims dims, int axis, const Dims& lengths, DType dtype = kF32) {
  const size_t along = axis < 0 ? axis + dims.size() : axis;
  dims[along] = std::reduce(lengths.begin(), lengths.end());
  const LoDTensor whole = RandomTensor(dtype, dims, 0, 0, 250);
  Inputs parts;
  int64_t start = 0;
  for (const int64_t length : lengths) {
    dims[along] = length;
    parts.push_back({"X", Tabulate(dtype, dims, [&](Dims i) {
                       i[along] += start;
                       return At(whole, i);
                     })});
    start += length;
  }
  ExpectOut("concat", parts, {{"axis", axis}}, whole, kExact);
}

TEST(Concat, JoinsAlongAnyAxis) {
  for (const int axis : {0, 1, 2, 3, -1, -3}) ExpectJoined({2, 3, 4, 5}, axis, {1, 13, 3});
  for (const DType dtype : kEveryType) ExpectJoined({3, 0}, 1, {2, 5}, dtype);
  ExpectJoined({1, 0, 23, 29}, 1, {24, 40});
  ExpectJoined({0}, 0, {4});
}

TEST(Concat, StartsPartsAtAnyAlignment) {
  for (const DType dtype : kEveryType) ExpectJoined({2, 0}, 1, {16, 1, 17, 1, 32, 13}, dtype);
}

TEST(Concat, SkipsEmptyParts) {
  ExpectJoined({0, 7}, 0, {0, 2, 0, 1});
  ExpectJoined({0, 7}, 0, {0, 0});
  ExpectJoined({0, 0}, 1, {2, 3});
}

TEST(Concat, PrefersItsAxisTensor) {
  const SlotValue part = {"X", Counting({1, 2, 1, 1})};
  ExpectOut("concat", {part, part, {"AxisTensor", Int(-1)}}, {{"axis", 1}},
            Tensor({1, 2, 1, 2}, {1, 1, 2, 2}));
}

TEST(Concat, JoinsSequencesAlongRowsAndKeepsTheFirstLoDOtherwise) {
  const LoDTensor a = Tensor({2, 1}, {1, 2}).WithLoD(LoD::FromLengths({{2}, {1, 1}}));
  const LoDTensor b = Tensor({2, 1}, {3, 4}).WithLoD(LoD::FromLengths({{1, 1}, {2, 0}}));
  ExpectOut("concat", {{"X", a}, {"X", b}}, {},
            Counting({4, 1}).WithLoD(LoD::FromLengths({{2, 1, 1}, {1, 1, 2, 0}})));
  ExpectOut("concat", {{"X", a}, {"X", b.WithLoD({})}}, {}, Counting({4, 1}));
  ExpectOut("concat", {{"X", a}, {"X", b}}, {{"axis", 1}},
            Tensor({2, 2}, {1, 3, 2, 4}).WithLoD(a.lod()));
}

TEST(Concat, RefusesPartsThatDiffer) {
  const SlotValue x = {"X", Zeros({2, 3})};
  ExpectRefused("concat", {x, {"X", Zeros({2, 4})}}, {}, "only in axis 0");
  ExpectRefused("concat", {x, {"X", Zeros({2})}}, {}, "only in axis 0");
  ExpectRefused("concat", {x, x}, {{"axis", 2}}, "out of range");
  ExpectRefused("concat", {x, {"AxisTensor", Zeros({2}, kI32)}}, {}, "expected 1");
  ExpectRefused("concat", {x, {"X", Zeros({2, 3}, kI32)}}, {}, "int32", ErrorKind::kType);
  ExpectRefused("concat", {}, {}, "X", ErrorKind::kNotFound);
}

void ExpectFilled(const Inputs& inputs, Attrs attrs, DType dtype, double value) {
  attrs.insert(attrs.end(), {{"shape", Dims{2, 3}}, {"dtype", static_cast<int>(dtype)}});
  ExpectOut("fill_constant", inputs, attrs, Tensor({2, 3}, Doubles(6, value), dtype), kExact);
}

TEST(FillConstant, FillsEveryTypeAndShape) {
  for (const DType dtype : kEveryType) ExpectFilled({}, {{"value", 3.0f}}, dtype, 3);
  ExpectOut("fill_constant", {}, {}, Zeros({}));
  ExpectOut("fill_constant", {}, {{"shape", Ints{0, 7}}}, Zeros({0, 7}));
}

TEST(FillConstant, ConvertsItsValueAsPaddleDoes) {
  ExpectFilled({}, {{"value", -2.7f}}, kI32, -2);
  ExpectFilled({}, {{"value", 0.5f}}, DType::kBool, 1);
  ExpectFilled({}, {{"value", 9.0f}, {"str_value", "0.1"}}, kF64, 0.1);
  ExpectFilled({}, {{"str_value", "2.9"}}, kI32, 2);
  ExpectFilled({}, {{"str_value", "+2"}}, kF32, 2);
  ExpectFilled({}, {{"str_value", "-inf"}}, kF32, -kInfinity);
  ExpectFilled({}, {{"str_value", "nan"}}, kF32, kNaN);
  ExpectFilled({}, {{"str_value", "1.77113e+279"}}, kF32, kInfinity);
  ExpectFilled({}, {{"str_value", "True"}}, DType::kBool, 1);
  ExpectFilled({{"ValueTensor", Int(3)}}, {{"str_value", "9"}}, kF32, 3);
}

TEST(FillConstant, KeepsAnInt64ThatNoDoubleHolds) {
  const LoDTensor large = LoDTensor::From<int64_t>({1}, {9'007'199'254'740'993});
  const AttrDesc shape = {"shape", Ints{1}};
  const AttrDesc dtype = {"dtype", static_cast<int>(kI64)};
  ExpectOut("fill_constant", {}, {shape, dtype, {"str_value", "9007199254740993"}}, large);
  ExpectOut("fill_constant", {{"ValueTensor", large}}, {shape, dtype}, large);
}

TEST(FillConstant, PrefersTheShapeTensorThenTheListAsPaddleDoes) {
  const Attrs attrs = {{"shape", Ints{-1}}};
  const SlotValue list = {"ShapeTensorList", Int(2)};
  ExpectOut("fill_constant", {list, list}, attrs, Zeros({2, 2}));
  ExpectOut("fill_constant", {list, {"ShapeTensor", Int(3)}}, attrs, Zeros({3}));
}

TEST(FillConstant, RefusesWhatItCannotMake) {
  ExpectRefused("fill_any_like", {{"X", Zeros({1})}}, {{"dtype", 261}}, "261");
  ExpectRefused("fill_constant", {}, {{"shape", Ints{2, -1}}}, "would have the shape");
  ExpectRefused("fill_constant", {}, {{"str_value", "many"}}, "expected a number");
  ExpectRefused("fill_constant", {}, {{"dtype", 23}}, "dtype", ErrorKind::kType);
  ExpectRefused("fill_constant", {{"ValueTensor", Zeros({2})}}, {}, "expected 1");
}

TEST(Shape, GivesTheExtentsAsInt32) {
  for (const Dims& dims : {Dims{2, 3, 4, 5}, Dims{0, 7}, Dims{}}) {
    ExpectOut("shape", {{"Input", Zeros(dims)}}, {},
              LoDTensor::From({std::ssize(dims)}, dims).Cast(kI32));
  }
  ExpectOut("shape", {{"Input", Zeros({2}, kI64).WithLengths({2})}}, {}, Int(2));
}

TEST(Shape, RefusesAnExtentBeyondInt32) {
  Program main;
  Program startup;
  Builder net(main, startup);
  const Variable shape = net.Append({"shape", {{"Input", {net.Data("x", {-1, -1})}}}})[0];
  Executor executor(CPUPlace{}, {.memory_limit = INT64_MAX});
  const Feeds feeds = {{"x", Zeros({0, int64_t{1} << 31})}};
  EXPECT_TRUE(
      Throws(ErrorKind::kValue, "do not fit int32", [&] { executor.Run(main, feeds, {shape}); }));
}

}  // namespace
}  // namespace skiff::op_test
