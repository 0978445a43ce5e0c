// Gathers, scatters, and the operators that give or take indices.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

LoDTensor Longs(const Doubles& values) { return Vector(values, kI64); }

TEST(Gather, TakesSlicesAlongAnyAxis) {
  const LoDTensor index = Vector({2, 0, -1, 0}, kI32);
  for (const DType dtype : {kF32, kI64, DType::kBool}) {
    const LoDTensor x = Counting({2, 3, 2}, dtype);
    const LoDTensor out = Tabulate(dtype, {2, 4, 2}, [&](const Dims& i) {
      return At(x, {i[0], i[1] % 2 == 0 ? 2 : 0, i[2]});
    });
    ExpectOut("gather", {{"X", x}, {"Index", index}}, {{"axis", -2}}, out);
    ExpectOut("index_select", {{"X", x}, {"Index", index}}, {{"dim", 1}}, out);
  }
  const LoDTensor x = Counting({3, 2});
  ExpectOut("gather", {{"X", x}, {"Index", Tensor({1, 1}, {1}, kI64)}}, {}, Tensor({1, 2}, {3, 4}));
  ExpectOut("gather", {{"X", x}, {"Index", Tensor({}, {1}, kI64)}, {"Axis", Longs({1})}}, {},
            Vector({2, 4, 6}));
  ExpectOut("gather", {{"X", x}, {"Index", Longs({})}}, {}, Zeros({0, 2}));
  ExpectRefused("gather", {{"X", x}, {"Index", Longs({0, 3})}}, {}, "outside the extents [3]");
  ExpectRefused("gather", {{"X", Zeros({0})}, {"Index", Longs({0})}}, {}, "outside");
  ExpectRefused("gather", {{"X", x}, {"Index", Zeros({2, 2}, kI64)}}, {}, "one column");
}

TEST(GatherNd, ReadsCoordinatesFromTheLastAxis) {
  const auto of = [](const Dims& dims, const Doubles& index) {
    return Inputs{{"X", Counting({2, 3})}, {"Index", Tensor(dims, index, kI64)}};
  };
  ExpectOut("gather_nd", of({3, 2}, {1, 0, 0, -1, 1, 0}), {}, Vector({4, 3, 4}));
  ExpectOut("gather_nd", of({1, 1, 1}, {1}), {}, Tensor({1, 1, 3}, {4, 5, 6}));
  ExpectOut("gather_nd", of({2}, {1, 1}), {}, Vector({5}));
  ExpectOut("gather_nd", of({1, 0}, {}), {}, Counting({1, 2, 3}));
  ExpectRefused("gather_nd", of({2}, {2, 0}), {}, "outside the extents [2, 3]");
  ExpectRefused("gather_nd", of({3}, {0, 0, 0}), {}, "at most the rank");
}

TEST(TakeAlongAxis, KeepsTheOtherCoordinates) {
  const LoDTensor x = Counting({2, 3});
  const LoDTensor index = Tensor({2, 2}, {1, 1, 0, 1}, kI64);
  ExpectOut("index_sample", {{"X", x}, {"Index", index}}, {}, Tensor({2, 2}, {2, 2, 4, 5}));
  ExpectOutput({"take_along_axis",
                {{"Input", x}, {"Index", index}},
                {{"Axis", 0}},
                {{"Result", Tensor({2, 2}, {4, 5, 1, 5})}}});
  ExpectRefused("index_sample", {{"X", x}, {"Index", Zeros({3, 1}, kI32)}}, {}, "must fit");
}

TEST(Scatter, ReplacesRows) {
  const auto of = [](const Doubles& ids) {
    return Inputs{{"X", Counting({3, 2})},
                  {"Ids", Longs(ids)},
                  {"Updates", Tensor({2, 2}, {10, 20, 30, 40})}};
  };
  ExpectOut("scatter", of({2, 0}), {}, Tensor({3, 2}, {30, 40, 3, 4, 10, 20}));
  ExpectOut("scatter", of({1, 1}), {{"overwrite", false}}, Tensor({3, 2}, {1, 2, 40, 60, 5, 6}));
  EXPECT_TRUE(
      CheckOutput({"scatter", of({1, 1}), {}, {{"Out", Tensor({3, 2}, {1, 2, 30, 40, 5, 6})}}}));
  ExpectRefused("scatter", of({0, 3}), {}, "outside");
  ExpectRefused("scatter", of({0}), {}, "expected [1, 2]");
}

