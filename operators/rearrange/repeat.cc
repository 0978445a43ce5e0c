// repeat and repeat_interleave, which write several consecutive copies of each slice along an axis.

#include <algorithm>
#include <numeric>

#include "operators/common/axes.h"
#include "operators/common/reduce.h"
#include "operators/common/strided_copy.h"
#include "operators/cpu/adjoint.h"
#include "operators/rearrange/bodies.h"
#include "operators/rearrange/family.h"
#include "operators/rearrange/gpu_bodies.h"

namespace skiff::ops {
namespace {

// The attributes of either operator, in a common form.
struct Repetition {
  Shape shape;  // of X, flattened if there is no axis
  int axis = 0;
  Shape counts;                 // one for each slice
  std::optional<Dim> common{};  // or one for all

  // For kernels: X viewed around the axis, and the range of each slice's copies on that axis of
  // Out.
  AroundAxis Slices() const {
    const auto at = shape.begin() + axis;
    return {Numel(std::span(shape.begin(), at)).value(), at->value(),
            Numel(std::span(at + 1, shape.end())).value()};
  }
  Dims Starts() const {
    Dims starts = {0};
    for (const Dim count : counts) starts.push_back(starts.back() + count.value());
    return starts;
  }
};

struct Repeat {
  Dims repeats;
  std::optional<int64_t> axis;

  Repetition Resolve(const OpContext& ctx) const {
    const Operand& x = ctx.In("X");
    Repetition result{.shape = axis ? x.shape : Shape{Numel(x.shape)},
                      .axis = axis ? NormalizeAxis("axis", *axis, x.rank()) : 0,
                      .counts = ToShape(repeats)};
    const Dim slices = result.shape[static_cast<size_t>(result.axis)];
    if (repeats.size() == 1) result.common = repeats[0];
    Require(result.common || slices.MayBe(std::ssize(repeats)),
            "repeats has {} counts, expected 1, or one for each of the {} slices of {}",
            repeats.size(), slices, x);
    return result;
  }
};

struct RepeatInterleave {
  int64_t repeats, dim;

  Repetition Resolve(const OpContext& ctx) const {
    const Operand& x = ctx.In("X");
    const Operand& tensor = ctx.In("RepeatsTensor");
    const int axis = NormalizeAxis("dim", dim, x.rank());
    if (!tensor) {
      Require(repeats >= 1, "Repeats is {}, expected at least 1, or a RepeatsTensor", repeats);
      return {x.shape, axis, {}, repeats};
    }
    const bool is_vector = tensor.rank() == 1 || (tensor.rank() == 2 && tensor.dim(1).MayBe(1));
    Require(is_vector && tensor.dim(0).MayBe(x.dim(axis)),
            "{} has the shape {}, expected a count for each of the {} slices of {}", tensor,
            tensor.shape, x.dim(axis), x);
    const Shape counts = ctx.Ints("RepeatsTensor").value_or(Shape(1));
    for (const Dim count : counts) {
      Require(count.MayBeAtLeast(0), "{} holds the negative count {}", tensor, count);
    }
    return {x.shape, axis, counts};
  }
};

template <typename Attrs>
void InferRepeat(const Attrs& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  auto [shape, axis, counts, common] = attrs.Resolve(ctx);
  Dim& length = shape[static_cast<size_t>(axis)];
  length = common ? length * *common : std::accumulate(counts.begin(), counts.end(), Dim(0));
  ctx.Output("Out", {x.dtype, shape, axis > 0 ? x.lod : LoD()});
}

template <auto kEmitCopy>
void EmitRepetition(const Repetition& repetition, Emitter& emit) {
  const Operand& x = emit.In("X");
  const AroundAxis in = repetition.Slices();
  if (repetition.common) {
    const Dims dims = {in.outer * in.size, repetition.common->value(), in.inner};
    kEmitCopy(emit, Gather(x.address, dims, {in.inner, 0, 1}), emit.Out("Out"));
    return;
  }
  emit.Map(kAllTypes, x.numel(), RepeatBody{in}, x, emit.Table(repetition.Starts()),
           emit.Out("Out"));
}

template <typename Attrs>
void EmitRepeat(const Attrs& attrs, Emitter& emit) {
  EmitRepetition<EmitCopy>(attrs.Resolve(emit), emit);
}

template <typename Attrs>
bool EmitFastRepeat(const Attrs& attrs, Emitter& emit) {
  EmitRepetition<EmitFastCopy>(attrs.Resolve(emit), emit);
  return true;
}

template <typename Attrs>
void EmitRepeatGrad(const Attrs& attrs, Emitter& emit) {
  const Repetition repetition = attrs.Resolve(emit);
  const Operand& d_x = emit.Out("X@GRAD");
  const RepeatGradBody body{repetition.Slices(), repetition.common.value_or(0).value()};
  emit.Map(kFloatsAndHalf, d_x.numel(), body, d_x,
           repetition.common ? Typed<int64_t>() : emit.Table(repetition.Starts()),
           emit.In("Out@GRAD"));
}

void EmitFastRepeatGrad(const Repetition& repetition, Emitter& emit) {
  const AroundAxis in = repetition.Slices();
  const int64_t block = emit.In("Out@GRAD").numel() / in.outer;
  if (repetition.common) {
    const int64_t copies = repetition.common->value();
    const auto sum = [=](Threads& threads, const float* d_out, float* d_x) {
      const int64_t cost = DivideUp(copies * in.inner, 4);
      threads.ParallelFor(in.outer * in.size, cost, [&](int64_t begin, int64_t end, int) {
        cpu::SumCopies(d_out + begin * copies * in.inner, copies, d_x + begin * in.inner,
                       end - begin, in.inner);
      });
    };
    emit.Host<float>(sum, emit.In("Out@GRAD"), emit.Out("X@GRAD"));
    return;
  }
  const auto sum = [=](Threads& threads, const float* d_out, const int64_t* starts, float* d_x) {
    threads.ParallelFor(in.outer, block, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        cpu::SumRuns(d_out + i * block, {starts, starts + in.size + 1},
                     d_x + i * in.size * in.inner, in.inner);
      }
    });
  };
  emit.Host<float>(sum, emit.In("Out@GRAD"), emit.Table(repetition.Starts()), emit.Out("X@GRAD"));
}

