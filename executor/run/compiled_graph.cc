#include "executor/run/compiled_graph.h"

#include <algorithm>
#include <chrono>
#include <forward_list>
#include <functional>
#include <utility>

#include "executor/graph/application.h"
#include "executor/graph/inference.h"
#include "executor/passes/passes.h"
#include "executor/run/control/control.h"
#include "executor/run/control/liveness.h"
#include "executor/run/run_steps.h"
#include "framework/check.h"
#include "operators/control/control.h"

namespace skiff {

CompiledGraph::CompiledGraph(Graph graph, const Options& options, bool has_device)
    : options_(options), graph_(std::move(graph)) {
  Optimize(graph_, options, has_device);
  const std::vector<bool> varying = graph_.FindVarying();
  uses_ = graph_.CountUses();
  for (Node& node : graph_.nodes) {
    if (node.region) CompileRegion(node, varying, has_device);
  }
  if (!regions_.empty()) Prune(graph_);  // drops the constants that moved into the regions
  unread_if_taken_ = FindUnreadIfTaken(graph_);
  stages_ = SplitIntoStages(graph_, has_device);
  for (const Stage& stage : stages_)
    plans_.emplace_back(stage.on_device ? kPlansPerDeviceStage : kPlansPerStage);
}

void CompiledGraph::CompileRegion(Node& node, const std::vector<bool>& varying, bool has_device) {
  Graph region = InferRegion(graph_, node);
  SkipUnreadOutputs(node, uses_, region);
  const std::vector<ValueId> feeds = std::exchange(region.feeds, {});
  const std::vector<ValueId> given = std::exchange(node.inputs[1], {});
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (region.values[feeds[i]].constant) continue;
    region.values[feeds[i]].varies |= varying[given[i]];
    region.feeds.push_back(feeds[i]);
    node.inputs[1].push_back(given[i]);
  }
  const auto compile = [&](Graph part) {
    return std::make_unique<CompiledGraph>(std::move(part), options_, has_device);
  };
  Region& compiled = regions_[node.region.get()];
  if (node.As<ops::While>() != nullptr && options_.passes.fold_constants)
    compiled.invariants = compile(SplitOffInvariants(region));
  compiled.body = compile(std::move(region));
}

void CompiledGraph::Load(Device* device) {
  device_ = device;
  for (const auto& [source, region] : regions_) {
    if (region.invariants) region.invariants->Load(device);
    region.body->Load(device);
  }
  for (Value& value : graph_.values) {
    if (value.resident && (device == nullptr || !device->Holds(*value.resident)))
      value.resident.reset();
  }
  for (const Stage& stage : stages_) {
    if (!stage.on_device) continue;
    for (const Stage::Member& member : stage.members) {
      for (size_t slot = 0; slot < member.node->inputs.size(); ++slot) {
        if (member.demand != Use::kData || member.node->def->inputs[slot].use != Use::kData)
          continue;
        for (const ValueId id : member.node->inputs[slot]) {
          Value& value = graph_.values[id];
          if (value.constant && !value.resident) value.resident = device_->CopyOf(*value.constant);
        }
      }
    }
  }
}

std::shared_ptr<const Plan> CompiledGraph::PlanFor(size_t stage,
                                                   std::span<const LoDTensor* const> inputs,
                                                   std::vector<int64_t>& key) const {
  WritePlanKey(stages_[stage], inputs, key);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto* plan = plans_[stage].Find(key)) return *plan;
  }
  auto plan = std::make_shared<const Plan>(MakePlan(graph_, stages_[stage], inputs, options_,
                                                    stages_[stage].on_device ? device_ : nullptr));
  Log(Severity::kDebug, Format("planned stage {}: {} operators, an arena of {} bytes", stage,
                               plan->ops.size(), plan->arena_bytes));
  const std::scoped_lock lock(mutex_);
  return plans_[stage].Put(key, std::move(plan));
}

// The state of one run: the values of the variables between stages.
class CompiledGraph::Runner {
 public:
  Runner(const CompiledGraph& owner, Workspace& workspace, const RunOptions& run,
         std::span<const Destination* const> destinations)
      : owner_(owner),
        graph_(owner.graph_),
        workspace_(workspace),
        run_(run),
        destinations_(destinations) {}

  std::vector<RuntimeValue> Run(std::vector<RuntimeValue> given) {
    auto next = given.begin();
    for (const ValueId id : graph_.feeds) Keep(id, std::move(*next++));
    for (const ValueId id : graph_.weights) Keep(id, std::move(*next++));
    StopIfDue(run_);  // here too, as a loop's body may have no stage
    for (size_t i = 0; i < owner_.stages_.size(); ++i) {
      if (i > 0) StopIfDue(run_);
      const Stage& stage = owner_.stages_[i];
      const Node* node = stage.Unplanned();
      if (node == nullptr) {
        RunPlanned(i);
      } else {
        AtNode(*node, [&] { node->def->control ? Control(stage, *node) : Compute(*node); });
      }
      Drop(stage);
    }
    return Gather(graph_.outputs);
  }

 private:
  // A value that nothing reads is released at once, because it may share a tensor that a later
  // stage could otherwise update in place.
  void Keep(ValueId id, RuntimeValue value) {
    if (owner_.uses_[id] > 0) values_[id] = std::move(value);
  }

  RuntimeValue At(ValueId id) {
    const LoDTensor* constant = graph_.ConstantOf(id);
    return constant != nullptr ? RuntimeValue::Borrow(*constant) : values_[id];
  }

  std::vector<RuntimeValue> Gather(std::span<const ValueId> ids) {
    std::vector<RuntimeValue> values;
    values.reserve(ids.size());
    for (const ValueId id : ids) values.push_back(At(id));
    return values;
  }

