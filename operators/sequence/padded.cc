// sequence_pad, sequence_unpad and sequence_mask, which convert between a tensor with a LoD and a
// padded batch with lengths.

#include "operators/sequence/family.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

// As a padded length, this means the length of the longest sequence.
constexpr int64_t kLongest = -1;

struct SequencePad {
  int64_t padded_length;
};

Shape PaddedShape(const SequencePad& attrs, const Operand& x) {
  Dim steps = attrs.padded_length == kLongest ? Dim() : attrs.padded_length;
  if (const auto sequences = FindSequences(x)) {
    int64_t longest = 0;
    for (const Interval& rows : *sequences) longest = std::max(longest, rows.size());
    Require(steps.MayBeAtLeast(longest), "{} has a sequence of {} rows, but padded_length is {}", x,
            longest, steps);
    steps = steps.Or(longest);
  }
  Shape shape = x.shape;
  shape[0] = steps;
  shape.insert(shape.begin(), CountSequences(x));
  return shape;
}

void InferSequencePad(const SequencePad& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Shape shape = PaddedShape(attrs, x);
  const Operand& value = ctx.In("PadValue");
  if (!Numel(value.shape).MayBe(1)) RequireShape(value, {x.shape.begin() + 1, x.shape.end()});
  ctx.Output("Out", {x.dtype, shape});
  ctx.Output("Length", {DType::kInt64, {shape[0]}});
}

Resampling<Picks> DescribePad(const SequencePad& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  const int64_t steps = PaddedShape(attrs, x)[1].value();
  Dims picks;
  for (const Interval& rows : SequencesOf(x)) {
    AppendAll(picks, rows);
    picks.insert(picks.end(), steps - rows.size(), kNoSlice);
  }
  return PickRows(x, std::move(picks));
}

template <bool kTuned>
void EmitSequencePad(const SequencePad& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  EmitResampled(emit, DescribePad(attrs, emit), x, emit.Out("Out"), kTuned, emit.In("PadValue"));
  if (const Operand& length = emit.Out("Length")) {
    emit.View(length, emit.Table(x.lod.lengths().back()).address);
  }
}

// Paddle's sequence_pad_grad is not given PadValue.
void InferSequencePadGrad(const SequencePad& attrs, InferContext& ctx) {
  RequireShape(ctx.In("Out@GRAD"), PaddedShape(attrs, ctx.In("X")));
  ctx.Output("X@GRAD", ctx.In("X"));
}

void SequencePadGradBackward(const SequencePad& /*attrs*/, Recipe& r) {
  const Term direction = WithLoDOf(r.In("X@GRAD@GRAD"), r.In("X"));
  const Term zero = FullLike(direction.Then("reduce_sum", {{"reduce_all", true}}), 0);
  r.Output("Out@GRAD@GRAD", r.Reapply("sequence_pad", {{"X", direction}, {"PadValue", zero}}));
}

TensorMeta Unpadded(const Operand& x, const std::optional<Dims>& lengths) {
  TensorMeta out{x.dtype,
                 {x.shape.begin() + 1, x.shape.end()},
                 lengths ? LoD::FromLengths({*lengths}) : LoD::Unknown(1)};
  out.shape[0] = lengths ? out.lod.rows() : Dim();
  if (x.rank() == 2) out.shape.emplace_back(1);
  return out;
}

// Paddle's sequence_unpad_grad is not given Length, and finds it in the LoD of its cotangent.
std::optional<Dims> LengthsToKeep(const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  Require(x.rank() >= 2, "{} has the shape {}, expected a batch and steps", x, x.shape);
  if (ctx.In("Length")) return FindLengths(ctx, "Length", x.dim(0), x.dim(1));
  const Operand& cotangent = ctx.In("Out@GRAD");
  if (!FindSequences(cotangent)) return std::nullopt;
  Dims lengths = cotangent.lod.lengths().back();
  const auto fits = [&](int64_t length) { return x.dim(1).MayBeAtLeast(length); };
  Require(x.dim(0).MayBe(std::ssize(lengths)) && std::ranges::all_of(lengths, fits),
          "{} has the LoD {}, which does not fit into {}", cotangent, cotangent.lod, x.shape);
  return lengths;
}