template <typename Attrs>
bool TryFastRepeatGrad(const Attrs& attrs, Emitter& emit) {
  if (emit.In("X").dtype != DType::kFloat32) return false;
  EmitFastRepeatGrad(attrs.Resolve(emit), emit);
  return true;
}

template <typename Attrs>
bool TryGpuRepeatGrad(const Attrs& attrs, Emitter& emit) {
  // With more copies than this, the sum is worth sharing between threads.
  constexpr int64_t kMaxCopies = 32;
  const Repetition repetition = attrs.Resolve(emit);
  if (!repetition.common) return false;
  const Operand& d_out = emit.In("Out@GRAD");
  const Operand& d_x = emit.Out("X@GRAD");
  const auto [outer, size, inner] = repetition.Slices();
  const int64_t copies = repetition.common->value();
  if (copies > kMaxCopies || !IsNarrow(d_out.numel())) {
    EmitFastSum(emit, {{outer * size, copies, inner}, {outer * size, 1, inner}}, d_out, d_x);
    return true;
  }
  const SumCopiesBody body{Divisor(inner), static_cast<int>(copies), static_cast<int>(d_x.numel())};
  emit.Map(kFloatsAndHalf, DivideUp(d_x.numel(), kPack), body, d_x, d_out);
  return true;
}

template <typename Attrs>
void DefineKernels(OpDefiner<Attrs> op) {
  op.Infer(InferRepeat)
      .Kernel(EmitRepeat)
      .Fast(EmitFastRepeat)
      .Gpu(EmitFastRepeat)
      .Grad({.of = {"X"}, .shapes = {"X"}})
      .Types(kFloatsAndHalf)
      .Kernel(EmitRepeatGrad)
      .Fast(TryFastRepeatGrad)
      .Gpu(TryGpuRepeatGrad)
      .Linear();
}

}  // namespace

void RegisterRepeats(OpRegistry& ops) {
  DefineKernels(
      ops.Define<Repeat>(
             "repeat",
             "numpy.repeat: writes each slice along axis its count of times. repeats holds "
             "one count, or one per slice. Without axis, X is flattened.")
          .In("X")
          .Out("Out")
          .Attr("repeats", &Repeat::repeats, kRequired, AtLeast(0))
          .Attr("axis", &Repeat::axis));

  DefineKernels(
      ops.Define<RepeatInterleave>("repeat_interleave",
                                   "Writes each slice along dim Repeats times, or as often as its "
                                   "count in RepeatsTensor says.")
          .In("X")
          .In("RepeatsTensor", kIntsTensor)
          .Out("Out")
          .Attr("Repeats", &RepeatInterleave::repeats, 0)
          .Attr("dim", &RepeatInterleave::dim, 0)
          .Ignore("output_size"));
}

}  // namespace skiff::ops
