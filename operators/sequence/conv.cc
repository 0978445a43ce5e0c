// sequence_conv multiplies a matrix by each row's context window, whose rows sequence_context
// concatenates. It is expanded into these operators, so it reuses the kernels, the passes and the
// gradients of mul.

#include "operators/sequence/family.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

struct Context {
  int64_t length = 1, start = 0;
  int64_t stride = 1;
  // Whether sequence_conv has PaddingData. For sequence_context, whether X is that padding.
  bool padded = false;

  // The rows of padding that are read before a sequence, and after it.
  int64_t before() const { return std::max<int64_t>(0, -start); }
  int64_t after() const { return std::max<int64_t>(0, start + length - 1); }
};

void InferContextRows(const Context& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& y = ctx.In("Y");
  FindSequences(y);
  RequireShape(x, {attrs.padded ? attrs.before() + attrs.after() : y.dim(0), y.dim(1)});
  ctx.Output("Out", {x.dtype, {y.dim(0), x.dim(1) * attrs.length}, y.lod});
}

Resampling<Picks> DescribeContext(const Context& attrs, const OpContext& ctx) {
  Dims picks;
  picks.reserve(ctx.In("Y").size(0) * attrs.length);
  for (const Interval& rows : SequencesOf(ctx.In("Y"))) {
    for (int64_t first = rows.begin + attrs.start; first < rows.end + attrs.start; ++first) {
      for (int64_t row = first; row < first + attrs.length; ++row) {
        const int64_t padding = attrs.before() + row - (row < rows.begin ? rows.begin : rows.end);
        const int64_t source = attrs.padded ? padding : row;
        picks.push_back(rows.Contains(row) != attrs.padded ? source : kNoSlice);
      }
    }
  }
  return PickRows(ctx.In("X"), std::move(picks));
}

void InferSequenceConv(const Context& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& filter = ctx.In("Filter");
  FindSequences(x);
  RequireShape(filter, {x.dim(1) * attrs.length, filter.dim(1)});
  ctx.Output("Out", {x.dtype, {x.dim(0), filter.dim(1)}, x.lod});
}

// Applies sequence_context, or with a cotangent its gradient, to X or to PaddingData.
Term ContextOf(const Context& attrs, Recipe& r, bool of_padding, const Term& cotangent = {}) {
  return r.Apply(
      cotangent ? "sequence_context_grad" : "sequence_context",
      {{"X", r.In(of_padding ? "PaddingData" : "X")}, {"Y", r.In("X")}, {"Out@GRAD", cotangent}},
      {{"contextLength", attrs.length}, {"contextStart", attrs.start}, {"padding", of_padding}});
}

Term WholeContext(const Context& attrs, Recipe& r) {
  if (attrs.padded && !r.In("PaddingData")) {
    Fail(ErrorKind::kNotFound, "with paddingTrainable it needs the input PaddingData");
  }
  return ContextOf(attrs, r, false) + (attrs.padded ? ContextOf(attrs, r, true) : Term());
}

void SequenceConv(const Context& attrs, Recipe& r) {
  r.Output("Out", r.Apply("mul", {{"X", WholeContext(attrs, r)}, {"Y", r.In("Filter")}}));
}

void SequenceConvGrad(const Context& attrs, Recipe& r) {
  const std::vector<Recipe::Argument> product = {
      {"X", WholeContext(attrs, r)}, {"Y", r.In("Filter")}, {"Out@GRAD", r.In("Out@GRAD")}};
  const Term d_context = r.Apply("mul_grad", product, {}, "X@GRAD");
  r.Output("X@GRAD", ContextOf(attrs, r, false, d_context));
  r.Output("Filter@GRAD", r.Apply("mul_grad", product, {}, "Y@GRAD"));
  if (const Term padding = r.In("PaddingData")) {
    r.Output("PaddingData@GRAD",
             attrs.padded ? ContextOf(attrs, r, true, d_context) : FullLike(padding, 0));
  }
}

OpDefiner<Context> DefineWithContext(OpRegistry& ops, std::string type, std::string summary) {
  constexpr double kMaxRows = 1 << 20;
  return ops.Define<Context>(std::move(type), std::move(summary))
      .Types(kFloats)
      .In("X", {.rank = 2})
      .Out("Out")
      .Attr("contextLength", &Context::length, kRequired, Between(1, kMaxRows))
      .Attr("contextStart", &Context::start, 0, Between(-kMaxRows, kMaxRows));
}

}  // namespace

void RegisterSequenceConv(OpRegistry& ops) {
  DefineWithContext(ops, "sequence_conv",
                    "For each row, contextLength rows from contextStart after it, times Filter. "
                    "Beyond a sequence they are zero, or with paddingTrainable are PaddingData.")
      .In("Filter", {.rank = 2})
      .In("PaddingData", {.rank = 2, .optional = true})
      .Attr("contextStride", &Context::stride, 1, Between(1, 1))
      .Attr("paddingTrainable", &Context::padded, false)
      .Infer(InferSequenceConv)
      .Recipe(SequenceConv)
      .Grad({.of = {"X", "Filter", "PaddingData"}, .reads = {"X", "Filter", "PaddingData"}})
      .Recipe(SequenceConvGrad);

  AsResampling<DescribeContext>(
      DefineWithContext(
          ops, "sequence_context",
          "What sequence_conv multiplies, for the sequences of Y: the rows of X within "
          "each, or with padding those beyond it, and zeros for the others.")
          .In("Y", {.rank = 2, .use = Use::kShape})
          .Attr("padding", &Context::padded, false)
          .Infer(InferContextRows),
      {.of = {"X"}, .shapes = {"X", "Y"}})
      .Linear();
}

}  // namespace skiff::ops
