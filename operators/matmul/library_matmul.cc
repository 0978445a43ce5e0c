// Matrix products through cuBLASLt. A row-major matrix, read as column-major, is its transposition,
// so out = x y is asked for as outᵀ = yᵀ xᵀ and nothing moves.

#include <numeric>

#include "framework/device.h"
#include "operators/matmul/library_steps.h"
#include "operators/matmul/matmul.h"

namespace skiff::ops {
namespace {

// One call steps along one axis of the batch. A broadcast may leave others, which take a call for
// each of their positions.
struct BatchSplit {
  explicit BatchSplit(const Walk& batch) {
    for (int i = 0; i < batch.rank; ++i) {
      inner *= batch.axes[i].size;
      if (batch.axes[i].size < strided.size) continue;
      strided = batch.axes[i];
      inner = 1;
    }
    calls = batch.count() / strided.size;
  }

  // The position in the batch of a call's first product.
  int64_t StartOf(int64_t call) const { return call / inner * strided.size * inner + call % inner; }

  Walk::Axis strided{};  // the longest
  int64_t inner = 1;     // the positions of the axes after it
  int64_t calls;
};

}  // namespace

bool TryLibraryMatMul(Emitter& emit, MatMulBody body, const MatMulOperands& operands) {
  // With one Y for the whole batch, the batch is just more rows.
  if (body.batch.rank == 1 && body.batch.axes[0].second == 0 && !body.transpose_x) {
    body.rows *= body.batch.RemoveLast().size;
  }
  const BatchSplit split(body.batch);
  if (!FitInt({body.rows, body.depth, body.columns, split.strided.size})) return false;

  const int rows = static_cast<int>(body.rows);
  const int depth = static_cast<int>(body.depth);
  const int columns = static_cast<int>(body.columns);
  const int64_t x_size = body.rows * body.depth;
  const int64_t y_size = body.depth * body.columns;
  const int64_t out_size = body.rows * body.columns;
  const int64_t bytes = SizeOf(operands.out.dtype);
  int64_t alignment = LibraryCall::kAlignment;
  for (const auto& [operand, size] :
       {std::pair(&operands.x, x_size), std::pair(&operands.y, y_size),
        std::pair(&operands.out, out_size)}) {
    alignment = std::gcd(alignment, operand->address.offset);
    if (body.batch.count() > 1) alignment = std::gcd(alignment, size * bytes);
  }
  Gemm gemm{.dtype = operands.out.dtype,
            .allow_tf32 = emit.target().allow_tf32,
            .transpose_a = body.transpose_y,
            .transpose_b = body.transpose_x,
            .m = columns,
            .n = rows,
            .k = depth,
            .batch = static_cast<int>(split.strided.size),
            .alpha = body.alpha,
            .a = {body.transpose_y ? depth : columns, split.strided.second * y_size},
            .b = {body.transpose_x ? rows : depth, split.strided.first * x_size},
            .out = {columns, split.inner * out_size},
            .alignment = static_cast<int>(alignment)};
  const Tail tail{operands.epilogue};
  const LibraryStep step(emit, gemm.dtype, split.calls == 1 ? tail : Tail{},
                         [&](LibraryEpilogue epilogue) {
                           gemm.epilogue = epilogue;
                           return emit.target().device->Prepare(gemm);
                         });
  if (!step) return false;

  const auto advance = [bytes](Address start, int64_t elements) {
    return Address{start.buffer, start.offset + elements * bytes};
  };
  emit.RawStep([=, x = operands.x.address, y = operands.y.address,
                out = operands.out.address](const Frame& frame) {
    for (int64_t i = 0; i < split.calls; ++i) {
      const int64_t start = split.StartOf(i);
      const Walk::Offsets matrix = body.batch.At(start);
      step(frame, advance(y, matrix.second * y_size), advance(x, matrix.first * x_size),
           advance(out, start * out_size));
    }
  });
  if (!step.applies_tail()) EmitTail(emit, tail, operands.out);
  return true;
}

}  // namespace skiff::ops
