#include "loading.h"

#include <utility>

#include "framework/check.h"
#include "skiff/analysis.h"
#include "text.h"

namespace skiff::cli {

ModelSource OpenModel(Arguments arguments, const std::string& params, InfoFile info) {
  if (arguments.empty() || arguments.front().empty()) {
    Fail("a MODEL is needed: its folder, its program file, or that name without the extension");
  }
  if (std::error_code ignored; !params.empty() && !std::filesystem::exists(params, ignored)) {
    Fail("--params: {}: no such file or folder", params);
  }
  const ModelFiles files = FindModel(arguments.front());
  return {files, params.empty() ? files.weights : std::filesystem::path(params),
          FileWatch(files.program), LoadProgram(files.program, info)};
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

void RequireSupported(const ModelSource& source) {
  const std::vector<std::string> types = UnsupportedOps(source.program);
  if (types.empty()) return;
  Fail("{}: {}: {}", source.files.program.string(),
       Count(std::ssize(types), "unsupported operator"), Join(types));
}

Scope LoadPresentWeights(const ModelSource& source) {
  Scope weights = LoadWeights(source.program, source.weights_path, MissingWeights::kSkip);
  source.watch.RequireUnchanged();
  return weights;
}

Model LoadModel(const ModelSource& source, const ModelOptions& options,
                const std::optional<ValueOptions>& random_weights) {
  // Report unsupported operators first, so that nobody fetches weights for a model that cannot run.
  if (options.fetches.empty()) RequireSupported(source);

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
    Fail("{}; {} lacks {} of the {} weights, which --params=FILE or --random_weights can supply",
         error.what(), source.weights_path.string(), absent, declared);
  }
}

}  // namespace skiff::cli
