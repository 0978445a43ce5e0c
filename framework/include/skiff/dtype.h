#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "skiff/element.h"

#pragma GCC visibility push(default)
namespace skiff {

// An element type, numbered as in Paddle's files. A `VarDesc` may hold one of Paddle's other
// numbers; a tensor never does.
enum class DType : uint8_t {
  kBool = 0,
  kInt16 = 1,
  kInt32 = 2,
  kInt64 = 3,
  kFloat16 = 4,
  kFloat32 = 5,
  kFloat64 = 6,
  kUint8 = 20,
  kInt8 = 21,
  kBFloat16 = 22,
};

// What skiff and the formats that it speaks know about one element type.
struct DTypeInfo {
  enum class Kind : uint8_t { kBool, kSigned, kUnsigned, kFloat, kBFloat };

  DType dtype;
  Kind kind;
  int64_t size;               // in bytes
  std::string_view name;      // NumPy's, such as "float32"
  std::string_view npy_code;  // in an .npy header, after the byte order; empty if NumPy lacks it
  std::string_view protocol_name;  // in the Open Inference Protocol
};

// One row for each type that a tensor can hold.
std::span<const DTypeInfo> AllDTypes();

// Throws for a type that tensors cannot hold.
const DTypeInfo& InfoOf(DType dtype);

// NumPy's name for the type, such as "float32".
std::string ToString(DType dtype);

// Bytes per element. Throws for a type that tensors cannot hold.
int64_t SizeOf(DType dtype);

template <typename T>
consteval DType DTypeOf() {
  if (std::is_same_v<T, bool>) return DType::kBool;
  if (std::is_same_v<T, int32_t>) return DType::kInt32;
  if (std::is_same_v<T, int64_t>) return DType::kInt64;
  if (std::is_same_v<T, Float16>) return DType::kFloat16;
  if (std::is_same_v<T, float>) return DType::kFloat32;
  if (std::is_same_v<T, double>) return DType::kFloat64;
  if (std::is_same_v<T, uint8_t>) return DType::kUint8;
  if (std::is_same_v<T, int8_t>) return DType::kInt8;
  if (std::is_same_v<T, int16_t>) return DType::kInt16;
  if (std::is_same_v<T, BFloat16>) return DType::kBFloat16;
  throw "not an element type";  // NOLINT(hicpp-exception-baseclass): stops the compilation
}

// A set of element types, known at compile time.
template <typename... Ts>
struct Types {};

inline constexpr Types<float, double> kFloats;
inline constexpr Types<Float16, float, double> kFloatsAndHalf;
inline constexpr Types<int32_t, int64_t> kIndices;
inline constexpr Types<Float16, float, double, int32_t, int64_t> kNumbers;
// All that a kernel can meet. The other types reach it as `WideType` of them.
inline constexpr Types<Float16, float, double, int32_t, int64_t, uint8_t, bool> kAllTypes;
// All that a tensor can hold.
inline constexpr Types<Float16, BFloat16, float, double, int8_t, int16_t, int32_t, int64_t, uint8_t,
                       bool>
    kTensorTypes;

// The same at run time.
class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  template <typename... Ts>
  constexpr DTypeSet(Types<Ts...> /*types*/)  // NOLINT(google-explicit-constructor)
      : bits_((Bit(DTypeOf<Ts>()) | ...)) {}

  constexpr bool empty() const { return bits_ == 0; }
  constexpr bool contains(DType dtype) const { return (bits_ & Bit(dtype)) != 0; }

 private:
  static constexpr uint64_t Bit(DType dtype) {
    const auto number = static_cast<unsigned>(dtype);
    return number < 64 ? uint64_t{1} << number : 0;
  }

  uint64_t bits_ = 0;
};

// The type in which an operator computes if it has no kernel for `dtype`. It holds every value of
// that exactly.
constexpr DType WideType(DType dtype) {
  if (DTypeSet(Types<Float16, BFloat16>{}).contains(dtype)) return DType::kFloat32;
  if (DTypeSet(Types<int8_t, uint8_t, int16_t>{}).contains(dtype)) return DType::kInt32;
  return dtype;
}

constexpr bool IsFloat(DType dtype) { return DTypeSet(kFloats).contains(WideType(dtype)); }
constexpr bool IsHalf(DType dtype) { return IsFloat(dtype) && dtype != WideType(dtype); }

// "float32 or float64".
std::string ToString(DTypeSet types);

namespace internal {
[[noreturn]] void ThrowWrongType(DType found, DTypeSet expected);
}  // namespace internal

// Calls `function.operator()<T>()` for the T among `types` that `dtype` names.
template <typename... Ts, typename Function>
void Visit(Types<Ts...> types, DType dtype, Function&& function) {
  const bool found =
      ((dtype == DTypeOf<Ts>() && (function.template operator()<Ts>(), true)) || ...);
  if (!found) internal::ThrowWrongType(dtype, types);
}

}  // namespace skiff
#pragma GCC visibility pop
