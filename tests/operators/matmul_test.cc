#include <utility>

#include "skiff/layers.h"
#include "tests/op_test/library_trial.h"
#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

LoDTensor Transposed(const LoDTensor& matrices) {
  const auto swapped = [](Dims dims) {
    std::swap(dims[dims.size() - 2], dims.back());
    return dims;
  };
  return Tabulate(matrices.dtype(), swapped(matrices.dims()),
                  [&](const Dims& i) { return At(matrices, swapped(i)); });
}

// Which of an operand's matrices each product of the batch takes.
Doubles MatrixNumbers(const LoDTensor& operand, const Dims& batch) {
  const LoDTensor numbers = Counting({operand.dims().begin(), operand.dims().end() - 2});
  return Elements(Tabulate(kF64, batch, [&](const Dims& i) {
    Dims own(i.end() - numbers.rank(), i.end());
    for (size_t axis = 0; axis < own.size(); ++axis) own[axis] %= numbers.dims()[axis];
    return At(numbers, own) - 1;
  }));
}

// Each row of the product is a combination of the rows of y.
LoDTensor Multiplied(const LoDTensor& x, const LoDTensor& y, Dims batch, double alpha = 1) {
  const int64_t rows = x.dims()[x.rank() - 2];
  const int64_t depth = x.dims().back();
  const int64_t columns = y.dims().back();
  const Doubles xs = Elements(x);
  const Doubles ys = Elements(y);
  const Doubles x_numbers = MatrixNumbers(x, batch);
  const Doubles y_numbers = MatrixNumbers(y, batch);
  Doubles out(Product(batch) * rows * columns);
  for (int64_t row = 0; row < Product(batch) * rows; ++row) {
    const int64_t x_row = std::llround(x_numbers[row / rows]) * rows + row % rows;
    double* to = out.data() + row * columns;
    for (int64_t k = 0; k < depth; ++k) {
      const double weight = alpha * xs[x_row * depth + k];
      const double* from = ys.data() + (std::llround(y_numbers[row / rows]) * depth + k) * columns;
      for (int64_t j = 0; j < columns; ++j) to[j] += weight * from[j];
    }
  }
  batch.insert(batch.end(), {rows, columns});
  return Tensor(batch, out, x.dtype());
}

void ExpectProduct(const Dims& x_dims, const Dims& y_dims, const Dims& batch = {},
                   DType dtype = kF32) {
  const LoDTensor x = RandomTensor(dtype, x_dims, 1);
  const LoDTensor y = RandomTensor(dtype, y_dims, 2);
  const bool is_tuned = dtype == kF32 && x.numel() > 0 && y.numel() > 0;
  ExpectOutput({.type = "matmul_v2",
                .inputs = {{"X", x}, {"Y", y}},
                .outputs = {{"Out", Multiplied(x, y, batch)}},
                .tolerance = SumTolerance(dtype, x_dims.back()),
                .method = is_tuned ? "gemm" : ""});
}

TEST(MatMul, TakesColumnCountsAroundAPanel) {
  for (const int64_t columns : {1, 3, 8, 13, 16, 17, 24, 33, 40, 48, 64, 65, 70, 100, 129}) {
    ExpectProduct({11, 5}, {5, columns});
  }
}

TEST(MatMul, TakesRowCountsAroundATileAndABlock) {
  for (const int64_t rows :
       {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 13, 14, 16, 19, 23, 47, 48, 49, 59, 97}) {
    for (const int64_t columns : {8, 70}) ExpectProduct({rows, 3}, {3, columns});
  }
}

TEST(MatMul, TakesAnyDepth) {
  for (const int64_t depth : {1, 2, 13, 1000}) ExpectProduct({5, depth}, {depth, 13});
}

TEST(MatMul, SplitsRowsAndPanelsAmongThreads) {
  ExpectProduct({100, 70}, {70, 100});
  ExpectProduct({2, 200}, {200, 900});
}

TEST(MatMul, BroadcastsBatches) {
  for (const DType dtype : {kF32, kF64}) {
    ExpectProduct({2, 3, 4, 5}, {2, 3, 5, 6}, {2, 3}, dtype);
    ExpectProduct({2, 3, 4, 5}, {5, 6}, {2, 3}, dtype);
    ExpectProduct({4, 5}, {3, 5, 6}, {3}, dtype);
    ExpectProduct({2, 1, 4, 5}, {3, 5, 6}, {2, 3}, dtype);
    ExpectProduct({2, 3, 4, 5}, {2, 1, 5, 6}, {2, 3}, dtype);
    ExpectProduct({3, 1, 4, 5}, {2, 5, 6}, {3, 2}, dtype);
    ExpectProduct({2, 1, 2, 2, 3}, {3, 1, 3, 2}, {2, 3, 2}, dtype);
  }
}

TEST(MatMul, TakesEmptyMatrices) {
  ExpectProduct({0, 3}, {3, 4});
  ExpectProduct({2, 3}, {3, 0});
  ExpectProduct({2, 0}, {0, 4});
  ExpectProduct({0, 2, 3}, {3, 4}, {0});
}

