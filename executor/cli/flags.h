#pragma once

#include <gflags/gflags.h>

#include <string>
#include <vector>

#include "command.h"

DECLARE_uint32(batch_size);
DECLARE_uint32(checkpoint_every);
DECLARE_double(clip_norm);
DECLARE_string(dot);
DECLARE_uint32(epochs);
DECLARE_string(fetch);
DECLARE_string(freeze);
DECLARE_string(host);
DECLARE_bool(json);
DECLARE_int64(loop_limit);
DECLARE_string(loss);
DECLARE_double(lr);
DECLARE_bool(markdown);
DECLARE_uint32(max_body_mb);
DECLARE_uint32(memory_limit_mb);
DECLARE_string(name);
DECLARE_string(of);
DECLARE_bool(optimized);
DECLARE_string(optimizer);
DECLARE_string(out);
DECLARE_string(params);
DECLARE_string(place);
DECLARE_bool(png);
DECLARE_uint32(port);
DECLARE_string(profile);
DECLARE_uint32(queue);
DECLARE_bool(random_weights);
DECLARE_bool(reference);
DECLARE_bool(resume);
DECLARE_uint32(runs);
DECLARE_uint32(seed);
DECLARE_bool(shuffle);
DECLARE_string(startup);
DECLARE_bool(tf32);
DECLARE_int32(threads);
DECLARE_uint32(timeout_ms);
DECLARE_string(unfreeze);
DECLARE_uint32(warmup);
DECLARE_double(weight_decay);
DECLARE_uint32(workers);
DECLARE_string(wrt);

namespace skiff::cli {

// Sets the flags among `words`, and returns the rest. gflags' own parser would accept every
// command's flags, and exit on a bad one with no word of what is valid.
std::vector<std::string> ParseFlags(const Command& command, Arguments words);

// Whether the user set the flag, even if to its default.
bool IsGiven(const char* flag);

// A line for each flag that `command` takes.
std::string DescribeFlags(const Command& command);

}  // namespace skiff::cli
