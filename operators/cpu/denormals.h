#pragma once

#include <cstdint>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace skiff::ops::cpu {

// While this object exists, its thread treats denormal numbers as zero. Trained networks have dead
// channels full of denormals, and Intel's cores need a hundred cycles to multiply one. Arm's cores
// do not need this.
class DenormalsAsZero {
 public:
  DenormalsAsZero(const DenormalsAsZero&) = delete;
  DenormalsAsZero& operator=(const DenormalsAsZero&) = delete;

#ifdef __SSE__
  // Setting the modes is slow, so a nested instance does not set them again.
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
