// The windows of a channels-last input as the rows of a left matrix, with no im2col copy. A row is
// a pointer to its window's corner, and all rows share a list of offsets from that.

#pragma once

#include <vector>

#include "operators/conv/bodies.h"
#include "operators/cpu/gemm/driver.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// A small input is padded as a whole. A large one is read where it is, and only the windows that
// hang over its edges are copied, into scratch memory whose rows are as far apart as its own.
class ConvWindows {
 public:
  explicit ConvWindows(const ConvGeometry& geometry);

  // Returns what `Find` reads, which has the extents `source()`.
  Operand EmitSource(Emitter& emit, const Operand& input) const;
  const Image& source() const { return source_; }
  // The floats of scratch memory for each worker.
  int64_t edges_size() const { return edges_size_; }

  // The corners of the windows of at most one block of output pixels.
  RowTable Find(const float* source, Interval pixels, float* edges) const;
  cpu::LeftMatrix AsMatrix(const RowTable& corners) const {
    return {corners.rows(), run_, run_starts_};
  }

  // Adds the part of the source that some output pixels are the first to read.
  void Prefetch(const float* source, Interval pixels, cpu::Prefetcher& upcoming) const;

 private:
  void CopyWindow(const float* image, int64_t top, int64_t left, float* to) const;

  ConvGeometry g_;
  int64_t height_, width_;  // of a window
  Image source_;
  Window y_, x_;            // on the source
  Interval inner_columns_;  // of the output: those whose windows are within the source's width
  int64_t edges_size_ = 0;
  // A window consists of runs of consecutive floats.
  int64_t run_;
  std::vector<int64_t> run_starts_;
};

}  // namespace skiff::ops
