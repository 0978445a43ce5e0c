// crf_decoding and viterbi_decode, which find the path of tags with the greatest sum of emission
// and transition scores. The forward pass keeps only the best scores, and the backward pass
// recomputes each tag's predecessor. So the work that is quadratic in the number of tags needs no
// backpointers.

#include "operators/common/strided_copy.h"
#include "operators/recurrent/bodies.h"
#include "operators/recurrent/cell_simd.h"
#include "operators/recurrent/family.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

struct Decoding {
  Operand emissions;  // [rows..., tags]
  Operand moves, starts{}, stops{};
  std::vector<Interval> sequences;
  Dims path_starts{};  // of each sequence in `paths`, whose other elements are zero
  Operand paths, totals{};
};

void EmitFastScores(Emitter& emit, const Decoding& d, const Operand& result) {
  const int64_t tags = d.emissions.size(-1);
  const int64_t cost = d.emissions.numel() * tags / std::ssize(d.sequences) / 8;
  const auto score = [tags, cost, sequences = d.sequences](Threads& threads, const float* emissions,
                                                           const float* moves, const float* starts,
                                                           float* scores) {
    threads.ParallelFor(std::ssize(sequences), cost, [&](int64_t begin, int64_t end, int) {
      for (const Interval& rows : std::span(sequences).subspan(begin, end - begin)) {
        if (rows.size() == 0) continue;
        for (int64_t tag = 0; tag < tags; ++tag) {
          BestScoresBody{tags, 0}(tag, scores, emissions, moves, starts, &rows);
        }
        for (int64_t at = (rows.begin + 1) * tags; at < rows.end * tags; at += tags) {
          cpu::AdvanceScores(scores + at - tags, moves, emissions + at, scores + at, tags);
        }
      }
    });
  };
  emit.Host<float>(score, d.emissions, d.moves, d.starts, result);
}

// Returns the table of the sequences.
Typed<Interval> EmitDecoding(Emitter& emit, const Decoding& d, bool tuned) {
  const int64_t tags = d.emissions.size(-1);
  const int64_t count = std::ssize(d.sequences);
  const Typed<Interval> sequences = TableOfStructs(emit, d.sequences);
  const Operand scores = emit.Scratch(d.emissions.dtype, d.emissions.sizes());
  int64_t longest = 0;
  int64_t rows = 0;
  for (const Interval& sequence : d.sequences) {
    longest = std::max(longest, sequence.size());
    rows += sequence.size();
  }
  if (tuned && scores.dtype == DType::kFloat32) {
    EmitFastScores(emit, d, scores);
  } else {
    for (int64_t step = 0; step < longest; ++step) {
      emit.Map(kFloats, count * tags, BestScoresBody{tags, step}, scores, d.emissions, d.moves,
               d.starts, sequences);
    }
  }
  if (rows < d.paths.numel()) EmitZeros(emit, d.paths);
  emit.Map(kFloats, count, BestPathBody{tags}, scores, d.moves, d.stops, sequences,
           emit.Table(d.path_starts), d.paths.As<int64_t>(), d.totals);
  return sequences;
}

void InferCrf(const NoAttrs& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("Emission");
  const bool padded = static_cast<bool>(ctx.In("Length"));
  Require(x.rank() == (padded ? 3 : 2) && x.dim(-1).MayBeAtLeast(1),
          "{} has the shape {}, expected [{}, tags]", x, x.shape, padded ? "batch, steps" : "rows");
  RequireShape(ctx.In("Transition"), {x.dim(-1) + 2, x.dim(-1)});
  if (padded) {
    FindLengths(ctx, "Length", x.dim(0), x.dim(1));
  } else {
    FindSequences(x);
  }
  const Shape shape = {x.dim(0), padded ? x.dim(1) : 1};
  RequireNumel(ctx.In("Label"), Numel(shape));
  ctx.Output("ViterbiPath", {DType::kInt64, shape, x.lod});
}

