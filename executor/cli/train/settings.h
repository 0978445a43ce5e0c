// The settings of a run, which its checkpoints keep as notes for --resume.

#pragma once

#include <string>
#include <vector>

#include "command.h"
#include "skiff/checkpoint.h"
#include "train/data_set.h"
#include "train/ranks.h"

namespace skiff::cli {

using Settings = decltype(Checkpoint::notes);

// With --resume, makes the settings of the checkpoint in --out the defaults of the flags, and
// returns them. Empty if there is none. It is collective.
Settings ResumeSettings(const Ranks& ranks);

// Sets the defaults of a new run that depend on the optimiser and on where the weights come from.
void ChooseDefaults(bool pretrained);

// The INPUT arguments in `settings`.
std::vector<std::string> InputsIn(const Settings& settings);

Settings CurrentSettings(const DataSet& data, Arguments inputs);

// Refuses a change in what decides which samples a step gets, and what is done with them.
void RequireResumable(const Settings& before, const Settings& now);
bool HaveSameData(const Settings& before, const Settings& now);

// What all ranks must agree on, in words.
std::string DescribeShared(const Settings& settings);

}  // namespace skiff::cli
