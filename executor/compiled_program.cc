#include "executor/compiled_program.h"

#include <algorithm>
#include <utility>

#include "executor/application.h"
#include "executor/import.h"
#include "executor/inference.h"
#include "framework/check.h"
#include "framework/schema.h"

namespace skiff {
namespace {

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
  // NCCL needs all ranks to record the same runs, and each decides that by its own shapes.
  if (options.group != nullptr) options.passes.replay = false;
  options.threads = Threads::Resolve(options.threads);
  if (options.ops == nullptr) options.ops = &BuiltinOps();
  return options;
}

CompiledProgram::CompiledProgram(const Program& program, std::span<const std::string> wanted,
                                 Scope scope, std::span<const std::string> changing,
                                 const Options& options, const Place& place)
    : device_outputs_(options.device_outputs), inputs_(program.Inputs()) {
  Graph graph = Import(program, wanted, *options.ops);
  for (const ValueId id : graph.feeds) Loosen(graph.values[id].meta);
  // With no other owner, a weight is freed as soon as a pass has replaced it.
  BindWeights(graph, std::exchange(scope, {}), changing);
  InferGraph(graph);

  source_ = graph;
  for (Value& value : source_.values) {
    if (value.constant) KeepIfSmall(value, LoDTensor(*value.constant));
  }

  main_ = std::make_unique<CompiledGraph>(std::move(graph), options,
                                          std::holds_alternative<CUDAPlace>(place));
  Log(Severity::kDebug, Format("compiled {} operators into {}, in {} stages", source_.nodes.size(),
                               main_->graph().nodes.size(), main_->stages().size()));
}

void CompiledProgram::BindWeights(Graph& graph, const Scope& scope,
                                  std::span<const std::string> changing) {
  std::erase_if(graph.weights, [&](ValueId id) {
    Value& value = graph.values[id];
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
  main_->Load(device);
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
  for (const ValueId id : source_.feeds) {
    const std::string& name = source_.values[id].name;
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

std::vector<LoDTensor> CompiledProgram::Run(
    const Feeds& feeds, const Scope& scope, size_t fetches, Workspace& workspace,
    const RunOptions& run, std::span<const Destination* const> destinations) const {
  CheckFeeds(feeds);
  const Graph& graph = main_->graph();
  std::vector<Held> values;
  values.reserve(graph.feeds.size() + graph.weights.size());
  for (const ValueId id : graph.feeds)
    values.push_back(Held::Borrow(feeds.find(graph.values[id].name)->second));
  for (const ValueId id : graph.weights)
    values.push_back(Held::Borrow(scope.Get(graph.values[id].name)));
  try {
    values = main_->Run(std::move(values), workspace, run, destinations);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCancelled && error.kind() != ErrorKind::kDeadline)
      ThrowIfSourceRefuses(feeds);
    throw;
  }

  std::vector<LoDTensor> results;
  results.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i)
    results.push_back(values[i].Release(source_.values[source_.outputs[i]].name));
  if (device_ == nullptr || !device_outputs_) {
    workspace.Download(std::span(results).first(fetches));
  } else {
    for (LoDTensor& result : std::span(results).first(fetches)) {
      if (!device_->Holds(result)) result = device_->CopyOf(result);
    }
  }
  Deliver(results, destinations);
  return results;
}

std::vector<VarDesc> CompiledProgram::DescribeOutputs(const Program& program,
                                                      std::span<const std::string> wanted) const {
  std::vector<VarDesc> outputs;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const std::optional<TensorMeta>& meta = source_.values[source_.outputs[i]].meta;
    const VarDesc* declared = program.global_block().FindVar(wanted[i]);
    outputs.push_back(!meta && declared != nullptr ? *declared : DeclarationOf(wanted[i], meta));
    // Inference allows for a LoD on any feed, so it cannot tell.
    outputs.back().lod_level = declared != nullptr ? declared->lod_level : 0;
  }
  return outputs;
}

}  // namespace skiff