template <bool kTuned>
void EmitCrf(const NoAttrs& /*attrs*/, Emitter& emit) {
  const Operand& x = emit.In("Emission");
  const Operand& transition = emit.In("Transition");
  const std::optional<Dims> lengths = FindLengths(emit, "Length", x.dim(0), x.dim(1));
  Decoding d{.emissions = x,
             .moves = Advance(transition, 2 * x.size(-1)),
             .starts = transition,
             .stops = Advance(transition, x.size(-1)),
             .sequences = lengths ? PaddedSequences(*lengths, x.size(1)) : SequencesOf(x),
             .paths = emit.Out("ViterbiPath")};
  for (const Interval& rows : d.sequences) d.path_starts.push_back(rows.begin);
  const Typed<Interval> sequences = EmitDecoding(emit, d, kTuned);
  if (const Operand& labels = emit.In("Label")) {
    emit.Map(kIndices, std::ssize(d.sequences), MarkPathBody{}, labels, sequences,
             d.paths.As<int64_t>());
  }
}

struct Viterbi {
  bool include_bos_eos_tag;
};

void InferViterbi(const Viterbi& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("Input");
  const int64_t least = attrs.include_bos_eos_tag ? 2 : 1;
  Require(x.dim(2).MayBeAtLeast(least), "{} has {} tags, expected at least {}", x, x.dim(2), least);
  RequireShape(ctx.In("Transition"), {x.dim(2), x.dim(2)});
  Dim longest;
  if (const std::optional<Dims> lengths = FindLengths(ctx, "Length", x.dim(0), x.dim(1))) {
    longest = lengths->empty() ? 0 : std::ranges::max(*lengths);
  }
  ctx.Output("Scores", {x.dtype, {x.dim(0)}});
  ctx.Output("Path", {DType::kInt64, {x.dim(0), longest}});
}

template <bool kTuned>
void EmitViterbi(const Viterbi& attrs, Emitter& emit) {
  const Operand& x = emit.In("Input");
  const int64_t tags = x.size(2);
  const Dims lengths = FindLengths(emit, "Length", x.dim(0), x.dim(1)).value_or(Dims());
  Decoding d{.emissions = x,
             .moves = emit.In("Transition"),
             .sequences = PaddedSequences(lengths, x.size(1)),
             .paths = emit.Out("Path"),
             .totals = emit.Out("Scores")};
  if (attrs.include_bos_eos_tag) {
    d.starts = Advance(d.moves, (tags - 1) * tags);
    d.stops = Advance(d.moves, (tags - 2) * tags);
  }
  for (int64_t i = 0; i < x.size(0); ++i) d.path_starts.push_back(i * d.paths.size(1));
  EmitDecoding(emit, d, kTuned);
}

}  // namespace

void RegisterViterbi(OpRegistry& ops) {
  ops.Define("crf_decoding",
             "The best tags for each sequence of Emission, which has a LoD or is padded to Length. "
             "Transition has a row for starting, one for stopping, and then one from each tag. "
             "With Label, it gives 1 where that is the best tag, and 0 elsewhere.")
      .Types(kFloats)
      .In("Emission")
      .In("Transition", {.rank = 2})
      .In("Label", {.types = kIndices, .optional = true})
      .In("Length", kIntsTensor)
      .Out("ViterbiPath", {.types = Types<int64_t>{}})
      .Infer(InferCrf)
      .Kernel(EmitCrf<false>)
      .Fast(Always<EmitCrf<true>>);

  ops.Define<Viterbi>(
         "viterbi_decode",
         "The best Path of tags for each sequence of [batch, steps, tags], padded with "
         "zeros to the greatest Length, and its score. With include_bos_eos_tag, the "
         "last two rows of Transition are also for stopping and for starting.")
      .Types(kFloats)
      .In("Input", {.rank = 3})
      .In("Transition", {.rank = 2})
      .In("Length", {.types = kIndices, .use = Use::kValues})
      .Out("Scores")
      .Out("Path", {.types = Types<int64_t>{}})
      .Attr("include_bos_eos_tag", &Viterbi::include_bos_eos_tag, true)
      .Infer(InferViterbi)
      .Kernel(EmitViterbi<false>)
      .Fast(Always<EmitViterbi<true>>);
}

}  // namespace skiff::ops
