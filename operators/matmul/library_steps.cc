#include "operators/matmul/library_steps.h"

#include <algorithm>
#include <utility>

#include "operators/matmul/bodies.h"

namespace skiff::ops {
namespace {

constexpr int64_t kAlignment = LibraryCall::kWorkspaceAlignment;

}  // namespace

bool FitInt(std::initializer_list<int64_t> extents) {
  return std::ranges::all_of(extents, [](int64_t extent) { return std::in_range<int>(extent); });
}

// Scratch memory is less strictly aligned than a workspace, so it has room to round up.
LibraryStep::LibraryStep(Emitter& emit, std::shared_ptr<const LibraryCall> call)
    : call_(std::move(call)) {
  if (const int64_t bytes = call_->workspace_bytes(); bytes > 0) {
    workspace_ = emit.Scratch(DType::kUint8, {bytes + kAlignment}).address;
  }
}

void LibraryStep::operator()(const Frame& frame, Address a, Address b, Address out) const {
  auto* workspace = frame.Pointer<std::byte>(workspace_);
  workspace += -reinterpret_cast<uintptr_t>(workspace) % kAlignment;
  call_->Start(*frame.stream, frame.Pointer<void>(a), frame.Pointer<void>(b),
               frame.Pointer<void>(out), workspace);
}

void EmitTail(Emitter& emit, Epilogue& epilogue, int64_t bias_run) {
  const Operand& bias = emit.In("Bias");
  const Operand& product = epilogue.product();
  const auto [residual, activation] = epilogue.Take();
  if (!bias && !residual && activation.IsIdentity()) return;
  emit.Map(kFloats, product.numel(), TailBody{bias_run, bias.numel(), activation}, product, bias,
           residual);
}

}  // namespace skiff::ops
