#include "executor/run/compiled_program.h"

#include <algorithm>
#include <utility>

#include "executor/graph/application.h"
#include "executor/graph/import.h"
#include "executor/graph/inference.h"
#include "framework/check.h"
#include "framework/memory_meter.h"
#include "framework/schema.h"
#include "operators/cpu/instruction_sets.h"

namespace skiff {
namespace {

void KeepIfSmall(Value& value, const LoDTensor& tensor) {
  value.meta = tensor.meta();
  value.constant = tensor.numel() <= kSmallTensor ? std::optional(tensor.ToHost()) : std::nullopt;
  value.resident.reset();
}

int64_t BytesIn(const Feeds& tensors) {
  int64_t bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += tensor.size_bytes();
  return bytes;
}

// An empty tensor can have huge extents on its other axes. The extents of any other tensor are
// bounded, because it already fits in memory.
void RequireRoomIfEmpty(std::string_view kind, const std::string& name, const LoDTensor& tensor) {
  try {
    if (tensor.numel() == 0) MemoryMeter::RequireRoom(tensor.meta());
  } catch (const Error& error) {
    throw error.In(Format("the {} \"{}\"", kind, name));
  }
}

// Returns a hint if the feed looks like NHWC but is declared as NCHW, or the reverse. Otherwise it
// returns an empty string.
std::string LayoutHint(const VarDesc& var, const Dims& dims) {
  if (var.dims.size() != 4) return "";
  const auto moved = [&](size_t from, size_t to) {
    return dims[to] == var.dims[from] && dims[from] != var.dims[from];
  };
  if (!moved(1, 3) && !moved(3, 1)) return "";
  return Format("the input \"{}\" is {}, which looks like {}, but is declared as {}", var.name,
                dims, moved(1, 3) ? "NHWC" : "NCHW", ToShape(var.dims));
}

// Returns a hint to append to the error of a failed run, if the feed differs from its declaration
// in one of the usual ways.
std::string HintOn(const VarDesc& var, const LoDTensor& feed) {
  if (var.lod_level > 0 && feed.lod().empty())
    return Format("; the input \"{}\" is declared with a LoD, and was given none", var.name);
  const std::string hint = LayoutHint(var, feed.dims());
  return hint.empty() ? "" : "; " + hint;
}

// Refuses training in a narrow precision, where small gradients would round to zero.
void RequireInference(const Graph& graph, Precision precision, bool writes_weights) {
  const auto is_gradient = [](const Node& node) {
    return (node.written_out_of != nullptr ? node.written_out_of : node.def)->forward != nullptr;
  };
  if (writes_weights || std::ranges::any_of(graph.nodes, is_gradient)) {
    Fail(ErrorKind::kUnsupported, "the precision {} is for inference, but the program {}",
         precision == Precision::kInt16 ? "int16" : "float16",
         writes_weights ? "changes its weights" : "computes gradients");
  }
}

// The inputs that a run may leave out: the cotangent of a single number is 1 unless it is given. A
// declaration without dims may be a scalar's, and if it is not, the gradient refuses the shape.
Feeds DefaultFeeds(const std::vector<VarDesc>& inputs) {
  Feeds defaults;
  for (const VarDesc& var : inputs) {
    if (var.name.find("@GRAD") == std::string::npos || !IsFloat(var.dtype) ||
        std::ranges::count(var.dims, 1) != std::ssize(var.dims))
      continue;
    defaults[var.name] = LoDTensor::From<float>(var.dims, std::vector{1.0f}).Cast(var.dtype);
  }
  return defaults;
}

std::string NamesOf(const std::vector<VarDesc>& vars) {
  std::vector<std::string> names;
  names.reserve(vars.size());
  for (const VarDesc& var : vars) names.push_back('"' + var.name + '"');
  return names.empty() ? "none" : Join(names);
}

}  // namespace

Options ResolveOptions(const Place& place, Options options) {
  if (options.precision == Precision::kFloat16 && !std::holds_alternative<CUDAPlace>(place))
    Fail(ErrorKind::kUnsupported, "the precision float16 needs a GPU, but the place is the CPU");
  if (options.precision == Precision::kInt16 && std::holds_alternative<CUDAPlace>(place))
    Fail(ErrorKind::kUnsupported, "the precision int16 needs the CPU, but the place is a GPU");
  ops::cpu::LimitInstructionSets();
  // NCCL needs all ranks to record the same runs, and each decides that by its own shapes.
  if (options.group != nullptr) options.passes.replay = false;
  Require(options.memory_limit >= 0, "the memory limit is {}, expected at least 0",
          options.memory_limit);
  Require(options.loop_limit >= 0, "the loop limit is {}, expected at least 0", options.loop_limit);
  options.threads = Threads::Resolve(options.threads);
  if (options.ops == nullptr) options.ops = &BuiltinOps();
  return options;
}

CompiledProgram::CompiledProgram(const Program& program, std::span<const std::string> wanted,
                                 Scope scope, std::span<const std::string> changing,
                                 const Options& options, const Place& place)
    : options_(options),
      usable_memory_(UsableMemory()),
      writes_weights_(!changing.empty()),
      inputs_(program.Inputs()),
      default_feeds_(DefaultFeeds(inputs_)) {
  for (const std::string& name : scope.Names()) weight_bytes_ += scope.Get(name).size_bytes();
  const MemoryMeter meter(MemoryLimitForCompiling());
  Graph graph = Import(program, wanted, *options.ops);
  if (options.precision != Precision::kFloat32)
    RequireInference(graph, options.precision, writes_weights_);
  for (const ValueId id : graph.feeds) ForgetExtents(graph.values[id].meta);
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
    RequireRoomIfEmpty("weight", value.name, weight);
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
    // Operators pick their level by its position, so another depth would group other rows. A level
    // of 0 is only the default, which Paddle's programs often keep for inputs that do get a LoD.
    if (var->lod_level > 0 && !tensor.lod().empty() && tensor.lod().levels() != var->lod_level) {
      Fail(ErrorKind::kValue,
           "the input \"{}\" has a LoD of depth {}, but is declared with lod_level {}", name,
           tensor.lod().levels(), var->lod_level);
    }
  }
  for (const ValueId id : source_.feeds) {
    const std::string& name = source_.values[id].name;
    if (feeds.contains(name)) continue;
    Fail(ErrorKind::kNotFound, "the input \"{}\" is missing; the program takes {}", name,
         NamesOf(inputs_));
  }
}

