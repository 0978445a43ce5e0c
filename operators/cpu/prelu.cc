#include "operators/cpu/prelu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/prelu.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {

void Prelu(const float* x, const Rows& slopes, float* out, int64_t rows, int64_t columns) {
  const bool uniform = slopes.uniform;
  for (int64_t row = 0; row < rows; ++row, x += columns, out += columns) {
    const float* own = slopes.data + row * slopes.stride;
    const auto first = hn::Set(Full(), *own);
    ForEachVector(columns, [&](auto access, int64_t i) SKIFF_LAMBDA {
      const auto value = access.Load(x + i);
      const auto leaked = hn::Mul(value, uniform ? first : access.Load(own + i));
      access.Store(hn::IfThenElse(hn::Gt(value, hn::Zero(Full())), value, leaked), out + i);
    });
  }
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(Prelu);

void Prelu(const float* x, const Rows& slopes, float* out, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(Prelu)(x, slopes, out, rows, columns);
}

}  // namespace skiff::ops::cpu
#endif
