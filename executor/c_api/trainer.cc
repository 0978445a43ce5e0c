#include <string>
#include <utility>

#include "executor/c_api/handles.h"
#include "skiff/export.h"
#include "skiff/io.h"

namespace skiff::c_api {
#pragma GCC visibility push(default)
extern "C" {

skiff_status skiff_trainer_load(const char* main, const char* startup, const char* weights,
                                const char* loss, const skiff_options* options,
                                skiff_trainer** trainer) {
  return Create(trainer, [&] {
    const ModelOptions given = OptionsOf(options);
    Require(given.fetches.empty(), "a trainer takes no fetches");
    Program program = LoadProgram(NotNull(main, "main"));
    TrainerOptions chosen{.place = given.place, .execution = given.execution};
    if (weights != nullptr) {
      chosen.weights = LoadWeights(program, weights, MissingWeights::kSkip);
      if (chosen.weights.Names().empty())
        Fail(ErrorKind::kNotFound, "{} holds none of the program's weights", weights);
    }
    Trainer made(program, LoadProgram(NotNull(startup, "startup")), NotNull(loss, "loss"), chosen);
    return skiff_trainer{.program = std::move(program), .trainer = std::move(made)};
  });
}

void skiff_trainer_destroy(skiff_trainer* trainer) { Destroy(trainer); }

skiff_status skiff_trainer_step(skiff_trainer* trainer, const skiff_request* request,
                                double* loss) {
  return Guarded([&] {
    const skiff_request& given = Open(request);
    Require(given.into.empty() && given.timeout.count() == 0,
            "a training step takes neither outputs nor a timeout");
    if (given.stop.stop_requested()) Fail(ErrorKind::kCancelled, "the request was cancelled");
    const double value = Open(trainer).trainer.Step(given.feeds).loss;
    if (loss != nullptr) *loss = value;
  });
}

skiff_status skiff_trainer_save_checkpoint(const skiff_trainer* trainer, const char* file) {
  return Guarded([&] { SaveCheckpoint(Open(trainer).trainer.Snapshot(), NotNull(file, "file")); });
}

skiff_status skiff_trainer_restore(skiff_trainer* trainer, const char* file) {
  return Guarded([&] { Open(trainer).trainer.Restore(LoadCheckpoint(NotNull(file, "file"))); });
}

skiff_status skiff_trainer_export(const skiff_trainer* trainer, const char* const* outputs,
                                  size_t count, const char* prefix) {
  return Guarded([&] {
    const skiff_trainer& handle = Open(trainer);
    std::vector<std::string> names;
    for (const char* name : ListAt(outputs, count, "outputs"))
      names.emplace_back(NotNull(name, "an output's name"));
    Export(handle.program, names, handle.trainer.scope(), NotNull(prefix, "prefix"));
  });
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace skiff::c_api
