#include "skiff/dtype.h"

#include <vector>

#include "framework/check.h"

namespace skiff {

std::string ToString(DType dtype) {
  switch (dtype) {
    case DType::kBool: return "bool";
    case DType::kInt32: return "int32";
    case DType::kInt64: return "int64";
    case DType::kFloat16: return "float16";
    case DType::kFloat32: return "float32";
    case DType::kFloat64: return "float64";
    case DType::kUint8: return "uint8";
  }
  return Format("Paddle type {}", static_cast<int>(dtype));
}

int64_t SizeOf(DType dtype) {
  switch (dtype) {
    case DType::kBool:
    case DType::kUint8: return 1;
    case DType::kFloat16: return 2;
    case DType::kInt32:
    case DType::kFloat32: return 4;
    case DType::kInt64:
    case DType::kFloat64: return 8;
  }
  Fail(ErrorKind::kUnsupported, "{} is not one of {}", dtype, DTypeSet(kAllTypes));
}

std::string ToString(DTypeSet types) {
  std::vector<std::string> names;
  for (const DType dtype : {DType::kFloat16, DType::kFloat32, DType::kFloat64, DType::kInt32,
                            DType::kInt64, DType::kUint8, DType::kBool}) {
    if (types.contains(dtype)) names.push_back(ToString(dtype));
  }
  return JoinAlternatives(names);
}

void ThrowWrongType(DType found, DTypeSet expected) {
  Fail(ErrorKind::kType, "found {}, expected {}", found, expected);
}

}  // namespace skiff