TEST(MatMul, TransposesEitherSideUnderBothNames) {
  const LoDTensor x = RandomTensor(kF32, {2, 7, 5}, 1);
  for (const LoDTensor& y : {RandomTensor(kF32, {5, 13}), RandomTensor(kF32, {2, 5, 13})}) {
    for (const bool left : {false, true}) {
      for (const bool right : {false, true}) {
        const Inputs inputs = {{"X", left ? Transposed(x) : x}, {"Y", right ? Transposed(y) : y}};
        ExpectOut("matmul_v2", inputs, {{"trans_x", left}, {"trans_y", right}},
                  Multiplied(x, y, {2}));
        ExpectOut("matmul", inputs,
                  {{"transpose_X", left}, {"transpose_Y", right}, {"alpha", -0.5f}},
                  Multiplied(x, y, {2}, -0.5));
      }
    }
  }
}

Inputs Factors(const Dims& x, const Dims& y) { return {{"X", Counting(x)}, {"Y", Counting(y)}}; }

TEST(MatMul, DropsTheAxisOfAVectorAsPaddleDoes) {
  for (const char* type : {"matmul", "matmul_v2"}) {
    ExpectOut(type, Factors({3}, {2, 3, 2}), {}, Tensor({2, 2}, {22, 28, 58, 64}));
    ExpectOut(type, Factors({2, 2, 3}, {3}), {}, Tensor({2, 2}, {14, 32, 50, 68}));
    ExpectOut(type, Factors({3}, {3}), {}, Vector({14}));
    ExpectOutput({.type = type,
                  .inputs = Factors({3}, {3}),
                  .outputs = {{"Out", Tensor({}, {14})}},
                  .paddle_version = kPaddle25});
  }
}

TEST(MatMul, V2NeverTransposesAVectorAsInPaddle) {
  const Attrs both = {{"trans_x", true}, {"trans_y", true}};
  ExpectOut("matmul_v2", Factors({3}, {2, 3}), both, Vector({14, 32}));
  ExpectOut("matmul_v2", Factors({3, 2}, {3}), both, Vector({22, 28}));
}

TEST(MatMul, TheOlderOperatorTransposesVectorsAsInPaddle) {
  const AttrDesc left = {"transpose_X", true};
  const AttrDesc right = {"transpose_Y", true};
  ExpectOut("matmul", Factors({3}, {3}), {left, right},
            Tensor({3, 3}, {1, 2, 3, 2, 4, 6, 3, 6, 9}));
  ExpectOut("matmul", Factors({3}, {1, 2}), {left}, Tensor({3, 2}, {1, 2, 2, 4, 3, 6}));
  ExpectOut("matmul", Factors({2, 1}, {3}), {right}, Tensor({2, 3}, {1, 2, 3, 2, 4, 6}));
  ExpectOut("matmul", Factors({2}, {2, 1, 2}), {left}, Tensor({2, 2, 2}, {1, 2, 2, 4, 3, 4, 6, 8}));
  ExpectOut("matmul", Factors({1}, {1, 2}), {left}, Vector({1, 2}));
  ExpectOut("matmul", Factors({2}, {1}), {left}, Vector({1, 2}));
  ExpectRefused("matmul", Factors({3}, {3, 2}), {left}, "inner dimensions 1 and 3 differ");
}

TEST(MatMul, RefusesFactorsThatDoNotMeet) {
  ExpectRefused("matmul_v2", Factors({2, 3}, {4, 2}), {}, "inner dimensions 3 and 4 differ");
  ExpectRefused("matmul_v2", Factors({2, 1, 1}, {3, 1, 1}), {}, "do not broadcast");
  ExpectRefused("matmul_v2", Factors({}, {1}), {}, "scalar");
  ExpectRefused("matmul", {{"X", Zeros({1}, kI32)}, {"Y", Zeros({1}, kI32)}}, {}, "int32",
                ErrorKind::kType);
}

TEST(Mul, FlattensBothSidesAndKeepsTheLoD) {
  for (const DType dtype : {kF32, kF64}) {
    const LoDTensor x = RandomTensor(dtype, {3, 2, 4, 5}, 1).WithLengths({1, 2});
    const LoDTensor wide = RandomTensor(dtype, {40, 13}, 2);
    ExpectOut("mul", {{"X", x}, {"Y", wide}}, {},
              Multiplied(x.Reshaped({3, 40}), wide, {}).WithLoD(x.lod()));

    const LoDTensor y = RandomTensor(dtype, {10, 2, 3, 7}, 3);
    const LoDTensor out = Multiplied(x.Reshaped({6, 20}), y.Reshaped({20, 21}), {});
    ExpectOut("mul", {{"X", x}, {"Y", y}}, {{"x_num_col_dims", 2}, {"y_num_col_dims", 2}},
              out.Reshaped({3, 2, 3, 7}).WithLoD(x.lod()));
  }
}

