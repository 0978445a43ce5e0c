#include "skiff/model.h"

#include <malloc.h>

#include <utility>

#include "executor/plan/describe.h"
#include "executor/run/compiled_program.h"
#include "executor/run/devices.h"
#include "executor/run/workspace_pool.h"
#include "framework/check.h"
#include "skiff/io.h"

namespace skiff {
namespace {

std::vector<std::string> FetchesOf(const Program& program, const ModelOptions& options) {
  std::vector<std::string> fetches = options.fetches.empty() ? program.Outputs() : options.fetches;
  Require(!fetches.empty(), "the program has no output");
  return fetches;
}

}  // namespace

struct Model::State {
  State(const Program& source, Scope weights, const ModelOptions& given, const Options& options)
      : names(FetchesOf(source, given)),
        program(source, names, std::move(weights), {}, options, given.place),
        outputs(program.DescribeOutputs(source, names)),
        device(DeviceAt(given.place)),
        workspaces(options, device) {
    program.Load(device);
  }

  std::vector<std::string> names;  // of the outputs
  CompiledProgram program;
  std::vector<VarDesc> outputs;
  Device* device;
  WorkspacePool workspaces;
};

Model Model::Load(const std::filesystem::path& path, const ModelOptions& options) {
  const ModelFiles files = FindModel(path);
  const FileWatch watch(files.program);
  const Program program = LoadProgram(files.program, InfoFile::kIgnore);
  Scope weights = LoadWeights(program, files.weights);
  watch.RequireUnchanged();
  return {program, std::move(weights), options};
}

Model::Model(const Program& program, Scope weights, const ModelOptions& options)
    : state_(std::make_shared<State>(program, std::move(weights), options,
                                     ResolveOptions(options.place, options.execution))) {}

std::vector<LoDTensor> Model::Run(const Feeds& feeds, const RunOptions& options) const {
  const std::vector<const Destination*> destinations =
      FindDestinations(options.into, state_->names, feeds);
  WorkspacePool::Loan loan(state_->workspaces);
  return state_->program.Run(feeds, Scope(), state_->names.size(), loan.workspace(), options,
                             destinations);
}

void Model::ReleaseMemory() const {
  state_->workspaces.DropIdle();
  state_->program.main().DropPlans();
  if (state_->device != nullptr) state_->device->ReleaseIdle();
#ifdef __GLIBC__
  malloc_trim(0);  // which otherwise keeps freed outputs and plans for the process
#endif
}

const std::vector<VarDesc>& Model::inputs() const { return state_->program.inputs(); }

const std::vector<VarDesc>& Model::outputs() const { return state_->outputs; }

Program Optimized(const Program& program, const Scope& weights, const ModelOptions& options) {
  const CompiledProgram compiled(program, FetchesOf(program, options), weights, {},
                                 ResolveOptions(options.place, options.execution), options.place);
  return Describe(compiled.main().graph(), compiled.main().stages(), compiled.inputs());
}

}  // namespace skiff
