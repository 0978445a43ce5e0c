// Writing a program to --out, with its weights beside it, and without harm to any other model.

#pragma once

#include <vector>

#include "loading.h"
#include "reports.h"
#include "text.h"

namespace skiff::cli {

// `program` has the same weights as `source`.
SavedModel SaveModel(const Program& program, const ModelSource& source);

Rows Describe(const SavedModel& saved, const Program& program);

// The flags that `SaveModel` obeys, after a command's `own`.
std::vector<Flag> WithSavingFlags(std::vector<Flag> own);

}  // namespace skiff::cli
