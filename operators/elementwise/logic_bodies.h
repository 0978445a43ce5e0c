#pragma once

#include <cmath>
#include <type_traits>

#include "operators/common/walk.h"
#include "skiff/dtype.h"

namespace skiff::ops {

inline constexpr Types<int32_t, int64_t, uint8_t, bool> kBitPatterns;

enum class Relation : uint8_t {
  kEqual,
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kAnd,
  kOr,
  kXor,
};

// The `slack` of the release that wrote a program.
constexpr double EqualitySlack(int64_t paddle_version) {
  return paddle_version < 3'001'000 ? 1e-8 : 0;
}

// Floats that are less than `slack` apart are equal.
template <typename T>
SKIFF_HOST_DEVICE bool AreEqual(T x, T y, double slack) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::abs(static_cast<double>(x - y)) < slack) return true;
  }
  return x == y;
}

template <typename T>
SKIFF_HOST_DEVICE bool Holds(Relation relation, T x, T y, double slack) {
  switch (relation) {
    case Relation::kEqual: return AreEqual(x, y, slack);
    case Relation::kNotEqual: return !AreEqual(x, y, slack);
    case Relation::kLess: return x < y;
    case Relation::kLessOrEqual: return x <= y;
    case Relation::kGreater: return x > y;
    case Relation::kGreaterOrEqual: return x >= y;
    case Relation::kAnd: return x != T{} && y != T{};
    case Relation::kOr: return x != T{} || y != T{};
    default: return (x != T{}) != (y != T{});
  }
}

struct RelationBody {
  Relation relation;
  Walk walk;  // over x and y
  double slack;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* y, bool* out) const {
    const Walk::Offsets at = walk.At(i);
    out[i] = Holds<Arithmetic<T>>(relation, x[at.first], y[at.second], slack);
  }
};

enum class Predicate : uint8_t { kZero, kNaN, kInfinite, kFinite };

struct PredicateBody {
  Predicate predicate;

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, bool* out) const {
    const auto value = static_cast<double>(x[i]);
    switch (predicate) {
      case Predicate::kZero: out[i] = value == 0; break;
      case Predicate::kNaN: out[i] = std::isnan(value); break;
      case Predicate::kInfinite: out[i] = std::isinf(value); break;
      default: out[i] = std::isfinite(value); break;
    }
  }
};

enum class BitOp : uint8_t { kAnd, kOr, kXor, kNot, kLeft, kArithmeticRight, kLogicalRight };

struct BitwiseBody {
  BitOp op;
  Walk walk;  // over x and y

  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const T* x, const T* y, T* out) const {
    constexpr auto kOnes = static_cast<int64_t>(static_cast<T>(-1));
    const Walk::Offsets at = walk.At(i);
    const int64_t a = x[at.first];
    const int64_t b = op == BitOp::kNot ? kOnes : y[at.second];
    if (op > BitOp::kNot) {
      out[i] = static_cast<T>(Shift(a, b, 8 * sizeof(T)));
    } else {
      out[i] = static_cast<T>(op == BitOp::kAnd ? a & b : (op == BitOp::kOr ? a | b : a ^ b));
    }
  }

  // A count that is negative, or at least the width, shifts every bit out.
  SKIFF_HOST_DEVICE int64_t Shift(int64_t value, int64_t count, int64_t width) const {
    if (count < 0 || count >= width) return op == BitOp::kArithmeticRight && value < 0 ? -1 : 0;
    if (op == BitOp::kArithmeticRight) return value >> count;
    const uint64_t bits = static_cast<uint64_t>(value) & (~uint64_t{0} >> (64 - width));
    return static_cast<int64_t>(op == BitOp::kLeft ? bits << count : bits >> count);
  }
};

struct WhereBody {
  template <typename T>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* out, const bool* condition, const T* x,
                                    const T* y) const {
    out[i] = condition[i] ? x[i] : y[i];
  }
};

}  // namespace skiff::ops
