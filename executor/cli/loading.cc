#include "loading.h"

#include <algorithm>
#include <set>
#include <utility>

#include "framework/check.h"
#include "skiff/analysis.h"
#include "skiff/data/npy.h"
#include "skiff/executor.h"
#include "text.h"

namespace skiff::cli {
namespace {

LoDTensor AsWeight(const VarDesc& var, const LoDTensor& tensor) {
  const TensorMeta declared{var.dtype, ToShape(var.dims)};
  if (tensor.dtype() != var.dtype ||
      !(var.dims.empty() || MayBeEqual(declared.shape, ToShape(tensor.dims())))) {
    Fail("the weight \"{}\" is {}, but is declared as {}", var.name, ToString(tensor.meta()),
         ToString(declared));
  }
  return tensor;
}

// Names and paths may both hold '=', so the longest name that fits wins. Null if none does, or if
// it is that of an input.
const VarDesc* WeightNamedBy(std::string_view argument, const std::vector<VarDesc>& vars) {
  const VarDesc* named = nullptr;
  for (const VarDesc& var : vars) {
    const bool is_longer = named == nullptr || var.name.size() > named->name.size();
    if (is_longer && argument.starts_with(var.name + '=')) named = &var;
  }
  return named != nullptr && named->persistable ? named : nullptr;
}

void TakeWeightArguments(Arguments arguments, ModelSource& source) {
  if (arguments.empty()) return;
  std::vector<VarDesc> vars = source.program.Inputs();
  for (VarDesc& input : vars) input.persistable = false;
  std::ranges::move(source.program.Weights(), std::back_inserter(vars));
  for (const std::string& argument : arguments) {
    const VarDesc* var = WeightNamedBy(argument, vars);
    if (var == nullptr) {
      source.arguments.push_back(argument);
      continue;
    }
    if (source.given_weights.Find(var->name) != nullptr)
      Fail("the weight \"{}\" is given twice", var->name);
    const std::string file = argument.substr(var->name.size() + 1);
    const LoDTensor array = data::ReadNpy(file);
    Within(file, [&] {
      source.given_weights.Set(var->name, AsWeight(*var, data::ConvertWidth(array, var->dtype)));
    });
  }
}

}  // namespace

ModelSource OpenModel(Arguments arguments, const std::string& params, InfoFile info) {
  if (arguments.empty() || arguments.front().empty()) {
    Fail("a MODEL is needed: its folder, its program file, or that name without the extension");
  }
  if (std::error_code ignored; !params.empty() && !std::filesystem::exists(params, ignored)) {
    Fail("--params: {}: no such file or folder", params);
  }
  const ModelFiles files = FindModel(arguments.front());
  ModelSource source{files, params.empty() ? files.weights : std::filesystem::path(params),
                     FileWatch(files.program), LoadProgram(files.program, info)};
  TakeWeightArguments(arguments.subspan(1), source);
  return source;
}

Program LoadStartup(const std::filesystem::path& file, const Program& program) {
  Program startup = LoadProgram(file);
  startup.Edit([&](ProgramDesc& desc) {
    BlockDesc& block = desc.blocks[0];
    std::set<std::string, std::less<>> undeclared;
    for (const OpDesc& op : block.ops) {
      for (const SlotDesc& slot : op.outputs) undeclared.insert(slot.vars.begin(), slot.vars.end());
    }
    for (const VarDesc& var : block.vars) undeclared.erase(var.name);
    for (const VarDesc& var : program.Weights()) {
      if (undeclared.contains(var.name)) block.vars.push_back(var);
    }
  });
  return startup;
}

Scope RunStartup(const Program& startup, const Program& program, const Options& options) {
  Executor executor(CPUPlace{}, options);
  executor.Run(startup);
  Scope weights;
  for (const VarDesc& var : program.Weights()) {
    if (const LoDTensor* tensor = executor.scope().Find(var.name))
      weights.Set(var.name, AsWeight(var, *tensor));
  }
  Require(!weights.Names().empty(), "it fills none of the program's weights");
  return weights;
}

std::vector<std::string> ParseNames(std::string_view flag, const std::string& list,
                                    const Program& program) {
  std::vector<std::string> names;
  if (list.empty()) return names;
  for (std::string rest = list + ','; !rest.empty(); rest.erase(0, names.back().size() + 1)) {
    std::string name = rest.substr(0, rest.find(','));
    for (const VarDesc& var : program.global_block().vars) {
      if (var.name.size() > name.size() && rest.starts_with(var.name + ',')) name = var.name;
    }
    if (name.empty()) Fail("--{} is \"{}\", which has an empty name", flag, list);
    names.push_back(name);
  }
  return names;
}

void RequireSupported(const ModelSource& source, const OpRegistry& ops) {
  const std::vector<std::string> types = UnsupportedOps(source.program, ops);
  if (types.empty()) return;
  Fail("{}: {}: {}", source.files.program.string(),
       Count(std::ssize(types), "unsupported operator"), Join(types));
}

Scope LoadPresentWeights(const ModelSource& source) {
  Scope weights = LoadWeights(source.program, source.weights_path, MissingWeights::kSkip);
  source.watch.RequireUnchanged();
  for (const std::string& name : source.initial_weights.Names()) {
    if (weights.Find(name) == nullptr) weights.Set(name, source.initial_weights.Get(name));
  }
  for (const std::string& name : source.given_weights.Names())
    weights.Set(name, source.given_weights.Get(name));
  return weights;
}

Model LoadModel(const ModelSource& source, const ModelOptions& options,
                const std::optional<ValueOptions>& random_weights) {
  // Report unsupported operators first, so that nobody fetches weights for a model that cannot run.
  if (options.fetches.empty()) RequireSupported(source, *options.execution.ops);

  // An absent weight matters only if the fetches need it, which compiling finds out.
  Scope weights = LoadPresentWeights(source);
  if (random_weights) FillAbsentWeights(source.program, weights, *random_weights);
  const size_t present = weights.Names().size();
  try {
    return {source.program, std::move(weights), options};
  } catch (const Error& error) {
    const size_t declared = source.program.Weights().size();
    const size_t absent = declared - present;
    if (error.kind() != ErrorKind::kNotFound || absent == 0) throw;
    Fail(
        "{}; {} lacks {} of the {} weights, which --params=FILE, --startup=FILE, NAME=FILE.npy or "
        "--random_weights can supply",
        error.what(), source.weights_path.string(), absent, declared);
  }
}

}  // namespace skiff::cli