void InferSequenceUnpad(const NoAttrs& /*attrs*/, InferContext& ctx) {
  if (!ctx.In("Length")) Fail(ErrorKind::kNotFound, "input Length is missing");
  ctx.Output("Out", Unpadded(ctx.In("X"), LengthsToKeep(ctx)));
}

void InferSequenceUnpadGrad(const NoAttrs& /*attrs*/, InferContext& ctx) {
  RequireShape(ctx.In("Out@GRAD"), Unpadded(ctx.In("X"), LengthsToKeep(ctx)).shape);
  ctx.Output("X@GRAD", ctx.In("X"));
}

Resampling<Picks> DescribeUnpad(const NoAttrs& /*attrs*/, const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  Dims picks;
  for (const Interval& rows : PaddedSequences(LengthsToKeep(ctx).value_or(Dims()), x.size(1))) {
    AppendAll(picks, rows);
  }
  return PickRows(x, std::move(picks), /*row_axes=*/2);
}

struct SequenceMask {
  int64_t maxlen, out_dtype;
};

void InferSequenceMask(const SequenceMask& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Shape given = IntsFrom(ctx, {"MaxLenTensor"}, {attrs.maxlen}).value_or(Shape(1));
  Require(given.size() == 1, "{} has {} elements, expected 1", ctx.In("MaxLenTensor"),
          given.size());
  Dim steps = given[0];
  if (!steps.MayBeAtLeast(0)) {
    steps = Dim();
    if (x.value != nullptr) {
      const LoDTensor lengths = x.value->Cast(DType::kInt64);
      steps = 0;
      for (const int64_t length : lengths.data<int64_t>()) steps = std::max(steps.value(), length);
    }
  }
  Shape shape = x.shape;
  shape.push_back(steps);
  ctx.Output("Y", {DTypeFrom("out_dtype", attrs.out_dtype), shape});
}

// The lengths are known while planning, so the mask is too.
void EmitSequenceMask(const SequenceMask& /*attrs*/, Emitter& emit) {
  const Operand& out = emit.Out("Y");
  const LoDTensor lengths = emit.In("X").value->Cast(DType::kFloat64);
  LoDTensor mask(DType::kBool, out.sizes());
  auto next = mask.data<bool>().begin();
  for (const double length : lengths.data<double>()) {
    for (int64_t step = 0; step < out.size(-1); ++step)
      *next++ = static_cast<double>(step) < length;
  }
  emit.View(out, emit.Constant(mask.Cast(out.dtype)).address);
}

}  // namespace

void RegisterPaddedSequences(OpRegistry& ops) {
  WithResampledGrad<DescribePad>(
      ops.Define<SequencePad>("sequence_pad",
                              "The sequences of X as [batch, padded_length, ...], filled out with "
                              "PadValue, which is one element or a row. -1 is the greatest Length.")
          .In("X")
          .In("PadValue")
          .Out("Out")
          .Out("Length", {.types = Types<int64_t>{}, .optional = true})
          .Attr("padded_length", &SequencePad::padded_length, kLongest, AtLeast(kLongest))
          .Infer(InferSequencePad)
          .Kernel(EmitSequencePad<false>)
          .Fast(Always<EmitSequencePad<true>>),
      {.of = {"X"}, .shapes = {"X"}})
      .Infer(InferSequencePadGrad)
      .Backward(SequencePadGradBackward);

  AsResampling<DescribeUnpad>(
      ops.Define("sequence_unpad", "The first Length steps of each sample of X, as sequences.")
          .In("X")
          .In("Length", kIntsTensor)
          .Out("Out")
          .Infer(InferSequenceUnpad),
      {.of = {"X"}, .shapes = {"X"}})
      .Infer(InferSequenceUnpadGrad)
      .Linear();

  ops.Define<SequenceMask>("sequence_mask",
                           "For each length in X, that many ones, and zeros up to MaxLenTensor or "
                           "maxlen. If that is negative, it is the greatest length.")
      .Types(kNumbers)
      .In("X", {.use = Use::kValues})
      .In("MaxLenTensor", kIntsTensor)
      .Out("Y", {.types = kAllTypes})
      .Attr("maxlen", &SequenceMask::maxlen, kLongest)
      .Attr("out_dtype", &SequenceMask::out_dtype, static_cast<int64_t>(DType::kInt64),
            Between(0, 63))
      .Infer(InferSequenceMask)
      .Kernel(EmitSequenceMask);
}

}  // namespace skiff::ops
