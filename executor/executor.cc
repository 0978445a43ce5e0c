#include "skiff/executor.h"

#include <utility>

#include "executor/graph/import.h"
#include "executor/run/compiled_program.h"
#include "executor/run/devices.h"
#include "framework/lru_cache.h"

namespace skiff {
namespace {

constexpr size_t kCompiledPrograms = 16;

struct Compiled {
  std::unique_ptr<CompiledProgram> program;  // computes the fetches, then the written weights
  std::vector<std::string> written;
};

}  // namespace

struct Executor::State {
  State(const Place& where, const Options& given, Scope* shared)
      : place(where),
        options(ResolveOptions(place, given)),
        device(DeviceAt(place)),
        scope(shared != nullptr ? *shared : own_scope),
        workspace(options, device) {}

  const Compiled& Compile(const Program& program, const std::vector<std::string>& fetches) {
    const std::pair key(program.stamp(), fetches);
    const Compiled* cached = cache.Find(key);
    if (cached != nullptr && cached->program->IsCurrent(scope)) return *cached;

    std::vector<std::string> written = WrittenWeights(program, *options.ops);
    std::vector<std::string> wanted = fetches;
    wanted.insert(wanted.end(), written.begin(), written.end());
    auto compiled =
        std::make_unique<CompiledProgram>(program, wanted, scope, written, options, place);
    compiled->Load(device);
    return cache.Put(key, {std::move(compiled), std::move(written)});
  }

  Place place;
  Options options;
  Device* device;
  Scope own_scope;
  Scope& scope;
  Workspace workspace;
  LruCache<std::pair<uint64_t, std::vector<std::string>>, Compiled> cache{kCompiledPrograms};
};

Executor::Executor(Place place, const Options& options)
    : state_(std::make_unique<State>(place, options, nullptr)) {}

Executor::Executor(Place place, Scope& scope, const Options& options)
    : state_(std::make_unique<State>(place, options, &scope)) {}

Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;
Executor::~Executor() = default;

std::vector<LoDTensor> Executor::Run(const Program& program, const Feeds& feeds,
                                     const std::vector<std::string>& fetches) {
  const Compiled& compiled = state_->Compile(program, fetches);
  std::vector<LoDTensor> results =
      compiled.program->Run(feeds, scope(), fetches.size(), state_->workspace);
  for (size_t i = 0; i < compiled.written.size(); ++i) {
    scope().Set(compiled.written[i], std::move(results[fetches.size() + i]));
  }
  results.resize(fetches.size());
  return results;
}

void Executor::Reseed(uint64_t seed) { state_->workspace.Reseed(seed); }

Scope& Executor::scope() { return state_->scope; }

}  // namespace skiff
