// Attention on the CPU. The queries are read, and the results written, where they lie among the
// other heads. The scores exist for one block of queries at a time, and so stay in the cache.

#include <algorithm>

#include "operators/common/strided_copy.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/gemm/driver.h"
#include "operators/cpu/normalize.h"
#include "operators/fused/attention.h"

namespace skiff::ops {
namespace {

// A matrix for each image and head. An axis of extent 1 broadcasts, so its stride is zero.
struct HeadMatrices {
  HeadMatrices(const Dims& stored, const Dims& order)
      : dims(Reorder(stored, order)), strides(Reorder(RowMajorStrides(stored), order)) {
    for (size_t axis = 0; axis < dims.size(); ++axis) strides[axis] *= dims[axis] > 1 ? 1 : 0;
  }

  int64_t rows() const { return dims[2]; }
  int64_t columns() const { return dims[3]; }
  int64_t row_stride() const { return strides[2]; }
  bool HasDenseRows() const { return strides[3] <= 1; }
  bool HasDenseColumns() const { return strides[2] <= 1; }

  int64_t Offset(int64_t image, int64_t head, int64_t row = 0) const {
    return image * strides[0] + head * strides[1] + row * strides[2];
  }

  // Its rows or its columns must be dense.
  void Pack(const PanelLayout& layout, const float* matrix, float* packed) const {
    const cpu::DenseMatrix dense{matrix, rows(), strides[HasDenseRows() ? 2 : 3], !HasDenseRows()};
    for (const cpu::Panel& panel : layout.panels()) cpu::PackPanel(dense, panel, packed);
  }

  Dims dims, strides;
};

Dims InverseOrder(const Dims& order) {
  Dims inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i)
    inverse[static_cast<size_t>(order[i])] = static_cast<int64_t>(i);
  return inverse;
}

class AttentionKernel {
 public:
  struct Data {
    const float *q, *k, *v, *mask;
    float* out;
  };

  AttentionKernel(const Attention& attrs, const Emitter& emit)
      : scale_(attrs.scale),
        q_(emit.In("Q").sizes(), attrs.q_order),
        k_(emit.In("K").sizes(), attrs.k_order),
        v_(emit.In("V").sizes(), attrs.v_order),
        mask_(emit.In("Mask") ? emit.In("Mask").sizes() : Dims(4, 1), {0, 1, 2, 3}),
        out_(emit.Out("Out").sizes(), InverseOrder(attrs.out_order)),
        k_layout_(k_.rows(), k_.columns()),
        v_layout_(v_.rows(), v_.columns()),
        blocks_(CountBlocks(out_.rows())) {}

  bool Applies() const {
    const auto packs = [](const HeadMatrices& m) {
      return m.HasDenseRows() || m.HasDenseColumns();
    };
    return q_.HasDenseRows() && out_.HasDenseRows() && packs(k_) && packs(v_) &&
           keys() == v_.rows();
  }

  // A task is one block of the queries of one head.
  int64_t tasks() const { return out_.dims[0] * out_.dims[1] * blocks_; }
  int64_t task_cost() const { return out_.rows() / blocks_ * (packed_size() / 16 + keys()); }
  int64_t scratch_size() const {
    constexpr int64_t kCacheLine = 16;
    const int64_t scores = std::min(out_.rows(), kBlockRows + kTailRows) * keys();
    return DivideUp(packed_size() + scores, kCacheLine) * kCacheLine;
  }

  void Run(Interval tasks, const Data& data, float* scratch) const {
    [[maybe_unused]] const cpu::DenormalsAsZero flush;
    float* k = scratch;
    float* v = k + k_layout_.size();
    float* scores = v + v_layout_.size();
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      const int64_t image = task / blocks_ / out_.dims[1];
      const int64_t head = task / blocks_ % out_.dims[1];
      if (task == tasks.begin || task % blocks_ == 0) {
        k_.Pack(k_layout_, data.k + k_.Offset(image, head), k);
        cpu::Combine(BinaryOp::kMultiply, {k}, {&scale_, 0, true}, k, 1, k_layout_.size());
        v_.Pack(v_layout_, data.v + v_.Offset(image, head), v);
      }
      const auto [first, end] = RowsOfBlock(task % blocks_, out_.rows());
      const int64_t rows = end - first;
      const RowTable queries(data.q + q_.Offset(image, head, first), q_.row_stride(), rows);
      // A mask that only hides keys is a bias.
      const bool is_bias = mask_.rows() == 1 && mask_.columns() == keys();
      cpu::Multiply(
          {queries.rows(), q_.columns()}, {k, k_layout_.panels(), /*is_cached=*/true},
          {scores, keys(), is_bias ? OffsetIfAny(data.mask, mask_.Offset(image, head)) : nullptr});
      if (data.mask != nullptr && !is_bias) {
        const cpu::Rows mask{data.mask + mask_.Offset(image, head, first), mask_.row_stride(),
                             mask_.columns() == 1};
        cpu::Combine(BinaryOp::kAdd, {scores, keys()}, mask, scores, rows, keys());
      }
      cpu::SoftmaxOfRows(scores, scores, rows, keys());
      const RowTable weights(scores, keys(), rows);
      cpu::Multiply({weights.rows(), keys()}, {v, v_layout_.panels(), /*is_cached=*/true},
                    {data.out + out_.Offset(image, head, first), out_.row_stride()});
    }
  }

 private:
  int64_t keys() const { return k_.columns(); }
  int64_t packed_size() const { return k_layout_.size() + v_layout_.size(); }

  float scale_;
  HeadMatrices q_, k_, v_, mask_, out_;
  PanelLayout k_layout_, v_layout_;
  int64_t blocks_;
};

}  // namespace

bool TryFastAttention(const Attention& attrs, Emitter& emit) {
  const AttentionKernel kernel(attrs, emit);
  if (emit.In("Q").dtype != DType::kFloat32 || !kernel.Applies()) return false;
  const auto attend = [kernel](Threads& threads, const float* q, const float* k, const float* v,
                               const float* mask, float* scratch, float* out) {
    threads.ParallelFor(
        kernel.tasks(), kernel.task_cost(), [&](int64_t begin, int64_t end, int worker) {
          kernel.Run({begin, end}, {q, k, v, mask, out}, scratch + worker * kernel.scratch_size());
        });
  };
  emit.Host<float>(attend, emit.In("Q"), emit.In("K"), emit.In("V"), emit.In("Mask"),
                   emit.Scratch(DType::kFloat32, {emit.workers(), kernel.scratch_size()}),
                   emit.Out("Out"));
  return true;
}

}  // namespace skiff::ops
