#include "proto/lookalike.h"

#include <algorithm>
#include <utility>

#include "framework/check.h"
#include "proto/file.h"

namespace skiff {
namespace {

constexpr const char* kPickle = "a Python pickle; export an inference model from Paddle";
constexpr const char* kOnnx = "an ONNX model; give the Paddle model that it was converted from";
constexpr const char* kLite =
    "a Paddle Lite model; give the Paddle model that it was converted from";

}  // namespace

void RefuseLookalike(std::string_view start) {
  const auto refuse_if = [](bool matches, std::string_view what) {
    if (matches) Fail(ErrorKind::kFormat, "it is {}", what);
  };
  const auto has = [&](size_t at, char low, char high) {
    return at < start.size() && start[at] >= low && start[at] <= high;
  };
  refuse_if(start.starts_with("version https://git-lfs"),
            "a Git LFS pointer; `git lfs pull` fetches the real file");
  refuse_if(start.starts_with('\x80') && has(1, 2, 5), kPickle);
  // An ONNX file starts with the version of its format, followed by a field with a higher number.
  refuse_if(start.starts_with('\x08') && has(1, 1, 31) && has(2, 0x12, 0x42), kOnnx);
  // A number of 16 bits, then the release of the converter as text.
  refuse_if(
      has(0, 0, 2) && has(1, 0, 0) && has(2, '0', 'z') && has(3, '.', 'z') && has(4, '.', 'z'),
      kLite);
  refuse_if(start.starts_with("PK\x03\x04") || start.starts_with("\x1f\x8b") ||
                (start.size() > 257 && start.substr(257).starts_with("ustar")),
            "an archive; unpack it first");
  const std::string_view text =
      start.substr(std::min(start.find_first_not_of(" \r\n"), start.size()));
  refuse_if(text.starts_with("<!") || text.starts_with("<html") || text.starts_with("<?xml"),
            "a web page; the download may have failed");
  refuse_if(start.starts_with("SKIFFCKP"),
            "a checkpoint; to export its model, use Trainer::Restore and Export");
  refuse_if(start.starts_with("\x93NUMPY"),
            "a NumPy array; an input is given as one of the Feeds of a run");
}

bool IsOtherJson(const std::filesystem::path& file) {
  // Paddle writes the key "base_code" first, so it lies within this many bytes however the JSON is
  // indented.
  std::string start(4096, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  const size_t first = start.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first != std::string::npos && (start[first] == '{' || start[first] == '[') &&
         start.find("\"base_code\"") == std::string::npos &&
         start.find("\"regions\"") == std::string::npos;
}

std::string LookalikeIn(const std::filesystem::path& folder) {
  for (const std::pair<const char*, const char*>& kind :
       {std::pair{".pdparams", kPickle}, {".onnx", kOnnx}, {".nb", kLite}}) {
    const auto files =
        FilesIn(folder, [&](const auto& file) { return HasExtension(file, kind.first); });
    if (!files.empty()) return Format("{} is {}", files.front().filename().string(), kind.second);
  }
  return "";
}

}  // namespace skiff
