// sequence_enumerate, sequence_erase and edit_distance, which work on sequences of integer tokens.

#include <algorithm>
#include <numeric>

#include "operators/sequence/family.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

// Checks that an input is a column of tokens with a LoD.
void RequireTokens(const Operand& input) {
  FindSequences(input);
  RequireNumel(input, input.dim(0));
}

struct Enumerate {
  int64_t win_size, pad_value;
};

void InferEnumerate(const Enumerate& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  RequireTokens(x);
  ctx.Output("Out", {x.dtype, {x.dim(0), attrs.win_size}, x.lod});
}

void EmitEnumerate(const Enumerate& attrs, Emitter& emit) {
  const Operand& x = emit.In("X");
  const Operand& out = emit.Out("Out");
  Dims picks;
  picks.reserve(out.numel());
  for (const Interval& rows : SequencesOf(x)) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      AppendAll(picks, {row, std::min(row + attrs.win_size, rows.end)});
      picks.resize((row + 1) * attrs.win_size, kNoSlice);
    }
  }
  const LoDTensor filler = LoDTensor::From<int64_t>({1}, {attrs.pad_value}).Cast(x.dtype);
  EmitResampled(emit, PickRows(x, std::move(picks)), x, out, /*tuned=*/false,
                emit.Constant(filler));
}

struct Erase {
  Dims tokens;
};

void InferErase(const Erase& /*attrs*/, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  RequireTokens(x);
  ctx.Output("Out", {x.dtype, {Dim(), 1}, LoD::Unknown(std::max(x.lod.levels(), 1))});
}

void ComputeErase(const Erase& attrs, ComputeContext& ctx) {
  const Operand& x = ctx.In("X");
  const LoDTensor wide = x.value->Cast(DType::kInt64);
  std::vector<LoD::Level> levels = x.lod.offsets();
  levels.back() = {0};
  Dims kept;
  for (const Interval& rows : SequencesOf(x)) {
    for (const int64_t token : wide.data<int64_t>().subspan(rows.begin, rows.size())) {
      if (std::ranges::count(attrs.tokens, token) == 0) kept.push_back(token);
    }
    levels.back().push_back(std::ssize(kept));
  }
  ctx.Output("Out", LoDTensor::From({std::ssize(kept), 1}, kept)
                        .Cast(x.dtype)
                        .WithLoD(LoD::FromOffsets(std::move(levels))));
}

struct EditDistance {
  bool normalized;
};

// The sequences of Hyps or of Refs, or null if they are not known yet.
std::optional<std::vector<Interval>> FindTexts(const OpContext& ctx, const std::string& slot) {
  const Operand& tokens = ctx.In(slot);
  if (!ctx.In(slot + "Length")) {
    RequireTokens(tokens);
    return FindSequences(tokens);
  }
  RequireShape(tokens, {Dim(), Dim()});
  const auto lengths = FindLengths(ctx, slot + "Length", tokens.dim(0), tokens.dim(1));
  if (!lengths || !tokens.dim(1).known()) return std::nullopt;
  return PaddedSequences(*lengths, tokens.size(1));
}

void InferEditDistance(const EditDistance& /*attrs*/, InferContext& ctx) {
  const auto count = [&](const std::string& slot) {
    const auto texts = FindTexts(ctx, slot);
    return texts ? Dim(std::ssize(*texts)) : Dim();
  };
  const Dim hypotheses = count("Hyps");
  const Dim references = count("Refs");
  Require(hypotheses.MayBe(references), "{} has {} sequences, but {} has {}", ctx.In("Hyps"),
          hypotheses, ctx.In("Refs"), references);
  ctx.Output("Out", {DType::kFloat32, {hypotheses.Or(references), 1}});
  ctx.Output("SequenceNum", {DType::kInt64, {1}});
}

// Wagner and Fischer's algorithm. `row[j]` is the distance from the part of `a` that has been read
// to the first j tokens of `b`.
int64_t Levenshtein(std::span<const int64_t> a, std::span<const int64_t> b) {
  Dims row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const int64_t token : a) {
    int64_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const int64_t replaced = diagonal + (token == b[j] ? 0 : 1);
      diagonal = std::exchange(row[j + 1], std::min({replaced, row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

void ComputeEditDistance(const EditDistance& attrs, ComputeContext& ctx) {
  const auto hypotheses = FindTexts(ctx, "Hyps").value_or(std::vector<Interval>());
  const auto references = FindTexts(ctx, "Refs").value_or(std::vector<Interval>());
  const auto text = [&](std::string_view slot, Interval rows) {
    return ctx.In(slot).value->data<int64_t>().subspan(rows.begin, rows.size());
  };
  std::vector<float> distances;
  for (size_t i = 0; i < references.size(); ++i) {
    const int64_t divisor = attrs.normalized ? references[i].size() : 1;
    Require(divisor > 0, "sequence {} of {} is empty, so its distance cannot be normalized", i,
            ctx.In("Refs"));
    const int64_t edits = Levenshtein(text("Hyps", hypotheses[i]), text("Refs", references[i]));
    distances.push_back(static_cast<float>(edits) / static_cast<float>(divisor));
  }
  ctx.Output("Out", LoDTensor::From({std::ssize(distances), 1}, distances));
  ctx.Output("SequenceNum", LoDTensor::From<int64_t>({1}, {std::ssize(distances)}));
}

}  // namespace

void RegisterTokenOperators(OpRegistry& ops) {
  ops.Define<Enumerate>("sequence_enumerate",
                        "For each token, the win_size tokens from there on, with pad_value beyond "
                        "the end of its sequence.")
      .Types(kIndices)
      .In("X")
      .Out("Out")
      .Attr("win_size", &Enumerate::win_size, kRequired, AtLeast(1))
      .Attr("pad_value", &Enumerate::pad_value, 0)
      .Infer(InferEnumerate)
      .Kernel(EmitEnumerate);

  ops.Define<Erase>("sequence_erase", "The sequences of X without any of tokens.")
      .Types(kIndices)
      .In("X")
      .Out("Out")
      .Attr("tokens", &Erase::tokens, {})
      .Infer(InferErase)
      .Compute(ComputeErase);

  ops.Define<EditDistance>("edit_distance",
                           "The Levenshtein distance from each sequence of Hyps to that of Refs, "
                           "which have a LoD or are padded to their lengths. normalized divides "
                           "it by the length of the latter.")
      .Types(Types<int64_t>{})
      .In("Hyps")
      .In("Refs")
      .In("HypsLength", {.types = kIndices, .optional = true})
      .In("RefsLength", {.types = kIndices, .optional = true})
      .Out("Out", {.types = Types<float>{}})
      .Out("SequenceNum", kOptional)
      .Attr("normalized", &EditDistance::normalized, false)
      .Infer(InferEditDistance)
      .Compute(ComputeEditDistance);
}

}  // namespace skiff::ops
