// warpctc, the loss of connectionist temporal classification, and warprnnt, that of the RNN
// transducer. As in Paddle, each saves its gradient in an output, which the gradient operator only
// scales. The lengths are read as data, so that a new batch of the same shape needs no new plan.

#include "operators/common/strided_copy.h"
#include "operators/index/checks.h"
#include "operators/sequence/alignment_bodies.h"
#include "operators/sequence/family.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

void RequireBlank(int64_t blank, const Operand& x) {
  Require((x.dim(-1) - blank).MayBeAtLeast(1), "blank is {}, but {} has {} classes", blank, x,
          x.dim(-1));
}

void CheckSequences(Emitter& emit, const Operand& used_steps, const std::string& problem) {
  emit.Check(kIndices, used_steps.numel(), IsIndexBody{INT64_MAX, false, 0}, used_steps,
             problem + " in the sequence");
}

struct Ctc {
  int64_t blank;
  bool norm_by_times;
};

// Checks Logits, and returns its number of sequences.
Dim CountCtcSequences(const OpContext& ctx) {
  const Operand& logits = ctx.In("Logits");
  const Operand& lengths = ctx.In("LogitsLength");
  Require(logits.rank() == (lengths ? 3 : 2), "{} has the shape {}, expected [{}, classes]", logits,
          logits.shape, lengths ? "steps, batch" : "rows");
  if (!lengths) return CountSequences(logits);
  RequireNumel(lengths, logits.dim(1));
  return logits.dim(1);
}

void InferCtc(const Ctc& attrs, InferContext& ctx) {
  const Operand& logits = ctx.In("Logits");
  const Operand& labels = ctx.In("Label");
  const Dim batch = CountCtcSequences(ctx);
  RequireBlank(attrs.blank, logits);
  Require(ctx.In("LogitsLength").present == ctx.In("LabelLength").present,
          "it needs both LogitsLength and LabelLength, or neither");
  if (ctx.In("LabelLength")) {
    RequireShape(labels, {batch, Dim()});
    RequireNumel(ctx.In("LabelLength"), batch);
  } else {
    Require(CountSequences(labels).MayBe(batch), "{} has {} sequences, but {} has {}", labels,
            CountSequences(labels), logits, batch);
    RequireNumel(labels, labels.dim(0));
  }
  ctx.Output("Loss", {logits.dtype, {batch, 1}});
  ctx.Output("WarpCTCGrad", {logits.dtype, logits.shape});
}

// The sequence that each row of Logits belongs to.
Typed<int64_t> CtcOwners(Emitter& emit) {
  const Operand& logits = emit.In("Logits");
  Dims owners;
  if (emit.In("LogitsLength")) {
    for (int64_t t = 0; t < logits.size(0); ++t) AppendAll(owners, {0, logits.size(1)});
  } else {
    for (int64_t i = 0; const Interval& rows : SequencesOf(logits)) owners.resize(rows.end, i++);
  }
  return emit.Table(owners);
}

std::vector<CtcSequence> CtcSequencesOf(const OpContext& ctx) {
  const Operand& logits = ctx.In("Logits");
  const Operand& labels = ctx.In("Label");
  std::vector<CtcSequence> sequences;
  if (ctx.In("LogitsLength")) {
    for (int64_t i = 0; i < logits.size(1); ++i)
      sequences.push_back({i, logits.size(0), i * labels.size(1), labels.size(1)});
    return sequences;
  }
  const std::vector<Interval> texts = SequencesOf(labels);
  for (const Interval& rows : SequencesOf(logits)) {
    const Interval text = texts[sequences.size()];
    sequences.push_back({rows.begin, rows.size(), text.begin, text.size()});
  }
  return sequences;
}

