#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)
namespace skiff {

// The index of a block of the same program.
struct BlockRef {
  int32_t index = 0;

  friend bool operator==(BlockRef, BlockRef) = default;
};

// The name of a variable that holds the attribute's value.
struct VarRef {
  std::string name;

  friend bool operator==(const VarRef&, const VarRef&) = default;
};

struct Complex {
  double real = 0;
  double imag = 0;

  friend bool operator==(Complex, Complex) = default;
};

// A number that carries its own type.
struct Scalar {
  std::variant<bool, int64_t, double, Complex> value;

  friend bool operator==(const Scalar&, const Scalar&) = default;
};

// The value of an operator's attribute. The alternatives are in the order of Paddle's AttrType.
using Attribute =
    std::variant<int32_t, float, std::string, std::vector<int32_t>, std::vector<float>,
                 std::vector<std::string>, bool, std::vector<bool>, BlockRef, int64_t,
                 std::vector<BlockRef>, std::vector<int64_t>, std::vector<double>, VarRef,
                 std::vector<VarRef>, double, Scalar, std::vector<Scalar>>;

// Paddle's name for the type, such as "INTS".
std::string_view TypeName(const Attribute& attribute);

// For messages: a number, a string or a list of numbers as it is written, and else the type.
std::string AttributeText(const Attribute& attribute);

// The value as T, which is bool, int64_t, float, double, std::string, BlockRef, or a vector of
// int64_t, float, double, std::string or Scalar. BOOLEAN, INT and LONG convert into each other, and
// so do FLOAT and FLOAT64, alone or in lists. Anything else throws `ErrorKind::kType`.
template <typename T>
[[gnu::visibility("default")]] T AttributeAs(const Attribute& attribute);

}  // namespace skiff
#pragma GCC visibility pop
