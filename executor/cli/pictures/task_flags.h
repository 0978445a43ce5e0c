// The flags that ocr, predict and serve share.

#pragma once

#include <vector>

#include "command.h"
#include "pictures/job.h"
#include "skiff/tasks/ocr.h"
#include "skiff/tasks/predictor.h"

namespace skiff::cli {

tasks::OcrOptions OcrOptionsFromFlags();
tasks::PredictorOptions PredictorOptionsFromFlags();

// Lists the pictures, and divides --threads among them.
Job JobFromFlags(Arguments pictures);

// Appends the flags of a job, and of running a model, to a command's `own`.
std::vector<Flag> WithJobFlags(std::vector<Flag> own);

inline constexpr std::string_view kPictureHelp = R"(
A PICTURE is a PNG, JPEG, BMP, GIF, TIFF or WebP file, or a folder, which is searched for them.
A picture that cannot be read is reported, the others go on, and the status is 1.
)";

}  // namespace skiff::cli
