#include "loading.h"

#include <algorithm>
#include <utility>

#include "fail.h"
#include "flags.h"
#include "random.h"
#include "skiff/analysis.h"
#include "skiff/export.h"
#include "text.h"

namespace skiff::cli {
namespace {

Place ParsePlace(std::string_view text) {
  constexpr std::string_view kCuda = "cuda:";
  if (text == "cpu") return CPUPlace{};
  if (text == "cuda") return CUDAPlace{};
  if (text.starts_with(kCuda)) {
    const int device = ParseNumber<int>(text.substr(kCuda.size())).value_or(-1);
    if (device >= 0) return CUDAPlace{device};
  }
  Fail("--place is \"{}\", expected cpu, cuda or cuda:N", text);
}

}  // namespace

ModelSource OpenModel(Arguments arguments, InfoFile info) {
  if (arguments.empty() || arguments.front().empty()) {
    Fail("a MODEL is needed: its folder, its program file, or that name without the extension");
  }
  if (std::error_code ignored;
      !FLAGS_params.empty() && !std::filesystem::exists(FLAGS_params, ignored)) {
    Fail("--params: {}: no such file or folder", FLAGS_params);
  }
  const ModelFiles files = FindModel(arguments.front());
  return {files, FLAGS_params.empty() ? files.weights : std::filesystem::path(FLAGS_params),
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

std::vector<std::string> FedInputs(const Program& program) {
  std::vector<std::string> names;
  if (std::ranges::count(program.global_block().ops, "feed", &OpDesc::type) == 0) return names;
  for (const VarDesc& var : program.Inputs()) names.push_back(var.name);
  return names;
}

Program Differentiable(const Program& program) {
  Program result = ForTraining(program);
  SetFeedsAndFetches(result, FedInputs(program), {});
  return result;
}

Scope LoadPresentWeights(const ModelSource& source) {
  Scope weights = LoadWeights(source.program, source.weights_path, MissingWeights::kSkip);
  source.watch.RequireUnchanged();
  return weights;
}

ModelOptions OptionsFromFlags(const Program& program) {
  if (FLAGS_threads < 0) Fail("--threads is {}, expected at least 0", FLAGS_threads);
  Options execution = FLAGS_reference ? Options::Reference() : Options{};
  execution.threads = FLAGS_threads;
  execution.seed = FLAGS_seed;
  execution.memory_limit = int64_t{FLAGS_memory_limit_mb} << 20;
  execution.loop_limit = FLAGS_loop_limit;
  execution.allow_tf32 = FLAGS_tf32;
  return {ParsePlace(FLAGS_place), ParseNames("fetch", FLAGS_fetch, program), execution};
}

Model LoadModel(Arguments arguments) {
  const ModelSource source = OpenModel(arguments);
  const ModelOptions options = OptionsFromFlags(source.program);
  // Nobody should go looking for weights, only to learn that the model cannot run.
  if (options.fetches.empty()) RequireSupported(source);

  // An absent weight matters only if the fetches need it, which compiling finds out.
  Scope weights = LoadPresentWeights(source);
  if (FLAGS_random_weights) FillAbsentWeights(source.program, weights, FLAGS_seed);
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

std::vector<Flag> WithModelFlags(std::vector<Flag> own) {
  for (const char* usage :
       {"fetch=A,B", "params=FILE", "random_weights", "seed=N", "place=PLACE", "tf32", "threads=N",
        "memory_limit_mb=N", "loop_limit=N", "reference"}) {
    own.push_back({usage});
  }
  return own;
}

}  // namespace skiff::cli
