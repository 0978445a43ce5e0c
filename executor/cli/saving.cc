#include "saving.h"

#include <algorithm>
#include <optional>

#include "fail.h"
#include "files.h"
#include "flags.h"
#include "random.h"
#include "skiff/export.h"

namespace skiff::cli {
namespace {

namespace fs = std::filesystem;

fs::path WeightsBeside(fs::path program) { return program.replace_extension(".pdiparams"); }

ProgramFormat FormatOf(const fs::path& file) {
  if (ExtensionOf(file) == ".pbtxt") return ProgramFormat::kText;
  if (ExtensionOf(file) == ".pdmodel") return ProgramFormat::kBinary;
  Fail("--out is \"{}\", expected a file that ends in .pbtxt or .pdmodel", file.string());
}

// Paddle gives the attribute op_role_var to the operators that it writes.
bool WasWrittenByPaddle(const Program& program) {
  return std::ranges::any_of(program.global_block().ops, [](const OpDesc& op) {
    return op.FindAttr("op_role_var") != nullptr;
  });
}

// All the weights for `target`, or null if the model has none to write.
std::optional<Scope> WeightsFor(const ModelSource& source, const fs::path& target) {
  const size_t declared = source.program.Weights().size();
  Scope weights = LoadPresentWeights(source);
  const size_t present = weights.Names().size();
  if (declared == 0 || (present == 0 && !FLAGS_random_weights && FLAGS_params.empty())) {
    if (fs::exists(target) && !SamePath(target, source.weights_path)) {
      Fail("the model has no weights, and the result would take {} for its own", target.string());
    }
    return std::nullopt;
  }
  if (present < declared && !FLAGS_random_weights) {
    Fail("{} lacks {} of the {} weights, which --params=FILE or --random_weights can supply",
         source.weights_path.string(), declared - present, declared);
  }
  // Programs of one name share their weights file.
  const bool shared = SamePath(target, source.files.weights) ||
                      SamePath(target, WeightsBeside(source.files.program));
  if (shared && (present < declared || !SamePath(source.weights_path, source.files.weights))) {
    Fail("writing {} would change the weights of {}; give --out another name or folder",
         target.string(), source.files.program.string());
  }
  FillAbsentWeights(source.program, weights, FLAGS_seed);
  return weights;
}

// The other program that takes its weights from the same file as `program`; empty if there is none.
fs::path NamesakeOf(const fs::path& program) {
  for (const char* extension : {".pdmodel", ".pbtxt", ".json"}) {
    fs::path other = fs::path(program).replace_extension(extension);
    if (fs::exists(other) && !SamePath(other, program)) return other;
  }
  return {};
}

void WriteWeights(const fs::path& program, const std::string& bytes) {
  const fs::path file = WeightsBeside(program);
  const fs::path namesake = NamesakeOf(program);
  if (!namesake.empty() && fs::exists(file) && ReadFile(file) != bytes) {
    Fail("writing {} would change the weights of {}; give --out another name or folder",
         file.string(), namesake.string());
  }
  StagedFile staged(file, bytes);
  // A kill must not leave the old program beside the new weights.
  fs::remove(program);
  fs::remove(fs::path(file) += ".info");  // Its marks are those of the old weights.
  staged.Commit();
}

}  // namespace

SavedModel SaveModel(const Program& program, const ModelSource& source) {
  const fs::path program_file = FLAGS_out;
  const fs::path weights_file = WeightsBeside(program_file);
  const ProgramFormat format = FormatOf(program_file);
  if (SamePath(program_file, source.files.program) || SamePath(program_file, source.weights_path)) {
    Fail("--out is {}, which is the source itself", program_file.string());
  }
  const std::optional<Scope> weights = WeightsFor(source, weights_file);

  Program complete = program;
  if (format == ProgramFormat::kBinary && !WasWrittenByPaddle(program)) AddDefaultAttrs(complete);

  // Both files are complete before either takes its name.
  StagedFile staged(program_file, SerializeProgram(complete, format));
  if (weights && !SamePath(weights_file, source.weights_path)) {
    WriteWeights(program_file, SerializeWeights(program, *weights));
  }
  staged.Commit();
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
  if (!NamesakeOf(saved.program).empty()) {
    rows.push_back({"note", "the folder has two programs of this name, so give MODEL as a file"});
  }
  return rows;
}

std::vector<Flag> WithSavingFlags(std::vector<Flag> own) {
  own.insert(own.end(),
             {{"out=FILE", "NAME.pbtxt or NAME.pdmodel; the weights go to NAME.pdiparams"},
              {"params=FILE"},
              {"random_weights"},
              {"seed=N", "of the random weights"},
              {"memory_limit_mb=N", "for the random weights, in MiB; 0 is 1024"},
              {"json"}});
  return own;
}

}  // namespace skiff::cli
