#include "command.h"
#include "fail.h"
#include "flags.h"
#include "saving.h"

namespace skiff::cli {
namespace {

std::string Convert(Arguments arguments) {
  if (arguments.size() > 1) Fail("convert takes one MODEL; name the result with --out=FILE");
  if (FLAGS_out.empty()) Fail("convert needs --out=FILE.pbtxt or --out=FILE.pdmodel");
  const ModelSource source = OpenModel(arguments, InfoFile::kRead);
  const SavedModel saved = SaveModel(source.program, source);
  return FLAGS_json ? ToJson(saved) : "Converted to:\n" + Table(Describe(saved, source.program));
}

}  // namespace

Command ConvertCommand() {
  return {
      .name = "convert",
      .usage = "MODEL --out=FILE",
      .summary = "Rewrites a program as text or binary, with its weights in one file beside it.",
      .example = "skiff convert detector --out=edited/detector.pbtxt",
      .flags = WithSavingFlags({}),
      .execute = Convert};
}

}  // namespace skiff::cli
