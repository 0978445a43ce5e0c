// The flags of all commands. Only flags.cc, pictures/task_flags.cc and the files of each command
// read them; all other code takes options.

#pragma once

#include <gflags/gflags.h>

#include <string>
#include <vector>

#include "command.h"
#include "random.h"
#include "saving.h"
#include "skiff/model.h"

DECLARE_string(alphabet);
DECLARE_bool(augment);
DECLARE_uint32(batch_size);
DECLARE_bool(batch_tensors);
DECLARE_uint32(checkpoint_every);
DECLARE_double(clip_norm);
DECLARE_string(cls);
DECLARE_string(config);
DECLARE_string(data);
DECLARE_string(det);
DECLARE_double(det_scale);
DECLARE_string(dot);
DECLARE_uint32(epochs);
DECLARE_string(fetch);
DECLARE_string(freeze);
DECLARE_string(host);
DECLARE_bool(json);
DECLARE_string(labels);
DECLARE_int64(loop_limit);
DECLARE_string(loss);
DECLARE_double(lr);
DECLARE_bool(markdown);
DECLARE_uint32(max_batch);
DECLARE_uint32(max_body_mb);
DECLARE_int64(max_pixels);
DECLARE_string(mean);
DECLARE_uint32(memory_limit_mb);
DECLARE_double(min_score);
DECLARE_string(name);
DECLARE_string(of);
DECLARE_string(ops);
DECLARE_bool(optimized);
DECLARE_string(optimizer);
DECLARE_string(order);
DECLARE_string(out);
DECLARE_string(params);
DECLARE_string(place);
DECLARE_bool(png);
DECLARE_uint32(port);
DECLARE_string(precision);
DECLARE_string(profile);
DECLARE_uint32(queue);
DECLARE_bool(random_weights);
DECLARE_string(rec);
DECLARE_bool(reference);
DECLARE_bool(resume);
DECLARE_uint32(runs);
DECLARE_uint32(seed);
DECLARE_bool(shuffle);
DECLARE_string(size);
DECLARE_string(startup);
DECLARE_string(std);
DECLARE_string(task);
DECLARE_bool(tf32);
DECLARE_int32(threads);
DECLARE_string(threshold);
DECLARE_uint32(timeout_ms);
DECLARE_string(top_k);
DECLARE_string(unfreeze);
DECLARE_string(val);
DECLARE_uint32(warmup);
DECLARE_double(weight_decay);
DECLARE_uint32(workers);
DECLARE_string(wrt);

namespace skiff::cli {

// Sets the flags among `words`, and returns the rest. gflags' own parser would accept every
// command's flags, and would exit on a bad one without listing the valid ones.
std::vector<std::string> ParseFlags(const Command& command, Arguments words);

// Whether the user set the flag, even if to its default.
bool IsGiven(const char* flag);

// Returns the current value of a flag as text.
std::string FlagValue(const char* flag);

// Changes the default of a flag, so one that the user gave keeps its value. Returns whether `value`
// is valid for the flag.
bool SetFlagDefault(const char* flag, const std::string& value);

// Returns a line of help for each flag that `command` takes.
std::string DescribeFlags(const Command& command);

// The libraries' errors name the option at fault, such as "Options::memory_limit". This replaces
// such a name with the flag that sets the option.
std::string WithFlagNames(std::string message);

// Reads --ops, and loads those libraries the first time.
const OpRegistry& OpsFromFlags();

// Reads --place.
Place PlaceFromFlags();

// Reads --precision, --tf32, --threads, --reference, --seed and the limits.
Options ExecutionFromFlags();

// The same, with --fetch and --place.
ModelOptions OptionsFromFlags(const Program& program);

// Reads --seed and --memory_limit_mb.
ValueOptions ValueOptionsFromFlags();
// Null without --random_weights.
std::optional<ValueOptions> RandomWeightsFromFlags();

// `OpenModel`, with --params and --startup.
ModelSource OpenModelFromFlags(Arguments arguments, InfoFile info = InfoFile::kIgnore);

struct LoadedModel {
  Model model;
  std::vector<std::string> inputs;  // the arguments after MODEL that give no weight
};

// Opens and compiles it. `WithModelFlags` appends the flags that this reads to a command's `own`.
LoadedModel LoadModelFromFlags(Arguments arguments);
std::vector<Flag> WithModelFlags(std::vector<Flag> own);

// `WithSavingFlags` appends the flags that this reads to a command's `own`.
SaveOptions SaveOptionsFromFlags();
std::vector<Flag> WithSavingFlags(std::vector<Flag> own);

}  // namespace skiff::cli
