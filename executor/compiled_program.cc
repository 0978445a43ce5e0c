#include "executor/compiled_program.h"

#include <algorithm>
#include <forward_list>
#include <unordered_map>
#include <utility>

#include "executor/application.h"
#include "executor/import.h"
#include "executor/passes/passes.h"
#include "framework/check.h"

namespace skiff {
namespace {

// Plans share the weights and the arena, so each holds little more than its steps.
constexpr size_t kPlansPerStage = 32;

// Only the type and the rank of a declaration bind. A feed may bring a LoD that was not declared.
void Loosen(std::optional<TensorMeta>& meta) {
  if (!meta) return;
  meta->shape.assign(meta->shape.size(), Dim());
  meta->lod = LoD::Unknown(std::max(1, meta->lod.levels()));
}

void KeepIfSmall(Value& value, const LoDTensor& tensor) {
  value.meta = tensor.meta();
  value.constant = tensor.numel() <= kSmallTensor ? std::optional(tensor.ToHost()) : std::nullopt;
  value.resident.reset();
}

std::string NamesOf(const std::vector<VarDesc>& vars) {
  std::vector<std::string> names;
  names.reserve(vars.size());
  for (const VarDesc& var : vars) names.push_back('"' + var.name + '"');
  return names.empty() ? "none" : Join(names);
}

}  // namespace

Options ResolveOptions(const Place& place, Options options) {
  if (std::holds_alternative<CUDAPlace>(place)) {
    options.passes.channels_last = options.passes.pack_weights = false;
  }
  options.threads = Threads::Resolve(options.threads);
  if (options.ops == nullptr) options.ops = &BuiltinOps();
  return options;
}

CompiledProgram::CompiledProgram(const Program& program, std::span<const std::string> wanted,
                                 const Scope& scope, std::span<const std::string> changing,
                                 const Options& options, const Place& place)
    : options_(options), inputs_(program.Inputs()), graph_(Import(program, wanted, *options.ops)) {
  for (const ValueId id : graph_.feeds) Loosen(graph_.values[id].meta);
  BindWeights(scope, changing);
  InferGraph(graph_);

  source_ = graph_;
  for (Value& value : source_.values) {
    if (value.constant) KeepIfSmall(value, LoDTensor(*value.constant));
  }

  Optimize(graph_, options);
  stages_ = SplitIntoStages(graph_, std::holds_alternative<CUDAPlace>(place));
  for (size_t i = 0; i < stages_.size(); ++i) plans_.emplace_back(kPlansPerStage);
  Log(Severity::kDebug, Format("compiled {} operators into {}, in {} stages", source_.nodes.size(),
                               graph_.nodes.size(), stages_.size()));
}

void CompiledProgram::BindWeights(const Scope& scope, std::span<const std::string> changing) {
  std::erase_if(graph_.weights, [&](ValueId id) {
    Value& value = graph_.values[id];
    if (std::ranges::binary_search(changing, value.name)) {
      value.meta = scope.Get(value.name).meta();
      changing_metas_.emplace_back(value.name, *value.meta);
      return false;
    }
    const LoDTensor& weight = scope.Get(value.name);
    value.constant = weight.ToHost();
    if (!weight.on_host()) value.resident = weight;
    value.meta = value.constant->meta();
    constant_versions_.emplace_back(value.name, scope.Version(value.name));
    return true;
  });
}

void CompiledProgram::Load(Device* device) {
  device_ = device;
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

bool CompiledProgram::IsCurrent(const Scope& scope) const {
  return std::ranges::all_of(constant_versions_,
                             [&](const auto& constant) {
                               return scope.Version(constant.first) == constant.second;
                             }) &&
         std::ranges::all_of(changing_metas_, [&](const auto& weight) {
           return scope.Get(weight.first).meta() == weight.second;
         });
}

void CompiledProgram::CheckFeeds(const Feeds& feeds) const {
  for (const auto& [name, tensor] : feeds) {
    const auto var = std::ranges::find(inputs_, name, &VarDesc::name);
    if (var == inputs_.end()) {
      Fail(ErrorKind::kNotFound, "there is no input \"{}\"; the program takes {}", name,
           NamesOf(inputs_));
    }
    if (tensor.dtype() != var->dtype) {
      Fail(ErrorKind::kType, "the input \"{}\" is {}, expected {}", name, tensor.dtype(),
           var->dtype);
    }
    if (!var->dims.empty() && tensor.rank() != std::ssize(var->dims)) {
      Fail(ErrorKind::kValue, "the input \"{}\" has the shape {}, expected rank {} as in {}", name,
           tensor.dims(), var->dims.size(), ToShape(var->dims));
    }
  }
  for (const ValueId id : graph_.feeds) {
    const std::string& name = graph_.values[id].name;
    if (feeds.contains(name)) continue;
    Fail(ErrorKind::kNotFound, "the input \"{}\" is missing; the program takes {}", name,
         NamesOf(inputs_));
  }
}

// The passes merge operators and permute axes, so an error in the compiled graph may name things
// that the user never wrote. The same mistake in the source graph reads as it should.
void CompiledProgram::ThrowIfSourceRefuses(const Feeds& feeds) const {
  Graph source = source_;
  for (const ValueId id : source.feeds) {
    Value& value = source.values[id];
    KeepIfSmall(value, feeds.find(value.name)->second);
  }
  InferGraph(source);
}

std::shared_ptr<const Plan> CompiledProgram::PlanFor(size_t stage,
                                                     std::span<const LoDTensor* const> inputs,
                                                     const Feeds& feeds,
                                                     Workspace& workspace) const {
  std::vector<int64_t>& key = workspace.key();
  WritePlanKey(stages_[stage], inputs, key);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto* plan = plans_[stage].Find(key)) return *plan;
  }
  std::shared_ptr<const Plan> plan;
  try {
    plan = std::make_shared<const Plan>(MakePlan(graph_, stages_[stage], inputs, options_,
                                                 stages_[stage].on_device ? device_ : nullptr));
  } catch (const Error&) {
    ThrowIfSourceRefuses(feeds);
    throw;
  }
  Log(Severity::kDebug, Format("planned stage {}: {} operators, an arena of {} bytes", stage,
                               plan->ops.size(), plan->arena_bytes));
  const std::scoped_lock lock(mutex_);
  return plans_[stage].Put(key, std::move(plan));
}

