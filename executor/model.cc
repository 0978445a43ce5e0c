#include "skiff/model.h"

#include <deque>
#include <mutex>
#include <utility>

#include "executor/compiled_program.h"
#include "executor/describe.h"
#include "executor/devices.h"
#include "framework/check.h"
#include "skiff/io.h"

namespace skiff {
namespace {

std::vector<std::string> FetchesOf(const Program& program, const ModelOptions& options) {
  std::vector<std::string> fetches = options.fetches.empty() ? program.Outputs() : options.fetches;
  Require(!fetches.empty(), "the program has no output");
  return fetches;
}

// Lends each caller a workspace, and keeps as many as there were callers at once.
class WorkspacePool {
 public:
  WorkspacePool(const Options& options, Device* device) : options_(options), device_(device) {}

  auto Borrow() {
    const auto give_back = [this](Workspace* workspace) {
      const std::scoped_lock lock(mutex_);
      idle_.push_back(workspace);  // which has room, so that this cannot throw
    };
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) {
      idle_.reserve(all_.size() + 1);
      idle_.push_back(&all_.emplace_back(options_, device_));
      ++options_.seed;  // so that callers do not draw the same numbers
    }
    std::unique_ptr<Workspace, decltype(give_back)> loan(idle_.back(), give_back);
    idle_.pop_back();
    return loan;
  }

 private:
  std::mutex mutex_;
  Options options_;
  Device* device_;
  std::deque<Workspace> all_;
  std::vector<Workspace*> idle_;
};

}  // namespace

struct Model::State {
  State(const Program& source, const Scope& weights, std::vector<std::string> fetches,
        const Options& options, const Place& place)
      : outputs(std::move(fetches)),
        program(source, outputs, weights, {}, options, place),
        workspaces(options, DeviceAt(place)) {
    program.Load(DeviceAt(place));
  }

  std::vector<std::string> outputs;
  CompiledProgram program;
  WorkspacePool workspaces;
};

Model Model::Load(const std::filesystem::path& path, const ModelOptions& options) {
  const ModelFiles files = FindModel(path);
  const Program program = LoadProgram(files.program);
  return {program, LoadWeights(program, files.weights), options};
}

Model::Model(const Program& program, const Scope& weights, const ModelOptions& options)
    : state_(std::make_shared<State>(program, weights, FetchesOf(program, options),
                                     ResolveOptions(options.place, options.execution),
                                     options.place)) {}

std::vector<LoDTensor> Model::Run(const Feeds& feeds, std::vector<OpTiming>* profile) const {
  const auto workspace = state_->workspaces.Borrow();
  return state_->program.Run(feeds, Scope(), outputs().size(), *workspace, profile);
}

const std::vector<VarDesc>& Model::inputs() const { return state_->program.inputs(); }

const std::vector<std::string>& Model::outputs() const { return state_->outputs; }

Program Optimized(const Program& program, const Scope& weights, const ModelOptions& options) {
  const CompiledProgram compiled(program, FetchesOf(program, options), weights, {},
                                 ResolveOptions(options.place, options.execution), options.place);
  return Describe(compiled.main().graph(), compiled.main().stages(), compiled.inputs());
}

}  // namespace skiff
