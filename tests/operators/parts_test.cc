// Operators that cut tensors up, put them together, or make them from nothing.

#include "skiff/skiff.h"
#include "tests/operators/sketch.h"

namespace skiff::op_test {
namespace {

LoDTensor One(double value, DType dtype = kI32) { return Vector({value}, dtype); }

TEST(Split, CutsIntoSectionsOrEqualParts) {
  const LoDTensor x = Counting({2, 4}).WithLengths({1, 1});
  const auto columns = [](int64_t n, const Doubles& values) {
    return SlotValue{"Out", Tensor({2, n}, values).WithLengths({1, 1})};
  };
  ExpectOutput({"split",
                {{"X", x}},
                {{"axis", -1}, {"sections", Ints{1, 0, -1}}},
                {columns(1, {1, 5}), columns(0, {}), columns(3, {2, 3, 4, 6, 7, 8})}});
  ExpectOutput({"split",
                {{"X", x},
                 {"AxisTensor", One(1)},
                 {"SectionsTensorList", One(-1)},
                 {"SectionsTensorList", One(2)}},
                {},
                {columns(2, {1, 2, 5, 6}), columns(2, {3, 4, 7, 8})}});
  ExpectOutput({"split",
                {{"X", x}},
                {{"num", 2}},
                {{"Out", Counting({1, 4})}, {"Out", Tensor({1, 4}, {5, 6, 7, 8})}}});
  ExpectRefused("split", {{"X", x}}, {{"axis", 1}, {"num", 3}}, "does not divide");
  ExpectRefused("split", {{"X", x}}, {{"sections", Ints{1, 2}}}, "do not make up");
  ExpectRefused("split", {{"X", x}}, {{"sections", Ints{-1, -1}}}, "do not make up");
}

TEST(Stack, AddsAnAxisThatUnstackTakesAway) {
  const LoDTensor a = Vector({1, 3, 5});
  const LoDTensor b = Vector({2, 4, 6});
  const LoDTensor both = Counting({3, 2});
  const Attrs last = {{"axis", -1}};
  ExpectOutput({"stack", {{"X", a}, {"X", b}}, last, {{"Y", both}}});
  ExpectOutput({"stack", {{"X", a}, {"X", b}}, {}, {{"Y", Tensor({2, 3}, {1, 3, 5, 2, 4, 6})}}});
  ExpectOutput({"stack", {{"X", Tensor({}, {4}, kI64)}}, {}, {{"Y", One(4, kI64)}}});
  ExpectOutput({"unstack", {{"X", both}}, {{"axis", 1}, {"num", 2}}, {{"Y", a}, {"Y", b}}});
  ExpectOutput({"unstack_grad", {{"Y@GRAD", a}, {"Y@GRAD", b}}, last, {{"X@GRAD", both}}});
  ExpectOutput({"unbind", {{"X", both}}, last, {{"Out", a}, {"Out", b}}});
  ExpectRefused("stack", {{"X", a}, {"X", both}}, {}, "but input X");
  ExpectRefused("unstack", {{"X", both}}, {{"num", 2}}, "num is 2");
}

// The gradient of the sum of squares of the last of two results.
void ExpectGradientThroughLast(OpDesc op, const std::string& slot, const LoDTensor& expected) {
  Sketch sketch;
  const Variable x = sketch.Feed("x", Counting({2, 2}));
  op.inputs = {{"X", {x}}};
  op.outputs = {{slot, {"first", "last"}}};
  const Variable last = sketch.Append(op).back();
  EXPECT_TRUE(Near(sketch.Run(Gradients({last}, {x}, {{last}}))[0], expected)) << op.type;
}

TEST(Split, GivesZerosToAPartThatNothingReads) {
  const LoDTensor right = Tensor({2, 2}, {0, 2, 0, 4});
  ExpectGradientThroughLast({.type = "split", .attrs = {{"axis", 1}, {"num", 2}}}, "Out", right);
  ExpectGradientThroughLast({.type = "unstack", .attrs = {{"axis", 1}}}, "Y", right);
  ExpectGradientThroughLast({.type = "unbind"}, "Out", Tensor({2, 2}, {0, 0, 3, 4}));
}

TEST(Tile, LaysCopiesSideBySide) {
  const LoDTensor x = Counting({2, 1});
  const LoDTensor tiled = Tensor({4, 2}, {1, 1, 2, 2, 1, 1, 2, 2});
  ExpectOut("tile", {{"X", x}}, {{"repeat_times", Ints{1, 2, 2}}}, tiled.Reshaped({1, 4, 2}));
  ExpectOut("tile", {{"X", x}, {"RepeatTimes", One(0)}}, {}, Zeros({2, 0}));
  ExpectOut("expand", {{"X", x}, {"expand_times_tensor", One(2)}, {"expand_times_tensor", One(2)}},
            {}, tiled);
  ExpectOut("expand_as", {{"X", x}, {"target_tensor", Zeros({4, 2})}}, {}, tiled);
  ExpectRefused("tile", {{"X", x}}, {{"repeat_times", Ints{-1}}}, "negative");
  ExpectRefused("expand_as", {{"X", x}, {"target_tensor", Zeros({3, 1})}}, {}, "does not expand");
}

TEST(Expand, Broadcasts) {
  const LoDTensor x = Counting({2, 1});
  const LoDTensor out = Tensor({2, 2, 2}, {1, 1, 2, 2, 1, 1, 2, 2});
  ExpectOut("expand_v2", {{"X", x}}, {{"shape", Ints{2, -1, 2}}}, out);
  ExpectOut("expand_v2", {{"X", Counting({}, kI64)}, {"Shape", One(2)}}, {}, Vector({1, 1}, kI64));
  ExpectOut("expand_as_v2", {{"X", x}}, {{"target_shape", Ints{2, 2, 2}}}, out);
  ExpectOut("expand_as_v2", {{"X", x}, {"Y", Zeros({2, 2, 2}, kI32)}}, {}, out);
  for (const Ints& shape : {Ints{4, 1}, Ints{-1, 2, 1}, Ints{2}}) {
    ExpectRefused("expand_v2", {{"X", x}}, {{"shape", shape}}, "does not expand");
  }
}

TEST(BroadcastTensors, GivesAllOneShape) {
  const Inputs tensors = {{"X", Tensor({2, 1}, {1, 2})}, {"X", Vector({3, 4, 5})}};
  const LoDTensor down = Tensor({2, 3}, {1, 1, 1, 2, 2, 2});
  const LoDTensor across = Tensor({2, 3}, {3, 4, 5, 3, 4, 5});
  ExpectOutput({"broadcast_tensors", tensors, {}, {{"Out", down}, {"Out", across}}});
  ExpectRefused("broadcast_tensors", {{"X", down}, {"X", Vector({1, 2})}}, {}, "broadcast");

  Program main, startup;
  Builder net(main, startup);
  const Variable a = net.Data("a", {2, 1});
  const Variable b = net.Data("b", {3});
  const auto wide = net.Append({"broadcast_tensors", {{"X", {a, b}}}, {{"Out", {"A", "B"}}}});
  const auto slopes = Gradients({wide[0] * wide[1]}, {a, b});
  const auto got = Executor(CPUPlace{})
                       .Run(main, {{"a", Tensor({2, 1}, {1, 2})}, {"b", Vector({3, 4, 5})}},
                            {slopes[0], slopes[1]});
  EXPECT_EQ(Elements(got[0]), (Doubles{12, 12}));
  EXPECT_EQ(Elements(got[1]), (Doubles{3, 3, 3}));
}

TEST(Meshgrid, GivesEachVectorAnAxis) {
  const Inputs vectors = {{"X", Vector({1, 2})}, {"X", Vector({3, 4, 5})}};
  const LoDTensor down = Tensor({2, 3}, {1, 1, 1, 2, 2, 2});
  const LoDTensor across = Tensor({2, 3}, {3, 4, 5, 3, 4, 5});
  ExpectOutput({"meshgrid", vectors, {}, {{"Out", down}, {"Out", across}}});
  ExpectOutput({"meshgrid_grad",
                {vectors[0], vectors[1], {"Out@GRAD", down}, {"Out@GRAD", across}},
                {},
                {{"X@GRAD", Vector({3, 6})}, {"X@GRAD", Vector({6, 8, 10})}}});
  ExpectRefused("meshgrid", {{"X", down}}, {}, "expected a vector");
}

TEST(FlipAndRoll, ReorderItems) {
  const LoDTensor x = Counting({2, 3});
  ExpectOut("flip", {{"X", x}}, {{"axis", Ints{-1}}}, Tensor({2, 3}, {3, 2, 1, 6, 5, 4}));
  ExpectOut("flip", {{"X", x}}, {{"dims", Ints{0}}}, Tensor({2, 3}, {4, 5, 6, 1, 2, 3}));
  ExpectOut("reverse", {{"X", x}}, {{"axis", Ints{0, 1}}}, Tensor({2, 3}, {6, 5, 4, 3, 2, 1}));
  ExpectOut("roll", {{"X", x}}, {{"shifts", Dims{8}}}, Tensor({2, 3}, {5, 6, 1, 2, 3, 4}));
  ExpectOut("roll", {{"X", x}, {"ShiftsTensor", Vector({1, -1, 0}, kI64)}},
            {{"axis", Dims{0, 1, 1}}}, Tensor({2, 3}, {5, 6, 4, 2, 3, 1}));
  ExpectRefused("flip", {{"X", x}}, {{"axis", Ints{2}}}, "out of range");
  ExpectRefused("roll", {{"X", x}}, {{"shifts", Dims{1, 1}}}, "the shifts are");
}

TEST(StridedSlice, StepsInEitherDirection) {
  const Inputs x = {{"Input", Counting({6})}};
  const auto range = [](int32_t start, int32_t end, int32_t step) {
    return Attrs{
        {"axes", Ints{0}}, {"starts", Ints{start}}, {"ends", Ints{end}}, {"strides", Ints{step}}};
  };
  ExpectOut("strided_slice", x, range(1, 100, 2), Vector({2, 4, 6}));
  ExpectOut("strided_slice", x, range(100, -1, -1), Vector({6, 5, 4, 3, 2, 1}));
  ExpectOut("strided_slice", x, range(-2, -6, -3), Vector({5, 2}));
  ExpectOut("strided_slice", x, range(2, 2, -1), Zeros({0}));
  ExpectOut("strided_slice",
            {{"Input", Counting({2, 3}, kI64)}, {"StridesTensor", Vector({1, -0x1p62}, kI64)}},
            {{"axes", Ints{0, 1}},
             {"starts", Ints{-1, 1}},
             {"ends", Ints{0, -1}},
             {"decrease_axis", Ints{0}}},
            One(5, kI64));
  ExpectRefused("strided_slice", x, range(0, 3, 0), "none of them 0");
  ExpectRefused("strided_slice", x, range(1, 3, -1), "lies after");
}

TEST(SetValue, BroadcastsIntoThePart) {
  const LoDTensor x = Counting({2, 3}).WithLengths({2});
  const auto rows = [](const Doubles& values) { return Tensor({2, 3}, values).WithLengths({2}); };
  ExpectOut("set_value",
            {{"Input", x},
             {"ValueTensor", Vector({7, 8})},
             {"StartsTensorList", One(1)},
             {"EndsTensorList", One(2)}},
            {{"axes", Dims{1}}, {"steps", Dims{1}}, {"decrease_axes", Dims{1}}},
            rows({1, 7, 3, 4, 8, 6}));
  const auto backwards = [](const Attrs& more) {
    Attrs attrs = {{"axes", Dims{1}}, {"starts", Dims{2}}, {"ends", Dims{-1}}, {"steps", Dims{-2}}};
    attrs.insert(attrs.end(), more.begin(), more.end());
    return attrs;
  };
  const LoDTensor out = rows({8, 2, 7, 8, 5, 7});
  ExpectOut("set_value", {{"Input", x}, {"ValueTensor", Tensor({1, 1, 2}, {7, 8})}}, backwards({}),
            out);
  ExpectOut("set_value", {{"Input", x}},
            backwards({{"shape", Dims{2}}, {"fp32_values", Floats{7, 8}}}), out);
  ExpectOut("set_value", {{"Input", x}},
            backwards({{"shape", Dims{2, 1}},
                       {"none_axes", Dims{2}},
                       {"values", std::vector<Scalar>{{int64_t{7}}, {8.0}}}}),
            out);
  ExpectOut("set_value", {{"Input", x}, {"ValueTensor", Vector({9})}},
            {{"axes", Dims{0}}, {"starts", Dims{1}}, {"ends", Dims{1}}}, x);
  ExpectRefused("set_value", {{"Input", x}, {"ValueTensor", Zeros({3})}}, backwards({}),
                "does not broadcast");
}

TEST(AssignValue, TakesTheListOfItsType) {
  const auto expect = [](DType dtype, const AttrDesc& values, const LoDTensor& out) {
    ExpectOut("assign_value", {}, {{"shape", Ints{2}}, {"dtype", static_cast<int>(dtype)}, values},
              out);
  };
  expect(kF32, {"fp32_values", Floats{0.5, 2}}, Vector({0.5, 2}));
  expect(kF64, {"fp64_values", Doubles{0.1, 2}}, Vector({0.1, 2}, kF64));
  expect(DType::kBool, {"bool_values", Ints{1, 0}}, Vector({1, 0}, DType::kBool));
  const Dims large = {(int64_t{1} << 60) + 1, -1};
  expect(kI64, {"int64_values", large}, LoDTensor::From({2}, large));
  ExpectRefused("assign_value", {}, {{"shape", Ints{3}}, {"fp32_values", Floats{1}}}, "1 values");
}

TEST(OlderSpellings, MeanTheSame) {
  const Inputs x = {{"X", Counting({2, 1, 3})}};
  ExpectOut("reshape", x, {{"shape", Ints{0, -1}}}, Counting({2, 3}));
  ExpectOut("squeeze", x, {}, Counting({2, 3}));
  ExpectOut("unsqueeze", x, {{"axes", Ints{-1}}}, Counting({2, 1, 3, 1}));
  ExpectOut("transpose", x, {{"axis", Ints{2, 1, 0}}}, Tensor({3, 1, 2}, {1, 4, 2, 5, 3, 6}));
  ExpectOut("flatten", x, {}, Counting({2, 3}));
  ExpectOut("flatten2", x, {{"axis", 0}}, Counting({1, 6}));
  ExpectOut("share_data", x, {}, Counting({2, 1, 3}));
  ExpectRefused("flatten2", x, {{"axis", 4}}, "axis is 4");
}

TEST(Fills, ReadOnlyShapes) {
  const LoDTensor x = Counting({3, 2}, kI32);
  ExpectOut("fill_zeros_like", {{"X", x}}, {}, Zeros({3, 2}, kI32));
  ExpectOut("empty", {{"ShapeTensor", Vector({0, 7}, kI64)}}, {}, Zeros({0, 7}));
  ExpectOut("size", {{"Input", x}}, {}, One(6, kI64));
  ExpectOut("is_empty", {{"X", x}}, {}, One(0, DType::kBool));
  ExpectOut("is_empty", {{"X", Zeros({2, 0})}}, {}, One(1, DType::kBool));
  const char* const batch = "fill_constant_batch_size_like";
  const Attrs twos = {{"shape", Ints{1, -1}}, {"output_dim_idx", 1}, {"value", 2.0f}};
  ExpectOut(batch, {{"Input", x}}, twos, Tensor({1, 3}, {2, 2, 2}));
  ExpectOut(batch, {{"Input", x.WithLengths({1, 2})}}, twos, Tensor({1, 2}, {2, 2}));
  ExpectRefused(batch, {{"Input", x}}, {{"shape", Ints{1}}, {"input_dim_idx", 2}}, "out of range");
}

TEST(Progressions, StopWhereTheyShould) {
  const auto range = [](double start, double end, double step, DType dtype) {
    return Inputs{
        {"Start", One(start, dtype)}, {"End", One(end, dtype)}, {"Step", One(step, dtype)}};
  };
  ExpectOut("range", range(1, 8, 3, kI64), {}, Vector({1, 4, 7}, kI64));
  ExpectOut("range", range(1, 0, -0.25, kF32), {}, Vector({1, 0.75, 0.5, 0.25}));
  ExpectOut("range", range(2, 2, 1, kI32), {}, Zeros({0}, kI32));
  ExpectRefused("range", range(0, 1, 0, kI32), {}, "do not lead");
  ExpectRefused("range", range(0, kNaN, 1, kF32), {}, "do not lead");
  ExpectRefused("range", range(0, kInfinity, 1, kF32), {}, "overflows");
  const auto points = [](double count) {
    return Inputs{{"Start", One(1, kF32)}, {"Stop", One(-2, kF32)}, {"Num", One(count)}};
  };
  ExpectOut("linspace", points(3), {}, Vector({1, -0.5, -2}));
  ExpectOut("linspace", points(1), {{"dtype", 3}}, One(1, kI64));
  ExpectRefused("linspace", points(0), {}, "Num is 0");
}

TEST(Diagonals, DivideMatrices) {
  ExpectOut("eye", {}, {{"num_rows", 2}}, Tensor({2, 2}, {1, 0, 0, 1}));
  ExpectOut("eye", {}, {{"num_rows", 1}, {"num_columns", 2}, {"dtype", 3}},
            Tensor({1, 2}, {1, 0}, kI64));
  const Inputs x = {{"X", Counting({2, 2, 2})}};
  ExpectOut("tril_triu", x, {{"lower", true}}, Tensor({2, 2, 2}, {1, 0, 3, 4, 5, 0, 7, 8}));
  ExpectOut("tril_triu", x, {{"diagonal", 1}}, Tensor({2, 2, 2}, {0, 2, 0, 0, 0, 6, 0, 0}));
  ExpectRefused("tril_triu", {{"X", Zeros({2})}}, {}, "expected matrices");
}

}  // namespace
}  // namespace skiff::op_test
