// Operators that sort, search or count, and the scans along an axis.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

TEST(Statistics, KthValueCountsFromOne) {
  const LoDTensor x = Tensor({3, 2}, {5, 1, 3, 2, 4, 6});
  ExpectOutput({"kthvalue",
                {{"X", x}},
                {{"k", 2}, {"axis", 0}, {"keepdim", true}},
                {{"Out", Tensor({1, 2}, {4, 2})}, {"Indices", Tensor({1, 2}, {2, 1}, kI64)}}});
  ExpectOut("kthvalue", {{"X", x}}, {}, Vector({1, 2, 4}));
  ExpectRefused("kthvalue", {{"X", x}}, {{"k", 3}}, "has 2 elements along the axis");
}

TEST(Statistics, ModeTakesTheLeastOfTheCommonest) {
  ExpectOutput({"mode",
                {{"X", Tensor({2, 5}, {3, 1, 3, 1, 2, 7, 7, 2, 7, 2}, kI64)}},
                {},
                {{"Out", Vector({1, 7}, kI64)}, {"Indices", Vector({3, 3}, kI64)}}});
  ExpectOut("mode", {{"X", Tensor({1, 3}, {3, 1, 2})}}, {}, Vector({1}));
}

TEST(Statistics, MedianAveragesOrTakesTheLower) {
  const LoDTensor x = Tensor({2, 2, 2}, {8, 1, 3, 2, 4, 9, 6, 5});
  ExpectOutput({"median",
                {{"X", x}},
                {{"axis", Ints{0, 2}}, {"keepdim", false}},
                {{"Out", Vector({6, 4})}, {"MedianIndex", Tensor({2, 2}, {2, 0, 0, 3}, kI64)}}});
  ExpectOut("median", {{"X", x}}, {{"mode", "min"}}, Tensor({1, 1, 1}, {4}));
  ExpectOutput({.type = "median",
                .inputs = {{"X", Vector({2, 5, 2, 1})}},
                .outputs = {{"Out", Vector({2})}},
                .gradients = {{"X", Vector({0.5, 0, 0.5, 0})}}});
  ExpectRefused("median", {{"X", Zeros({0})}}, {}, "has 0 elements");
}

TEST(Statistics, OnlyNanMedianLeavesNaNOut) {
  const Inputs x = {{"X", Tensor({2, 3}, {5, kNaN, 2, kNaN, kNaN, kNaN})}};
  const Attrs rows = {{"axis", Ints{1}}, {"keepdim", false}};
  EXPECT_TRUE(CheckOutput({"median", x, rows, {{"Out", Vector({kNaN, kNaN})}}}));
  EXPECT_TRUE(CheckOutput({"nanmedian", x, rows, {{"Out", Vector({3.5, kNaN})}}}));
  ExpectOut("nanmedian", {{"X", Vector({4, 1, 2})}}, {}, Vector({2}));
}

TEST(Statistics, RunningExtremesTakeTheLastOfEquals) {
  ExpectOutput({"cummax",
                {{"x", Tensor({3, 2}, {1, 6, 3, 2, 2, 7})}},
                {{"axis", 0}},
                {{"out", Tensor({3, 2}, {1, 6, 3, 6, 3, 7})},
                 {"indices", Tensor({3, 2}, {0, 0, 1, 0, 1, 2}, kI64)}}});
  ExpectOutput({"cummin", {{"x", Vector({2, 3, 1})}}, {}, {{"out", Vector({2, 2, 1})}}});
  EXPECT_TRUE(CheckOutput(
      {"cummin",
       {{"x", Vector({2, 2, kNaN, 1})}},
       {{"dtype", static_cast<int>(kI32)}},
       {{"out", Vector({2, 2, kNaN, kNaN})}, {"indices", Vector({0, 1, 2, 2}, kI32)}}}));
}

TEST(Statistics, SearchSortedCountsWhatIsBelow) {
  ExpectOut("searchsorted",
            {{"SortedSequence", Vector({1, 3, 3, 5}, kI64)},
             {"Values", Tensor({2, 2}, {3, -kInfinity, 4.5, kNaN})}},
            {}, Tensor({2, 2}, {1, 0, 3, 4}, kI64));
  const LoDTensor rows = Tensor({2, 2}, {1, 2, 3, 4});
  ExpectOut("searchsorted", {{"SortedSequence", rows}, {"Values", Tensor({2, 1}, {2, 2})}},
            {{"right", true}, {"out_int32", true}}, Tensor({2, 1}, {2, 0}, kI32));
  ExpectRefused("searchsorted", {{"SortedSequence", rows}, {"Values", Zeros({3, 1})}}, {},
                "[3, 1]");
}

TEST(Statistics, BinCountAddsWeights) {
  const LoDTensor x = Vector({2, 0, 2}, kI32);
  ExpectOut("bincount", {{"X", x}}, {{"minlength", 4}}, Vector({1, 0, 2, 0}, kI64));
  ExpectOut("bincount", {{"X", x}, {"Weights", Vector({0.5, 2, 1})}}, {}, Vector({2, 0, 1.5}));
  ExpectRefused("bincount", {{"X", Vector({-1}, kI32)}}, {}, "holds -1");
}

