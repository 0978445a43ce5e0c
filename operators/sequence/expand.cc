// sequence_expand and sequence_expand_as, which repeat parts of X as the LoD of Y says.

#include "operators/sequence/family.h"
#include "operators/sequence/sequences.h"

namespace skiff::ops {
namespace {

struct Expand {
  // Whether Out takes the LoD of Y, as in sequence_expand_as. X is then repeated row by row.
  bool takes_lod = false;
  int64_t ref_level = -1;
};

// Some rows of X, and how often they are written.
struct Part {
  Interval rows;
  int64_t copies;
};

// Returns null if a LoD is not known yet.
std::optional<std::vector<Part>> FindParts(const Expand& attrs, const OpContext& ctx) {
  const Operand& x = ctx.In("X");
  const Operand& y = ctx.In("Y");
  const bool by_sequence = !attrs.takes_lod && !x.lod.empty();
  Require(x.rank() > 0, "{} has the shape [], expected rank 1 or more", x);
  Require(!by_sequence || x.lod.levels() == 1, "{} has {} levels of LoD, expected at most 1", x,
          x.lod.levels());
  if (!FindSequences(y) || !x.dim(0).known() || (by_sequence && !x.lod.known()))
    return std::nullopt;

  const int level = NormalizeAxis("ref_level", attrs.ref_level, y.lod.levels());
  const std::vector<Interval> counts = IntervalsOf(y.lod.offsets()[level]);
  const std::vector<Interval> sequences = by_sequence ? SequencesOf(x) : std::vector<Interval>();
  const int64_t size = by_sequence ? std::ssize(sequences) : x.size(0);
  Require(size == std::ssize(counts), "{} has {} {}, but {} has {} sequences", x, size,
          by_sequence ? "sequences" : "rows", y, counts.size());
  std::vector<Part> parts;
  parts.reserve(counts.size());
  for (int64_t i = 0; i < size; ++i) {
    parts.push_back({by_sequence ? sequences[i] : Interval{i, i + 1}, counts[i].size()});
  }
  return parts;
}

void InferExpand(const Expand& attrs, InferContext& ctx) {
  const Operand& x = ctx.In("X");
  const auto parts = FindParts(attrs, ctx);
  TensorMeta out{x.dtype, x.shape, LoD::Unknown(x.lod.levels())};
  out.shape[0] = Dim();
  if (parts) {
    Dims lengths;
    Dim rows = 0;
    for (const Part& part : *parts) {
      if (!x.lod.empty()) lengths.insert(lengths.end(), part.copies, part.rows.size());
      rows = rows + Dim(part.copies) * part.rows.size();
    }
    out.shape[0] = rows;
    if (!x.lod.empty()) out.lod = LoD::FromLengths({lengths});
  }
  if (attrs.takes_lod) out.lod = ctx.In("Y").lod;
  ctx.Output("Out", out);
}

Resampling<Picks> DescribeExpand(const Expand& attrs, const OpContext& ctx) {
  Dims rows;
  for (const Part& part : FindParts(attrs, ctx).value_or(std::vector<Part>())) {
    for (int64_t copy = 0; copy < part.copies; ++copy) AppendAll(rows, part.rows);
  }
  return PickRows(ctx.In("X"), std::move(rows));
}

void DefineExpand(OpDefiner<Expand> op) {
  op.In("X").In("Y", {.types = kAllTypes, .use = Use::kShape}).Out("Out").Infer(InferExpand);
  AsResampling<DescribeExpand>(op, {.of = {"X"}, .shapes = {"X", "Y"}}).Linear();
}

}  // namespace

void RegisterSequenceExpansions(OpRegistry& ops) {
  DefineExpand(ops.Define<Expand>("sequence_expand",
                                  "Writes sequence i of X, or row i if it has no LoD, as often as "
                                  "sequence i is long in level ref_level of the LoD of Y.")
                   .Attr("ref_level", &Expand::ref_level, -1, AtLeast(-1)));
  DefineExpand(
      ops.Define<Expand>("sequence_expand_as",
                         "Writes row i of X for each row in sequence i of Y, whose LoD it takes.",
                         {.takes_lod = true}));
}

}  // namespace skiff::ops
