#include "operators/cpu/gemm/i8.h"

#include "operators/cpu/elementwise.h"
#include "operators/cpu/gemm/i16.h"
#include "operators/cpu/instruction_sets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/cpu/gemm/i8.cc"
#include <hwy/foreach_target.h>

#include "operators/cpu/gemm/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace skiff::ops::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
namespace {

struct ByteKernel {
  using Sum = int32_t;

  template <typename D>
  HWY_INLINE static auto Start(D /*d*/, const float* /*bias*/) {
    return hn::Zero(hn::RebindToSigned<D>());
  }
  // This is assembly for the reason given in i16.cc. The sums may wrap around, and `Result`
  // unwraps.
  template <typename V>
  HWY_INLINE static V MulAdd(V left, V right, V sums) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(left.raw), "v"(right.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(left.raw), "x"(right.raw));
#endif
    return sums;
  }
  template <typename D, typename V>
  HWY_INLINE hn::Vec<D> Result(D d, V sums, int64_t /*row*/, int64_t column,
                               const float* bias) const {
    const V exact = hn::Sub(sums, hn::BitCast(hn::DFromV<V>(), hn::LoadU(d, excesses + column)));
    return hn::MulAdd(hn::ConvertTo(d, exact), hn::LoadU(d, scales + column), hn::LoadU(d, bias));
  }

  const float *scales, *excesses;
};

}  // namespace

bool MultipliesBytes() { return HWY_TARGET == HWY_AVX3 ? UsesAvx512Vnni() : UsesAvxVnni(); }

void MultiplyBytes(const LeftMatrix& left, const RightMatrix& right, const Destination& out) {
  for (const Panel& panel : right.panels) {
    const float* scales = right.data + panel.offset;
    const float* excesses = scales + panel.width();
    MultiplyAnyPanel<ByteKernel>(
        {{scales, excesses}, left, excesses + panel.width(), right, panel, out});
  }
}
#else
bool MultipliesBytes() { return false; }
void MultiplyBytes(const LeftMatrix& /*left*/, const RightMatrix& /*right*/,
                   const Destination& /*out*/) {
  HWY_ABORT("this instruction set has no product of bytes");
}
#endif

}  // namespace skiff::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace skiff::ops::cpu {

HWY_EXPORT(MultipliesBytes);
HWY_EXPORT(MultiplyBytes);

Int8Format CurrentInt8Format() { return {HWY_DYNAMIC_DISPATCH(MultipliesBytes)()}; }

void MultiplyInt8(const LeftMatrix& left, const RightMatrix& right, const Destination& out) {
  if (!CurrentInt8Format().has_bytes) {
    std::array<float, RoundedRows::kMaxRows> row_scales;
    row_scales.fill(1);
    return MultiplyRounded(left, row_scales.data(), right, out);
  }
  HWY_DYNAMIC_DISPATCH(MultiplyBytes)(left, right, out);
  const Interval columns = ColumnsOf(right.panels);
  FinishActivation(out.activation, out.data + columns.begin, out.stride, std::ssize(left.rows),
                   columns.size());
}

}  // namespace skiff::ops::cpu
#endif
