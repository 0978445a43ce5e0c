// What skiff/fine_tuning.py calls. The documentation is there.

#include "skiff/train/fine_tuner.h"

#include "python/src/interrupt.h"
#include "python/src/program.h"

namespace skiff::python {
namespace {

using OptionalPath = std::optional<std::filesystem::path>;

nb::tuple Unpacked(const train::Validation& validation) {
  return nb::make_tuple(validation.epoch, validation.score, validation.character_error);
}

// Ctrl-C, or an exception from the callback, ends the run with its checkpoint and export. It is
// raised after that.
nb::tuple RunFineTuner(const train::FineTuner& tuner, const std::filesystem::path& out, bool resume,
                       const nb::callable& on_validation) {
  std::exception_ptr raised;
  const auto report = [&](const train::Validation& validation) {
    const nb::gil_scoped_acquire gil;
    try {
      if (!raised) on_validation(*Unpacked(validation));
    } catch (const nb::python_error&) {
      raised = std::current_exception();
    }
  };
  const train::FineTuneResult result = [&] {
    const StopOnInterrupt interrupt;
    const auto should_stop = [&raised, token = interrupt.token()] {
      return raised || token.stop_requested();
    };
    return WithoutGil([&] {
      return tuner.Run(
          {.out = out, .resume = resume, .on_validation = report, .should_stop = should_stop});
    });
  }();
  if (raised) std::rethrow_exception(raised);
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  nb::list validations;
  for (const train::Validation& validation : result.validations)
    validations.append(Unpacked(validation));
  return nb::make_tuple(validations, result.best.epoch);
}

}  // namespace

void BindFineTuner(nb::module_& m) {
  const auto init = [](train::FineTuner* self, const std::filesystem::path& model,
                       const std::filesystem::path& data, const OptionalPath& val,
                       const OptionalPath& labels, const OptionalPath& config,
                       const std::optional<tasks::Preprocessing>& preprocessing,
                       std::optional<int64_t> epochs, std::optional<int64_t> batch_size,
                       std::optional<float> rate, const std::vector<std::string>& freeze,
                       const std::vector<std::string>& unfreeze, bool augment, uint64_t seed,
                       int threads, const std::string& place) {
    LocateModel(model);
    const train::FineTuneOptions options{
        .data = data,
        .val = val.value_or(""),
        .labels = labels.value_or(""),
        .config = config.value_or(""),
        .preprocessing = preprocessing,
        .epochs = epochs,
        .batch_size = batch_size,
        .rate = rate,
        .freeze = freeze,
        .unfreeze = unfreeze,
        .augment = augment,
        .model = {.place = ParsePlace(place), .execution = {.threads = threads, .seed = seed}}};
    new (self) train::FineTuner(WithoutGil([&] { return train::FineTuner(model, options); }));
  };
  nb::class_<train::FineTuner>(m, "FineTuner")
      .def("__init__", init, "model"_a, "data"_a, "val"_a.none(), "labels"_a.none(),
           "config"_a.none(), "preprocessing"_a.none(), "epochs"_a.none(), "batch_size"_a.none(),
           "rate"_a.none(), "freeze"_a, "unfreeze"_a, "augment"_a, "seed"_a, "threads"_a, "place"_a)
      .def("run", RunFineTuner, "out"_a, "resume"_a, "on_validation"_a)
      .def_prop_ro("metric", [](const train::FineTuner& self) { return self.plan().metric; })
      .def_prop_ro("remarks", [](const train::FineTuner& self) { return self.plan().remarks; });
}

}  // namespace skiff::python
