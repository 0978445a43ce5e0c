// The gradient of a deformable convolution. Two products give those of Filter and of the windows,
// and the latter goes back through the sampling to Input, Offset and Mask.

#include <algorithm>
#include <array>
#include <utility>

#include "operators/common/reduce.h"
#include "operators/common/strided_copy.h"
#include "operators/conv/deformable_conv.h"
#include "operators/matmul/matmul.h"

namespace skiff::ops {
namespace {

// Filter@GRAD = Σ over the images of Output@GRAD × windowsᵀ.
void EmitDeformedFilterGrad(const DeformableConv& attrs, Emitter& emit, const Operand& windows,
                            bool tuned) {
  const Operand& d_filter = emit.Out("Filter@GRAD");
  const int64_t batch = emit.In("Input").size(0);
  MatMulBody product = FilterProductOf(attrs, emit);
  product.batch = Walk::Over(std::array{Walk::Axis{batch * attrs.groups, 1, 1}});
  product.transpose_y = true;
  std::swap(product.depth, product.columns);

  EmitDeformedWindows(attrs, emit, windows);
  const Operand shares =
      batch == 1 ? d_filter : emit.Scratch(d_filter.dtype, {batch, d_filter.numel()});
  EmitMatrixProduct(emit, product, {emit.In("Output@GRAD"), windows, shares}, tuned);
  if (batch == 1) return;
  (tuned ? EmitFastSum : EmitSum)(emit, {shares.sizes(), {1, d_filter.numel()}}, shares, d_filter);
}

// d_windows = Filterᵀ × Output@GRAD.
void EmitDeformedWindowsGrad(const DeformableConv& attrs, Emitter& emit, const Operand& d_windows,
                             bool tuned) {
  MatMulBody product = FilterProductOf(attrs, emit);
  product.transpose_x = true;
  std::swap(product.rows, product.depth);
  EmitMatrixProduct(emit, product, {emit.In("Filter"), emit.In("Output@GRAD"), d_windows}, tuned);
}

void EmitDeformedInputGrad(const DeformableConv& attrs, Emitter& emit, const Operand& d_windows) {
  // On a CPU, this many planes share the work of finding each tap's corners. More would evict each
  // other from the first cache, when their size is a power of two. A GPU needs the threads instead.
  constexpr int64_t kPlanesOnCpu = 8;
  const Operand& d_input = emit.Out("Input@GRAD");
  const DeformedInputGradBody body{TapsOf(attrs, emit),
                                   emit.target().device == nullptr ? kPlanesOnCpu : 1};
  EmitZeros(emit, d_input);
  emit.Map(kFloats, d_input.size(0) * attrs.deformable_groups * body.blocks(), body, d_input,
           d_windows, emit.In("Offset"), MaskOf(attrs, emit));
}

}  // namespace

void EmitDeformableConvGrad(const DeformableConv& attrs, Emitter& emit, bool tuned) {
  const Operand windows = EmitWindowScratch(emit);  // and afterwards their gradient
  if (emit.Out("Filter@GRAD")) EmitDeformedFilterGrad(attrs, emit, windows, tuned);

  const Operand& d_offset = emit.Out("Offset@GRAD");
  const Operand d_mask = attrs.has_mask ? emit.Out("Mask@GRAD") : Operand();
  if (!emit.Out("Input@GRAD") && !d_offset && !d_mask) return;
  EmitDeformedWindowsGrad(attrs, emit, windows, tuned);
  if (emit.Out("Input@GRAD")) EmitDeformedInputGrad(attrs, emit, windows);
  if (!d_offset && !d_mask) return;
  const Operand& offset = emit.In("Offset");
  emit.Map(kFloats, offset.numel() / 2, DeformedOffsetGradBody{TapsOf(attrs, emit)}, windows,
           emit.In("Input"), offset, MaskOf(attrs, emit), d_offset, d_mask);
}

}  // namespace skiff::ops