TEST(ScatterNdAdd, AddsEveryUpdate) {
  const auto of = [](const LoDTensor& index, const LoDTensor& updates) {
    return Inputs{{"X", Counting({2, 2})}, {"Index", index}, {"Updates", updates}};
  };
  const LoDTensor index = Tensor({3, 2}, {0, 1, 1, 0, 0, 1}, kI32);
  ExpectOut("scatter_nd_add", of(index, Vector({10, 20, 30})), {}, Tensor({2, 2}, {1, 42, 23, 4}));
  ExpectOut("scatter_nd_add", of(Longs({1}), Vector({10, 20})), {}, Tensor({2, 2}, {1, 2, 13, 24}));
  ExpectOut("scatter_nd_add", of(Zeros({0, 2}, kI64), Zeros({0})), {}, Counting({2, 2}));
  ExpectRefused("scatter_nd_add", of(index, Vector({1})), {}, "expected [3]");
}

TEST(PutAlongAxis, MergesInEachWay) {
  const auto put = [](const Doubles& index, const std::string& how, bool self, const Doubles& out) {
    return OpCase{"put_along_axis",
                  {{"Input", Tensor({2, 2}, {1, 2, 3, 4})},
                   {"Index", Tensor({2, 2}, index, kI64)},
                   {"Value", Tensor({2, 2}, {5, 6, -1, 2})}},
                  {{"Axis", 1}, {"Reduce", how}, {"Include_self", self}},
                  {{"Result", Tensor({2, 2}, out)}}};
  };
  ExpectOutput(put({1, 0, 0, 1}, "assign", true, {6, 5, -1, 2}));
  const Doubles same = {0, 0, 1, 1};
  ExpectOutput(put(same, "add", true, {12, 2, 3, 5}));
  ExpectOutput(put(same, "add", false, {11, 2, 3, 1}));
  ExpectOutput(put(same, "mul", true, {30, 2, 3, -8}));
  ExpectOutput(put(same, "mul", false, {30, 2, 3, -2}));
  ExpectOutput(put(same, "amax", false, {6, 2, 3, 2}));
  ExpectOutput(put(same, "amin", true, {1, 2, 3, -1}));
  ExpectOutput(put(same, "mean", true, {4, 2, 3, 5.0 / 3}));
  EXPECT_TRUE(CheckRefused(put({0, 2, 0, 0}, "add", true, same), ErrorKind::kValue, "outside"));
}

TEST(OneHot, MarksEachIndex) {
  const LoDTensor out = Tensor({2, 3}, {0, 0, 1, 1, 0, 0}).WithLengths({2});
  ExpectOut("one_hot_v2", {{"X", Longs({2, 0}).WithLengths({2})}}, {{"depth", 3}}, out);
  ExpectOut("one_hot",
            {{"X", Tensor({2, 1}, {2, 0}, kI32).WithLengths({2})}, {"depth_tensor", Longs({3})}},
            {}, out);
  ExpectOut("one_hot_v2", {{"X", Longs({-1, 1})}},
            {{"depth", 2}, {"dtype", 2}, {"allow_out_of_range", true}},
            Tensor({2, 2}, {0, 0, 0, 1}, kI32));
  ExpectRefused("one_hot_v2", {{"X", Longs({2})}}, {{"depth", 2}}, "outside [0, 2)");
  ExpectRefused("one_hot_v2", {{"X", Longs({2})}}, {}, "the depth is -1");
  ExpectRefused("one_hot", {{"X", Longs({0, 1})}}, {{"depth", 2}}, "last extent of 1");
}

TEST(ArgMax, FindsTheFirstExtreme) {
  const Inputs x = {{"X", Tensor({2, 3}, {1, 7, 7, 9, 0, 0})}};
  ExpectOut("arg_max", x, {{"axis", -1}}, Longs({1, 0}));
  ExpectOut("arg_min", x, {{"axis", 0}, {"keepdims", true}, {"dtype", 2}},
            Tensor({1, 3}, {0, 1, 1}, kI32));
  const Attrs flat = {{"axis", 0}, {"flatten", true}};
  ExpectOut("arg_max", x, flat, Longs({3}));
  ExpectOutput({"arg_min", x, flat, {{"Out", Tensor({}, {4}, kI64)}}, {}, kPaddle25});
  ExpectOut("arg_min", {{"X", Vector({1, kNaN, 0, kNaN})}}, {{"axis", 0}}, Longs({1}));
  ExpectRefused("arg_max", {{"X", Zeros({2, 0})}}, {{"axis", 1}}, "at least one element");
  ExpectRefused("arg_max", x, {{"axis", 0}, {"dtype", 5}}, "dtype", ErrorKind::kType);
}

