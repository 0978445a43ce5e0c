#pragma once

#include <cstdint>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace skiff::ops::cpu {

// While it lives, its thread takes denormal numbers as zero. Trained networks have dead channels
// full of them, and Intel's cores need a hundred cycles to multiply one. Arm's need no help.
class DenormalsAsZero {
 public:
  DenormalsAsZero(const DenormalsAsZero&) = delete;
  DenormalsAsZero& operator=(const DenormalsAsZero&) = delete;

#ifdef __SSE__
  // Setting the modes is slow, so one inside another leaves them alone.
  DenormalsAsZero() {
    if ((modes_ & kFlush) != kFlush) _mm_setcsr(modes_ | kFlush);
  }
  ~DenormalsAsZero() {
    if ((modes_ & kFlush) != kFlush) _mm_setcsr(modes_);
  }

 private:
  static constexpr uint32_t kFlush = 1 << 15 | 1 << 6;  // in results, and in operands

  uint32_t modes_ = _mm_getcsr();
#else
  DenormalsAsZero() = default;
#endif
};

}  // namespace skiff::ops::cpu
