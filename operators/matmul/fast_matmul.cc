#include "operators/common/epilogue.h"
#include "operators/common/strided_copy.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/gemm/driver.h"
#include "operators/matmul/matmul.h"

namespace skiff::ops {
namespace {

// Alpha goes into the packed matrix.
void PackPanel(const MatMulBody& body, const PanelLayout& layout, const cpu::Panel& panel,
               const float* y, float* packed) {
  layout.Pack(panel, y, body.transpose_y, packed);
  if (body.alpha == 1) return;
  cpu::Combine(BinaryOp::kMultiply, {packed + panel.offset}, {.data = &body.alpha, .uniform = true},
               packed + panel.offset, 1, body.depth * panel.width());
}

Operand EmitPackedY(Emitter& emit, const MatMulBody& body, const PanelLayout& layout,
                    const Operand& y) {
  if (y.packed) return y;
  const int64_t size = body.depth * body.columns;
  const int64_t count = y.numel() / size;
  const int64_t panels = std::ssize(layout.panels());
  const auto pack = [=](Threads& threads, const float* matrices, float* packed) {
    threads.ParallelFor(count * panels, size / panels, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        PackPanel(body, layout, layout.panels()[static_cast<size_t>(i % panels)],
                  matrices + i / panels * size, packed + i / panels * layout.size());
      }
    });
  };
  Operand packed = emit.Scratch(DType::kFloat32, {count, layout.size()});
  emit.Host<float>(pack, y, packed);
  return packed;
}

Operand EmitRowMajorX(Emitter& emit, const MatMulBody& body, Operand x) {
  if (!body.transpose_x) return x;
  x.shape = {x.numel() / (body.depth * body.rows), body.depth, body.rows};
  return EmitPermuted(emit, x, {0, 2, 1});
}

}  // namespace

std::optional<LoDTensor> PackMatrix(const MatMul& attrs, const LoDTensor& y, PanelType type) {
  if (y.rank() != 2 || attrs.y_row_axes > 1) return std::nullopt;
  const MatMulBody body{.batch = {},
                        .rows = 0,
                        .depth = y.dims()[attrs.transpose_y ? 1 : 0],
                        .columns = y.dims()[attrs.transpose_y ? 0 : 1],
                        .transpose_x = false,
                        .transpose_y = attrs.transpose_y,
                        .alpha = attrs.alpha};
  const PanelLayout layout(body.depth, body.columns);
  return PackAs(type, std::array{PackedMatrices{1, body.depth, body.columns}}, [&](float* packed) {
    for (const cpu::Panel& panel : layout.panels())
      PackPanel(body, layout, panel, y.data<float>().data(), packed);
  });
}

void EmitFastMatMul(Emitter& emit, const MatMulBody& body, const MatMulOperands& operands) {
  const PanelLayout layout(body.depth, body.columns, operands.y_type);
  const Operand left = EmitRowMajorX(emit, body, operands.x);
  const Operand right = EmitPackedY(emit, body, layout, operands.y);

  // With one Y for the whole batch, the batch is just more rows.
  Walk batch = body.batch;
  int64_t rows = body.rows;
  if (batch.rank == 1 && batch.axes[0].second == 0) rows *= batch.RemoveLast().size;

  const auto multiply = [=, activation = operands.epilogue.activation](
                            Threads& threads, const float* x, const float* y, const float* bias,
                            const float* residual, float* out) {
    ForEachBlock(threads, layout, batch.count(), rows, [&](const Block& block) {
      const Walk::Offsets matrix = batch.At(block.product);
      const int64_t first = (block.product * rows + block.first_row) * body.columns;
      const RowTable table(x + (matrix.first * rows + block.first_row) * body.depth, body.depth,
                           block.rows);
      layout.Multiply({.rows = table.rows(), .run = body.depth},
                      {.data = y + matrix.second * layout.size(), .panels = block.panels},
                      {.data = out + first,
                       .stride = body.columns,
                       .bias = bias,
                       .residual = OffsetIfAny(residual, first),
                       .activation = activation});
    });
  };
  emit.Host<float>(multiply, left, right, operands.epilogue.bias, operands.epilogue.residual,
                   operands.out);
}

}  // namespace skiff::ops
