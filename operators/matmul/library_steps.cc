#include "operators/matmul/library_steps.h"

#include <algorithm>
#include <utility>

#include "operators/matmul/gpu_bodies.h"

namespace skiff::ops {
namespace {

// Empty if the tail has something that no library applies.
LibraryEpilogue AsLibraryEpilogue(const Tail& tail, DType dtype) {
  const auto& [bias, residual, activation] = tail.epilogue;
  const bool relu = activation.form == Activation::Form::kRelu;
  // The libraries' ReLU may turn NaN into 0. Only float16 trades that for the pass that it saves.
  if (!activation.IsIdentity() && (!relu || dtype != DType::kFloat16)) return {};
  for (const Operand* operand : {&bias, &residual}) {
    if (operand->address.offset % LibraryCall::kAlignment != 0) return {};
  }
  return {bias.present, residual.present, relu};
}

}  // namespace

bool FitInt(std::initializer_list<int64_t> extents) {
  return std::ranges::all_of(extents, [](int64_t extent) { return std::in_range<int>(extent); });
}

void EmitTail(Emitter& emit, const Tail& tail, const Operand& product) {
  const auto& [bias, residual, activation] = tail.epilogue;
  if (!bias && !residual && activation.IsIdentity()) return;
  const TailBody body{product.numel(), Divisor(tail.bias_run), Divisor(bias ? bias.numel() : 1),
                      activation};
  emit.Map(kFloatsAndHalf, DivideUp(product.numel(), PackOf(product.dtype)), body, product, bias,
           residual);
}

LibraryStep::LibraryStep(Emitter& emit, DType dtype, const Tail& tail, const Prepare& prepare) {
  if (const LibraryEpilogue epilogue = AsLibraryEpilogue(tail, dtype);
      epilogue != LibraryEpilogue{})
    call_ = prepare(epilogue);
  applies_tail_ = call_ != nullptr;
  if (applies_tail_) {
    bias_ = tail.epilogue.bias.address;
    residual_ = tail.epilogue.residual.address;
  } else {
    call_ = prepare({});
  }
  // Scratch memory is less strictly aligned than a workspace, so it has room to round up.
  if (const int64_t bytes = call_ != nullptr ? call_->workspace_bytes() : 0; bytes > 0)
    workspace_ = emit.Scratch(DType::kUint8, {bytes + LibraryCall::kWorkspaceAlignment}).address;
}

void LibraryStep::operator()(const Frame& frame, Address a, Address b, Address out) const {
  auto* workspace = frame.Pointer<std::byte>(workspace_);
  workspace += -reinterpret_cast<uintptr_t>(workspace) % LibraryCall::kWorkspaceAlignment;
  call_->Start(*frame.stream,
               {frame.Pointer<void>(a), frame.Pointer<void>(b), frame.Pointer<void>(bias_),
                frame.Pointer<void>(residual_), frame.Pointer<void>(out), workspace});
}

}  // namespace skiff::ops
