// The steps of a matrix product or a convolution that a GPU's libraries compute.

#pragma once

#include <initializer_list>
#include <memory>

#include "framework/libraries.h"
#include "operators/common/epilogue.h"

namespace skiff::ops {

// The libraries count in int.
bool FitInt(std::initializer_list<int64_t> extents);

// A call with its workspace, for use within a step.
class LibraryStep {
 public:
  LibraryStep(Emitter& emit, std::shared_ptr<const LibraryCall> call);

  void operator()(const Frame& frame, Address a, Address b, Address out) const;

 private:
  std::shared_ptr<const LibraryCall> call_;
  Address workspace_;
};

// Applies the operator's Bias, and what it can take of `epilogue`, in one pass over the product.
// Each element of the bias serves a run of `bias_run` elements.
void EmitTail(Emitter& emit, Epilogue& epilogue, int64_t bias_run);

}  // namespace skiff::ops