TEST(Statistics, HistogramIncludesItsUpperBound) {
  const LoDTensor x = Vector({1, 2, 4, 5});
  ExpectOut("histogram", {{"X", x}}, {{"bins", 2}}, Vector({2, 2}, kI64));
  ExpectOut("histogram", {{"X", x}}, {{"bins", 2}, {"min", 0}, {"max", 4}}, Vector({1, 2}, kI64));
  ExpectOut("histogram", {{"X", x}, {"Weight", Vector({1, 1, 2, 9})}},
            {{"bins", 2}, {"min", 0.5f}, {"max", 4.5f}, {"density", true}}, Vector({0.25, 0.25}));
  ExpectOut("histogram", {{"X", Vector({3, 3})}}, {{"bins", 2}}, Vector({0, 2}, kI64));
  ExpectRefused("histogram", {{"X", Vector({0, kInfinity})}}, {}, "from 0 to inf");
}

TEST(Statistics, UniqueConsecutiveMergesNeighbours) {
  ExpectOutput({"unique_consecutive",
                {{"X", Vector({3, 3, 1, 3})}},
                {},
                {{"Out", Vector({3, 1, 3})},
                 {"Index", Vector({0, 0, 1, 2}, kI64)},
                 {"Counts", Vector({2, 1, 1}, kI64)}}});
  ExpectOut("unique_consecutive", {{"X", Tensor({2, 3}, {1, 1, 1, 2, 2, 0})}}, {{"axis", Ints{1}}},
            Tensor({2, 2}, {1, 1, 2, 0}));
}

TEST(Statistics, SegmentPoolLeavesAMissingSegmentZero) {
  const Inputs in = {{"X", Tensor({3, 2}, {1, -2, 3, -4, 5, 6})},
                     {"SegmentIds", Vector({0, 0, 2}, kI32)}};
  ExpectOut("segment_pool", in, {}, Tensor({3, 2}, {4, -6, 0, 0, 5, 6}));
  ExpectOut("segment_pool", in, {{"pooltype", "MAX"}}, Tensor({3, 2}, {3, -2, 0, 0, 5, 6}));
  ExpectOut("segment_pool", in, {{"pooltype", "MIN"}}, Tensor({3, 2}, {1, -4, 0, 0, 5, 6}));
  ExpectOutput(
      {"segment_pool",
       in,
       {{"pooltype", "MEAN"}},
       {{"Out", Tensor({3, 2}, {2, -3, 0, 0, 5, 6})}, {"SummedIds", Tensor({3, 1}, {2, 0, 1})}}});
  ExpectRefused("segment_pool", {in[0], {"SegmentIds", Vector({0, 2, 1}, kI32)}}, {},
                "expected ascending ids");
}

TEST(Scan, LinearScanFollowsItsRecurrence) {
  ExpectOut("linear_scan", {{"X", Vector({2, 3, 4})}, {"Addend", Vector({1, -1, 5})}},
            {{"initial", 2.0f}}, Vector({2, 5, 14}));
}

TEST(Scan, CumprodHasAGradientAtZero) {
  ExpectOut("cumprod", {{"X", Tensor({3, 2}, {2, 1, 0, 3, 4, -2})}}, {{"dim", 0}},
            Tensor({3, 2}, {2, 1, 0, 3, 0, -6}));
  for (const DType dtype : {kF64, kI32, kI64}) {
    ExpectOut("cumprod", {{"X", Vector({2, 3, 4}, dtype)}},
              {{"dim", -1}, {"exclusive", true}, {"reverse", true}}, Vector({12, 4, 1}, dtype));
  }
  ExpectRefused("cumprod", {{"X", Zeros({2})}}, {{"dim", 1}}, "axis is 1");
}

TEST(Scan, LogCumSumExpDoesNotOverflow) {
  const auto logs = [](const Dims& dims, const Doubles& values, DType dtype) {
    const LoDTensor x = Tensor(dims, values, kF64);
    return Tabulate(dtype, dims, [&](const Dims& i) { return std::log(At(x, i)); });
  };
  ExpectOut("logcumsumexp", {{"X", logs({2, 2}, {1, 2, 3, 4}, kF64)}},
            {{"axis", 0}, {"reverse", true}}, logs({2, 2}, {4, 6, 3, 4}, kF64));
  ExpectOut("logcumsumexp", {{"X", logs({2, 2}, {1, 2, 3, 4}, kF32)}}, {{"flatten", true}},
            logs({4}, {1, 3, 6, 10}, kF32));
  const double lowest = std::numeric_limits<float>::lowest();
  EXPECT_TRUE(CheckOutput({"logcumsumexp",
                           {{"X", Vector({1000, 1000, 0})}},
                           {{"exclusive", true}},
                           {{"Out", Vector({lowest, 1000, 1000 + std::numbers::ln2})}}}));
  // Differences cannot be taken beside the lowest float, so the gradient is given.
  EXPECT_TRUE(CheckGrad({.type = "logcumsumexp",
                         .inputs = {{"X", logs({3}, {1, 3, 5}, kF32)}},
                         .attrs = {{"exclusive", true}},
                         .gradients = {{"X", Vector({1.25, 0.75, 0})}},
                         .surrogate_gradient = true}));
}

}  // namespace
}  // namespace skiff::op_test
