// Diagonals, the products that rearrange elements, and index_add and multiplex.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

TEST(Diagonal, BecomesTheLastAxis) {
  const LoDTensor x = Counting({3, 2, 4});
  ExpectOut("diagonal", {{"Input", x}}, {{"offset", -1}, {"axis1", -1}, {"axis2", 0}},
            Tabulate(kF32, {2, 3}, [&](const Dims& i) { return At(x, {i[1], i[0], i[1] + 1}); }));
  ExpectOut("diagonal", {{"Input", Counting({2, 2})}}, {{"offset", 5}}, Zeros({0}));
  ExpectRefused("diagonal", {{"Input", x}}, {{"axis2", -3}}, "both axes are 0");
}

TEST(Diagonal, TraceKeepsTheType) {
  ExpectOutput({.type = "trace",
                .inputs = {{"Input", Counting({2, 3}, kI32)}},
                .attrs = {{"offset", 1}},
                .outputs = {{"Out", Tensor({}, {8}, kI32)}},
                .paddle_version = kPaddle25});
  ExpectOut("trace", {{"Input", Counting({2, 2, 2})}}, {{"dim1", 1}, {"dim2", 2}}, Vector({5, 13}));
}

TEST(Diagonal, EmbedsInSquareMatrices) {
  const LoDTensor x = Counting({2, 2});
  ExpectOut("diag_embed", {{"Input", x}}, {{"offset", 1}, {"dim1", 2}, {"dim2", 0}},
            Tabulate(kF32, {3, 2, 3},
                     [&](const Dims& i) { return i[0] == i[2] + 1 ? At(x, {i[1], i[2]}) : 0; }));
  ExpectOut("diag", {{"Diagonal", Counting({2})}}, {}, Tensor({2, 2}, {1, 0, 0, 2}));
}

TEST(Diagonal, DiagGoesBothWays) {
  ExpectOut("diag_v2", {{"X", Counting({2})}}, {{"offset", -1}, {"padding_value", 9.0f}},
            Tensor({3, 3}, {9, 9, 9, 1, 9, 9, 9, 2, 9}));
  ExpectOut("diag_v2", {{"X", Counting({2, 3})}}, {{"offset", 1}}, Vector({2, 6}));
  ExpectRefused("diag_v2", {{"X", Zeros({1, 1, 1})}}, {}, "a vector or a matrix");
}

TEST(Diagonal, IsFilledFromATensor) {
  const LoDTensor x = Counting({2, 3});
  ExpectOut("fill_diagonal_tensor", {{"X", x}, {"Y", Vector({8, 9})}}, {{"offset", 1}},
            Tensor({2, 3}, {1, 8, 3, 4, 5, 9}));
  ExpectOut("fill_diagonal_tensor", {{"X", x}, {"Y", Tensor({1, 1}, {8})}}, {{"offset", -1}},
            Tensor({2, 3}, {1, 2, 3, 8, 5, 6}));
  ExpectRefused("fill_diagonal_tensor", {{"X", x}, {"Y", Zeros({3})}}, {}, "expected [2]");
}

TEST(Products, KronPadsTheLowerRank) {
  const LoDTensor x = RandomTensor(kF32, {2, 2});
  const LoDTensor y = RandomTensor(kF32, {2, 2, 3}, 1);
  ExpectOut("kron", {{"X", x}, {"Y", y}}, {}, Tabulate(kF32, {2, 4, 6}, [&](const Dims& i) {
              return At(x, {i[1] / 2, i[2] / 3}) * At(y, {i[0], i[1] % 2, i[2] % 3});
            }));
}

TEST(Products, CrossFindsTheFirstAxisOfThree) {
  const LoDTensor x = RandomTensor(kF32, {2, 3, 3});
  const LoDTensor y = RandomTensor(kF32, {2, 3, 3}, 1);
  ExpectOut("cross", {{"X", x}, {"Y", y}}, {}, Tabulate(kF32, x.dims(), [&](const Dims& i) {
              const Dims next = {i[0], (i[1] + 1) % 3, i[2]};
              const Dims last = {i[0], (i[1] + 2) % 3, i[2]};
              return At(x, next) * At(y, last) - At(x, last) * At(y, next);
            }));
  ExpectRefused("cross", {{"X", x}, {"Y", y}}, {{"dim", 0}}, "3 elements along dim 0");
}

TEST(Products, BilinearHasAFormForEachOutput) {
  ExpectOut("bilinear_tensor_product",
            {{"X", Tensor({1, 2}, {1, 2})},
             {"Y", Tensor({1, 1}, {3})},
             {"Weight", Counting({2, 2, 1})},
             {"Bias", Tensor({1, 2}, {1, -1})}},
            {}, Tensor({1, 2}, {16, 32}));
}

TEST(Products, BatchedAddMm) {
  ExpectOut("baddbmm",
            {{"Input", Vector({1})}, {"X", Counting({2, 1, 2})}, {"Y", Counting({2, 2, 1})}},
            {{"Alpha", 2.0f}, {"Beta", 3.0f}}, Tensor({2, 1, 1}, {13, 53}));
}

TEST(Products, MultiDotEndsInAVector) {
  ExpectOut("multi_dot", {{"X", Counting({2, 1})}, {"X", Counting({1, 2})}, {"X", Vector({1, 3})}},
            {}, Vector({7, 14}));
}

TEST(Products, MatrixPowerOfAShear) {
  for (const int n : {0, 1, 5, -2}) {
    ExpectOut("matrix_power", {{"X", Tensor({2, 2}, {1, 0.5, 0, 1})}}, {{"n", n}},
              Tensor({2, 2}, {1, 0.5 * n, 0, 1}));
  }
  ExpectRefused("matrix_power", {{"X", Zeros({2, 3})}}, {{"n", 1}}, "3 and 2 differ");
}

TEST(Products, OfIntegersAreExact) {
  ExpectOut("matmul_v2", {{"X", Counting({2, 2}, kI32)}, {"Y", Vector({1, -2}, kI32)}}, {},
            Vector({-3, -5}, kI32));
  constexpr int64_t kOdd = (int64_t{1} << 30) + 1;  // Its square has more bits than a double.
  const LoDTensor x = LoDTensor::From<int64_t>({1, 1}, {kOdd});
  ExpectOut("matmul_v2", {{"X", x}, {"Y", x}}, {}, LoDTensor::From<int64_t>({1, 1}, {kOdd * kOdd}));
}

TEST(Slices, IndexAddCountsRepeatedIndices) {
  const Inputs in = {
      {"X", Counting({2, 2})}, {"Index", Vector({1, 1}, kI32)}, {"AddValue", Counting({2, 2})}};
  ExpectOut("index_add", in, {{"axis", -1}}, Tensor({2, 2}, {1, 5, 3, 11}));
  ExpectRefused("index_add", {in[0], {"Index", Vector({0, 2}, kI32)}, in[2]}, {}, "outside");
}

TEST(Slices, MultiplexChoosesEachRow) {
  const auto inputs = [](double id) -> Inputs {
    return {{"X", Counting({2, 2})},
            {"X", Tensor({2, 2}, {5, 6, 7, 8})},
            {"Ids", Tensor({2, 1}, {id, 0}, kI32)}};
  };
  ExpectOut("multiplex", inputs(1), {}, Tensor({2, 2}, {5, 6, 3, 4}));
  ExpectRefused("multiplex", inputs(-1), {}, "outside");
}

}  // namespace
}  // namespace skiff::op_test
