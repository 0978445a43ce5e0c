// Making and comparing tensors.

#include <cmath>
#include <random>
#include <stdexcept>

#include "skiff/op_test.h"

namespace skiff::op_test {
namespace {

Dims IndexOf(int64_t position, const Dims& dims) {
  Dims index(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; position /= dims[axis])
    index[axis] = position % dims[axis];
  return index;
}

template <typename T>
bool Passes(T got, T expected, Tolerance tolerance) {
  if (got == expected) return true;
  const auto g = static_cast<double>(got);
  const auto e = static_cast<double>(expected);
  if (!std::isfinite(e)) return std::isnan(e) && std::isnan(g);
  // Two different 64-bit integers may be the same double.
  return g != e && std::abs(g - e) <= tolerance.absolute + tolerance.relative * std::abs(e);
}

}  // namespace

Tolerance DefaultTolerance(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return {1e-3, 1e-3};
    case DType::kBFloat16: return {8e-3, 8e-3};
    case DType::kFloat32: return {1e-5, 1e-5};
    case DType::kFloat64: return {1e-12, 1e-12};
    default: return kExact;
  }
}

::testing::AssertionResult Near(const LoDTensor& got, const LoDTensor& expected,
                                std::optional<Tolerance> tolerance) {
  if (got.meta() != expected.meta()) {
    return ::testing::AssertionFailure()
           << "got " << ToString(got.meta()) << " with the LoD " << ToString(got.lod())
           << ", expected " << ToString(expected.meta()) << " with " << ToString(expected.lod());
  }
  const Tolerance allowed = tolerance.value_or(DefaultTolerance(got.dtype()));
  ::testing::AssertionResult result = ::testing::AssertionSuccess();
  Visit(kTensorTypes, got.dtype(), [&]<typename T>() {
    const std::span<const T> gots = got.data<T>();
    const std::span<const T> wanted = expected.data<T>();
    for (size_t i = 0; i < gots.size() && result; ++i) {
      if (Passes(gots[i], wanted[i], allowed)) continue;
      result = ::testing::AssertionFailure()
               << "element " << ToString(IndexOf(static_cast<int64_t>(i), got.dims())) << " is "
               << +gots[i] << ", expected " << +wanted[i];
    }
  });
  return result;
}

LoDTensor RandomTensor(DType dtype, const Dims& dims, uint32_t seed, double low, double high) {
  // The standard specifies the output of the engine, but not that of a distribution, so none is
  // used.
  std::mt19937 engine(seed);
  LoDTensor tensor(DType::kFloat64, dims);
  for (double& value : tensor.data<double>())
    value = low + (high - low) * static_cast<double>(engine()) * 0x1p-32;
  return tensor.Cast(dtype);
}

LoDTensor Tabulate(DType dtype, const Dims& dims,
                   const std::function<double(const Dims&)>& formula) {
  LoDTensor tensor(DType::kFloat64, dims);
  int64_t position = 0;
  for (double& value : tensor.data<double>()) value = formula(IndexOf(position++, dims));
  return tensor.Cast(dtype);
}

double At(const LoDTensor& tensor, const Dims& index) {
  const Dims& dims = tensor.dims();
  int64_t position = 0;
  bool inside = index.size() == dims.size();
  for (size_t axis = 0; inside && axis < dims.size(); ++axis) {
    inside = index[axis] >= 0 && index[axis] < dims[axis];
    position = position * dims[axis] + index[axis];
  }
  if (!inside) throw std::out_of_range(ToString(index) + " is not in " + ToString(dims));
  double value = 0;
  Visit(kTensorTypes, tensor.dtype(), [&]<typename T>() {
    value = static_cast<double>(tensor.data<T>()[static_cast<size_t>(position)]);
  });
  return value;
}

}  // namespace skiff::op_test
