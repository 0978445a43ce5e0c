// Reading and writing the files that a user names, on top of proto/file.h.

#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)  // for the command
namespace skiff {

// Whether both paths name the same file. It follows links, and the file need not exist yet.
bool SamePath(const std::filesystem::path& a, const std::filesystem::path& b);

// Reads a regular file of any size, or up to 512 MiB from a pipe or a device.
std::string ReadFile(const std::filesystem::path& file);

// Reads the lines of a text file as editors save it: in UTF-8 or UTF-16, with or without a byte
// order mark in the former, and with any line ends. The result is UTF-8.
std::vector<std::string> ReadLines(const std::filesystem::path& file);

// Some of these cannot be decoded. They count so that they are reported, and not passed over.
bool HasPictureExtension(std::string_view name);

// Creates the folder and its parents, unless they exist.
void CreateFolder(const std::filesystem::path& folder);

// Calls `ReplaceFile`, but refuses to replace anything other than a regular file.
void WriteFile(const std::filesystem::path& file, std::string_view bytes,
               const std::function<void()>& before_rename = {});

}  // namespace skiff
#pragma GCC visibility pop