  void Drop(const Stage& stage) {
    for (const Stage::Input& input : stage.inputs) {
      if (input.last) values_.erase(input.id);
    }
  }

  const Destination* DestinationOf(ValueId id) const {
    const auto output = std::ranges::find(graph_.outputs, id);
    if (output == graph_.outputs.end()) return nullptr;
    return destinations_[static_cast<size_t>(output - graph_.outputs.begin())];
  }

  void RunPlanned(size_t index) {
    const Stage& stage = owner_.stages_[index];
    std::forward_list<LoDTensor> downloaded;
    inputs_.clear();
    for (const Stage::Input& input : stage.inputs) {
      const LoDTensor& tensor = values_[input.id].Tensor(graph_.values[input.id].name);
      const bool must_move = !tensor.on_host() && (input.keyed || !stage.on_device);
      inputs_.push_back(must_move ? &downloaded.emplace_front(tensor.ToHost()) : &tensor);
    }
    const std::shared_ptr<const Plan> plan = owner_.PlanFor(index, inputs_, workspace_.key());
    std::vector<std::optional<LoDTensor>> placed = PlaceOutputs(stage, *plan);
    std::vector<LoDTensor> outputs = workspace_.Run(graph_, stage, *plan, inputs_, placed, run_);
    for (size_t i = 0; i < outputs.size(); ++i)
      values_[stage.outputs[i]] = RuntimeValue::Writable(std::move(outputs[i]));
  }

  // Chooses memory for the outputs: the caller's destination, or else an input that has no other
  // owner. This keeps a loop that assigns to a slice from copying the whole tensor in each
  // iteration.
  std::vector<std::optional<LoDTensor>> PlaceOutputs(const Stage& stage, const Plan& plan) {
    if (stage.on_device || (destinations_.empty() && plan.overwrites.empty())) return {};
    std::vector<std::optional<LoDTensor>> placed(stage.outputs.size());
    for (const auto [output, input] : plan.overwrites) {
      if (!values_[stage.inputs[input].id].MayOverwrite()) continue;
      const TensorMeta& meta = plan.outputs[output];
      placed[output] = inputs_[input]->Reshaped(ToDims(meta.shape)).WithLoD(meta.lod);
    }
    for (size_t i = 0; i < placed.size() && !destinations_.empty(); ++i) {
      if (const Destination* destination = DestinationOf(stage.outputs[i]))
        placed[i] = TensorIn(*destination, plan.outputs[i]);
    }
    return placed;
  }

  void Compute(const Node& node) {
    const auto start = std::chrono::steady_clock::now();
    std::forward_list<LoDTensor> on_host;
    const Application application(graph_, node, [&](ValueId id) {
      on_host.push_front(At(id).Tensor(graph_.values[id].name).ToHost());
      Operand operand{on_host.front().meta()};
      operand.value = &on_host.front();
      return operand;
    });
    std::vector<std::pair<ValueId, LoDTensor>> results = application.Compute();
    if (run_.profile != nullptr) {
      run_.profile->push_back({node.def->type, graph_.values[node.result()].name,
                               results.front().second.meta(), 0, start,
                               std::chrono::steady_clock::now() - start});
    }
    for (auto& [id, tensor] : results) {
      // A later stage may overwrite an input, so no result may share its elements.
      const bool is_view = std::ranges::any_of(on_host, std::bind_front(Overlap, tensor));
      values_[id] = RuntimeValue(is_view ? tensor.Clone() : std::move(tensor));
    }
  }

  void Control(const Stage& stage, const Node& node) {
    ControlCall call{graph_, node, {}};
    for (const std::vector<ValueId>& slot : node.inputs) call.inputs.push_back(Gather(slot));
    Drop(stage);  // This leaves the call as the only owner of an array that it modifies.
    std::optional<std::vector<RuntimeValue>> invariants;
    const auto run_region = [&](std::vector<RuntimeValue> feeds) {
      if (node.As<ops::While>() != nullptr) {
        Require(workspace_.iterations()++ < owner_.options_.loop_limit,
                "the run's loops have reached the limit of {} iterations; raise it with "
                "Options::loop_limit",
                owner_.options_.loop_limit);
      }
      if (const auto unread = owner_.unread_if_taken_.find(&node);
          unread != owner_.unread_if_taken_.end()) {
        for (const ValueId id : unread->second) values_.erase(id);
      }
      const Region& region = owner_.regions_.at(node.region.get());
      if (region.invariants && !invariants)
        invariants = region.invariants->Run(feeds, workspace_, run_);
      if (invariants) feeds.insert(feeds.end(), invariants->begin(), invariants->end());
      return region.body->Run(std::move(feeds), workspace_, run_);
    };
    std::vector<RuntimeValue> results = RunControl(std::move(call), run_region);
    auto next = results.begin();
    for (const ValueId id : node.AllOutputs()) Keep(id, std::move(*next++));
  }

  const CompiledGraph& owner_;
  const Graph& graph_;
  Workspace& workspace_;
  const RunOptions& run_;
  std::span<const Destination* const> destinations_;
  std::unordered_map<ValueId, RuntimeValue> values_;
  std::vector<const LoDTensor*> inputs_;
};

std::vector<RuntimeValue> CompiledGraph::Run(
    std::vector<RuntimeValue> given, Workspace& workspace, const RunOptions& run,
    std::span<const Destination* const> destinations) const {
  return Runner(*this, workspace, run, destinations).Run(std::move(given));
}

void CompiledGraph::DropPlans() const {
  for (const auto& [source, region] : regions_) {
    if (region.invariants) region.invariants->DropPlans();
    region.body->DropPlans();
  }
  const std::scoped_lock lock(mutex_);
  for (PlanCache& cache : plans_) cache.Clear();
}

}  // namespace skiff
