#include "operators/statistics/keys.h"

namespace skiff::ops {

std::vector<Key> KeysOf(const Operand& input) {
  if (IsFloat(input.dtype)) {
    const LoDTensor wide = input.value->Cast(DType::kFloat64);
    return {wide.data<double>().begin(), wide.data<double>().end()};
  }
  const LoDTensor wide = input.value->Cast(DType::kInt64);
  return {wide.data<int64_t>().begin(), wide.data<int64_t>().end()};
}

LoDTensor FromKeys(DType dtype, const Dims& dims, const std::vector<Key>& keys) {
  if (IsFloat(dtype))
    return LoDTensor::From(dims, std::vector<double>(keys.begin(), keys.end())).Cast(dtype);
  return LoDTensor::From(dims, Dims(keys.begin(), keys.end())).Cast(dtype);
}

}  // namespace skiff::ops
