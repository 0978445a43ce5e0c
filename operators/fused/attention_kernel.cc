// Attention on the CPU. The queries are read, and the results written, where they lie among the
// other heads. The scores exist for one block of queries at a time, and so stay in the cache.

#include <algorithm>

#include "operators/common/strided_copy.h"
#include "operators/cpu/elementwise.h"
#include "operators/cpu/gemm/driver.h"
#include "operators/cpu/gemm/i16.h"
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

  Dims dims, strides;
};

// Packs the keys or the values of one head at a time.
class HeadPacker {
 public:
  struct Packed {
    void Multiply(const cpu::LeftMatrix& left, const cpu::Destination& out) const {
      layout->Multiply(left, {data, layout->panels(), /*is_cached=*/true}, out);
    }

    const PanelLayout* layout = nullptr;
    const float* data = nullptr;
  };

  HeadPacker(const HeadMatrices& matrices, int64_t queries, PanelType type)
      : stride_(matrices.strides[matrices.HasDenseRows() ? 2 : 3]),
        depth_(matrices.rows()),
        transposed_(!matrices.HasDenseRows()),
        floats_(depth_, matrices.columns()) {
    // With fewer, rounding the matrix would take longer than it saves.
    constexpr int64_t kMinQueries = 64;
    if (type == PanelType::kInt16 && queries >= kMinQueries &&
        cpu::Int16Pays(depth_, matrices.columns()))
      rounded_.emplace(depth_, matrices.columns(), type);
  }

  int64_t scratch_size() const { return floats_.size() + (rounded_ ? rounded_->size() : 0); }

  Packed Pack(const float* matrix, float scale, float* scratch) const {
    for (const cpu::Panel& panel : floats_.panels())
      cpu::PackPanel({matrix, depth_, stride_, transposed_}, panel, scratch);
    if (scale != 1)
      cpu::Combine(BinaryOp::kMultiply, {scratch}, {&scale, 0, true}, scratch, 1, floats_.size());
    float* words = scratch + floats_.size();
    if (rounded_ && rounded_->Round(floats_, scratch, words)) return {&*rounded_, words};
    return {&floats_, scratch};
  }

 private:
  int64_t stride_, depth_;
  bool transposed_;
  PanelLayout floats_;
  std::optional<PanelLayout> rounded_;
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

  AttentionKernel(const Attention& attrs, const Emitter& emit, PanelType type)
      : scale_(attrs.scale),
        q_(emit.In("Q").sizes(), attrs.q_order),
        k_(emit.In("K").sizes(), attrs.k_order),
        v_(emit.In("V").sizes(), attrs.v_order),
        mask_(emit.In("Mask") ? emit.In("Mask").sizes() : Dims(4, 1), {0, 1, 2, 3}),
        out_(emit.Out("Out").sizes(), InverseOrder(attrs.out_order)),
        k_packer_(k_, out_.rows(), type),
        v_packer_(v_, out_.rows(), type),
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
    const int64_t scores = std::min(out_.rows(), kBlockRows + kTailRows) * keys();
    return DivideUp(packed_size() + scores, cpu::kLineFloats) * cpu::kLineFloats;
  }

  void Run(Interval tasks, const Data& data, float* scratch) const {
    [[maybe_unused]] const cpu::DenormalsAsZero flush;
    HeadPacker::Packed k;
    HeadPacker::Packed v;
    float* scores = scratch + packed_size();
    for (int64_t task = tasks.begin; task < tasks.end; ++task) {
      const int64_t image = task / blocks_ / out_.dims[1];
      const int64_t head = task / blocks_ % out_.dims[1];
      if (task == tasks.begin || task % blocks_ == 0) {
        k = k_packer_.Pack(data.k + k_.Offset(image, head), scale_, scratch);
        v = v_packer_.Pack(data.v + v_.Offset(image, head), 1, scratch + k_packer_.scratch_size());
      }
      const auto [first, end] = RowsOfBlock(task % blocks_, out_.rows());
      const int64_t rows = end - first;
      const RowTable queries(data.q + q_.Offset(image, head, first), q_.row_stride(), rows);
      // A mask that only hides keys is a bias.
      const bool is_bias = mask_.rows() == 1 && mask_.columns() == keys();
      k.Multiply(
          {queries.rows(), q_.columns()},
          {scores, keys(), is_bias ? OffsetIfAny(data.mask, mask_.Offset(image, head)) : nullptr});
      if (data.mask != nullptr && !is_bias) {
        const cpu::Rows mask{data.mask + mask_.Offset(image, head, first), mask_.row_stride(),
                             mask_.columns() == 1};
        cpu::Combine(BinaryOp::kAdd, {scores, keys()}, mask, scores, rows, keys());
      }
      cpu::SoftmaxOfRows(scores, scores, rows, keys());
      const RowTable weights(scores, keys(), rows);
      v.Multiply({weights.rows(), keys()},
                 {data.out + out_.Offset(image, head, first), out_.row_stride()});
    }
  }

 private:
  int64_t keys() const { return k_.columns(); }
  int64_t packed_size() const { return k_packer_.scratch_size() + v_packer_.scratch_size(); }

  float scale_;
  HeadMatrices q_, k_, v_, mask_, out_;
  HeadPacker k_packer_, v_packer_;
  int64_t blocks_;
};

bool TryEmitAttention(const Attention& attrs, Emitter& emit, PanelType type) {
  const AttentionKernel kernel(attrs, emit, type);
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

}  // namespace

TunedMethod<Attention> AttentionMethod(PanelType type) {
  const auto emit = [type](const Attention& attrs, Emitter& emitter) {
    return TryEmitAttention(attrs, emitter, type);
  };
  return {FormatOf(type, "blocks"), BackendOf(type), nullptr, emit, {}};
}

}  // namespace skiff::ops
