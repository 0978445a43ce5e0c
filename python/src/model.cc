#include "skiff/model.h"

#include "python/src/arrays.h"
#include "python/src/builder.h"
#include "python/src/interrupt.h"
#include "python/src/program.h"
#include "skiff/io.h"
#include "skiff/op_library.h"

namespace skiff::python {
namespace {

namespace fs = std::filesystem;

using ProgramSource = std::variant<nb::bytes, const Program*, fs::path>;
using WeightSource = std::variant<nb::bytes, fs::path, ArrayMapping>;

Program ReadProgram(const ProgramSource& source) {
  if (const auto* program = std::get_if<const Program*>(&source)) return **program;
  if (const auto* bytes = std::get_if<nb::bytes>(&source)) return ParseProgram(View(*bytes));
  return LoadProgram(LocateModel(std::get<fs::path>(source)).program, InfoFile::kIgnore);
}

Scope ReadWeights(const Program& program, const WeightSource& source) {
  if (const auto* arrays = std::get_if<ArrayMapping>(&source)) return ToScope(*arrays);
  if (const auto* bytes = std::get_if<nb::bytes>(&source))
    return ParseWeights(program, View(*bytes));
  const auto& path = std::get<fs::path>(source);
  if (std::error_code unknown;
      !fs::exists(path, unknown) && !unknown && !program.Weights().empty()) {
    SetError("MissingModelError", {ErrorKind::kIo, path.string() + ": no such file or folder"});
    throw nb::python_error();
  }
  return WithoutGil([&] { return LoadWeights(program, path); });
}

Model Compile(const ProgramSource& source, const std::optional<WeightSource>& weights,
              const ModelOptions& options) {
  if (const auto* path = std::get_if<fs::path>(&source); path != nullptr && !weights) {
    LocateModel(*path);
    return WithoutGil([&] { return Model::Load(*path, options); });
  }
  const Program program = ReadProgram(source);
  Scope scope = weights ? ReadWeights(program, *weights) : Scope();
  return WithoutGil([&] { return Model(program, std::move(scope), options); });
}

Arrays Run(const Model& model, const ArrayMapping& arrays, std::optional<double> timeout) {
  const Feeds feeds = ToFeeds(arrays);
  return ToArrays(RunInterruptibly(
      timeout, [&](const RunOptions& options) { return model.Run(feeds, options); }));
}

constexpr const char* kInitDoc = R"(Loads and compiles a model.

Args:
    source: a model's folder or program file, the bytes of a program, or a `Program`.
    weights: a file or folder, the bytes of a combined file, or arrays by name. With a path
        as the source, the default is the weights beside it.
    fetches: the variables to compute, in place of the program's outputs.
    threads: for each run. 0 is as many as the process may use.
    precision: "float32"; or for speed, "int16" on the CPU or "float16" on a GPU.
    place: "cpu", "cuda" or "cuda:N".
    memory_limit: the most bytes that one run may hold. 0 grows with the weights and inputs.
    loop_limit: the most iterations of all the loops in one run.
    seed: starts the sequence that random operators draw from.
    ops: shared libraries with operators of your own. Loading one runs its code.)";

constexpr const char* kRunDoc = R"(Returns a new array for each of `outputs`.

Args:
    feeds: a NumPy or DLPack array for each input, of the input's type. Give sequences as a
        `LoDArray`. Dense arrays are read in place, so do not change them meanwhile.
    timeout: in seconds. Once it has passed, the run raises `DeadlineError` before its next
        operator. Ctrl-C stops it in the same way.)";

}  // namespace

void BindModel(nb::module_& m) {
  const auto init = [](Model* self, const ProgramSource& source,
                       const std::optional<WeightSource>& weights,
                       const std::optional<std::vector<NameLike>>& fetches, int threads,
                       const std::string& precision, const std::string& place, int64_t memory_limit,
                       int64_t loop_limit, uint64_t seed, const std::vector<fs::path>& ops) {
    const Options execution{.threads = threads,
                            .memory_limit = memory_limit,
                            .loop_limit = loop_limit,
                            .seed = seed,
                            .ops = &LoadOps(ops),
                            .precision = ParsePrecision(precision)};
    const auto names = fetches ? NamesOf(*fetches) : std::vector<std::string>();
    new (self) Model(Compile(source, weights, {ParsePlace(place), names, execution}));
  };
  nb::class_<Model>(
      m, "Model", nb::is_weak_referenceable(),
      "A compiled program with its weights. Any number of threads may run it at once.")
      .def("__init__", init, "source"_a, "weights"_a = nb::none(), nb::kw_only(),
           "fetches"_a = nb::none(), "threads"_a = 0, "precision"_a = "float32", "place"_a = "cpu",
           "memory_limit"_a = 0, "loop_limit"_a = Options().loop_limit, "seed"_a = 0,
           "ops"_a = nb::tuple(), kInitDoc)
      .def("run", Run, "feeds"_a, nb::kw_only(), "timeout"_a = nb::none(), kRunDoc)
      .def("release_memory", &Model::ReleaseMemory,
           "Frees the plans and the working memory that earlier runs left for later ones.")
      .def_prop_ro("inputs", &Model::inputs, nb::rv_policy::copy, "As the program declares them.")
      .def_prop_ro("outputs", &Model::outputs, nb::rv_policy::copy,
                   "In the order of `run`'s results.")
      .def("__repr__", [](const Model& model) {
        return Format("<skiff.Model ({}) -> ({})>", Describe(model.inputs()),
                      Describe(model.outputs()));
      });
}

}  // namespace skiff::python
