#include "command.h"
#include "flags.h"
#include "framework/check.h"
#include "saving.h"

namespace skiff::cli {
namespace {

std::string Convert(Arguments arguments) {
  if (FLAGS_out.empty()) Fail("convert needs --out=FILE.pbtxt or --out=FILE.pdmodel");
  const ModelSource source = OpenModelFromFlags(arguments, InfoFile::kRead);
  if (!source.arguments.empty()) {
    Fail(
        "convert takes one MODEL, and \"{}\" names no weight of it; name the result with "
        "--out=FILE",
        source.arguments.front());
  }
  const SavedModel saved = SaveModel(source.program, source, SaveOptionsFromFlags());
  return FLAGS_json ? ToJson(saved) : "Converted to:\n" + Table(Describe(saved, source.program));
}

}  // namespace

Command ConvertCommand() {
  return {
      .name = "convert",
      .usage = "MODEL [WEIGHT=FILE.npy]... --out=FILE",
      .summary = "Rewrites a program as text or binary, with its weights in one file beside it.",
      .example = "skiff convert detector --out=edited/detector.pbtxt",
      .flags = WithSavingFlags({}),
      .execute = Convert};
}

}  // namespace skiff::cli
