#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)  // for the toolkit and the command
namespace skiff {

// The functions that read or write a file throw `ErrorKind::kIo` on failure. The message names the
// file and gives the system's reason.

std::ifstream OpenFile(const std::filesystem::path& path);
// These two refuse a pipe, which could block, and a device, which may never end.
std::ifstream OpenRegularFile(const std::filesystem::path& path);
std::string ReadRegularFile(const std::filesystem::path& path);
// Reads a file or a pipe. Returns null if it has more than `max_bytes` bytes.
std::optional<std::string> ReadFileUpTo(const std::filesystem::path& path, uintmax_t max_bytes);

// Returns the bytes that `write` puts into its stream.
std::string BytesOf(const std::function<void(std::ostream&)>& write);

// Replaces a file atomically: `write` fills a temporary file in the same folder, which is synced
// and then renamed to `path`. Even a power cut therefore leaves no partial file. A temporary file
// that a killed process left behind is reused, and missing folders are created. `before_rename`
// runs once the new contents are on the disk; if it throws, the old file stays.
void ReplaceFile(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write,
                 const std::function<void()>& before_rename = {});

// Replaces both files of a model. A failed write leaves the old pair. A program never lies beside
// the weights of another: an old program with different contents, and a Paddle 3 program of the
// same name, are removed before the new weights are renamed into place.
void ReplaceModelFiles(const std::filesystem::path& program_file, std::string_view program,
                       const std::filesystem::path& weights_file, std::string_view weights);

// Returns the folder that holds `file`, which is "." for a bare file name.
std::filesystem::path FolderOf(const std::filesystem::path& file);

// Resolves the symbolic links in the path of a folder. A path that has no links, or that does not
// exist, is returned unchanged.
std::filesystem::path WithoutLinks(const std::filesystem::path& folder);

// The comparison ignores case. `extension` includes the dot.
bool HasExtension(const std::filesystem::path& path, const char* extension);

// Returns the regular files in `folder` that satisfy `wanted`, sorted by name. It skips hidden
// files, such as the "._" files that macOS adds to archives.
std::vector<std::filesystem::path> FilesIn(
    const std::filesystem::path& folder,
    const std::function<bool(const std::filesystem::path&)>& wanted);

}  // namespace skiff
#pragma GCC visibility pop