void EmitCtc(const Ctc& attrs, Emitter& emit) {
  const Operand& logits = emit.In("Logits");
  const Operand& labels = emit.In("Label");
  const Operand& step_counts = emit.In("LogitsLength");
  const Operand& label_counts = emit.In("LabelLength");
  const std::vector<CtcSequence> sequences = CtcSequencesOf(emit);
  const int64_t count = std::ssize(sequences);
  const int64_t rows = logits.numel(0, logits.rank() - 1);
  const int64_t max_labels = std::ranges::max(sequences, {}, &CtcSequence::labels).labels;
  const CtcBatch batch{logits.size(-1), attrs.blank, step_counts ? count : 1, 2 * max_labels + 1};
  if (step_counts) {
    CheckIndices(emit, step_counts, logits.size(0) + 1);
    CheckIndices(emit, label_counts, max_labels + 1);
  }

  const Typed<CtcSequence> table = TableOfStructs(emit, sequences);
  const auto norms = emit.Scratch(DType::kFloat64, {rows}).As<double>();
  const auto occupancy = emit.Scratch(DType::kFloat64, {rows, batch.max_states}).As<double>();
  const auto betas = emit.Scratch(DType::kFloat64, {count, batch.max_states}).As<double>();
  const Operand used_steps = emit.Scratch(DType::kInt64, {count});
  emit.Map(kFloats, rows, CtcNormBody{batch}, logits, norms);
  emit.Map(kFloats, count, CtcLossBody{batch}, emit.Out("Loss"), logits, norms,
           labels.As<int32_t>(), table, step_counts.As<int64_t>(), label_counts.As<int64_t>(),
           occupancy, betas, used_steps.As<int64_t>());
  CheckSequences(emit, used_steps,
                 Format("{} holds a value outside [0, {})", labels, batch.classes));
  if (const Operand& slopes = emit.Out("WarpCTCGrad")) {
    emit.Map(kFloats, rows, CtcSlopeBody{batch}, slopes, logits, norms, labels.As<int32_t>(), table,
             CtcOwners(emit), label_counts.As<int64_t>(), occupancy, used_steps.As<int64_t>());
  }
}

// Paddle's gradient operator is not given the labels.
void InferCtcGrad(const Ctc& /*attrs*/, InferContext& ctx) {
  RequireNumel(ctx.In("Loss@GRAD"), CountCtcSequences(ctx));
  RequireSameShape(ctx.In("WarpCTCGrad"), ctx.In("Logits"));
  ctx.Output("Logits@GRAD", ctx.In("Logits"));
}

void EmitCtcGrad(const Ctc& attrs, Emitter& emit) {
  const Operand& logits = emit.In("Logits");
  Typed<int64_t> divisors;
  if (attrs.norm_by_times) {
    const Operand& lengths = emit.In("LogitsLength");
    divisors = lengths ? lengths.As<int64_t>() : emit.Table(logits.lod.lengths().back());
  }
  emit.Map(kFloats, logits.numel(), ScaleBySequenceBody{logits.size(-1)}, emit.Out("Logits@GRAD"),
           emit.In("WarpCTCGrad"), emit.In("Loss@GRAD"), CtcOwners(emit), divisors);
}

struct Transducer {
  int64_t blank;
  float fastemit_lambda;
};

void InferTransducer(const Transducer& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("input");
  RequireBlank(attrs.blank, x);
  RequireShape(ctx.In("label"), {x.dim(0), x.dim(2) - 1});
  RequireNumel(ctx.In("input_lengths"), x.dim(0));
  RequireNumel(ctx.In("label_lengths"), x.dim(0));
  ctx.Output("loss", {x.dtype, {x.dim(0)}});
  ctx.Output("warprnntgrad", {x.dtype, x.shape});
}

