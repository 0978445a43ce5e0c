#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace skiff {

// These throw `ErrorKind::kIo`, naming the file and the system's reason.
std::ifstream OpenFile(const std::filesystem::path& path);
// Refuses a pipe, which would block, and a device, which may never end.
std::ifstream OpenRegularFile(const std::filesystem::path& path);
std::string ReadRegularFile(const std::filesystem::path& path);
// Takes pipes too. Null if there are more than `most` bytes.
std::optional<std::string> ReadFileUpTo(const std::filesystem::path& path, uintmax_t most);

// What `write` writes.
std::string BytesOf(const std::function<void(std::ostream&)>& write);

// Lets `write` fill a temporary file beside `path`, then renames it, so that not even a power cut
// leaves a part of one. What a killed process left is taken over. Makes folders as needed.
// `before_rename` runs once the new contents are on the disk.
void ReplaceFile(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write,
                 const std::function<void()>& before_rename = {});

// Replaces both files of a model. A failed write leaves the old pair, and at no moment does one
// program lie beside another's weights: a different old program goes before the new weights come,
// and so does a Paddle 3 program of the same name.
void ReplaceModelFiles(const std::filesystem::path& program_file, std::string_view program,
                       const std::filesystem::path& weights_file, std::string_view weights);

// "." for a bare name.
std::filesystem::path FolderOf(const std::filesystem::path& file);

// A path to `folder` that passes through no link. One that has none, or leads nowhere, is returned
// as it is.
std::filesystem::path WithoutLinks(const std::filesystem::path& folder);

// In either case of letters. `extension` has its dot.
bool HasExtension(const std::filesystem::path& path, const char* extension);

// The files in `folder` that satisfy `wanted`, by name. Hidden ones, such as the "._" twins that
// macOS adds to archives, do not count, and nor do pipes, which would block.
std::vector<std::filesystem::path> FilesIn(
    const std::filesystem::path& folder,
    const std::function<bool(const std::filesystem::path&)>& wanted);

}  // namespace skiff
