// The work that a device leaves to cuBLAS and cuDNN, in their own terms.

#pragma once

#include <cstdint>

#include "skiff/dtype.h"

#pragma GCC visibility push(default)  // for the OpTest harness
namespace skiff {

class Stream;

// out = alpha op(a) op(b) for each of a batch, where op(a) is [m, k] and op(b) is [k, n].
struct Gemm {
  // Column-major, in elements.
  struct Matrix {
    int leading;         // from one column in memory to the next
    int64_t stride = 0;  // from one matrix of the batch to the next
  };

  DType dtype;
  bool allow_tf32;
  bool transpose_a, transpose_b;
  int m, n, k, batch;
  double alpha;
  Matrix a, b, out;
};

// One of the three products around y = x ⋆ w, a cross-correlation with the same padding on both
// sides. The images are dense NCHW or NHWC, and w is [outputs, inputs / groups, height, width] in
// the same order of axes. Every operand is aligned.
struct LibraryConv {
  static constexpr int64_t kAlignment = 16;

  enum class Pass : uint8_t {
    kForward,         // y from x and w
    kBackwardData,    // dx from dy and w
    kBackwardFilter,  // dw from x and dy
  };
  struct Axis {
    int input, output, window, pad, stride, dilation;
  };

  Pass pass;
  DType dtype;
  bool allow_tf32;
  bool channels_last;
  int batch, inputs, outputs, groups;
  Axis height, width;
};

// One of the above, with its algorithm chosen. Any number of threads may start it, on a stream
// each.
class LibraryCall {
 public:
  static constexpr int64_t kWorkspaceAlignment = 256;
  static constexpr int64_t kMostWorkspaceBytes = int64_t{256} << 20;

  virtual ~LibraryCall() = default;

  virtual int64_t workspace_bytes() const = 0;
  // Writes all of `out`, which overlaps no other operand, and the same bits every time. A stream
  // cannot record its first call to a library.
  virtual void Start(Stream& stream, const void* a, const void* b, void* out,
                     void* workspace) const = 0;
};

}  // namespace skiff
#pragma GCC visibility pop