TEST(Mul, RefusesASplitThatLeavesNoMatrix) {
  ExpectRefused("mul", Factors({2, 3}, {3, 2}), {{"x_num_col_dims", 2}}, "no axis after");
  ExpectRefused("mul", Factors({2, 3}, {3, 2}), {{"y_num_col_dims", 0}}, "y_num_col_dims");
  ExpectRefused("mul", Factors({2, 3, 2}, {3, 2}), {}, "inner dimensions 6 and 3 differ");
}

Variable Times(const std::vector<Variable>& in) { return layers::MatMul(in[0], in[1]); }

Feeds RandomFactors(const Dims& x, const Dims& y, DType dtype = kF32) {
  return {{"x", RandomTensor(dtype, x, 1)}, {"y", RandomTensor(dtype, y, 2)}};
}

TEST(MatMulLibrary, ComputesEachProductInOneCall) {
  for (const DType dtype : {kF32, kF64}) {
    for (const Dims& y : {Dims{5, 6}, Dims{2, 3, 5, 6}}) {
      const Feeds feeds = RandomFactors({2, 3, 4, 5}, y, dtype);
      const LibraryUse use = RunWithLibraries(feeds, Times);
      EXPECT_EQ(use.calls, 1);
      EXPECT_EQ(use.launches, 0);
      EXPECT_EQ(RunWithLibraries(feeds, Times, /*backward=*/true).calls, 2);
    }
  }
}

TEST(MatMulLibrary, StridesAlongTheLongestAxisOfABroadcast) {
  EXPECT_EQ(RunWithLibraries(RandomFactors({7, 1, 4, 5}, {2, 5, 6}), Times).calls, 2);
  EXPECT_EQ(RunWithLibraries(RandomFactors({2, 1, 4, 5}, {7, 5, 6}), Times).calls, 2);
}

TEST(MatMulLibrary, FollowsTheOptions) {
  const Feeds feeds = RandomFactors({4, 5}, {5, 6});
  EXPECT_EQ(RunWithLibraries(feeds, Times).tf32_calls, 0);
  EXPECT_EQ(RunWithLibraries(feeds, Times, false, {.allow_tf32 = true}).tf32_calls, 1);
  EXPECT_EQ(RunWithLibraries(feeds, Times, false, Options::Reference()).calls, 0);
}

TEST(MatMulLibrary, CublasHasEveryFunction) { ExpectComplete(RealCublas()); }

TEST(Products, OfBatchesAndOfVectors) {
  ExpectOut("bmm", {{"X", Counting({2, 1, 2})}, {"Y", Counting({2, 2, 1})}}, {},
            Tensor({2, 1, 1}, {5, 25}));
  const Inputs rows = {{"X", Counting({2, 2})}, {"Y", Tensor({2, 2}, {1, -1, 2, 3})}};
  ExpectOut("dot", rows, {}, Tensor({2, 1}, {-1, 18}));
  ExpectOutput({"dot", rows, {}, {{"Out", Vector({-1, 18})}}, {}, kPaddle25});
  ExpectRefused("dot", {{"X", Zeros({2})}, {"Y", Zeros({3})}}, {}, "has [3]");
}

TEST(Inverse, PivotsAndRefusesASingularMatrix) {
  ExpectOutput({"inverse",
                {{"Input", Tensor({2, 2, 2}, {0, 2, 4, 0, 1, 2, 3, 4})}},
                {},
                {{"Output", Tensor({2, 2, 2}, {0, 0.25, 0.5, 0, -2, 1, 1.5, -0.5})}}});
  ExpectRefused("inverse", {{"Input", Tensor({2, 2}, {1, 2, 2, 4})}}, {}, "singular");
  ExpectRefused("inverse", {{"Input", Zeros({2, 3})}}, {}, "square");
}

TEST(Einsum, ContractsOneOrTwoOperands) {
  const auto expect = [](const std::string& equation, const Inputs& operands,
                         const LoDTensor& out) {
    ExpectOut("einsum", operands, {{"equation", equation}}, out);
  };
  const SlotValue square{"Operands", Counting({2, 2})};
  const SlotValue row{"Operands", Tensor({1, 2}, {10, 1})};
  expect("ij,jk->ki", {square, square}, Tensor({2, 2}, {7, 15, 10, 22}));
  expect("...j, ...j -> ...", {square, row}, Vector({12, 34}));
  expect("ij,kl->jl", {square, row}, Tensor({2, 2}, {40, 4, 60, 6}));
  expect("ba", {square}, Tensor({2, 2}, {1, 3, 2, 4}));
  expect("ii->i", {square}, Vector({1, 4}));
  expect("ii", {square}, Vector({5}));
  expect("ij,kj->i", {square, {"Operands", Zeros({0, 2})}}, Zeros({2}));
  for (const std::string equation : {"i", "ijk", "ij,jk", "ij->k", "ij->ii", "i1", "......"}) {
    ExpectRefused("einsum", {square}, {{"equation", equation}}, "\"");
  }
  ExpectRefused("einsum", {square, {"Operands", Zeros({3})}}, {{"equation", std::string("ij,j")}},
                "axis 0");
}

}  // namespace
}  // namespace skiff::op_test
