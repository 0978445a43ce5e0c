// The steps of a matrix product or a convolution that a GPU's libraries compute.

#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "framework/libraries.h"
#include "operators/common/epilogue.h"
#include "skiff/emitter.h"

namespace skiff::ops {

// The libraries count in int.
bool FitInt(std::initializer_list<int64_t> extents);

// An epilogue, for a product in any layout.
struct Tail {
  Epilogue epilogue{};
  int64_t bias_run = 1;  // Each element of the bias serves this many of the product, in turn.
};

// Applies `tail` in one pass over the product.
void EmitTail(Emitter& emit, const Tail& tail, const Operand& product);

// A call with its workspace, for use within a step.
class LibraryStep {
 public:
  using Prepare = std::function<std::shared_ptr<const LibraryCall>(LibraryEpilogue)>;

  // Offers `tail` to the library, and otherwise asks for the bare product.
  LibraryStep(Emitter& emit, DType dtype, const Tail& tail, const Prepare& prepare);

  // False if the library has declined that too.
  explicit operator bool() const { return call_ != nullptr; }
  bool applies_tail() const { return applies_tail_; }

  void operator()(const Frame& frame, Address a, Address b, Address out) const;

 private:
  std::shared_ptr<const LibraryCall> call_;
  bool applies_tail_ = false;
  Address bias_, residual_, workspace_;
};

}  // namespace skiff::ops
