// The work that a device leaves to cuBLASLt and cuDNN, in their own terms.

#pragma once

#include <compare>
#include <cstdint>
#include <variant>

#include "skiff/dtype.h"

#pragma GCC visibility push(default)  // for the OpTest harness
namespace skiff {

class Stream;

// What a library does to a product before it stores it: out = relu(product + bias + residual). The
// bias has an element for each row of a matrix, or each channel of an image. The residual is laid
// out as `out` is.
struct LibraryEpilogue {
  bool bias = false;
  bool residual = false;
  bool relu = false;  // which may turn NaN into 0

  auto operator<=>(const LibraryEpilogue&) const = default;
};

// out = alpha op(a) op(b) for each of a batch, where op(a) is [m, k] and op(b) is [k, n].
struct Gemm {
  // Column-major, in elements.
  struct Matrix {
    int leading;         // from one column in memory to the next
    int64_t stride = 0;  // from one matrix of the batch to the next

    auto operator<=>(const Matrix&) const = default;
  };

  DType dtype;
  bool allow_tf32;
  bool transpose_a, transpose_b;
  int m, n, k, batch;
  double alpha;
  Matrix a, b, out;
  int alignment;  // in bytes, of every address
  LibraryEpilogue epilogue{};

  auto operator<=>(const Gemm&) const = default;
};

// One of the three products around y = x ⋆ w, a cross-correlation with the same padding on both
// sides. The images are dense NCHW or NHWC, and w is [outputs, inputs / groups, height, width] in
// the same order of axes. Every operand is aligned.
struct LibraryConv {
  enum class Pass : uint8_t {
    kForward,         // y from x and w
    kBackwardData,    // dx from dy and w
    kBackwardFilter,  // dw from x and dy
  };
  struct Axis {
    int input, output, window, pad, stride, dilation;

    auto operator<=>(const Axis&) const = default;
  };

  Pass pass;
  DType dtype;
  bool allow_tf32;
  bool channels_last;
  int batch, inputs, outputs, groups;
  Axis height, width;
  LibraryEpilogue epilogue{};

  auto operator<=>(const LibraryConv&) const = default;
};

// From the [batch, 2, 3] matrices `a`, the [batch, height, width, 2] points (x, y) that they map a
// regular grid over [-1, 1] to. Its corners are on those bounds, so each side has at least two
// points. There is no `b`.
struct LibraryGrid {
  DType dtype;
  int batch, height, width;

  auto operator<=>(const LibraryGrid&) const = default;
};

using LibraryWork = std::variant<Gemm, LibraryConv, LibraryGrid>;

// The bias and the residual are null unless the epilogue has them.
struct LibraryOperands {
  const void* a;
  const void* b;
  const void* bias;
  const void* residual;
  void* out;
  void* workspace;
};

// A `LibraryWork` whose algorithm has been chosen. Any number of threads may start it, each on its
// own stream.
class LibraryCall {
 public:
  static constexpr int64_t kAlignment = 16;  // in bytes; a larger alignment is no faster
  static constexpr int64_t kWorkspaceAlignment = 256;
  static constexpr int64_t kMaxWorkspaceBytes = int64_t{256} << 20;

  virtual ~LibraryCall() = default;

  virtual int64_t workspace_bytes() const = 0;
  // Writes all of `out`, which must overlap no other operand. The result is deterministic. A
  // stream's first call to a library cannot be recorded.
  virtual void Start(Stream& stream, const LibraryOperands& operands) const = 0;
};

}  // namespace skiff
#pragma GCC visibility pop
