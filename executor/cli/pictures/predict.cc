#include "command.h"
#include "executor/data/files.h"
#include "flags.h"
#include "framework/check.h"
#include "pictures/task_flags.h"
#include "skiff/tasks/predictor.h"

namespace skiff::cli {
namespace {

std::string Predict(Arguments arguments) {
  Require(!arguments.empty(), "a MODEL and a PICTURE are needed");
  const Job job = JobFromFlags(arguments.subspan(1));
  tasks::PredictorOptions options = PredictorOptionsFromFlags();
  options.model.execution.threads = job.threads_per_worker;
  const tasks::Predictor predictor(arguments.front(), options);
  if (!FLAGS_out.empty()) CreateFolder(FLAGS_out);
  RunJob(job, [&](const LoDTensor& picture) { return predictor.Predict(picture); });
  return "";
}

}  // namespace

Command PredictCommand() {
  return {.name = "predict",
          .usage = "MODEL PICTURE...",
          .summary = "Finds classes, boxes or a mask in pictures, as the model's toolkit would.",
          .details = kPictureHelp,
          .example = "skiff predict ppyoloe photos --out=out",
          .flags = WithJobFlags({{"top_k=N"},
                                 {"threshold=X"},
                                 {"labels=FILE"},
                                 {"alphabet=FILE", "the same as --labels"},
                                 {"config=FILE"},
                                 {"task=TASK"},
                                 {"size=WxH"},
                                 {"mean=A,B,C"},
                                 {"std=A,B,C"},
                                 {"order=ORDER"},
                                 {"params=FILE"},
                                 {"loop_limit=N"}}),
          .execute = Predict};
}

}  // namespace skiff::cli
