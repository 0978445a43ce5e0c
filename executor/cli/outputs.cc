#include "outputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "executor/data/files.h"
#include "logging.h"
#include "skiff/data/npy.h"
#include "skiff/data/picture.h"
#include "text.h"

namespace skiff::cli {
namespace {

// Turns a variable's name into a file name, replacing separators and other reserved characters.
std::string StemOf(std::string_view name) {
  constexpr std::string_view kReserved = R"(/\:*?"<>|)";
  constexpr size_t kMaxStemBytes = 200;  // leaves room for a suffix within the usual 255 bytes
  std::string stem;
  while (!name.empty() && stem.size() < kMaxStemBytes) {
    const size_t length = PrintableLength(name);
    const bool allowed = length > 0 && kReserved.find(name.front()) == std::string_view::npos;
    stem += allowed ? name.substr(0, length) : "_";
    name.remove_prefix(std::max<size_t>(length, 1));
  }
  // A leading dot would hide the file.
  return stem.empty() || stem.starts_with('.') ? '_' + stem : stem;
}

class Folder {
 public:
  explicit Folder(std::filesystem::path path) : path_(std::move(path)) {}

  // Writes a file and returns its name, which differs from all earlier ones even ignoring case.
  std::string Add(const std::string& stem, std::string_view extension, std::string_view bytes) {
    std::string name = fmt::format("{}.{}", stem, extension);
    for (int copy = 2; !taken_.insert(Lowercase(name)).second; ++copy) {
      name = fmt::format("{}-{}.{}", stem, copy, extension);
    }
    WriteFile(path_ / name, bytes);
    return name;
  }

 private:
  std::filesystem::path path_;
  std::set<std::string> taken_;
};

}  // namespace

void SaveOutputs(std::span<Output> outputs, const std::filesystem::path& folder, bool draw) {
  Folder files(folder);
  for (Output& output : outputs) {
    const std::string stem = StemOf(output.name);
    output.file = files.Add(stem, "npy", data::EncodeNpy(output.tensor));
    if (!draw || !data::IsDrawable(output.tensor)) continue;
    const std::vector<std::string> pngs = data::EncodePngs(output.tensor);
    for (size_t i = 0; i < pngs.size(); ++i) {
      output.pictures.push_back(
          files.Add(pngs.size() == 1 ? stem : fmt::format("{}.{}", stem, i), "png", pngs[i]));
    }
  }
  if (draw && std::ranges::none_of(outputs, data::IsDrawable, &Output::tensor)) {
    Warn("--png drew nothing: no output has the shape [N, 1 or 3, H, W]");
  }
}

}  // namespace skiff::cli
