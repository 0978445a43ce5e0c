// The metrics that Paddle's training programs compute beside the loss, other than accuracy.

#include <algorithm>
#include <set>
#include <tuple>

#include "operators/sequence/sequences.h"
#include "operators/train/family.h"

namespace skiff::ops {
namespace {

struct Auc {
  int64_t thresholds, window;

  int64_t Bins() const { return thresholds + 1; }
  int64_t StateSize() const { return window == 0 ? Bins() : (window + 1) * Bins() + 1; }
};

// Counts of samples by their score. With a window, the state has the counts of each of its steps,
// their sum, and the number of steps so far. Counts are unsigned, so that damaged ones only wrap.
class ScoreHistogram {
 public:
  ScoreHistogram(const Auc& attrs, const Operand& state) : state_(state.value->Clone()) {
    const std::span all(static_cast<uint64_t*>(state_.address()), state_.numel());
    total_ = all.subspan(attrs.window * attrs.Bins(), attrs.Bins());
    if (attrs.window == 0) return;
    step_ = all.subspan(all.back()++ % attrs.window * attrs.Bins(), attrs.Bins());
    for (size_t bin = 0; bin < total_.size(); ++bin) total_[bin] -= std::exchange(step_[bin], 0);
  }

  void Add(size_t bin) {
    ++total_[bin];
    if (!step_.empty()) ++step_[bin];
  }
  double CountIn(size_t bin) const { return static_cast<double>(total_[bin]); }
  const LoDTensor& state() const { return state_; }

 private:
  LoDTensor state_;
  std::span<uint64_t> total_, step_;
};

void InferAuc(const Auc& attrs, InferContext& ctx) {
  const Operand& scores = ctx.In("Predict");
  Require(scores.dim(1).MayBe(1) || scores.dim(1).MayBe(2),
          "{} has the shape {}, expected one or two columns", scores, scores.shape);
  RequireNumel(ctx.In("Label"), scores.dim(0));
  ctx.Output("AUC", {DType::kFloat64, ctx.ScalarShape()});
  for (const std::string slot : {"StatPos", "StatNeg"}) {
    RequireNumel(ctx.In(slot), attrs.StateSize());
    ctx.Output(slot + "Out", ctx.In(slot));
  }
}

void ComputeAuc(const Auc& attrs, ComputeContext& ctx) {
  ScoreHistogram positives(attrs, ctx.In("StatPos"));
  ScoreHistogram negatives(attrs, ctx.In("StatNeg"));
  const Operand& scores = ctx.In("Predict");
  Visit(kFloats, scores.dtype, [&]<typename T>() {
    for (int64_t row = 0; const int64_t label : ctx.In("Label").value->data<int64_t>()) {
      const T score = scores.value->data<T>()[++row * scores.size(1) - 1];
      Require(score >= 0 && score <= 1, "{} holds {}, expected probabilities", scores, score);
      if (label < 0) continue;
      const auto bin = static_cast<size_t>(score * static_cast<T>(attrs.thresholds));
      (label > 0 ? positives : negatives).Add(bin);
    }
  });

  double area = 0;
  double true_positives = 0;
  double false_positives = 0;
  for (auto bin = static_cast<size_t>(attrs.Bins()); bin-- > 0;) {
    area += negatives.CountIn(bin) * (true_positives + positives.CountIn(bin) / 2);
    true_positives += positives.CountIn(bin);
    false_positives += negatives.CountIn(bin);
  }
  const double auc = area > 0 ? area / true_positives / false_positives : 0;
  ctx.Output("AUC", LoDTensor::From<double>(ToDims(ctx.ScalarShape()), {auc}));
  ctx.Output("StatPosOut", positives.state());
  ctx.Output("StatNegOut", negatives.state());
}

struct MeanIou {
  int64_t classes;
};

void InferMeanIou(const MeanIou& attrs, InferContext& ctx) {
  RequireNumel(ctx.In("Labels"), Numel(ctx.In("Predictions").shape));
  ctx.Output("OutMeanIou", {DType::kFloat32, {1}});
  ctx.Output("OutWrong", {DType::kInt32, {attrs.classes}});
  ctx.Output("OutCorrect", {DType::kInt32, {attrs.classes}});
}

void ComputeMeanIou(const MeanIou& attrs, ComputeContext& ctx) {
  const LoDTensor predictions = ctx.In("Predictions").value->Cast(DType::kInt64);
  const LoDTensor labels = ctx.In("Labels").value->Cast(DType::kInt64);
  std::vector<int32_t> wrong(attrs.classes);
  std::vector<int32_t> correct(attrs.classes);
  for (size_t i = 0; const int64_t label : labels.data<int64_t>()) {
    const int64_t predicted = predictions.data<int64_t>()[i++];
    for (const int64_t found : {predicted, label}) {
      Require(found >= 0 && found < attrs.classes, "element {} has the class {}, but there are {}",
              i - 1, found, attrs.classes);
      wrong[found] += predicted != label ? 1 : 0;
    }
    correct[label] += predicted == label ? 1 : 0;
  }
  double sum = 0;
  double present = 0;
  for (int64_t c = 0; c < attrs.classes; ++c) {
    const double either = static_cast<double>(correct[c]) + wrong[c];
    if (either == 0) continue;
    sum += correct[c] / either;
    ++present;
  }
  ctx.Output("OutMeanIou",
             LoDTensor::From<double>({1}, {sum / std::max(present, 1.0)}).Cast(DType::kFloat32));
  ctx.Output("OutWrong", LoDTensor::From({attrs.classes}, wrong));
  ctx.Output("OutCorrect", LoDTensor::From({attrs.classes}, correct));
}

struct ChunkEval {
  enum class Scheme : uint8_t { kIob, kIoe, kIobes, kPlain };
  using Chunk = std::tuple<int64_t, int64_t, int64_t>;  // its first row, its last row and its type

