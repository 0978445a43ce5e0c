// Special functions that the standard library lacks, or lacks on a GPU. All work in double.

#pragma once

#include <cmath>
#include <limits>
#include <numbers>

#include "skiff/element.h"

namespace skiff::ops::special {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

// log |Γ(x)|.
SKIFF_HOST_DEVICE inline double LogGamma(double x) {
#ifdef __CUDA_ARCH__
  return lgamma(x);
#else
  int sign = 0;  // std::lgamma would store it in a global variable, which threads share.
  return lgamma_r(x, &sign);
#endif
}

// Halley's method, from Winitzki's approximation, whose relative error is below 0.2%. Near ±1 the
// residual is taken from erfc, which keeps its digits there.
SKIFF_HOST_DEVICE inline double InverseErf(double y) {
  const double size = std::abs(y);
  if (!(size < 1)) return size == 1 ? y * kInfinity : kNaN;
  constexpr double kShape = 0.147;
  const double logarithm = std::log1p(-size) + std::log1p(size);
  const double centre = 2 / (std::numbers::pi * kShape) + logarithm / 2;
  double x =
      size < 0.1 ? size : std::sqrt(std::sqrt(centre * centre - logarithm / kShape) - centre);
  for (int iteration = 0; iteration < 4; ++iteration) {
    const double residual = size < 0.5 ? std::erf(x) - size : (1 - size) - std::erfc(x);
    x -= residual / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x) + x * residual);
  }
  return std::copysign(x, y);
}

// The Euler-Maclaurin corrections to Σ (x + k)⁻ˢ over k ≥ 0, in units of x⁻ˢ. The first that is
// left out is below 1e-16 if x is at least 20 + 2 s.
SKIFF_HOST_DEVICE inline double SeriesCorrection(double s, double x) {
  const auto next = [&](int k, double ratio_of_bernoulli_numbers, double rest) {
    return 1 - (s + 2 * k - 1) * (s + 2 * k) / (x * x) * ratio_of_bernoulli_numbers * rest;
  };
  const double tail = next(4, 5.0 / 198, next(5, 691.0 / 27300, next(6, 35.0 / 1382, 1)));
  return 0.5 + s / (12 * x) * next(1, 1.0 / 60, next(2, 1.0 / 42, next(3, 1.0 / 40, tail)));
}

// The Hurwitz zeta function Σ (x + k)⁻ˢ over k ≥ 0, for x > 0. For s = 1, where that diverges, it
// gives the finite part, which is -digamma(x).
SKIFF_HOST_DEVICE inline double Zeta(double s, double x) {
  double sum = 0;
  while (x < 20 + 2 * s) sum += std::pow(x++, -s);
  const double integral = s == 1 ? -std::log(x) : std::pow(x, 1 - s) / (s - 1);
  return sum + integral + std::pow(x, -s) * SeriesCorrection(s, x);
}

// Derivative n + 1 of log Γ, which is (-1)ⁿ⁺¹ n! ζ(n + 1, x).
SKIFF_HOST_DEVICE inline double Polygamma(int n, double x) {
  const double s = n + 1;
  const double sign = n % 2 == 0 ? -1 : 1;
  double factor = sign;
  for (int k = 2; k <= n; ++k) factor *= k;
  if (!(x <= 0)) return factor * Zeta(s, x);
  const double fraction = x - std::floor(x);
  if (!(fraction > 0)) return n == 0 && x != 0 ? kNaN : sign * kInfinity;
  // The terms below zero are those from 1 - fraction up to -x, mirrored.
  return factor * (Zeta(s, fraction) + sign * (Zeta(s, 1 - fraction) - Zeta(s, 1 - x)));
}

// exp(-|x|) times the modified Bessel function of the first kind, of order 0 or 1. The asymptotic
// series diverges, but from |x| = 25 on its terms fall below the rounding error first.
SKIFF_HOST_DEVICE inline double ScaledBessel(int order, double x) {
  const double size = std::abs(x);
  const bool is_small = size < 25;
  double term = is_small && order == 1 ? size / 2 : 1;
  double sum = term;
  for (int k = 1; std::abs(term) > kEpsilon * sum; ++k) {
    term *= is_small ? size * size / (4 * k * (k + order))
                     : ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
    sum += term;
  }
  sum *= is_small ? std::exp(-size) : 1 / std::sqrt(2 * std::numbers::pi * size);
  return order == 1 ? std::copysign(sum, x) : sum;
}

SKIFF_HOST_DEVICE inline double Bessel(int order, double x) {
  if (std::isinf(x)) return order == 1 ? x : kInfinity;
  const double root = std::exp(std::abs(x) / 2);  // The whole factor would overflow too early.
  return ScaledBessel(order, x) * root * root;
}

// The regularised upper incomplete gamma function Q(a, x): by the power series of 1 - Q below
// x = a + 1, and by Legendre's continued fraction above. Both need some √a terms, so a is limited.
SKIFF_HOST_DEVICE inline double UpperGamma(double a, double x) {
  constexpr double kMaxShape = 1e9;
  if (!(a >= 0) || !(x >= 0) || a > kMaxShape) return kNaN;
  if (x == 0) return 1;
  if (a == 0 || std::isinf(x)) return 0;
  const double density = std::exp(a * std::log(x) - x - LogGamma(a));
  if (density == 0) return x < a ? 1 : 0;
  if (x < a + 1) {
    double term = 1;
    double sum = 1;
    for (int k = 1; term > kEpsilon * sum; ++k) sum += term *= x / (a + k);
    return 1 - density * sum / a;
  }
  double numerator_ratio = kInfinity;  // Lentz's method keeps the ratios of successive convergents.
  double denominator_ratio = 1 / (x + 1 - a);
  double fraction = denominator_ratio;
  double change = 0;
  for (int k = 1; std::abs(change - 1) > 4 * kEpsilon; ++k) {
    const double partial = k * (a - k);
    const double offset = x + 2 * k + 1 - a;
    denominator_ratio = 1 / (offset + partial * denominator_ratio);
    numerator_ratio = offset + partial / numerator_ratio;
    change = numerator_ratio * denominator_ratio;
    fraction *= change;
  }
  return density * fraction;
}

}  // namespace skiff::ops::special
