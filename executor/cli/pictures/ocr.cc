#include "skiff/tasks/ocr.h"

#include "command.h"
#include "executor/data/files.h"
#include "flags.h"
#include "framework/check.h"
#include "pictures/task_flags.h"

namespace skiff::cli {
namespace {

std::string ReadPages(Arguments arguments) {
  const Job job = JobFromFlags(arguments);
  Require(!FLAGS_det.empty() && !FLAGS_rec.empty(),
          "--det and --rec are needed: the folders of a text detector and a recogniser. The Python "
          "package's command downloads both if no model is named, after pip install "
          "'skiff-runtime[hub]'");
  tasks::OcrOptions options = OcrOptionsFromFlags();
  options.model.execution.threads = job.threads_per_worker;
  const tasks::Ocr ocr(options);
  if (!FLAGS_out.empty()) CreateFolder(FLAGS_out);
  RunJob(job, [&](const LoDTensor& picture) { return ocr.Read(picture); });
  return "";
}

}  // namespace

Command OcrCommand() {
  return {.name = "ocr",
          .usage = "PICTURE... --det=MODEL --rec=MODEL [--cls=MODEL]",
          .summary = "Reads the text in pictures, with PP-OCR's models.",
          .details = kPictureHelp,
          .example = "skiff ocr page.png --det=ppocr_v4_det --rec=ppocr_v4_rec",
          .flags = WithJobFlags({{"det=MODEL"},
                                 {"rec=MODEL"},
                                 {"cls=MODEL"},
                                 {"alphabet=FILE"},
                                 {"min_score=X"},
                                 {"det_scale=X"}}),
          .execute = ReadPages};
}

}  // namespace skiff::cli
