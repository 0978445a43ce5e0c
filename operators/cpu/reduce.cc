#include "operators/cpu/reduce.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/reduce.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Full>;

// Returns Σ over k of term(k). Four independent accumulators hide instruction latency.
template <typename Term>
HWY_INLINE V SumOf(int64_t count, Term term) {
  constexpr int64_t kSums = 4;
  std::array<V, kSums> sums;
  SKIFF_UNROLL for (V& sum : sums) sum = hn::Zero(Full());
  int64_t k = 0;
  for (; k + kSums <= count; k += kSums) {
    SKIFF_UNROLL for (int64_t s = 0; s < kSums; ++s) sums[s] = hn::Add(sums[s], term(k + s));
  }
  for (; k < count; ++k) sums[0] = hn::Add(sums[0], term(k));
  return hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
}

}  // namespace

float Sum(const float* x, int64_t count) {
  const int64_t whole = count / kLanes;
  V sum = SumOf(whole, [&](int64_t k) SKIFF_LAMBDA { return hn::LoadU(Full(), x + k * kLanes); });
  ForEachVector(count % kLanes, [&](auto access, int64_t /*i*/) SKIFF_LAMBDA {
    sum = hn::Add(sum, access.Load(x + whole * kLanes));
  });
  return hn::GetLane(hn::SumOfLanes(Full(), sum));
}

void SumRows(const float* x, int64_t rows, int64_t columns, float scale, float* out) {
  ForEachVector(columns, [&](auto access, int64_t i) SKIFF_LAMBDA {
    const V sum =
        SumOf(rows, [&](int64_t row) SKIFF_LAMBDA { return access.Load(x + row * columns + i); });
    access.Store(hn::Mul(sum, hn::Set(Full(), scale)), out + i);
  });
}

void AddProducts(const CentredRows& x, const CentredRows& y, int64_t rows, int64_t columns,
                 float* out) {
  ForEachVector(columns, [&](auto access, int64_t i) SKIFF_LAMBDA {
    const V x_centre = x.centre != nullptr ? access.Load(x.centre + i) : hn::Zero(Full());
    const V y_centre = y.centre != nullptr ? access.Load(y.centre + i) : hn::Zero(Full());
    const V sum = SumOf(rows, [&](int64_t row) SKIFF_LAMBDA {
      return hn::Mul(hn::Sub(access.Load(x.data + row * x.stride + i), x_centre),
                     hn::Sub(access.Load(y.data + row * y.stride + i), y_centre));
    });
    access.Store(hn::Add(sum, access.Load(out + i)), out + i);
  });
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(Sum);
HWY_EXPORT(SumRows);
HWY_EXPORT(AddProducts);

float Sum(const float* x, int64_t count) { return HWY_DYNAMIC_DISPATCH(Sum)(x, count); }

void SumRows(const float* x, int64_t rows, int64_t columns, float scale, float* out) {
  HWY_DYNAMIC_DISPATCH(SumRows)(x, rows, columns, scale, out);
}

void AddProducts(const CentredRows& x, const CentredRows& y, int64_t rows, int64_t columns,
                 float* out) {
  HWY_DYNAMIC_DISPATCH(AddProducts)(x, y, rows, columns, out);
}

}  // namespace skiff::ops::cpu
#endif
