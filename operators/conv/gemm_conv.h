#pragma once

#include <span>

#include "operators/conv/windows.h"

namespace skiff::ops {

// The work of `kGemmConv`, for any stretch of output pixels.
class GemmConvolver {
 public:
  struct Data {
    const float* source;  // of the windows
    const float* filter;
    float* edges;  // the windows' scratch memory for each of the threads
    cpu::Destination out;
    // If `out` is a buffer that stays in the cache: what to prefetch in its place.
    std::span<const float> written_next = {};
  };

  GemmConvolver(const ConvGeometry& geometry, PanelType type);

  const ConvWindows& windows() const { return windows_; }
  Operand EmitEdges(Emitter& emit) const {
    return emit.Scratch(DType::kFloat32, {emit.workers(), windows_.edges_size()});
  }

  // `pixels` count through the batch, and the first of them goes to the start of the destination.
  void Convolve(Threads& threads, const Data& data, Interval pixels) const;

 private:
  void PrefetchAfter(const Block& block, const Data& data, Interval pixels,
                     cpu::Prefetcher& upcoming) const;

  ConvGeometry g_;
  ConvWindows windows_;
  PanelLayout layout_;
};

}  // namespace skiff::ops
