#include "skiff/trainer.h"

#include <mutex>

#include "python/src/arrays.h"
#include "python/src/builder.h"
#include "skiff/export.h"

namespace skiff::python {
namespace {

// A step releases the GIL, so other threads must take turns with it.
class SharedTrainer {
 public:
  SharedTrainer(Trainer trainer, HeldVariable loss)
      : trainer_(std::move(trainer)), loss_(std::move(loss)) {}

  std::vector<std::string> Names(const std::vector<NameLike>& variables) const {
    return NamesOf(variables, &loss_.builder());
  }

  template <typename Function>
  auto Use(const Function& function) {
    return WithoutGil([&] {
      const std::scoped_lock lock(mutex_);
      return function(trainer_);
    });
  }

 private:
  std::mutex mutex_;
  Trainer trainer_;
  HeldVariable loss_;
};

void InitTrainer(SharedTrainer* self, const HeldVariable& loss,
                 const std::optional<ArrayMapping>& weights, int threads, const std::string& place,
                 int64_t memory_limit, uint64_t seed) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): no other thread can edit a copy
  const ProgramPair programs = loss.owner();
  const TrainerOptions options{
      ParsePlace(place),
      weights ? ToScope(*weights) : Scope(),
      {.threads = threads, .memory_limit = memory_limit, .seed = seed, .ops = programs.ops}};
  for (const std::string& name : options.weights.Names()) {
    if (programs.main_program.global_block().FindVar(name) == nullptr)
      Fail(ErrorKind::kNotFound, "the program has no weight \"{}\"", name);
  }
  const auto make = [&] {
    return Trainer(programs.main_program, programs.startup_program, loss, options);
  };
  new (self) SharedTrainer(WithoutGil(make), loss);
}

StepResult TakeStep(SharedTrainer& self, const ArrayMapping& arrays,
                    const std::vector<std::string>& fetches) {
  const Feeds feeds = ToFeeds(arrays);
  return self.Use([&](Trainer& trainer) { return trainer.Step(feeds, fetches); });
}

}  // namespace

void BindTrainer(nb::module_& m) {
  nb::class_<SharedTrainer>(m, "Trainer", "Takes the steps of a program that holds its optimiser.")
      .def("__init__", InitTrainer, "loss"_a, "weights"_a = nb::none(), nb::kw_only(),
           "threads"_a = 0, "place"_a = "cpu", "memory_limit"_a = 0, "seed"_a = 0,
           "Copies the programs that `loss` belongs to, and fills the parameters.\n\n"
           "`weights` replace what the startup program gives. The rest is as for `Model`.")
      .def(
          "step",
          [](SharedTrainer& self, const ArrayMapping& feeds) {
            return TakeStep(self, feeds, {}).loss;
          },
          "feeds"_a,
          "Updates the weights, and returns the mean loss. If it raises, nothing has changed.")
      .def(
          "step",
          [](SharedTrainer& self, const ArrayMapping& feeds, const std::vector<NameLike>& fetches) {
            const StepResult result = TakeStep(self, feeds, self.Names(fetches));
            return std::pair(result.loss, ToArrays(result.fetched));
          },
          "feeds"_a, "fetches"_a, "The same, and returns these variables too.")
      .def_prop_ro(
          "steps",
          [](SharedTrainer& self) {
            return self.Use([](Trainer& trainer) { return trainer.steps(); });
          },
          "How many it has taken.")
      .def(
          "weights",
          [](SharedTrainer& self) {
            return ToArrays(self.Use([](Trainer& trainer) { return trainer.scope(); }));
          },
          "Copies of the weights and of the optimiser's state, by name.")
      .def(
          "save",
          [](SharedTrainer& self, const std::filesystem::path& path) {
            self.Use([&](Trainer& trainer) { SaveCheckpoint(trainer.Snapshot(), path); });
          },
          "path"_a, "Writes a checkpoint. A failed write leaves the old file whole.")
      .def(
          "restore",
          [](SharedTrainer& self, const std::filesystem::path& path) {
            self.Use([&](Trainer& trainer) { trainer.Restore(LoadCheckpoint(path)); });
          },
          "path"_a, "Goes on from a checkpoint of the same program, bit for bit.")
      .def(
          "export",
          [](SharedTrainer& self, const std::vector<NameLike>& outputs,
             const std::filesystem::path& prefix) {
            return self.Use([&, names = self.Names(outputs)](Trainer& trainer) {
              return Export(trainer.program(), names, trainer.scope(), prefix);
            });
          },
          "outputs"_a, "prefix"_a, "`skiff.export` of its program and its weights.");
}

}  // namespace skiff::python
