#pragma once

#include <gflags/gflags.h>

#include <string>
#include <vector>

#include "command.h"

DECLARE_string(dot);
DECLARE_string(fetch);
DECLARE_bool(json);
DECLARE_bool(markdown);
DECLARE_bool(optimized);
DECLARE_string(out);
DECLARE_string(params);
DECLARE_string(place);
DECLARE_bool(png);
DECLARE_string(profile);
DECLARE_bool(random_weights);
DECLARE_bool(reference);
DECLARE_uint32(runs);
DECLARE_uint32(seed);
DECLARE_int32(threads);
DECLARE_uint32(warmup);

namespace skiff::cli {

// Sets the flags among `words`, and returns the rest. gflags' own parser would accept every
// command's flags, and exit on a bad one with no word of what is valid.
std::vector<std::string> ParseFlags(const Command& command, Arguments words);

// A line for each flag that `command` takes.
std::string DescribeFlags(const Command& command);

}  // namespace skiff::cli