TEST(Sort, KeepsTheOrderOfEquals) {
  const Inputs x = {{"X", Tensor({2, 3}, {3, 1, 2, 5, 6, 4})}};
  const auto gives = [](const Dims& dims, const Doubles& out, const Doubles& indices) {
    return Inputs{{"Out", Tensor(dims, out)}, {"Indices", Tensor(dims, indices, kI64)}};
  };
  ExpectOutput({"argsort", x, {}, gives({2, 3}, {1, 2, 3, 4, 5, 6}, {1, 2, 0, 2, 0, 1})});
  ExpectOutput({"argsort",
                x,
                {{"axis", 0}, {"descending", true}},
                gives({2, 3}, {5, 6, 4, 3, 1, 2}, {1, 1, 1, 0, 0, 0})});
  ExpectOutput({"top_k", x, {{"k", 2}}, gives({2, 2}, {3, 2, 6, 5}, {0, 2, 1, 0})});
  EXPECT_TRUE(CheckOutput({"argsort",
                           {{"X", Vector({kNaN, 2, 1, 2})}},
                           {},
                           gives({4}, {1, 2, 2, kNaN}, {2, 1, 3, 0})}));
  ExpectOutput({"argsort", {{"X", Zeros({0})}}, {}, gives({0}, {}, {})});
  ExpectRefused("top_k", x, {{"k", 4}}, "k is 4");
}

TEST(WhereIndex, ListsCoordinates) {
  ExpectOut("where_index", {{"Condition", Tensor({2, 2}, {0, 0.5, -1, 0})}}, {},
            Tensor({2, 2}, {0, 1, 1, 0}, kI64));
  ExpectOut("where_index", {{"Condition", Zeros({3}, DType::kBool)}}, {}, Zeros({0, 1}, kI64));
  ExpectOut("where_index", {{"Condition", Counting({}, kI32)}}, {}, Zeros({1, 0}, kI64));
}

TEST(MaskedSelect, BroadcastsBoth) {
  const auto of = [](const Dims& x, const Dims& dims, const Doubles& mask) {
    return Inputs{{"X", Counting(x)}, {"Mask", Tensor(dims, mask, DType::kBool)}};
  };
  ExpectOutput({"masked_select", of({2, 3}, {3}, {1, 0, 1}), {}, {{"Y", Vector({1, 3, 4, 6})}}});
  ExpectOutput({"masked_select", of({2}, {2, 2}, {1, 1, 0, 1}), {}, {{"Y", Vector({1, 2, 2})}}});
  ExpectOutput({"masked_select", of({2}, {2}, {0, 0}), {}, {{"Y", Zeros({0})}}});
  ExpectRefused("masked_select", of({3}, {2}, {0, 0}), {}, "do not broadcast");
}

TEST(Unique, FindsElementsOrSlices) {
  const Inputs x = {{"X", Tensor({2, 3}, {5, 2, 5, 1, 2, 1})}};
  ExpectOutput({"unique",
                x,
                {{"is_sorted", true}},
                {{"Out", Vector({1, 2, 5})},
                 {"Index", Longs({2, 1, 2, 0, 1, 0})},
                 {"Indices", Longs({3, 1, 0})},
                 {"Counts", Longs({2, 2, 2})}}});
  ExpectOutput({"unique",
                x,
                {{"dtype", 2}},
                {{"Out", Vector({5, 2, 1})}, {"Index", Vector({0, 1, 0, 2, 1, 2}, kI32)}}});
  ExpectOut("unique", x, {{"is_sorted", true}, {"axis", Ints{-1}}}, Tensor({2, 2}, {2, 5, 2, 1}));
  ExpectOut("unique", {{"X", Zeros({0})}}, {}, Zeros({0}));
  ExpectRefused("unique", x, {{"axis", Ints{0, 1}}}, "one value or none");
}

}  // namespace
}  // namespace skiff::op_test
