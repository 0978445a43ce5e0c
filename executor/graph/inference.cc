#include "executor/graph/inference.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "executor/graph/application.h"
#include "framework/schema.h"
#include "operators/control/control.h"

namespace skiff {
namespace {

// A loop's body is inferred several times, so doing that for nested loops would take exponential
// time.
enum class Loops : uint8_t { kInfer, kSkip };

Dim Infer(Graph& graph, Loops loops);

// The meta of a value that may be either `a` or `b`.
std::optional<TensorMeta> Either(std::optional<TensorMeta> a, const std::optional<TensorMeta>& b) {
  a = CommonMeta(std::move(a), b);
  ForgetExtents(a);
  return a;
}

void InferOrForget(Graph& region, Loops loops) {
  try {
    Infer(region, loops);
  } catch (const Error&) {
    for (Value& value : region.values) {
      if (!value.constant) value.meta.reset();
    }
  }
}

// Assumes that the variables which a loop carries keep their type and rank. It drops that
// assumption for each one that does not, and repeats until the remaining ones do.
void SettleCarried(Graph& body) {
  for (bool settled = false; !settled;) {
    InferOrForget(body, Loops::kSkip);
    settled = true;
    for (size_t i = 0; i < body.outputs.size(); ++i) {
      std::optional<TensorMeta>& before = body.values[body.feeds[i]].meta;
      if (!before || Either(before, body.values[body.outputs[i]].meta)) continue;
      before.reset();
      settled = false;
    }
  }
}

Graph Enter(const Graph& outer, const Node& node, Loops loops) {
  Graph region = *node.region;
  const bool is_loop = node.As<ops::While>() != nullptr;
  for (size_t i = 0; i < region.feeds.size(); ++i) {
    const Value& given = outer.values[node.inputs[1][i]];
    Value& feed = region.values[region.feeds[i]];
    feed.meta = given.meta;
    if (i >= region.outputs.size()) {
      feed.constant = given.constant;
      feed.resident = given.resident;
    } else if (is_loop) {
      ForgetExtents(feed.meta);
      feed.varies = true;
    }
  }
  if (is_loop) {
    SettleCarried(region);
  } else {
    InferOrForget(region, loops);
  }
  return region;
}

// `made` is false for the placeholder that stands for a variable before anything has set it.
void InferControl(Graph& graph, const Node& node, const std::vector<bool>& made, Loops loops) {
  for (const ValueId id : node.AllOutputs()) graph.values[id].meta.reset();
  if (node.As<ops::SelectInput>() != nullptr) {
    std::optional<TensorMeta>& meta = graph.values[node.result()].meta;
    meta = graph.values[node.In("X")].meta;
    for (const ValueId id : node.inputs[0]) meta = Either(meta, graph.values[id].meta);
  }
  if (!node.region || (loops == Loops::kSkip && node.As<ops::While>() != nullptr)) return;
  const Graph region = Enter(graph, node, loops);
  for (size_t i = 0; i < region.outputs.size(); ++i) {
    const ValueId before = node.inputs[1][i];
    const std::optional<TensorMeta>& after = region.values[region.outputs[i]].meta;
    graph.values[node.outputs[0][i]].meta =
        Either(after, made[before] ? graph.values[before].meta : after);
  }
}

Dim Infer(Graph& graph, Loops loops) {
  std::unordered_map<ValueId, LoDTensor> evaluated;
  const auto operand_of = [&](ValueId id) {
    Operand operand{graph.values[id].meta.value_or(TensorMeta{})};
    const auto found = evaluated.find(id);
    operand.value = found != evaluated.end() ? &found->second : graph.ConstantOf(id);
    return operand;
  };
  std::vector<bool> made(graph.values.size());
  for (ValueId id = 0; id < made.size(); ++id) made[id] = graph.values[id].meta.has_value();
  for (const ValueId id : graph.feeds) made[id] = true;

  Dim flops = 0;
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.AllOutputs()) made[id] = true;
    if (node.region) flops = Dim();
    if (node.def->control) {
      InferControl(graph, node, made, loops);
      continue;
    }
    AtNode(node, [&] {
      std::optional<Application> application;
      if (std::ranges::all_of(node.AllInputs(),
                              [&](ValueId id) { return graph.RankOf(id).has_value(); })) {
        application.emplace(graph, node, operand_of);
      }
      if (!application || !application->IsDescribed(/*concretely=*/false)) {
        for (const ValueId id : node.AllOutputs()) graph.values[id].meta.reset();
        if (node.def->flops) flops = Dim();
        return;
      }
      flops = flops + application->Flops();
      application->ForEachOutput(
          [&](ValueId id, const TensorMeta& meta) { graph.values[id].meta = meta; });
      if (!application->CanEvaluate(kSmallTensor)) return;
      for (auto& result : application->Evaluate()) evaluated.insert(std::move(result));
    });
  }
  return flops;
}

}  // namespace

void ForgetExtents(std::optional<TensorMeta>& meta) {
  if (!meta) return;
  meta->shape.assign(meta->shape.size(), Dim());
  meta->lod = LoD::Unknown(std::max(1, meta->lod.levels()));
}

Dim InferGraph(Graph& graph) { return Infer(graph, Loops::kInfer); }

Graph InferRegion(const Graph& outer, const Node& node) {
  return Enter(outer, node, Loops::kInfer);
}

}  // namespace skiff
