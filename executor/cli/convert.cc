#include <optional>

#include "command.h"
#include "fail.h"
#include "files.h"
#include "flags.h"
#include "loading.h"
#include "random.h"
#include "reports.h"
#include "text.h"

namespace skiff::cli {
namespace {

namespace fs = std::filesystem;

// Sees through links, and works for files that do not exist yet.
bool SamePath(const fs::path& a, const fs::path& b) {
  return fs::weakly_canonical(fs::absolute(a)) == fs::weakly_canonical(fs::absolute(b));
}

fs::path WeightsBeside(fs::path program) { return program.replace_extension(".pdiparams"); }

ProgramFormat FormatOf(const fs::path& file) {
  if (ExtensionOf(file) == ".pbtxt") return ProgramFormat::kText;
  if (ExtensionOf(file) == ".pdmodel") return ProgramFormat::kBinary;
  Fail("--out is \"{}\", expected a file that ends in .pbtxt or .pdmodel", file.string());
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
  WriteFile(file, bytes);
}

std::string Describe(const ConvertReport& report, const Program& program) {
  Rows rows = {{"program", report.program}};
  if (!report.weights.empty()) {
    rows.push_back({"weights", report.weights});
  } else if (!program.Weights().empty()) {
    rows.push_back(
        {"weights", "none: the model has no weight files, so this is its program alone"});
  }
  if (!NamesakeOf(report.program).empty()) {
    rows.push_back({"note", "the folder has two programs of this name, so give MODEL as a file"});
  }
  return "Converted to:\n" + Table(rows);
}

std::string Convert(Arguments arguments) {
  if (arguments.size() > 1) Fail("convert takes one MODEL; name the result with --out=FILE");
  if (FLAGS_out.empty()) Fail("convert needs --out=FILE.pbtxt or --out=FILE.pdmodel");
  const fs::path program_file = FLAGS_out;
  const fs::path weights_file = WeightsBeside(program_file);
  const ProgramFormat format = FormatOf(program_file);

  const ModelSource source = OpenModel(arguments);
  if (SamePath(program_file, source.files.program) || SamePath(program_file, source.weights_path)) {
    Fail("--out is {}, which is the source itself", program_file.string());
  }
  const std::optional<Scope> weights = WeightsFor(source, weights_file);

  // Both files are complete before either takes its name.
  StagedFile program(program_file, SerializeProgram(source.program, format));
  if (weights && !SamePath(weights_file, source.weights_path)) {
    WriteWeights(program_file, SerializeWeights(source.program, *weights));
  }
  program.Commit();

  const ConvertReport report{program_file.string(), weights ? weights_file.string() : ""};
  return FLAGS_json ? ToJson(report) : Describe(report, source.program);
}

}  // namespace

Command ConvertCommand() {
  return {
      .name = "convert",
      .usage = "MODEL --out=FILE",
      .summary = "Rewrites a program as text or binary, with its weights in one file beside it.",
      .example = "skiff convert detector --out=edited/detector.pbtxt",
      .flags = {{"out=FILE", "NAME.pbtxt or NAME.pdmodel; the weights go to NAME.pdiparams"},
                {"params=FILE"},
                {"random_weights"},
                {"seed=N", "of the random weights"},
                {"json"}},
      .execute = Convert};
}

}  // namespace skiff::cli
