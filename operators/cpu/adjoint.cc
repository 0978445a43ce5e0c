#include "operators/cpu/adjoint.h"

#include <numeric>

#include "operators/cpu/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/adjoint.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {
namespace {

using V = hn::Vec<Full>;

// The number of vectors handled at a time, to hide instruction latency.
constexpr int64_t kBatch = 4;

HWY_INLINE void SumRows(const float* from, int64_t rows, float* to, int64_t columns) {
  if (columns == 1) {
    *to = std::accumulate(from, from + rows, 0.0f);
    return;
  }
  ForEachVector(columns, [&](auto access, int64_t i) SKIFF_LAMBDA {
    V sum = hn::Zero(Full());
    for (int64_t r = 0; r < rows; ++r) sum = hn::Add(sum, access.Load(from + r * columns + i));
    access.Store(sum, to + i);
  });
}

// Sums groups of neighbouring elements, and returns the number of groups done.
template <int kCopies>
int64_t SumNeighbours(const float* from, float* to, int64_t groups) {
  int64_t i = 0;
  for (; i + kLanes <= groups; i += kLanes, from += int64_t{kLanes} * kCopies) {
    std::array<V, kCopies> v;
    if constexpr (kCopies == 2) hn::LoadInterleaved2(Full(), from, v[0], v[1]);
    if constexpr (kCopies == 3) hn::LoadInterleaved3(Full(), from, v[0], v[1], v[2]);
    if constexpr (kCopies == 4) hn::LoadInterleaved4(Full(), from, v[0], v[1], v[2], v[3]);
    V sum = hn::Zero(Full());
    SKIFF_UNROLL for (const V& copy : v) sum = hn::Add(sum, copy);
    hn::StoreU(sum, Full(), to + i);
  }
  return i;
}

}  // namespace

void AddWeighted(const float* from, std::span<const float> weights, float* rows, int64_t stride,
                 int64_t count) {
  const Full d;
  int64_t done = 0;
  for (; done + kBatch * kLanes <= count; done += kBatch * kLanes) {
    std::array<V, kBatch> values;
    SKIFF_UNROLL for (int64_t s = 0; s < kBatch; ++s) {
      values[s] = hn::LoadU(d, from + done + s * kLanes);
    }
    for (int64_t k = 0; k < std::ssize(weights); ++k) {
      if (IsGap(weights[k])) continue;
      const V weight = hn::Set(d, weights[k]);
      SKIFF_UNROLL for (int64_t s = 0; s < kBatch; ++s) {
        float* at = rows + k * stride + done + s * kLanes;
        hn::StoreU(hn::MulAdd(weight, values[s], hn::LoadU(d, at)), d, at);
      }
    }
  }
  ForEachVector(count - done, [&](auto access, int64_t i) SKIFF_LAMBDA {
    const V value = access.Load(from + done + i);
    for (int64_t k = 0; k < std::ssize(weights); ++k) {
      if (IsGap(weights[k])) continue;
      float* at = rows + k * stride + done + i;
      access.Store(hn::MulAdd(hn::Set(d, weights[k]), value, access.Load(at)), at);
    }
  });
}

void AddDots(const float* rows, int64_t stride, const float* other, int64_t count,
             std::span<float> sums) {
  const Full d;
  for (int64_t k = 0; k < std::ssize(sums); ++k) {
    const float* row = rows + k * stride;
    std::array<V, kBatch> parts;
    SKIFF_UNROLL for (V& part : parts) part = hn::Zero(d);
    int64_t done = 0;
    for (; done + kBatch * kLanes <= count; done += kBatch * kLanes) {
      SKIFF_UNROLL for (int64_t s = 0; s < kBatch; ++s) {
        const int64_t i = done + s * kLanes;
        parts[s] = hn::MulAdd(hn::LoadU(d, row + i), hn::LoadU(d, other + i), parts[s]);
      }
    }
    V sum = hn::Add(hn::Add(parts[0], parts[1]), hn::Add(parts[2], parts[3]));
    ForEachVector(count - done, [&](auto access, int64_t i) SKIFF_LAMBDA {
      sum = hn::MulAdd(access.Load(row + done + i), access.Load(other + done + i), sum);
    });
    sums[k] += hn::GetLane(hn::SumOfLanes(d, sum));
  }
}

void SumCopies(const float* from, int64_t copies, float* to, int64_t rows, int64_t columns) {
  int64_t row = 0;
  if (columns == 1 && copies >= 2 && copies <= 4) {
    constexpr std::array kByCopies = {SumNeighbours<2>, SumNeighbours<3>, SumNeighbours<4>};
    row = kByCopies[copies - 2](from, to, rows);
  }
  for (; row < rows; ++row) {
    SumRows(from + row * copies * columns, copies, to + row * columns, columns);
  }
}

void SumRuns(const float* from, std::span<const int64_t> starts, float* to, int64_t columns) {
  for (int64_t i = 0; i + 1 < std::ssize(starts); ++i) {
    SumRows(from + starts[i] * columns, starts[i + 1] - starts[i], to + i * columns, columns);
  }
}

void AddRows(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
             int64_t columns) {
  for (; rows > 0; --rows, from += from_stride, to += to_stride) {
    ForEachVector(columns, [&](auto access, int64_t i) SKIFF_LAMBDA {
      access.Store(hn::Add(access.Load(to + i), access.Load(from + i)), to + i);
    });
  }
}

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(AddRows);
HWY_EXPORT(AddWeighted);
HWY_EXPORT(AddDots);
HWY_EXPORT(SumCopies);
HWY_EXPORT(SumRuns);

void AddWeighted(const float* from, std::span<const float> weights, float* rows, int64_t stride,
                 int64_t count) {
  HWY_DYNAMIC_DISPATCH(AddWeighted)(from, weights, rows, stride, count);
}

void AddDots(const float* rows, int64_t stride, const float* other, int64_t count,
             std::span<float> sums) {
  HWY_DYNAMIC_DISPATCH(AddDots)(rows, stride, other, count, sums);
}

void SumCopies(const float* from, int64_t copies, float* to, int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(SumCopies)(from, copies, to, rows, columns);
}

void SumRuns(const float* from, std::span<const int64_t> starts, float* to, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(SumRuns)(from, starts, to, columns);
}

void AddRows(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
             int64_t columns) {
  HWY_DYNAMIC_DISPATCH(AddRows)(from, from_stride, to, to_stride, rows, columns);
}

}  // namespace skiff::ops::cpu
#endif