  // The tags of one type, in the order of their labels.
  std::string_view Tags() const {
    return std::array<std::string_view, 4>{"BI", "IE", "BIES", "I"}[static_cast<size_t>(scheme)];
  }

  void FindChunks(std::span<const int64_t> labels, Interval rows, std::set<Chunk>& chunks) const {
    const auto type_at = [&](int64_t row) { return labels[row] / std::ssize(Tags()); };
    const auto has_tag = [&](int64_t row, std::string_view any) {
      return any.find(Tags()[labels[row] % std::ssize(Tags())]) != std::string_view::npos;
    };
    for (int64_t first = rows.begin, row = first; row < rows.end; ++row) {
      const bool goes_on = row + 1 < rows.end && type_at(row + 1) == type_at(row) &&
                           !has_tag(row, "ES") && !has_tag(row + 1, "BS");
      if (goes_on) continue;
      if (type_at(row) < types && std::ranges::count(excluded, type_at(row)) == 0)
        chunks.emplace(first, row, type_at(row));
      first = row + 1;
    }
  }

  Scheme scheme;
  int64_t types;
  Dims excluded;
};

void InferChunkEval(const ChunkEval& /*attrs*/, InferContext& ctx) {
  const Operand& label = ctx.In("Label");
  RequireNumel(ctx.In("Inference"), Numel(label.shape));
  if (ctx.In("SeqLength")) {
    Require(label.rank() >= 2, "{} has the shape {}, expected [batch, steps]", label, label.shape);
    RequireNumel(label, label.dim(0) * label.dim(1));
    FindLengths(ctx, "SeqLength", label.dim(0), label.dim(1));
  } else {
    FindSequences(label);
    RequireNumel(label, label.dim(0));
  }
  for (const char* slot : {"Precision", "Recall", "F1-Score"})
    ctx.Output(slot, {DType::kFloat32, {1}});
  for (const char* slot : {"NumInferChunks", "NumLabelChunks", "NumCorrectChunks"})
    ctx.Output(slot, {DType::kInt64, {1}});
}

void ComputeChunkEval(const ChunkEval& attrs, ComputeContext& ctx) {
  const Operand& label = ctx.In("Label");
  const std::vector<Interval> sequences =
      ctx.In("SeqLength")
          ? PaddedSequences(
                FindLengths(ctx, "SeqLength", label.dim(0), label.dim(1)).value_or(Dims()),
                label.size(1))
          : SequencesOf(label);
  const auto chunks_in = [&](const Operand& input) {
    const std::span<const int64_t> labels = input.value->data<int64_t>();
    const int64_t outside = attrs.types * std::ssize(attrs.Tags());
    std::set<ChunkEval::Chunk> chunks;
    for (const Interval& rows : sequences) {
      for (const int64_t tag : labels.subspan(rows.begin, rows.size()))
        Require(tag >= 0 && tag <= outside, "{} holds {}, expected 0 to {}", input, tag, outside);
      attrs.FindChunks(labels, rows, chunks);
    }
    return chunks;
  };
  const auto inferred = chunks_in(ctx.In("Inference"));
  const auto labelled = chunks_in(label);
  const int64_t correct =
      std::ranges::count_if(inferred, [&](const auto& chunk) { return labelled.contains(chunk); });
  const auto share = [&](const char* slot, int64_t part, int64_t whole) {
    const float ratio = part == 0 ? 0 : static_cast<float>(part) / static_cast<float>(whole);
    ctx.Output(slot, LoDTensor::From<float>({1}, {ratio}));
  };
  share("Precision", correct, std::ssize(inferred));
  share("Recall", correct, std::ssize(labelled));
  share("F1-Score", 2 * correct, std::ssize(inferred) + std::ssize(labelled));
  ctx.Output("NumInferChunks", LoDTensor::From<int64_t>({1}, {std::ssize(inferred)}));
  ctx.Output("NumLabelChunks", LoDTensor::From<int64_t>({1}, {std::ssize(labelled)}));
  ctx.Output("NumCorrectChunks", LoDTensor::From<int64_t>({1}, {correct}));
}

}  // namespace

void RegisterMetrics(OpRegistry& ops) {
  constexpr SlotOptions kLongs{.types = Types<int64_t>{}};
  constexpr int64_t kMaxCount = 1 << 24;
  ops.Define<Auc>("auc",
                  "The area under the ROC curve of Predict's last column, over the last "
                  "slide_steps batches, or over all if that is 0. A negative label is skipped.")
      .Types(kFloats)
      .In("Predict", {.rank = 2})
      .In("Label", kLongs)
      .In("StatPos", kLongs)
      .In("StatNeg", kLongs)
      .Out("AUC", {.types = Types<double>{}})
      .Out("StatPosOut", kLongs)
      .Out("StatNegOut", kLongs)
      .Attr("num_thresholds", &Auc::thresholds, 4095, Between(0, kMaxCount))
      .Attr("slide_steps", &Auc::window, 1, Between(0, kMaxCount))
      .Neutral("curve", "ROC")
      .Infer(InferAuc)
      .Compute(ComputeAuc);

  ops.Define<MeanIou>("mean_iou",
                      "The mean, over the classes that occur, of OutCorrect / (OutCorrect + "
                      "OutWrong). A mistake counts against both its classes.")
      .Types(kIndices)
      .In("Predictions")
      .In("Labels")
      .Out("OutMeanIou")
      .Out("OutWrong")
      .Out("OutCorrect")
      .Attr("num_classes", &MeanIou::classes, kRequired, Between(1, kMaxCount))
      .Infer(InferMeanIou)
      .Compute(ComputeMeanIou);

  using enum ChunkEval::Scheme;
  ops.Define<ChunkEval>("chunk_eval",
                        "Compares the chunks that two taggings mark, in each sequence of a LoD or "
                        "of a batch padded to SeqLength. A label is its type times the scheme's "
                        "number of tags, plus its tag. The one after the last is outside.")
      .Types(Types<int64_t>{})
      .In("Inference")
      .In("Label")
      .In("SeqLength", {.types = kIndices, .optional = true})
      .Out("Precision")
      .Out("Recall")
      .Out("F1-Score")
      .Out("NumInferChunks")
      .Out("NumLabelChunks")
      .Out("NumCorrectChunks")
      .Attr("num_chunk_types", &ChunkEval::types, kRequired, Between(1, kMaxCount))
      .Choice("chunk_scheme", &ChunkEval::scheme,
              {{"IOB", kIob}, {"IOE", kIoe}, {"IOBES", kIobes}, {"plain", kPlain}})
      .Attr("excluded_chunk_types", &ChunkEval::excluded, {})
      .Infer(InferChunkEval)
      .Compute(ComputeChunkEval);
}

}  // namespace skiff::ops
