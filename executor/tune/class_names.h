// Chooses the classes that a classifier or a segmenter has after fine-tuning.

#pragma once

#include <set>

#include "executor/tune/task.h"

namespace skiff::train {

// The label of each of the model's classes, or else its id.
Strings OwnClasses(const TaskSetup& setup);

// The list that the options name, or else one beside the label file. It may be empty.
Strings ListedClasses(const TaskSetup& setup);

// For data that has only ids. They are the model's own, unless they show that there are more
// classes, or count up from 0 to fewer.
void ChooseClassesForIds(const TaskSetup& setup, const std::set<int64_t>& ids, TuningTask& task);

}  // namespace skiff::train
