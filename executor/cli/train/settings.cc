#include "train/settings.h"

#include <array>
#include <filesystem>

#include "fail.h"
#include "flags.h"
#include "text.h"
#include "train/run_folder.h"

namespace skiff::cli {
namespace {

// docs/training.md has the measurement behind it.
constexpr const char* kFineTuningRate = "0.00001";

// Stored checkpoints have these names.
constexpr const char* kSamplesNote = "the number of samples";
constexpr const char* kChecksumNote = "the checksum of the data";

enum class OnResume : uint8_t {
  kFixed,    // It cannot change.
  kShared,   // It may change, but is the same on all ranks.
  kPerRank,  // It may differ between ranks too.
};

struct KeptFlag {
  const char* name;
  OnResume rule;

  std::string note() const { return std::string("--") + name; }
};

// Every flag of `train`, but for --out, --resume and those that only choose what is printed.
constexpr auto kKeptFlags = std::to_array<KeptFlag>({
    {"batch_size", OnResume::kFixed},
    {"freeze", OnResume::kFixed},
    {"loss", OnResume::kFixed},
    {"optimizer", OnResume::kFixed},
    {"seed", OnResume::kFixed},
    {"shuffle", OnResume::kFixed},
    {"clip_norm", OnResume::kShared},
    {"epochs", OnResume::kShared},
    {"lr", OnResume::kShared},
    {"unfreeze", OnResume::kShared},
    {"weight_decay", OnResume::kShared},
    {"checkpoint_every", OnResume::kPerRank},
    {"fetch", OnResume::kPerRank},
    {"loop_limit", OnResume::kPerRank},
    {"memory_limit_mb", OnResume::kPerRank},
    {"params", OnResume::kPerRank},
    {"place", OnResume::kPerRank},
    {"random_weights", OnResume::kPerRank},
    {"reference", OnResume::kPerRank},
    {"startup", OnResume::kPerRank},
    {"tf32", OnResume::kPerRank},
    {"threads", OnResume::kPerRank},
});

// A flag that was given keeps its value. Returns whether the value is valid.
bool SetDefault(const char* flag, const std::string& value) {
  return !gflags::SetCommandLineOptionWithMode(flag, value.c_str(), gflags::SET_FLAGS_DEFAULT)
              .empty();
}

std::string InputNote(size_t position) { return fmt::format("input {}", position); }

std::string NoteOr(const Settings& settings, const std::string& name) {
  return settings.contains(name) ? settings.at(name) : "";
}

// Gives every rank those of rank 0, which alone can see --out.
Settings ShareSettings(const Ranks& ranks, const Settings& own) {
  std::string text;
  for (const auto& [name, value] : own) text += fmt::format("{1}{0}{2}{0}", '\0', name, value);
  text = ranks.Broadcast(text);
  const std::vector<std::string_view> parts = Split(text, '\0');
  Settings settings;
  for (size_t i = 0; i + 1 < parts.size(); i += 2) settings.emplace(parts[i], parts[i + 1]);
  return settings;
}

}  // namespace

Settings ResumeSettings(const Ranks& ranks) {
  if (!FLAGS_resume) return {};
  const std::filesystem::path file = RunFolder::checkpoint();
  const bool is_stored = ranks.leads() && std::filesystem::exists(file);
  Settings settings = ShareSettings(ranks, is_stored ? LoadCheckpoint(file).notes : Settings{});
  for (const KeptFlag& flag : kKeptFlags) {
    const auto kept = settings.find(flag.note());
    if (kept == settings.end() || SetDefault(flag.name, kept->second)) continue;
    Fail("{}: {} is \"{}\", which is not valid", file.string(), kept->first, kept->second);
  }
  return settings;
}

void ChooseDefaults(bool pretrained) {
  if (pretrained) SetDefault("lr", kFineTuningRate);
  if (FLAGS_optimizer == "adamw") SetDefault("weight_decay", "0.01");
}

std::vector<std::string> InputsIn(const Settings& settings) {
  std::vector<std::string> inputs;
  while (settings.contains(InputNote(inputs.size())))
    inputs.push_back(settings.at(InputNote(inputs.size())));
  return inputs;
}

Settings CurrentSettings(const DataSet& data, Arguments inputs) {
  Settings settings = {{kSamplesNote, std::to_string(data.samples())},
                       {kChecksumNote, fmt::format("{:016x}", data.checksum())}};
  for (const KeptFlag& flag : kKeptFlags)
    gflags::GetCommandLineOption(flag.name, &settings[flag.note()]);
  for (size_t i = 0; i < inputs.size(); ++i) settings[InputNote(i)] = inputs[i];
  return settings;
}

void RequireResumable(const Settings& before, const Settings& now) {
  std::vector<std::string> conflicts;
  const auto compare = [&](const std::string& name) {
    if (NoteOr(before, name) == now.at(name)) return;
    conflicts.push_back(fmt::format(R"({} was "{}" in that run, and is "{}" now)", name,
                                    NoteOr(before, name), now.at(name)));
  };
  compare(kSamplesNote);
  for (const KeptFlag& flag : kKeptFlags) {
    if (flag.rule == OnResume::kFixed) compare(flag.note());
  }
  if (!conflicts.empty()) Fail("{}", Join(conflicts, "; "));
}

bool HaveSameData(const Settings& before, const Settings& now) {
  return NoteOr(before, kChecksumNote) == now.at(kChecksumNote);
}

std::string DescribeShared(const Settings& settings) {
  std::string text = settings.at(kSamplesNote) + '\n' + settings.at(kChecksumNote);
  for (const KeptFlag& flag : kKeptFlags) {
    if (flag.rule != OnResume::kPerRank) text += '\n' + settings.at(flag.note());
  }
  return text;
}

}  // namespace skiff::cli
