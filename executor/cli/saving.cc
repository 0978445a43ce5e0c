#include "saving.h"

#include <algorithm>
#include <optional>

#include "executor/data/files.h"
#include "framework/check.h"
#include "proto/file.h"
#include "random.h"
#include "skiff/export.h"

namespace skiff::cli {
namespace {

namespace fs = std::filesystem;

fs::path WeightsBeside(fs::path program) { return program.replace_extension(".pdiparams"); }

ProgramFormat FormatOf(const fs::path& file) {
  if (HasExtension(file, ".pbtxt")) return ProgramFormat::kText;
  if (HasExtension(file, ".pdmodel")) return ProgramFormat::kBinary;
  Fail("--out is \"{}\", expected a file that ends in .pbtxt or .pdmodel", file.string());
}

// Paddle gives the attribute op_role_var to the operators that it writes.
bool WasWrittenByPaddle(const Program& program) {
  return std::ranges::any_of(program.global_block().ops, [](const OpDesc& op) {
    return op.FindAttr("op_role_var") != nullptr;
  });
}

// Returns all the weights to write to `target`, or null if the model has none.
std::optional<Scope> WeightsFor(const ModelSource& source, const fs::path& target,
                                const SaveOptions& options) {
  const size_t declared = source.program.Weights().size();
  Scope weights = LoadPresentWeights(source);
  const size_t present = weights.Names().size();
  if (declared == 0 || (present == 0 && !options.random_weights && !options.has_params)) {
    if (fs::exists(target) && !SamePath(target, source.weights_path)) {
      Fail("the model has no weights, and the result would take {} for its own", target.string());
    }
    return std::nullopt;
  }
  if (present < declared && !options.random_weights) {
    Fail(
        "{} lacks {} of the {} weights, which --params=FILE, --startup=FILE, NAME=FILE.npy or "
        "--random_weights can supply",
        source.weights_path.string(), declared - present, declared);
  }
  // Programs with the same name share their weights file.
  const bool shared = SamePath(target, source.files.weights) ||
                      SamePath(target, WeightsBeside(source.files.program));
  const bool changes = present < declared || source.HasOtherWeights();
  if (changes && SamePath(target, source.weights_path) && !shared)
    Fail("writing {} would change --params; give --out another name or folder", target.string());
  if (shared && (changes || !SamePath(source.weights_path, source.files.weights))) {
    Fail("writing {} would change the weights of {}; give --out another name or folder",
         target.string(), source.files.program.string());
  }
  if (options.random_weights) FillAbsentWeights(source.program, weights, *options.random_weights);
  return weights;
}

// Returns another program that reads the same weights file as `program`, or else an empty path.
fs::path ProgramSharingWeightsWith(const fs::path& program) {
  for (const char* extension : {".pdmodel", ".pbtxt", ".json"}) {
    fs::path other = fs::path(program).replace_extension(extension);
    if (fs::exists(other) && !SamePath(other, program)) return other;
  }
  return {};
}

void WriteWeights(const fs::path& program, const std::string& bytes) {
  const fs::path file = WeightsBeside(program);
  const fs::path other = ProgramSharingWeightsWith(program);
  if (!other.empty() && fs::exists(file) && ReadFile(file) != bytes) {
    Fail("writing {} would change the weights of {}; give --out another name or folder",
         file.string(), other.string());
  }
  WriteFile(file, bytes, /*before_rename=*/[&] {
    // If the process is killed, the old program must not be left beside the new weights.
    fs::remove(program);
    fs::remove(fs::path(file) += ".info");  // It marks which of the old weights are frozen.
  });
}

}  // namespace

SavedModel SaveModel(const Program& program, const ModelSource& source,
                     const SaveOptions& options) {
  const fs::path& program_file = options.program_file;
  const fs::path weights_file = WeightsBeside(program_file);
  const ProgramFormat format = FormatOf(program_file);
  if (SamePath(program_file, source.files.program) || SamePath(program_file, source.weights_path) ||
      (!options.startup_file.empty() && SamePath(program_file, options.startup_file))) {
    Fail("--out is {}, which is the source itself", program_file.string());
  }
  const std::optional<Scope> weights = WeightsFor(source, weights_file, options);

  Program complete = program;
  if (format == ProgramFormat::kBinary && !WasWrittenByPaddle(program)) {
    DeclareIntermediates(complete, *options.ops);
    AddDefaultAttrs(complete);
  }

  // Both files are written in full before either is renamed into place.
  WriteFile(program_file, SerializeProgram(complete, format), /*before_rename=*/[&] {
    if (weights && !SamePath(weights_file, source.weights_path))
      WriteWeights(program_file, SerializeWeights(program, *weights));
  });
  return {program_file.string(), weights ? weights_file.string() : ""};
}

Rows Describe(const SavedModel& saved, const Program& program) {
  Rows rows = {{"program", saved.program}};
  if (!saved.weights.empty()) {
    rows.push_back({"weights", saved.weights});
  } else if (!program.Weights().empty()) {
    rows.push_back(
        {"weights", "none: the model has no weight files, so this is its program alone"});
  }
  if (!ProgramSharingWeightsWith(saved.program).empty()) {
    rows.push_back({"note", "the folder has two programs of this name, so give MODEL as a file"});
  }
  return rows;
}

}  // namespace skiff::cli
