#include "train/settings.h"

#include <array>

#include "flags.h"
#include "framework/check.h"
#include "text.h"

namespace skiff::cli {
namespace {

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

// Every flag of `train` except --out, --resume and those that only choose what is printed. Nor is
// --ops kept, since a file must never cause code to be loaded.
constexpr auto kKeptFlags = std::to_array<KeptFlag>({
    {"batch_size", OnResume::kFixed},
    {"freeze", OnResume::kFixed},
    {"loss", OnResume::kFixed},
    {"optimizer", OnResume::kFixed},
    {"seed", OnResume::kFixed},
    {"shuffle", OnResume::kFixed},
    {"mean", OnResume::kFixed},
    {"order", OnResume::kFixed},
    {"size", OnResume::kFixed},
    {"std", OnResume::kFixed},
    {"task", OnResume::kFixed},
    {"augment", OnResume::kShared},
    {"clip_norm", OnResume::kShared},
    {"epochs", OnResume::kShared},
    {"lr", OnResume::kShared},
    {"unfreeze", OnResume::kShared},
    {"weight_decay", OnResume::kShared},
    {"alphabet", OnResume::kPerRank},
    {"config", OnResume::kPerRank},
    {"data", OnResume::kPerRank},
    {"labels", OnResume::kPerRank},
    {"val", OnResume::kPerRank},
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

std::string InputNote(size_t position) { return fmt::format("input {}", position); }

std::string NoteOr(const Settings& settings, const std::string& name) {
  return settings.contains(name) ? settings.at(name) : "";
}

// Broadcasts the settings of rank 0, which may be the only rank that can see --out.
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

Settings ResumeSettings(const Ranks& ranks, const std::filesystem::path& file) {
  const bool is_stored = ranks.is_root() && std::filesystem::exists(file);
  Settings settings = ShareSettings(ranks, is_stored ? LoadCheckpoint(file).notes : Settings{});
  for (const KeptFlag& flag : kKeptFlags) {
    const auto kept = settings.find(flag.note());
    if (kept == settings.end() || SetFlagDefault(flag.name, kept->second)) continue;
    Fail("{}: {} is \"{}\", which is not valid", file.string(), kept->first, kept->second);
  }
  return settings;
}

std::vector<std::string> InputsIn(const Settings& settings) {
  std::vector<std::string> inputs;
  while (settings.contains(InputNote(inputs.size())))
    inputs.push_back(settings.at(InputNote(inputs.size())));
  return inputs;
}

Settings CurrentSettings(int64_t samples, uint64_t checksum, Arguments inputs) {
  Settings settings = {{kSamplesNote, std::to_string(samples)},
                       {kChecksumNote, fmt::format("{:016x}", checksum)}};
  for (const KeptFlag& flag : kKeptFlags) settings[flag.note()] = FlagValue(flag.name);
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
