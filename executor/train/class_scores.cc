#include "executor/train/class_scores.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "executor/train/op_kinds.h"
#include "framework/attr_or.h"
#include "framework/check.h"
#include "skiff/builder.h"

namespace skiff::train {
namespace {

bool IsTranspose(const OpDesc& op) {
  return IsOneOf(op, {"transpose", "transpose2"}) ||
         (op.type == "einsum" && op.Input("Operands").size() == 1);
}

// Whether the operator only moves, selects or averages its input, which keeps probabilities valid.
bool KeepsProbabilities(const OpDesc& op) {
  return IsIdentity(op) || IsReshape(op) || IsTranspose(op) ||
         op.type.find("_interp") != std::string::npos || op.type.starts_with("pad") ||
         op.type.find("shuffle") != std::string::npos ||
         (op.type == "scale" && AttrOr(op, "scale", 1.0f) > 0 && AttrOr(op, "bias", 0.0f) >= 0) ||
         IsOneOf(op, {"cast",           "clip",
                      "concat",         "dropout",
                      "expand",         "expand_as",
                      "expand_as_v2",   "expand_v2",
                      "flip",           "gather",
                      "index_select",   "lod_reset",
                      "pool2d",         "pool3d",
                      "print",          "reduce_mean",
                      "reorg",          "repeat_interleave",
                      "reverse",        "roll",
                      "sequence_pad",   "sequence_reverse",
                      "sequence_unpad", "slice",
                      "space_to_depth", "split",
                      "stack",          "strided_slice",
                      "tile",           "unbind",
                      "unstack"});
}

// Returns the name of the data input, or an empty string if the operator has none.
std::string MainInputOf(const OpDesc& op) {
  for (const char* slot : {"X", "Input", "In", "Logits", "Operands"}) {
    if (!op.Input(slot).empty()) return op.Input(slot).front();
  }
  return "";
}

bool IsSoftmax(const OpDesc& op, const std::string& result) {
  return IsOneOf(op, {"softmax", "log_softmax"}) ||
         std::ranges::count(op.Output("Softmax"), result) > 0;
}

// What a variable holds, as far as its operators show.
enum class Scores : uint8_t { kUnknown, kProbabilities, kLogProbabilities };

Scores ScoresIn(const BlockDesc& block, const std::string& variable) {
  std::unordered_map<std::string, Scores> scores;
  const auto result_of = [&](const OpDesc& op, const std::string& result) {
    if (IsSoftmax(op, result))
      return op.type == "log_softmax" ? Scores::kLogProbabilities : Scores::kProbabilities;
    const Scores given = scores[MainInputOf(op)];
    if (op.type == "log" && given == Scores::kProbabilities) return Scores::kLogProbabilities;
    if (op.type == "exp" && given == Scores::kLogProbabilities) return Scores::kProbabilities;
    // An ensemble adds the probabilities of its members.
    const auto is_alike = [&](std::string_view name) { return scores[std::string(name)] == given; };
    const bool adds_alike =
        IsOneOf(op, {"elementwise_add", "sum"}) && std::ranges::all_of(op.Reads(), is_alike);
    return adds_alike || KeepsProbabilities(op) ? given : Scores::kUnknown;
  };
  for (const OpDesc& op : block.ops) {
    for (const SlotDesc& slot : op.outputs) {
      for (const std::string& name : slot.vars) scores[name] = result_of(op, name);
    }
  }
  return scores[variable];
}

// An operator on the path from the softmax to the output, and its result that lies on the path.
struct Link {
  size_t op;
  std::string result;
};

// Returns the path from the softmax to `name`, which must hold probabilities or their logarithms.
std::vector<Link> FindSoftmaxChain(const BlockDesc& block, std::string name) {
  std::vector<Link> chain;
  for (size_t end = block.ops.size(); const auto writer = WriterOf(block, name, end);) {
    end = *writer;
    chain.insert(chain.begin(), {end, name});
    if (IsSoftmax(block.ops[end], name)) break;
    name = MainInputOf(block.ops[end]);
  }
  return chain;
}

// The program is cut after the operator, because a later one may overwrite its result.
Shape ShapeAt(const Program& program, const Link& link) {
  Program head = program;
  head.Edit([&](ProgramDesc& desc) { desc.blocks[0].ops.resize(link.op + 1); });
  Program startup;
  Builder builder(head, startup);
  const std::optional<TensorMeta>& meta = builder.Var(link.result).meta();
  if (!meta) Fail("the rank of \"{}\" is unknown; declare its dims", link.result);
  return meta->shape;
}

// Returns where a transpose moves `axis`, or null if an einsum has an ellipsis or sums over it.
std::optional<size_t> TransposedAxis(const OpDesc& op, size_t axis) {
  if (op.type != "einsum") {
    const Dims order = AttrOr(op, "axis", Dims{});
    for (size_t i = 0; i < order.size(); ++i) {
      if (std::cmp_equal(order[i] < 0 ? order[i] + std::ssize(order) : order[i], axis)) return i;
    }
    return std::nullopt;
  }
  std::string equation = AttrOr(op, "equation", std::string());
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos || axis >= arrow || equation.find('.') != std::string::npos)
    return std::nullopt;
  const size_t found = equation.find(equation[axis], arrow);
  return found == std::string::npos ? std::nullopt : std::optional(found - arrow - 2);
}

// Where `axis` of the operator's input is in its result. Null if it is merged with another, or
// split.
std::optional<size_t> FollowAxis(const OpDesc& op, const Shape& before, const Shape& after,
                                 size_t axis) {
  if (IsTranspose(op)) {
    if (const std::optional<size_t> moved = TransposedAxis(op, axis)) return moved;
  } else if (!IsReshape(op) && before.size() == after.size()) {
    return axis;
  }
  // A reshape keeps an axis if it keeps its extent and the number of elements on both sides of it.
  const auto fits = [&](size_t i) {
    return after[i].MayBe(before[axis]) &&
           (!IsReshape(op) ||
            (Numel(std::span(after).first(i)).MayBe(Numel(std::span(before).first(axis))) &&
             Numel(std::span(after).subspan(i + 1))
                 .MayBe(Numel(std::span(before).subspan(axis + 1)))));
  };
  std::vector<size_t> candidates;
  for (size_t i = 0; i < after.size(); ++i) {
    if (fits(i)) candidates.push_back(i);
  }
  const auto is_known = [&](size_t i) { return after[i].known(); };
  if (std::ranges::any_of(candidates, is_known)) std::erase_if(candidates, std::not_fn(is_known));
  if (candidates.empty()) return std::nullopt;
  if (candidates.size() == 1) return candidates.front();
  if (axis + 1 == before.size() && candidates.back() + 1 == after.size()) return candidates.back();
  Fail(
      "cross_entropy cannot tell which axis holds the classes after {} turns {} into {}; give a "
      "variable as ObjectiveOptions::loss",
      op.type, ToString(before), ToString(after));
}

// Follows the softmax's axis to the output. If it is lost on the way, the last axis is used.
int64_t ClassAxis(const Program& program, std::span<const Link> chain, int rank) {
  const std::vector<OpDesc>& ops = program.global_block().ops;
  Shape shape = ShapeAt(program, chain.front());
  auto first = AttrOr<int64_t>(ops[chain.front().op], "axis", -1);
  if (first < 0) first += std::ssize(shape);
  if (first < 0 || first >= std::ssize(shape)) return rank - 1;  // Compiling reports this.
  auto axis = static_cast<size_t>(first);
  for (const Link& link : chain.subspan(1)) {
    if (IsIdentity(ops[link.op])) continue;
    Shape next = ShapeAt(program, link);
    const std::optional<size_t> moved = FollowAxis(ops[link.op], shape, next, axis);
    if (!moved || *moved >= next.size()) return rank - 1;
    axis = *moved;
    shape = std::move(next);
  }
  return static_cast<int64_t>(axis);
}

}  // namespace

ClassScores FindClassScores(const Program& program, const std::string& output, int rank) {
  const BlockDesc& block = program.global_block();
  const Scores scores = ScoresIn(block, output);
  if (scores == Scores::kUnknown) return {output, /*logits=*/true, rank == 4 ? 1 : rank - 1};
  const std::vector<Link> chain = FindSoftmaxChain(block, output);
  const int64_t axis = ClassAxis(program, chain, rank);

  // Logarithms of probabilities serve as logits: a softmax gives the probabilities back.
  if (scores == Scores::kLogProbabilities) return {output, /*logits=*/true, axis};

  // The softmax's own input is better if it is available, since a probability may underflow.
  const std::string input = MainInputOf(block.ops[chain.front().op]);
  const std::optional<size_t> last_write = WriterOf(block, input, block.ops.size());
  const bool is_available = (!last_write || *last_write < chain.front().op) &&
                            std::all_of(chain.begin() + 1, chain.end(), [&](const Link& link) {
                              return IsIdentity(block.ops[link.op]);
                            });
  return {is_available ? input : output, /*logits=*/is_available, axis};
}

}  // namespace skiff::train