void EmitTransducer(const Transducer& attrs, Emitter& emit) {
  const Operand& x = emit.In("input");
  const Operand& labels = emit.In("label");
  const Operand& step_counts = emit.In("input_lengths");
  const Operand& label_counts = emit.In("label_lengths");
  const Operand& slopes = emit.Out("warprnntgrad");
  const TransducerBody body{x.size(1), x.size(2), x.size(3), attrs.blank,
                            1.0 + attrs.fastemit_lambda};
  CheckIndices(emit, step_counts, body.max_steps + 1);
  CheckIndices(emit, label_counts, body.columns);
  if (slopes) EmitZeros(emit, slopes);
  const Operand lattices = emit.Scratch(DType::kFloat64, {2, x.numel(0, 3)});
  const Operand used_steps = emit.Scratch(DType::kInt64, {x.size(0)});
  emit.Map(kFloats, x.size(0), body, emit.Out("loss"), slopes, x, labels.As<int32_t>(),
           step_counts.As<int32_t>(), label_counts.As<int32_t>(), lattices.As<double>(),
           used_steps.As<int64_t>());
  CheckSequences(
      emit, used_steps,
      Format("{} holds 0, or {} a value outside [0, {}),", step_counts, labels, body.classes));
}

void InferTransducerGrad(const Transducer& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("input");
  RequireNumel(ctx.In("loss@GRAD"), x.dim(0));
  RequireSameShape(ctx.In("warprnntgrad"), x);
  ctx.Output("input@GRAD", x);
}

void EmitTransducerGrad(const Transducer& /*attrs*/, Emitter& emit) {
  const Operand& d_x = emit.Out("input@GRAD");
  Dims owners;
  AppendAll(owners, {0, d_x.size(0)});
  emit.Map(kFloats, d_x.numel(), ScaleBySequenceBody{d_x.numel(1, 4)}, d_x, emit.In("warprnntgrad"),
           emit.In("loss@GRAD"), emit.Table(owners), Typed<int64_t>());
}

}  // namespace

void RegisterAlignmentLosses(OpRegistry& ops) {
  constexpr SlotOptions kInt32{.types = Types<int32_t>{}};
  constexpr SlotOptions kLengths{.types = Types<int64_t>{}, .optional = true};
  ops.Define<Ctc>("warpctc",
                  "The CTC loss of each sequence of Logits, which has a LoD or is [steps, batch, "
                  "classes] with lengths. It is 0 if the labels cannot fit. norm_by_times divides "
                  "only the gradient by the number of steps.")
      .Types(kFloats)
      .In("Logits")
      .In("Label", kInt32)
      .In("LogitsLength", kLengths)
      .In("LabelLength", kLengths)
      .Out("Loss")
      .Out("WarpCTCGrad", kOptional)
      .Attr("blank", &Ctc::blank, 0, AtLeast(0))
      .Attr("norm_by_times", &Ctc::norm_by_times, false)
      .Neutral("norm_by_batchsize", false)
      .Neutral("norm_by_total_logits_len", false)
      .Infer(InferCtc)
      .Kernel(EmitCtc)
      .Grad({.of = {"Logits"}, .reads = {"LogitsLength", "WarpCTCGrad"}, .shapes = {"Logits"}})
      .Infer(InferCtcGrad)
      .Kernel(EmitCtcGrad);

  ops.Define<Transducer>("warprnnt",
                         "The RNN transducer's loss for each sequence of the log probabilities "
                         "[batch, steps, labels + 1, classes]. The gradient of emitting a label "
                         "is multiplied by 1 + fastemit_lambda.")
      .Types(kFloats)
      .In("input", {.rank = 4})
      .In("label", kInt32)
      .In("input_lengths", kInt32)
      .In("label_lengths", kInt32)
      .Out("loss")
      .Out("warprnntgrad", kOptional)
      .Attr("blank", &Transducer::blank, 0, AtLeast(0))
      .Attr("fastemit_lambda", &Transducer::fastemit_lambda, 0)
      .Infer(InferTransducer)
      .Kernel(EmitTransducer)
      .Grad({.of = {"input"}, .reads = {"warprnntgrad"}, .shapes = {"input"}})
      .Infer(InferTransducerGrad)
      .Kernel(EmitTransducerGrad);
}

}  // namespace skiff::ops
