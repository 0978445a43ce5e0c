// The settings of a run, which its checkpoints keep as notes for --resume.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "command.h"
#include "skiff/train/run_record.h"
#include "train/ranks.h"

namespace skiff::cli {

using Settings = train::Notes;

// Returns the settings in rank 0's checkpoint `file`, and makes them the defaults of the flags. The
// result is empty if there is no such file. All ranks must call it.
Settings ResumeSettings(const Ranks& ranks, const std::filesystem::path& file);

// Returns the INPUT arguments in `settings`.
std::vector<std::string> InputsIn(const Settings& settings);

Settings CurrentSettings(int64_t samples, uint64_t checksum, Arguments inputs);

// Throws if a setting has changed that decides which samples a step gets, or what it trains.
void RequireResumable(const Settings& before, const Settings& now);
bool HaveSameData(const Settings& before, const Settings& now);

// Returns, as text, the settings that must be the same on all ranks.
std::string DescribeShared(const Settings& settings);

}  // namespace skiff::cli
