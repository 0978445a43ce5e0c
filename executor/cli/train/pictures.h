#pragma once

#include "command.h"
#include "reports.h"
#include "train/ranks.h"
#include "train/settings.h"

namespace skiff::cli {

// `skiff train --data`. `earlier` is empty unless it resumes a run.
TrainReport TrainOnPictures(const Ranks& ranks, Arguments arguments, const Settings& earlier);

}  // namespace skiff::cli
