#include "operators/sequence/family.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

struct CtcAlign {
  int64_t blank, padding_value;
  bool merge_repeated;

  Dims Decode(std::span<const int64_t> tokens, Interval rows) const {
    Dims kept;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const bool repeats = merge_repeated && row > rows.begin && tokens[row] == tokens[row - 1];
      if (tokens[row] != blank && !repeats) kept.push_back(tokens[row]);
    }
    return kept;
  }
};

void InferCtcAlign(const CtcAlign& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("Input");
  if (!ctx.In("InputLength")) {
    FindSequences(x);
    RequireNumel(x, x.dim(0));
    ctx.Output("Output", {x.dtype, {Dim(), 1}, LoD::Unknown(1)});
    return;
  }
  Require(x.rank() == 2, "{} has the shape {}, expected [batch, steps]", x, x.shape);
  FindLengths(ctx, "InputLength", x.dim(0), x.dim(1));
  ctx.Output("Output", {x.dtype, x.shape});
  ctx.Output("OutputLength", {x.dtype, {x.dim(0), 1}});
}

void ComputeCtcAlign(const CtcAlign& attrs, ComputeContext& ctx) {
  const Operand& x = ctx.In("Input");
  const LoDTensor tokens = x.value->Cast(DType::kInt64);
  const std::optional<Dims> given = FindLengths(ctx, "InputLength", x.dim(0), x.dim(-1));
  Dims out;
  Dims lengths;
  for (const Interval& rows : given ? PaddedSequences(*given, x.size(1)) : SequencesOf(x)) {
    Dims kept = attrs.Decode(tokens.data<int64_t>(), rows);
    lengths.push_back(std::ssize(kept));
    if (given) kept.resize(x.size(1), attrs.padding_value);
    out.insert(out.end(), kept.begin(), kept.end());
  }
  if (given) {
    ctx.Output("Output", LoDTensor::From(x.sizes(), out).Cast(x.dtype));
    ctx.Output("OutputLength", LoDTensor::From({x.size(0), 1}, lengths).Cast(x.dtype));
    return;
  }
  // Paddle marks an empty result with a row that its LoD does not cover. Here, that row belongs to
  // the first sequence.
  if (out.empty() && !lengths.empty()) {
    out = {-1};
    lengths.front() = 1;
  }
  ctx.Output("Output",
             LoDTensor::From({std::ssize(out), 1}, out).Cast(x.dtype).WithLengths(lengths));
}

}  // namespace

void RegisterCtcAlign(OpRegistry& ops) {
  ops.Define<CtcAlign>("ctc_align",
                       "Merges repeated tokens and drops blanks, in each sequence of a LoD or of a "
                       "batch padded to InputLength. If a LoD keeps no token, Output is one -1.")
      .Types(kIndices)
      .In("Input")
      .In("InputLength", {.types = kIndices, .optional = true})
      .Out("Output")
      .Out("OutputLength", kOptional)
      .Attr("blank", &CtcAlign::blank, 0)
      .Attr("merge_repeated", &CtcAlign::merge_repeated, true)
      .Attr("padding_value", &CtcAlign::padding_value, 0)
      .Infer(InferCtcAlign)
      .Compute(ComputeCtcAlign);
}

}  // namespace skiff::ops