// A feed need not have the declared extents, so some networks run without an error on the wrong
// layout.
void CompiledProgram::WarnOfLayouts(const Feeds& feeds) const {
  for (const VarDesc& var : inputs_) {
    const auto feed = feeds.find(var.name);
    if (feed == feeds.end()) continue;
    const std::string hint = LayoutHint(var, feed->second.dims());
    if (!hint.empty() && !warned_.test_and_set()) Log(Severity::kWarning, hint);
  }
}

// The passes merge operators and permute axes, so an error from the optimised graph may name things
// that the user never wrote. This looks for the same mistake in the unoptimised graph, and throws
// that error if it finds one.
void CompiledProgram::RethrowWithHints(const Error& error, const Feeds& feeds) const {
  std::string hints;
  for (const VarDesc& var : inputs_) {
    if (const auto feed = feeds.find(var.name); feed != feeds.end())
      hints += HintOn(var, feed->second);
  }
  Graph source = source_;
  for (const ValueId id : source.feeds) {
    Value& value = source.values[id];
    KeepIfSmall(value, feeds.find(value.name)->second);
  }
  try {
    InferGraph(source);
  } catch (const Error& plainer) {
    throw Error(plainer.kind(), plainer.what() + hints);
  }
  throw Error(error.kind(), error.what() + hints);
}

int64_t CompiledProgram::MemoryLimitFor(const Feeds& feeds) const {
  if (options_.memory_limit > 0) return options_.memory_limit;
  return (writes_weights_ ? DefaultTrainingMemoryLimit : DefaultMemoryLimit)(
      weight_bytes_, BytesIn(feeds), usable_memory_);
}

// Compiling holds one copy of a weight with constants folded into it, and a packed copy of up to
// eight times its size, which int16 then rounds into a third. Small weights grow by more, because
// they are padded to whole vectors.
int64_t CompiledProgram::MemoryLimitForCompiling() const {
  const int64_t for_weights = 13 * weight_bytes_ + (int64_t{16} << 20);
  if (options_.memory_limit > 0)
    return std::min(options_.memory_limit, INT64_MAX - for_weights) + for_weights;
  if (writes_weights_) return MemoryLimitFor({});
  return std::min(DefaultMemoryLimit(0, 0, usable_memory_) + for_weights, usable_memory_);
}

std::vector<LoDTensor> CompiledProgram::Run(
    const Feeds& feeds, const Scope& scope, size_t fetches, Workspace& workspace,
    const RunOptions& run, std::span<const Destination* const> destinations) const {
  for (const auto& [name, tensor] : default_feeds_) {
    if (feeds.contains(name)) continue;
    Feeds all = feeds;
    all.insert(default_feeds_.begin(), default_feeds_.end());
    return Run(all, scope, fetches, workspace, run, destinations);
  }
  CheckFeeds(feeds);
  // An arena from earlier runs may be larger than this run needs, and must not make it fail.
  const int64_t limit = MemoryLimitFor(feeds);
  const MemoryMeter meter(limit, weight_bytes_ + BytesIn(feeds) + BytesIn(run.into),
                          [&workspace] { workspace.arena().Trim(); });
  workspace.arena().BeginRun(limit);
  workspace.iterations() = 0;
  for (const auto& [name, tensor] : feeds) RequireRoomIfEmpty("input", name, tensor);
  for (const auto& [name, meta] : changing_metas_)
    RequireRoomIfEmpty("weight", name, scope.Get(name));
  const Graph& graph = main_->graph();
  std::vector<RuntimeValue> values;
  values.reserve(graph.feeds.size() + graph.weights.size());
  for (const ValueId id : graph.feeds)
    values.push_back(RuntimeValue::Borrow(feeds.find(graph.values[id].name)->second));
  for (const ValueId id : graph.weights)
    values.push_back(RuntimeValue::Borrow(scope.Get(graph.values[id].name)));
  try {
    values = main_->Run(std::move(values), workspace, run, destinations);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled || error.kind() == ErrorKind::kDeadline) throw;
    RethrowWithHints(error, feeds);
  }
  WarnOfLayouts(feeds);

  std::vector<LoDTensor> results;
  results.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i)
    results.push_back(values[i].Release(source_.values[source_.outputs[i]].name));
  if (device_ == nullptr || !options_.device_outputs) {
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
    // Shape inference assumes that any feed may have a LoD, so only the declaration gives the
    // level.
    outputs.back().lod_level = declared != nullptr ? declared->lod_level : 0;
  }
  return outputs;
}

}  // namespace skiff
