#include "python/src/program.h"

#include "python/src/arrays.h"
#include "python/src/builder.h"
#include "skiff/executor.h"
#include "skiff/export.h"
#include "skiff/io.h"
#include "skiff/optimizer.h"

namespace skiff::python {
namespace {

using Path = std::filesystem::path;

void BindTensorInfo(nb::module_& m) {
  nb::class_<VarDesc>(m, "TensorInfo", "An input, an output or a weight, as a program declares it.")
      .def_ro("name", &VarDesc::name, "Its name in the program.")
      .def_prop_ro(
          "dtype", [](const VarDesc& var) { return ToString(var.dtype); },
          "NumPy's name for its type.")
      .def_prop_ro(
          "shape", [](const VarDesc& var) { return ToTuple(ToShape(var.dims)); },
          "None stands for an extent that is open. Of an input, only the rank binds.")
      .def_ro("lod_level", &VarDesc::lod_level, "How deeply its rows group into sequences.")
      .def("__repr__", [](const VarDesc& var) { return Format("<{}>", Describe({&var, 1})); });
}

std::pair<Program, ArraysByName> Load(const Path& path) {
  const ModelFiles files = LocateModel(path);
  const FileWatch watch(files.program);
  Program program = LoadProgram(files.program);
  const Scope weights = LoadWeights(program, files.weights);
  watch.RequireUnchanged();
  return {std::move(program), ToArrays(weights)};
}

ArraysByName Initialize(const Program& startup, uint64_t seed) {
  Executor executor(CPUPlace{}, {.seed = seed});
  executor.Run(startup);
  return ToArrays(executor.scope());
}

void BindFiles(nb::module_& m) {
  m.def("load", Load, "path"_a, "Returns a model's program, and its weights by name.");
  m.def("initialize", Initialize, "startup"_a, nb::kw_only(), "seed"_a = 0,
        "Returns the weights that a startup program fills.");
  m.def(
      "export",
      [](const Program& program, const std::vector<NameLike>& outputs, const ArrayMapping& weights,
         const Path& prefix) {
        return Export(program, NamesOf(outputs), ToScope(weights), prefix);
      },
      "program"_a, "outputs"_a, "weights"_a, "prefix"_a,
      "Saves what computes `outputs` as PREFIX.pdmodel and PREFIX.pdiparams.\n\n"
      "Returns the types of its operators that Paddle lacks. With any, only skiff can run it.");
}

}  // namespace

ModelFiles LocateModel(const Path& path) {
  try {
    return FindModel(path);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    SetError("MissingModelError", error);
    throw nb::python_error();
  }
}

ShapeTuple ToTuple(const Shape& shape) {
  nb::list extents;
  for (const Dim dim : shape) extents.append(dim.known() ? nb::cast(dim.value()) : nb::none());
  return nb::tuple(extents);
}

std::string Describe(std::span<const VarDesc> vars) {
  std::vector<std::string> parts;
  for (const VarDesc& var : vars)
    parts.push_back(Format("{}: {}", var.name, ToString(TensorMeta{var.dtype, ToShape(var.dims)})));
  return fmt::format("{}", fmt::join(parts, ", "));
}

void BindProgram(nb::module_& m) {
  BindTensorInfo(m);
  nb::class_<Program>(m, "Program", "Operators and variables, as Paddle's files hold them.")
      .def(nb::init<>(), "An empty program.")
      .def_static(
          "load", [](const Path& path) { return LoadProgram(LocateModel(path).program); }, "path"_a,
          "Reads the program of a model's folder, or a program file.")
      .def_static(
          "from_bytes", [](const nb::bytes& data) { return ParseProgram(View(data)); }, "data"_a,
          "Reads the binary form, the text form or Paddle 3's JSON.")
      .def("save", SaveProgram, "path"_a,
           "Writes text if the name ends in .pbtxt, and otherwise binary.")
      .def(
          "to_bytes",
          [](const Program& program) {
            const std::string bytes = SerializeProgram(program);
            return nb::bytes(bytes.data(), bytes.size());
          },
          "The binary form.")
      .def("__str__",
           [](const Program& program) { return SerializeProgram(program, ProgramFormat::kText); })
      .def_prop_ro("inputs", &Program::Inputs, "What a run must be fed.")
      .def_prop_ro("outputs", &Program::Outputs, "The names of what a run gives by default.")
      .def_prop_ro("weights", &Program::Weights, "The variables that outlast a run.")
      .def("for_training", ForTraining,
           "A copy of an inference model, ready for a `Builder` to add a loss to.")
      .def("freeze", Freeze, "pattern"_a,
           "Keeps a later `minimize` from changing the weights that match a shell pattern, and "
           "returns their names.")
      .def("unfreeze", Unfreeze, "pattern"_a, "The reverse of `freeze`.");
  BindFiles(m);
}

}  // namespace skiff::python
