// Shorthand that the operators' tests share. Where a comment says that values are Paddle's, they
// come from Paddle 2.6.2 on the CPU.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <numeric>
#include <string>
#include <vector>

#include "skiff/op_registry.h"
#include "skiff/op_test.h"

namespace skiff::op_test {

using Attrs = std::vector<AttrDesc>;
using Inputs = std::vector<SlotValue>;
using Ints = std::vector<int32_t>;
using Floats = std::vector<float>;
using Doubles = std::vector<double>;

inline constexpr DType kF16 = DType::kFloat16;
inline constexpr DType kF32 = DType::kFloat32;
inline constexpr DType kF64 = DType::kFloat64;
inline constexpr DType kI32 = DType::kInt32;
inline constexpr DType kI64 = DType::kInt64;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// Since this Paddle, a scalar has rank 0 and not the shape [1].
inline constexpr int64_t kPaddle25 = 2'005'000;

inline int64_t Product(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
}

inline LoDTensor Tensor(const Dims& dims, const Doubles& values, DType dtype = kF32) {
  return LoDTensor::From(dims, values).Cast(dtype);
}

inline LoDTensor Vector(const Doubles& values, DType dtype = kF32) {
  return Tensor({std::ssize(values)}, values, dtype);
}

// An image of one row.
inline LoDTensor Row(const Doubles& values) {
  return Tensor({1, 1, 1, std::ssize(values)}, values);
}

// 1, 2, 3, ... in row-major order, so that no element can stand in for another.
inline LoDTensor Counting(const Dims& dims, DType dtype = kF32) {
  Doubles values(Product(dims));
  std::iota(values.begin(), values.end(), 1.0);
  return Tensor(dims, values, dtype);
}

inline LoDTensor Zeros(const Dims& dims, DType dtype = kF32) {
  return Tensor(dims, Doubles(Product(dims)), dtype);
}

inline Doubles Elements(const LoDTensor& tensor) {
  const LoDTensor wide = tensor.Cast(kF64);
  return {wide.data<double>().begin(), wide.data<double>().end()};
}

inline LoDTensor ChannelsLast(const LoDTensor& image) {
  const Dims& d = image.dims();
  return Tabulate(image.dtype(), {d[0], d[2], d[3], d[1]},
                  [&](const Dims& i) { return At(image, {i[0], i[3], i[1], i[2]}); });
}

// For a sum of n products of values in [-1, 1]. Its partial sums are of the order of √n, and n
// roundings of those add up, as a random walk, to the order of n ε.
inline Tolerance SumTolerance(DType dtype, int64_t n) {
  Tolerance tolerance = DefaultTolerance(dtype);
  if (dtype != kF32) return tolerance;
  const double drift = static_cast<double>(n) * std::numeric_limits<float>::epsilon();
  tolerance.absolute = std::max(tolerance.absolute, drift);
  return tolerance;
}

// Checks the first two derivatives too, if the operator has a gradient.
inline void ExpectOutput(const OpCase& test) {
  EXPECT_TRUE(CheckOutput(test));
  if (!IsDifferentiable(BuiltinOps().Get(test.type))) return;
  EXPECT_TRUE(CheckGrad(test));
  EXPECT_TRUE(CheckDoubleGrad(test));
}

// The same for an operator with a first derivative only. The second must be refused by name.
inline void ExpectFirstOrder(const OpCase& test) {
  EXPECT_TRUE(CheckOutput(test));
  EXPECT_TRUE(CheckGrad(test));
  const std::string refusal = CheckDoubleGrad(test).message();
  EXPECT_NE(refusal.find(test.type + "_grad (op"), std::string::npos) << refusal;
  EXPECT_NE(refusal.find("it has no gradient"), std::string::npos) << refusal;
}

// For an operator whose only output of interest is Out.
inline void ExpectOut(const std::string& type, const Inputs& inputs, const Attrs& attrs,
                      const LoDTensor& out, std::optional<Tolerance> tolerance = {}) {
  ExpectOutput({type, inputs, attrs, {{"Out", out}}, tolerance});
}

inline void ExpectRefused(const std::string& type, const Inputs& inputs, const Attrs& attrs,
                          std::string_view fragment, ErrorKind kind = ErrorKind::kValue) {
  EXPECT_TRUE(CheckRefused({type, inputs, attrs}, kind, fragment)) << fragment;
}

}  // namespace skiff::op_test
