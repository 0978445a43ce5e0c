// An operator computes a type that its kernels lack in a wider one.

#include "tests/operators/cases.h"

namespace skiff::op_test {
namespace {

constexpr DType kBFloat16 = DType::kBFloat16;

TEST(NarrowTypes, BFloat16RoundsToEven) {
  // It has 8 significant bits, so from 256 on it holds the even numbers.
  const LoDTensor x = Vector({257, 259, 257.01, -kInfinity, kNaN, 3.4e38});
  const LoDTensor rounded = Vector({256, 260, 258, -kInfinity, kNaN, kInfinity});
  EXPECT_TRUE(Near(x.Cast(kBFloat16).Cast(kF32), rounded, kExact));
  EXPECT_TRUE(CheckOutput(
      {"cast", {{"X", x}}, {{"out_dtype", 22}}, {{"Out", rounded.Cast(kBFloat16)}}, kExact}));
}

TEST(NarrowTypes, ShortIntegersWrapAround) {
  for (const auto& [dtype, highest] : {std::pair(DType::kInt8, 127.0), {DType::kInt16, 32767}}) {
    const LoDTensor x = Vector({highest, -3}, dtype);
    EXPECT_TRUE(CheckOutput({"elementwise_add",
                             {{"X", x}, {"Y", Vector({1}, dtype)}},
                             {},
                             {{"Out", Vector({-highest - 1, -2}, dtype)}}}));
    EXPECT_TRUE(CheckOutput({"less_than",
                             {{"X", x}, {"Y", Vector({0}, dtype)}},
                             {},
                             {{"Out", Vector({0, 1}, DType::kBool)}}}));
    EXPECT_TRUE(CheckOutput(
        {"cast", {{"X", x}}, {{"out_dtype", 6}}, {{"Out", Vector({highest, -3}, kF64)}}}));
    ExpectRefused("softmax", {{"X", x}}, {}, "is int", ErrorKind::kType);
  }
}

TEST(NarrowTypes, AnEmbeddingMayHoldIntegers) {
  for (const DType ids : {kI32, kI64}) {
    EXPECT_TRUE(CheckOutput(
        {"lookup_table_v2",
         {{"W", Tensor({2, 2}, {1, 2, -128, 127}, DType::kInt8)}, {"Ids", Vector({1}, ids)}},
         {},
         {{"Out", Tensor({1, 2}, {-128, 127}, DType::kInt8)}}}));
  }
}

TEST(NarrowTypes, ResizedBytesAreTruncated) {
  constexpr DType kBytes = DType::kUint8;
  EXPECT_TRUE(CheckOutput(
      {"bilinear_interp_v2",
       {{"X", Tensor({1, 1, 2, 2}, {0, 255, 10, 21}, kBytes)}},
       {{"out_h", 3}, {"out_w", 3}},
       {{"Out", Tensor({1, 1, 3, 3}, {0, 127, 255, 5, 71, 138, 10, 15, 21}, kBytes)}}}));
}

TEST(NarrowTypes, OneDnnsMarkForBFloat16ChangesNothing) {
  EXPECT_TRUE(CheckOutput({"relu",
                           {{"X", Vector({-1, 2}, kBFloat16)}},
                           {{"mkldnn_data_type", "bfloat16"}},
                           {{"Out", Vector({0, 2}, kBFloat16)}}}));
}

TEST(NarrowTypes, HalvesAreNotTrained) {
  const LoDTensor half = Vector({1}, kF16);
  ExpectRefused("sgd", {{"Param", half}, {"Grad", half}, {"LearningRate", half}}, {},
                "train it in float32", ErrorKind::kType);
}

TEST(NarrowTypes, AnAttributeMayNameOne) {
  for (const DType dtype : {kBFloat16, DType::kInt8, DType::kInt16}) {
    EXPECT_TRUE(
        CheckOutput({"fill_constant",
                     {},
                     {{"shape", Ints{2}}, {"value", -3.0f}, {"dtype", static_cast<int>(dtype)}},
                     {{"Out", Vector({-3, -3}, dtype)}}}));
  }
}

TEST(NarrowTypes, HalvesAreComputedInFloat32) {
  for (const DType half : {kF16, kBFloat16}) {
    EXPECT_TRUE(CheckOutput(
        {"softmax", {{"X", Vector({3, 3}, half)}}, {}, {{"Out", Vector({0.5, 0.5}, half)}}}));
    // Mixed precision leaves the parameters in float32.
    EXPECT_TRUE(CheckOutput(
        {"layer_norm",
         {{"X", Tensor({1, 2}, {2, 6}, half)}, {"Scale", Vector({2, 3})}, {"Bias", Vector({1, 1})}},
         {},
         {{"Y", Tensor({1, 2}, {-1, 4}, half)}}}));
    EXPECT_TRUE(CheckOutput({"masked_select",
                             {{"X", Vector({1, 2}, half)}, {"Mask", Vector({0, 1}, DType::kBool)}},
                             {},
                             {{"Y", Vector({2}, half)}}}));
  }
  EXPECT_TRUE(CheckOutput(
      {"matmul_v2",
       {{"X", Tensor({1, 2}, {1, -1}, kF16)}, {"Y", Tensor({2, 1}, {100'003, 100'000})}},
       {},
       {{"Out", Tensor({1, 1}, {3}, kF16)}}}));
  ExpectRefused("elementwise_add", {{"X", Vector({1}, kF16)}, {"Y", Vector({1}, kF64)}}, {}, "but",
                ErrorKind::kType);
}

}  // namespace
}  // namespace skiff::op_test
