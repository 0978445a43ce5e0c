#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace skiff {

// The extents of a tensor. In a `VarDesc`, as in files, -1 is an unknown extent.
using Dims = std::vector<int64_t>;

// An integer that may be unknown until run time. Arithmetic carries "unknown" along and throws on
// overflow, so one shape rule serves at build time and at run time.
class Dim {
 public:
  constexpr Dim() = default;  // unknown
  // NOLINTNEXTLINE(google-explicit-constructor): rules mix dims and integers freely.
  constexpr Dim(int64_t value) : value_(value == kUnknown ? value + 1 : value) {}

  constexpr bool known() const { return value_ != kUnknown; }
  // Throws if unknown.
  int64_t value() const;

  // Whether it is known to be equal.
  constexpr bool Is(int64_t value) const { return known() && value_ == value; }

  // These are false only when the claim is certainly wrong, which is what a rule's checks need.
  constexpr bool MayBe(Dim other) const { return !known() || !other.known() || *this == other; }
  constexpr bool MayBeAtLeast(int64_t least) const { return !known() || value_ >= least; }
  constexpr bool MayBeMultipleOf(int64_t n) const { return !known() || value_ % n == 0; }

  // This dim if it is known, else `other`.
  constexpr Dim Or(Dim other) const { return known() ? *this : other; }

  // Unknown equals unknown here: a check should use `MayBe`.
  friend constexpr bool operator==(Dim a, Dim b) = default;

 private:
  static constexpr int64_t kUnknown = std::numeric_limits<int64_t>::min();

  int64_t value_ = kUnknown;
};

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator*(Dim a, Dim b);
Dim operator/(Dim a, Dim b);  // rounds down

using Shape = std::vector<Dim>;

// Negative extents become unknown.
Shape ToShape(std::span<const int64_t> dims);
// Unknown extents become -1.
Dims ToDims(std::span<const Dim> shape);

// The product of the extents. Throws on overflow, even where another extent is zero.
Dim Numel(std::span<const Dim> shape);
int64_t Numel(std::span<const int64_t> dims);

// Whether the ranks are equal and no two known extents differ.
bool MayBeEqual(std::span<const Dim> a, std::span<const Dim> b);

std::string ToString(Dim dim);                     // "3" or "?"
std::string ToString(std::span<const Dim> shape);  // "[?, 3]"
std::string ToString(std::span<const int64_t> dims);

}  // namespace skiff
#pragma GCC visibility pop
