#include "skiff/dtype.h"

#include <algorithm>
#include <array>
#include <vector>

#include "framework/check.h"

namespace skiff {
namespace {

using Kind = DTypeInfo::Kind;

constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {DType::kFloat16, Kind::kFloat, 2, "float16", "f2", "FP16"},
    {DType::kBFloat16, Kind::kBFloat, 2, "bfloat16", "", "BF16"},
    {DType::kFloat32, Kind::kFloat, 4, "float32", "f4", "FP32"},
    {DType::kFloat64, Kind::kFloat, 8, "float64", "f8", "FP64"},
    {DType::kInt8, Kind::kSigned, 1, "int8", "i1", "INT8"},
    {DType::kInt16, Kind::kSigned, 2, "int16", "i2", "INT16"},
    {DType::kInt32, Kind::kSigned, 4, "int32", "i4", "INT32"},
    {DType::kInt64, Kind::kSigned, 8, "int64", "i8", "INT64"},
    {DType::kUint8, Kind::kUnsigned, 1, "uint8", "u1", "UINT8"},
    {DType::kBool, Kind::kBool, 1, "bool", "b1", "BOOL"},
});

const DTypeInfo* FindInfo(DType dtype) {
  const auto* found = std::ranges::find(kDTypes, dtype, &DTypeInfo::dtype);
  return found == kDTypes.end() ? nullptr : found;
}

}  // namespace

std::span<const DTypeInfo> AllDTypes() { return kDTypes; }

const DTypeInfo& InfoOf(DType dtype) {
  if (const DTypeInfo* info = FindInfo(dtype)) return *info;
  Fail(ErrorKind::kUnsupported, "{} is not one of {}", dtype, DTypeSet(kTensorTypes));
}

std::string ToString(DType dtype) {
  const DTypeInfo* info = FindInfo(dtype);
  return info != nullptr ? std::string(info->name)
                         : Format("Paddle type {}", static_cast<int>(dtype));
}

int64_t SizeOf(DType dtype) { return InfoOf(dtype).size; }

std::string ToString(DTypeSet types) {
  std::vector<std::string> names;
  for (const DTypeInfo& info : kDTypes) {
    if (types.contains(info.dtype)) names.emplace_back(info.name);
  }
  return JoinAlternatives(names);
}

void internal::ThrowWrongType(DType found, DTypeSet expected) {
  Fail(ErrorKind::kType, "found {}, expected {}", found, expected);
}

}  // namespace skiff
