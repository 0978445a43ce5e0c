#pragma once

#include <vector>

#include "operators/conv/bodies.h"
#include "operators/cpu/gemm/driver.h"

namespace skiff::ops {

// The work of `kGemmConv`, for any stretch of output pixels.
class GemmConvolver {
 public:
  GemmConvolver(const ConvGeometry& geometry, PanelType type);

  // The extents that `input` must have been padded to.
  const Image& padded() const { return padded_; }

  // `pixels` count through the batch, and the first of them goes to the start of `out`.
  void Convolve(Threads& threads, const float* input, const float* filter, Interval pixels,
                const cpu::Destination& out) const;

 private:
  // The corners of the windows of `count` output pixels.
  RowTable Windows(const float* input, int64_t pixel, int64_t count) const;

  ConvGeometry g_;
  Image padded_;
  PanelLayout layout_;
  // A window consists of runs of consecutive floats.
  int64_t run_;
  std::vector<int64_t> run_starts_;
};

}  // namespace skiff::ops