std::vector<LoDTensor> CompiledProgram::Run(const Feeds& feeds, const Scope& scope, size_t fetches,
                                            Workspace& workspace,
                                            std::vector<OpTiming>* profile) const {
  CheckFeeds(feeds);
  std::unordered_map<ValueId, LoDTensor> computed;
  std::unordered_map<ValueId, const LoDTensor*> tensors;
  for (const ValueId id : graph_.feeds) tensors[id] = &feeds.find(graph_.values[id].name)->second;
  for (const ValueId id : graph_.weights) tensors[id] = &scope.Get(graph_.values[id].name);

  std::vector<const LoDTensor*> inputs;
  for (size_t i = 0; i < stages_.size(); ++i) {
    const Stage& stage = stages_[i];
    inputs.clear();
    std::forward_list<LoDTensor> downloaded;
    for (const Stage::Input& input : stage.inputs) {
      const LoDTensor* tensor = tensors.at(input.id);
      const bool must_move = !tensor->on_host() && (input.keyed || !stage.on_device);
      inputs.push_back(must_move ? &downloaded.emplace_front(tensor->ToHost()) : tensor);
    }
    const std::shared_ptr<const Plan> plan = PlanFor(i, inputs, feeds, workspace);
    std::vector<LoDTensor> outputs = workspace.Run(graph_, stage, *plan, inputs, profile);
    for (size_t k = 0; k < outputs.size(); ++k) {
      tensors[stage.outputs[k]] =
          &computed.emplace(stage.outputs[k], std::move(outputs[k])).first->second;
    }
  }

  // A computed tensor is handed over once. Anything else is still somebody's, and is copied.
  std::vector<LoDTensor> results;
  results.reserve(graph_.outputs.size());
  for (const ValueId id : graph_.outputs) {
    if (auto own = computed.extract(id)) {
      tensors[id] = &results.emplace_back(std::move(own.mapped()));
    } else {
      const LoDTensor* constant = graph_.ConstantOf(id);
      results.push_back((constant != nullptr ? constant : tensors.at(id))->Clone());
    }
  }
  if (device_ == nullptr || !options_.device_outputs) {
    workspace.Download(std::span(results).first(fetches));
    return results;
  }
  for (LoDTensor& result : std::span(results).first(fetches)) {
    if (!device_->Holds(result)) result = device_->CopyOf(result);
  }
  return results;
}

}  // namespace skiff
