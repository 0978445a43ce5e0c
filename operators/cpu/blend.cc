#include "operators/cpu/blend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/blend.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

// The scalar version, for rows that are much shorter than a vector.
void BlendElements(const float* from, std::span<const int64_t> starts, Terms terms, float* to,
                   int64_t columns) {
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row + 1 < std::ssize(starts); ++row) {
      float sum = 0;
      for (int64_t k = starts[row]; k < starts[row + 1]; ++k) {
        sum += static_cast<float>(terms.weights[k]) * from[terms.sources[k] * columns + column];
      }
      to[row * columns + column] = sum;
    }
  }
}

}  // namespace

void BlendRows(const float* from, std::span<const int64_t> starts, Terms terms, float* to,
               int64_t columns) {
  if (columns < 4) {
    BlendElements(from, starts, terms, to, columns);
    return;
  }
  const auto weight = [&](int64_t k) SKIFF_LAMBDA {
    return hn::Set(Full(), static_cast<float>(terms.weights[k]));
  };
  for (int64_t row = 0; row + 1 < std::ssize(starts); ++row, to += columns) {
    const int64_t first = starts[row];
    const int64_t end = starts[row + 1];
    // Linear interpolation, whose two terms can stay in registers.
    if (end - first == 2) {
      const float* a = from + terms.sources[first] * columns;
      const float* b = from + terms.sources[first + 1] * columns;
      const auto share_a = weight(first);
      const auto share_b = weight(first + 1);
      ForEachVector(columns, [&](auto access, int64_t i) SKIFF_LAMBDA {
        access.Store(hn::MulAdd(share_b, access.Load(b + i), hn::Mul(share_a, access.Load(a + i))),
                     to + i);
      });
      continue;
    }
    ForEachVector(columns, [&](auto access, int64_t i) SKIFF_LAMBDA {
      auto sum = hn::Zero(Full());
      for (int64_t k = first; k < end; ++k) {
        sum = hn::MulAdd(weight(k), access.Load(from + terms.sources[k] * columns + i), sum);
      }
      access.Store(sum, to + i);
    });
  }
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(BlendRows);

void BlendRows(const float* from, std::span<const int64_t> starts, Terms terms, float* to,
               int64_t columns) {
  HWY_DYNAMIC_DISPATCH(BlendRows)(from, starts, terms, to, columns);
}

}  // namespace skiff::ops::cpu
#endif
